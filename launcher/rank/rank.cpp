#include "launcher/rank/rank.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "host/rank/sharing.hpp"
#include "launcher/mpi/rank_program.hpp"
#include "launcher/rank/progress_loop.hpp"
#include "launcher/system/files.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/version.hpp"
#include "runtime/exec/staging.hpp"
#include "runtime/protocol/codec.hpp"
#include "runtime/transport/consult.hpp"
#include "runtime/transport/link_rates.hpp"

namespace flotilla {

namespace {

struct RankReport {
    std::string machine;
    std::string failure;
    std::vector<DeviceFacts> devices;
    std::vector<double> speeds;
};

// Each client and each shared allocation takes a descriptor.
void raise_descriptor_limit() {
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = std::min<rlim_t>(descriptors.rlim_max, 65536);
    setrlimit(RLIMIT_NOFILE, &descriptors);
}

// Collective. Rank 0 looks at every rank's contribution, and all learn what it finds wrong.
std::string common_failure(Network& network, const Bytes& own,
                           const std::function<std::string(const std::vector<Bytes>&)>& examine) {
    return wire::decode<std::string>(consult(network, own, [&](const std::vector<Bytes>& all) {
        return std::vector(all.size(), wire::encode(examine(all)));
    }));
}

// Only plain strings are exchanged until it is known that all ranks lay their messages out alike.
std::string compare_builds(Network& network, const std::string& machine) {
    using Identity = std::pair<std::string, std::string>;
    return common_failure(network, wire::encode(Identity{build_name(), machine}), [&](const std::vector<Bytes>& all) {
        for (size_t rank = 1; rank < all.size(); ++rank)
            if (const auto [build, place] = wire::decode<Identity>(all[rank]); build != build_name())
                return text("rank {} on {} is Flotilla {}, but rank 0 on {} is {}: install one build everywhere", rank,
                            place, build, machine, build_name());
        return std::string();
    });
}

// Collective. Gives the first failure of any rank. Only rank 0 gets the `cluster`.
std::string assemble(Network& network, const RankOptions& options, Acquisition& acquisition, RankReport own,
                     std::vector<NativeDevice>& devices, std::future<SharedRef>& staging, Cluster& cluster) {
    try {
        devices = acquisition.finish(
            {NodeId{network.rank()}, network.size(), own.machine, options.launched_by_site,
             [&](const Bytes& part, const Decide& decide) { return consult(network, part, decide); }},
            [&] { staging = begin_staging(); });
        for (const NativeDevice& device : devices) {
            own.devices.push_back(device.facts);
            own.speeds.push_back(options.pool ? measure_speed(device) : 0);
        }
    } catch (const Error& error) {
        own.failure = error.what();
    }
    return common_failure(network, wire::encode(own), [&](const std::vector<Bytes>& all) {
        for (const Bytes& bytes : all) {
            const auto report = wire::decode<RankReport>(bytes);
            if (!report.failure.empty()) return report.failure;
            cluster.machines.push_back(report.machine);
            cluster.devices.insert(cluster.devices.end(), report.devices.begin(), report.devices.end());
            cluster.speeds.insert(cluster.speeds.end(), report.speeds.begin(), report.speeds.end());
        }
        cluster.speeds = level_speeds(cluster.devices, std::move(cluster.speeds));
        return std::string();
    });
}

GpuDirectOptions gpu_direct_options(const Network& network, const Neighbours& neighbours, const RankOptions& options) {
    // The host rank computes only where the site has given it a GPU of its own.
    const size_t idle = options.launched_by_site ? 0 : 1;
    const size_t near = neighbours.size() - (neighbours.contains(0) ? idle : 0);
    return {options.gpu_direct, near > 0, network.size() > idle + 1 + near, network.gpu_obstacle()};
}

// A rank that has died just now would keep the others waiting. But once all have met, MPI may take long to close a
// large job's connections, and a site's launcher fails the job if a rank does not wait for that.
void leave(Network& network, Nanos timeout) try {
    std::signal(SIGALRM, [](int) { _exit(0); });
    alarm(static_cast<unsigned>(std::max(timeout, 2000_ms) / 1000_ms));
    network.meet();
    alarm(launcher::longest_finalize / 1000_ms);
    network.leave();
} catch (const NetworkError& error) {
    log(LogLevel::error, "{}", error.what());
}

}  // namespace

int run_rank(const RankOptions& options, std::unique_ptr<Network> (*join)()) {
    raise_descriptor_limit();
    std::signal(SIGPIPE, SIG_IGN);
    Acquisition acquisition(options.devices);
    if (const auto& place = options.place; place && !(place->with_host_rank && place->index == 0))
        acquisition.bind_early(*place);
    const std::unique_ptr<Network> world = join();
    require(world->size() == options.launched, CL_INVALID_VALUE,
            "{} processes were started, but MPI has joined {}: their launcher does not match the MPI library, as "
            "`flotilla doctor` shows",
            options.launched, world->size());
    RankReport own{launcher::machine_name()};
    std::optional<Listener> listener;
    try {
        if (world->rank() == 0) listener.emplace(options.socket);
    } catch (const Error& error) {
        log(LogLevel::notice, "{}", own.failure = error.what());
    }

    std::vector<NativeDevice> devices;
    std::future<SharedRef> staging;
    Cluster cluster;
    std::string failure = compare_builds(*world, own.machine);
    if (failure.empty()) failure = assemble(*world, options, acquisition, own, devices, staging, cluster);
    if (!failure.empty()) {
        if (listener) refuse_first_caller(*listener, failure);
        world->meet();
        world->leave();
        return own.failure.empty() ? 0 : 1;
    }

    const Doorbell doorbell;
    std::mutex lock;
    Neighbours neighbours = find_neighbours(*world, options.network_only ? "" : own.machine, doorbell);
    cluster.links =
        measure_link_rates(*world, neighbours, !devices.empty(), [&] { return measure_bus(devices.front()); });
    const ComputeNode::Options node_options{options.network_only, gpu_direct_options(*world, neighbours, options),
                                            cluster.links};
    Transport transport(*world, std::move(neighbours), options.timeout);
    Mailbox mailbox(transport, lock);
    ComputeNode node(devices, mailbox, doorbell, node_options, std::move(staging));
    std::optional<HostRank> host;
    if (listener)
        host.emplace(transport, *listener, std::move(cluster),
                     HostRank::Options{options.timeout, options.pool, options.launched_by_site});
    ProgressLoop loop({transport, lock, doorbell, mailbox, node, host ? &*host : nullptr}, options.timeout);
    if (options.guarded) kill(getppid(), launcher::ready_signal);
    const msg::Shutdown shutdown = loop.run();

    // Nothing else is worth tearing down, and a driver would wait for the kernels that a program left running.
    listener.reset();
    if (shutdown.orderly) leave(*world, options.timeout);
    _exit(shutdown.orderly || !options.guarded ? 0 : launcher::exit_unfinalized);
}

}  // namespace flotilla
