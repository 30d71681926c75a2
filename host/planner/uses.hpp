// The unfinished steps that read or write the bytes of one allocation, and which of them a new step must wait for.
#pragma once
#include "host/planner/step_graph.hpp"
#include "host/planner/tasks.hpp"
#include "runtime/base/byte_map.hpp"

namespace flotilla {

// An in-order queue. Its later commands come after its earlier ones with no help from the planner.
enum class LaneId : uint32_t { none = 0 };

// What keeps a step apart from others that use the same bytes.
enum class Ordering : uint8_t {
    // Its queue and events, as the application gave them. So kernels of different queues stay concurrent.
    by_queue,
    // Those, but they cannot be relied on (see Ancestry), so it also waits for conflicting uses.
    by_queue_and_bytes,
    // It waits for every conflicting use, and is waited for: a transfer, or one of a command's several tasks.
    by_bytes,
};

// How a step is about to use bytes.
struct Intent {
    Access access = Access::read;
    Ordering ordering = Ordering::by_bytes;
    LaneId lane = LaneId::none;
};

class Uses {
public:
    // The region's bytes lie `shift` further on in the allocation.
    void collect_waits(const Region& region, uint64_t shift, const Intent& intent, Waits& waits) const;
    void record(const Region& region, uint64_t shift, const Intent& intent, StepId step, NodeId node, StepGraph& graph);

private:
    struct Use {
        StepId step{};
        LaneId lane{};
        bool writes = false;
        bool by_bytes = false;
        bool produced = false;  // the present bytes come from it
        bool operator==(const Use&) const = default;
    };
    using List = Few<Use, 2>;

    static void fold(List& uses, NodeId node, StepGraph& graph);

    std::unique_ptr<ByteMap<List>> map_;  // from the first use on, which a mirror never has
    size_t sweep_at_ = 64;
};

// Past the last byte of any allocation or address space.
constexpr Range all_bytes{0, uint64_t{1} << 62};

}  // namespace flotilla
