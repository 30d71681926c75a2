#include "launcher/rank/rank.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <csignal>

#include "launcher/rank/progress_loop.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/version.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

namespace {

struct RankReport {
    std::string machine;
    std::string failure;
    std::vector<DeviceFacts> devices;
    std::vector<double> speeds;
};

std::string machine_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

// Each client and each shared allocation takes a descriptor.
void raise_descriptor_limit() {
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = std::min<rlim_t>(descriptors.rlim_max, 65536);
    setrlimit(RLIMIT_NOFILE, &descriptors);
}

// Only plain strings are exchanged until it is known that all ranks lay their messages out alike.
std::string compare_versions(const World& world, const std::string& machine) {
    using Identity = std::pair<std::string, std::string>;
    const std::vector<Bytes> all = world.all_gather(wire::encode(Identity{version(), machine}));
    const auto first = wire::decode<Identity>(all.front());
    for (size_t rank = 1; rank < all.size(); ++rank) {
        const auto other = wire::decode<Identity>(all[rank]);
        if (other.first != first.first)
            return text("rank {} on {} is Flotilla {}, but rank 0 on {} is {}: install one version everywhere", rank,
                        other.second, other.first, first.second, first.first);
    }
    return {};
}

// Collective. Gives the first failure of any rank.
std::string assemble(const World& world, const RankOptions& options, RankReport own, std::vector<NativeDevice>& devices,
                     Cluster& cluster) {
    try {
        devices = acquire_devices(options.devices, {world.rank(), world.size(), own.machine, options.launched_by_site,
                                                    [&](const Bytes& part) { return world.all_gather(part); }});
        for (const NativeDevice& device : devices) {
            own.devices.push_back(device.facts);
            own.speeds.push_back(options.pool ? measure_speed(device) : 0);
        }
    } catch (const Error& error) {
        own.failure = error.what();
    }
    for (const Bytes& bytes : world.all_gather(wire::encode(own))) {
        const auto report = wire::decode<RankReport>(bytes);
        if (!report.failure.empty()) return report.failure;
        if (world.rank() != NodeId{0}) continue;
        cluster.machines.push_back(report.machine);
        cluster.devices.insert(cluster.devices.end(), report.devices.begin(), report.devices.end());
        cluster.speeds.insert(cluster.speeds.end(), report.speeds.begin(), report.speeds.end());
    }
    return {};
}

}  // namespace

int run_rank(const RankOptions& options) {
    raise_descriptor_limit();
    std::signal(SIGPIPE, SIG_IGN);
    const World world;
    RankReport own{machine_name()};
    std::optional<Listener> listener;
    try {
        if (world.rank() == NodeId{0}) listener.emplace(options.socket);
    } catch (const Error& error) {
        log(LogLevel::notice, "{}", own.failure = error.what());
    }

    std::vector<NativeDevice> devices;
    Cluster cluster;
    std::string failure = compare_versions(world, own.machine);
    if (failure.empty()) failure = assemble(world, options, own, devices, cluster);
    if (!failure.empty()) {
        if (listener) refuse_first_caller(*listener, failure);
        World::finalize();
        return own.failure.empty() ? 0 : 1;
    }

    const Doorbell doorbell;
    std::mutex lock;
    Transport transport(world, doorbell, options.network_only ? "" : own.machine, options.timeout);
    Mailbox mailbox(transport, lock);
    ComputeNode node(devices, mailbox, doorbell, options.network_only);
    std::optional<HostRank> host;
    if (listener)
        host.emplace(transport, *listener, std::move(cluster),
                     HostRank::Options{options.timeout, options.pool, options.launched_by_site});
    ProgressLoop loop({transport, lock, doorbell, mailbox, node, host ? &*host : nullptr}, options.timeout);
    // The site signals every rank at once, but the job ends from rank 0, once the program has had its own signal.
    if (options.launched_by_site && !host) std::signal(SIGTERM, SIG_IGN);
    const msg::Shutdown shutdown = loop.run();

    // Nothing else is worth tearing down, and a driver would wait for the kernels that a program left running. A rank
    // that dies just now would keep MPI_Finalize from returning.
    listener.reset();
    std::signal(SIGALRM, [](int) { _exit(0); });
    alarm(2);
    if (shutdown.orderly) World::finalize();
    _exit(0);
}

}  // namespace flotilla
