// The commands that start, show and stop a standing pool.
#include <poll.h>

#include <cstdio>

#include "launcher/commands/commands.hpp"
#include "launcher/commands/recorder.hpp"
#include "launcher/input/quantities.hpp"
#include "launcher/job/cluster.hpp"
#include "launcher/reports/json.hpp"
#include "launcher/reports/overview.hpp"
#include "launcher/system/failure.hpp"

namespace flotilla::launcher {

namespace {

// Sees that a pool can listen at a socket, and removes the file afterwards even if the host rank could not.
class SocketClaim {
public:
    explicit SocketClaim(const std::string& socket) : socket_(absolute_socket(socket)) {
        if (ControlClient::connect(socket_)) refuse("a pool is already listening at {}", socket);
        if (socket_.starts_with('@')) return;
        const Path path = socket_;
        if (exists(symlink_status(path)) && !is_socket(path)) refuse("{} exists and is not a socket", socket);
        check_system(access(path.parent_path().c_str(), W_OK), "make a socket in " + path.parent_path().string());
        unlink(path.c_str());
    }
    SocketClaim(const SocketClaim&) = delete;

    ~SocketClaim() {
        try {
            if (!socket_.starts_with('@') && !ControlClient::connect(socket_)) unlink(socket_.c_str());
        } catch (const Error&) {  // then it is another's by now
        }
    }

private:
    std::string socket_;
};

// The clients may want their devices to save their state, and their `flotilla run` its report after that.
void let_clients_end(Keeper& keeper, Cluster& cluster) {
    for (Nanos last_seen = now(); now() - last_seen < 1000_ms; keeper.check_signals()) {
        if (!cluster.ask(control::GetOverview{}).clients.empty()) last_seen = now();
        keeper.sleep({}, 100_ms);
    }
}

void serve_until_stopped(Keeper& keeper, Cluster& cluster) {
    for (std::optional<control::Reply> reply; !reply || !std::holds_alternative<control::Done>(*reply);) {
        if (reply) std::fputs(describe_status(std::get<control::Overview>(*reply)).c_str(), stderr);
        if (keeper.check_signals()) cluster.send(control::GetOverview{.list_waiting = true});
        reply = cluster.wait();
    }
}

void serve(Keeper& keeper, Cluster& cluster) {
    for (bool warned = false;; warned = true) {
        try {
            return warned ? let_clients_end(keeper, cluster) : serve_until_stopped(keeper, cluster);
        } catch (const Interrupted& interrupted) {
            if (interrupted.signal != SIGTERM) throw;
            if (warned || !interrupted.to_every_process) return;
        } catch (const Error&) {
            if (!cluster.was_stopped()) throw;
            return;
        }
    }
}

}  // namespace

void serve_command(ClusterOptions cluster, const RunOptions& options) {
    cluster.measure_speeds = cluster.must_outlive_ranks = true;
    become_compute_rank_if_launched(cluster);
    Keeper::run([&](Keeper& keeper) {
        const SocketClaim claim(cluster.listen);
        Cluster pool(keeper, cluster);
        const Recorder recorder(options);
        if (recorder.wants_report())
            pool.ask(control::OpenJob{.trace = recorder.wants_spans(), .whole_pool = true, .tally = true});
        print(text("flotilla: ready, with {} at {}\n", counted(pool.devices().size(), "device"), pool.socket()));
        serve(keeper, pool);
        const bool reported =
            !recorder.wants_report() || recorder.write([&] { return pool.ask(control::GetReport{}); });
        return Exit{.code = reported ? 0 : exit_failed};
    });
}

void devices_command(const ClusterOptions& cluster, bool json) {
    become_compute_rank_if_launched(cluster);
    Keeper::run([&](Keeper& keeper) {
        const Cluster started(keeper, cluster);
        print(json ? devices_json(started.devices()) : describe_devices(started.devices()));
        return Exit{};
    });
}

void status_command(const std::string& socket, bool json) {
    const control::Overview overview = connect_to_pool(socket).ask(control::GetOverview{.list_waiting = true});
    print(json ? status_json(overview) : describe_status(overview));
    exit_like({});
}

void stop_command(const std::string& socket) {
    ControlClient client = connect_to_pool(socket);
    client.ask(control::Stop{});
    try {
        for (pollfd closed{client.descriptor(), POLLIN, 0};; poll(&closed, 1, 500)) client.poll();
    } catch (const Error&) {  // the host rank has gone, as it should
        exit_like({});
    }
}

}  // namespace flotilla::launcher
