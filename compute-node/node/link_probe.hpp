// Measures the way to another rank, for `flotilla doctor`. The progress loop owns it.
#pragma once
#include "compute-node/node/mailbox.hpp"

namespace flotilla {

class LinkProbe {
public:
    explicit LinkProbe(Mailbox& mailbox);

    void start(NodeId peer);
    void handle(NodeId from, const msg::Echo& echo);

private:
    void send_next();

    Mailbox& mailbox_;
    NodeId peer_{};
    Nanos sent_ = 0;
    std::vector<Nanos> times_;
};

}  // namespace flotilla
