// The `flotilla` command's connection to a host rank. One thread at a time may use it.
#pragma once
#include <memory>
#include <optional>
#include <string>

#include "runtime/protocol/control.hpp"

namespace flotilla {

class ControlClient {
public:
    // `socket` is a path, or an abstract name after an '@'. Gives nothing if nobody listens there.
    static std::optional<ControlClient> connect(const std::string& socket);

    ControlClient(ControlClient&&) noexcept;
    ControlClient& operator=(ControlClient&&) noexcept;
    ~ControlClient();

    // Becomes readable when poll() may have something to do.
    int descriptor() const;
    // poll() has found that the host rank is gone.
    bool closed() const;

    void send(const control::Request& request);

    // The next reply if it is there; never blocks. A host rank answers once its job is ready, and shows that it lives
    // several times a second from then on. Throws Error, with one line for the user, if the host rank refused (it
    // found no device, say), closed the connection, or has been silent for the job's timeout: so call it at least once
    // a second to watch the host rank.
    std::optional<control::Reply> poll();

    // Sends a request and waits for its reply.
    template <class Request>
    typename Request::Reply ask(const Request& request) {
        send(request);
        return std::get<typename Request::Reply>(wait_for_reply());
    }

private:
    struct State;
    explicit ControlClient(std::unique_ptr<State> state);
    control::Reply wait_for_reply();

    std::unique_ptr<State> state_;
};

}  // namespace flotilla
