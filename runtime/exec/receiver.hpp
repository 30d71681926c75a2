// The receiving half of large transfers. It chooses the way with the fewest copies, and gives the credits: only once
// both ends are ready, and for chunks that then drain without waiting for any step, so that credits cannot deadlock.
#pragma once
#include "runtime/exec/staging.hpp"
#include "runtime/exec/transfer_context.hpp"

namespace flotilla {

class Receiver {
public:
    explicit Receiver(TransferContext& context) : context_(context) {}

    // `receive` stays alive until the step has finished.
    void start(StepId step, const op::Receive& receive, const msg::Offer& offer);

    void handle(NodeId from, const msg::Filled& filled);
    void lose(NodeId node);

private:
    struct Chunk {
        Range part;
        std::optional<uint32_t> slot;  // none where the sender writes straight into the destination
    };
    struct Incoming {
        const op::Receive* receive = nullptr;
        msg::Offer offer;
        bool networked = false;
        Range left;  // from the present leg on
        GpuDirect::Leg leg;
        Nanos leg_began = 0;
        bool again = false;  // the leg could not go from GPU to GPU after all
        uint64_t chunk_size = 0;
        Range ungranted;
        std::map<uint64_t, Chunk> granted;  // by first byte
        uint32_t stores = 0;
        WorkResult result;
    };
    // The transfer with the least left to grant goes first, so that a small one never waits for a huge one.
    using Priority = std::pair<uint64_t, StepId>;

    bool take_in_place(StepId step, const Reach& reach);
    void begin_leg(StepId step);
    bool end_leg(StepId step);
    void grant_slots();
    bool grant_next(std::set<Priority>& queue, bool networked);
    void store_chunk(StepId step, const Chunk& chunk, const msg::Filled& filled);
    // `begin` starts the work or throws. `release` is called once its source is free, and keeps that alive.
    void store(StepId step, const std::function<void(Work)>& begin, const std::function<void()>& release);
    void fall_back(StepId step, const std::string& why);
    void stop_granting(StepId step);
    void note(StepId step, const WorkResult& result);
    void finish_if_done(StepId step);
    std::set<Priority>& queue_of(const Incoming& incoming) {
        return incoming.networked ? network_queue_ : shared_queue_;
    }

    TransferContext& context_;
    std::map<StepId, Incoming> incoming_;
    std::set<Priority> network_queue_;
    std::set<Priority> shared_queue_;
    SlotPool slots_ = SlotPool::inbound();
    uint32_t on_network_ = 0;
};

}  // namespace flotilla
