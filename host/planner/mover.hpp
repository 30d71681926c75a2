// Emits the steps that move bytes, finds what any step that touches bytes depends on, and records what it does.
#pragma once
#include "host/planner/link_meter.hpp"
#include "host/planner/operand.hpp"

namespace flotilla {

// One task's place in the application's order.
struct TaskOrder {
    Site site;  // of the task's device
    Waits waits;
    LaneId lane = LaneId::none;
    Ordering ordering = Ordering::by_queue;
    StepFlags flags;
    bool several_writes = false;  // the command has more than one step that writes

    // Where a write of the command starts from. Should one of several never start, its old bytes will not do.
    Dependencies writing(Waits own_waits) const {
        return {.waits = std::move(own_waits), .before = several_writes ? Content::absent : Content::good};
    }
    Intent intent(Access access) const { return {access, ordering, lane}; }
};

// The steps of a command so far.
struct Planned {
    StepIds final;  // it is complete when these are
    StepIds order;  // later commands may start after these, while bytes are still on their way to the host
    std::vector<std::pair<StepId, DeviceId>> kernels;  // only if it is timed
    FateRef writes;                                    // null if it changes no memory object
    Few<NodeId, 2> order_ranks;                        // of a replay, which may leave `order` empty
    std::optional<uint32_t> recorded_at;               // its place in a round that may become a template

    void add(StepId step) {
        final.push_back(step);
        order.push_back(step);
    }
};

// The same bytes at two holders.
struct Hop {
    Operand from;
    Operand to;
};
// Hops that spread one region, and whose copies count only if all are done.
using Replication = Few<Hop, 1>;

class Mover {
public:
    // Up to this, a transfer's cost is its message and not its bytes.
    static constexpr uint64_t small_transfer = 64_KiB;

    Mover(StepGraph& graph, bool time_transfers, uint64_t largest_chunk)
        : graph_(graph), time_transfers_(time_transfers), largest_chunk_(largest_chunk) {}

    // Brings the bytes that the operand's holder is missing. Gives an error if some are spoiled or lost.
    // `events` are the waits of the command that wants them.
    Status fetch(const Operand& target, const Holder* preferred = nullptr, const Waits& events = {});
    // The same for several holders, so that none sends the bytes to all. Chunks are multiples of `unit`.
    Status broadcast(const Operand& bytes, std::vector<Holder*> targets, uint64_t unit);

    // A command's copy, whose source is served by whoever holds it: by the holder that `from` names, if it can. The
    // operands' bytes are paired in the order of their blocks.
    void copy(const Operand& from, const Operand& to, TaskOrder order, Planned& planned);

    // Around any other step that uses an operand. `depend` comes before the step is emitted, and `record` after it.
    void depend(const Operand& operand, const Intent& intent, Dependencies& dependencies);
    void record(const Operand& operand, const Intent& intent, StepId step);
    // For the step of a command that writes the operand, `overwritten` for certain.
    void record_write(const Operand& operand, const Region& overwritten, StepId step, const FateRef& fate);
    // For transfers of the same bytes, whose copies count only if all are done.
    void record_copies(const Operand& bytes, const Arrivals& arrivals, FateRef fate);
    // A transfer waits for no command's events, since others may come to rely on it. But where an event is the bytes'
    // producer, its sender carries the word of that one's success too, which spares a message.
    static void carry_events(const Waits& events, Waits& sending);
    // `lasting` unless the step writes only temporary roots.
    static FateRef fate_of_write(const TaskOrder& order, Planned& planned, bool lasting);

    // The mirror's twin is being freed. Until then its steps may still use the mirror's bytes.
    void outlive(Holder& mirror, StepId free);

    LinkMeter& meter() { return meter_; }
    const LinkMeter& meter() const { return meter_; }

    static Location locate(const Operand& operand);
    Operand application_memory(const Box& box) { return {RootId::none, nullptr, &address_space_, box}; }

private:
    // What one holder gives of a copy or a fetch.
    struct Part {
        Operand from;  // with no holder where the bytes were never written, or cannot be had
        Operand to;
        Status failure = CL_SUCCESS;
    };

    Uses& uses_of(Holder& holder) {
        return holder.site.node == NodeId::application ? address_space_.uses : holder.uses;
    }
    void find_sources(const Operand& target, const Holder* preferred);
    Status fetch_from_sources(const Operand& target, const Waits& events);
    Status exchange(const Operand& bytes, const std::vector<Holder*>& targets);
    std::vector<Part> parts_of_copy(const Operand& from, const Operand& to, const Site& site);
    void copy_part(const Part& part, const TaskOrder& order, Planned& planned);
    void replicate(Replication&& replication, const Waits& events = {});
    void record(const Hop& hop, StepGraph::Transfer transfer);
    Journal* journal_for(const Operand& operand) const { return operand.lasts() ? graph_.journal() : nullptr; }
    StepGraph::Transfer carry(const Operand& from, const Operand& to, Dependencies&& sending, Dependencies&& receiving,
                              StepFlags flags);

    StepGraph& graph_;
    bool time_transfers_;
    uint64_t largest_chunk_;
    LinkMeter meter_;
    // Programs do stage through the host, so steps that touch the same addresses run in the order they were planned in.
    Holder address_space_{{NodeId::application}, AllocationId::address_space, all_bytes};
    std::vector<Directory::Source> sources_;
};

}  // namespace flotilla
