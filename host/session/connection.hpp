// The application's links: one to the host rank, and through it to the compute ranks; and one straight to each compute
// rank on its own machine. Guarded by the session's lock.
#pragma once
#include <functional>
#include <list>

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

    // Hands on the frames that have arrived, and tells whether there were any. Throws ProtocolError.
    bool receive(const std::function<void(NodeId from, Message& message)>& handle);
    // Whether the host rank has sent anything since the last call.
    bool heard_host() { return std::exchange(heard_host_, false); }
    // The host rank is gone, and all that it wrote has been read.
    bool closed() const { return link_.closed() && !more_from_host_; }
    void close();
    // Sees to it that the compute ranks on this machine end, if they have not done so within `grace`.
    void end_neighbours(Nanos grace) const;
    // In a forked child, which may close its descriptors itself. Only reopen() may follow.
    void leave_to_parent();

    // These are Link's, for all the links.
    bool flush();
    bool backlogged() const;
    void arm();
    void disarm();
    std::vector<pollfd> interest() const { return {link_.interest(), doorbell_.interest()}; }
    void take_wake_ups();

    using Port::send;
    void send(NodeId to, Message&& message, Payload payload, Lent lent) override;
    void hurry() override { flush(); }
    bool shares_memory(NodeId with) const override { return welcome_.neighbours.contains(with); }
    bool lends_windows() const override { return welcome_.shared; }
    const SharedRef& staging() override { return link_.staging(); }

private:
    explicit Connection(Descriptor socket);
    msg::Welcome attach();
    Message first_message();
    Link& link_to(NodeId node);
    Link* open_link(NodeId rank);

    Link link_;
    msg::Welcome welcome_;
    Doorbell doorbell_;  // for the compute ranks to ring
    std::list<std::pair<NodeId, Link>> direct_;
    std::vector<Link*> links_;      // by rank; null until it is first sent to
    std::vector<Link*> unflushed_;  // the direct links that have a backlog
    bool heard_host_ = false;
    bool more_from_host_ = false;
};

}  // namespace flotilla
