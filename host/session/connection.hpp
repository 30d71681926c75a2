// The application's link to the host rank, and through it to the compute ranks. Guarded by the session's lock.
#pragma once
#include <set>

#include "runtime/exec/port.hpp"
#include "runtime/link/link.hpp"

namespace flotilla {

class Connection : public Port {
public:
    // Null if nobody listens at FLOTILLA_SOCKET. Throws Error if the host rank refuses or does not answer.
    static std::unique_ptr<Connection> open();

    // Becomes a new client with the same devices, in a forked child. Throws Error.
    void reopen();

    const msg::Welcome& welcome() const { return welcome_; }
    Link& link() { return link_; }

    using Port::send;
    void send(NodeId to, Message&& message, Payload payload) override;
    bool shares_memory(NodeId with) const override { return neighbours_.contains(with); }
    const SharedRef& staging() override { return link_.staging(); }

private:
    explicit Connection(Descriptor socket);
    msg::Welcome attach();
    Message first_message();

    Link link_;
    msg::Welcome welcome_;
    std::set<NodeId> neighbours_;
};

}  // namespace flotilla
