// The sending half of large transfers: offers the bytes, then fills whatever room the receiver grants.
#pragma once
#include <unordered_map>

#include "runtime/exec/staging.hpp"
#include "runtime/exec/transfer_context.hpp"

namespace flotilla {

class Sender {
public:
    explicit Sender(TransferContext& context) : context_(context) {}

    // `send` stays alive until the step has finished.
    void start(StepId step, const op::Send& send);

    void handle(NodeId from, const msg::Grant& grant);
    void handle(NodeId from, const msg::Taken& taken);
    void handle(const msg::Drained& drained);
    void lose(NodeId node);

private:
    struct Outgoing {
        const op::Send* send = nullptr;
        Lent lent;
        Lent on_gpu;                   // the same, for a direct grant
        std::optional<Window> window;  // for the host rank to send from
        uint32_t loads = 0;
        bool wanted = true;
        Status status = CL_SUCCESS;  // of its loads: the commands behind a read wait only for this end
    };

    Outgoing* find(NodeId from, StepId step);
    void serve_backlog();
    void fill(Outgoing& outgoing, const msg::Grant& grant, uint32_t slot);
    void pack(Outgoing& outgoing, const msg::Grant& grant, uint32_t slot);
    void filled(const msg::Grant& grant, uint32_t slot, const WorkResult& result, GpuDirect::Packed packed = {});
    void finish_if_done(StepId step);

    TransferContext& context_;
    std::unordered_map<StepId, Outgoing> outgoing_;
    SlotPool slots_ = SlotPool::outbound();
    std::deque<msg::Grant> backlog_;       // granted with no target, and waiting for a slot
    std::map<uint32_t, NodeId> draining_;  // slots that the network or a receiver is reading
};

}  // namespace flotilla
