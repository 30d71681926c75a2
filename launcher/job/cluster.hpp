// A host rank that is ready: of ranks that this command starts and stops, or of a standing pool. The keeper owns it.
#pragma once
#include <memory>

#include "launcher/job/ranks.hpp"
#include "runtime/link/control_client.hpp"

namespace flotilla::launcher {

// The form of a socket's name that works from any folder.
std::string absolute_socket(const std::string& socket);

// Throws Error if no pool listens there.
ControlClient connect_to_pool(const std::string& socket);

class Cluster {
public:
    Cluster(Keeper& keeper, const ClusterOptions& options);
    Cluster(const Cluster&) = delete;
    ~Cluster();

    const std::string& socket() const { return socket_; }

    // As they were at the start.
    const std::vector<control::DeviceState>& devices() const { return devices_; }

    // Drops replies to earlier requests of other kinds. Throws Interrupted if a signal asks to end meanwhile.
    template <class Request>
    typename Request::Reply ask(const Request& request) {
        send(request);
        for (;; keeper_.check_signals())
            if (auto reply = wait(); reply && std::holds_alternative<typename Request::Reply>(*reply))
                return std::get<typename Request::Reply>(std::move(*reply));
    }

    void send(const control::Request& request) { client_->send(request); }

    // Sleeps as the keeper does, for a short while at most, and gives the host rank's reply if one came. Throws Error
    // if the host rank has gone.
    std::optional<control::Reply> wait(std::vector<int> descriptors = {});

    // After wait() has thrown: whether that was for `flotilla stop`.
    bool was_stopped();

    // What MPI has picked, if the options asked it to say. Empty if it did not.
    std::string transport() const { return ranks_ ? ranks_->transport() : ""; }

    // What a program needs to see the devices of `job`.
    Environment program_environment(ClientId job);

private:
    void wait_until_ready();
    void pass_deaths_on();
    std::optional<control::Reply> poll();

    Keeper& keeper_;
    std::string socket_;
    std::unique_ptr<Ranks> ranks_;  // none for a pool
    std::optional<ControlClient> client_;
    std::vector<control::DeviceState> devices_;
    std::optional<Environment> environment_;
};

}  // namespace flotilla::launcher
