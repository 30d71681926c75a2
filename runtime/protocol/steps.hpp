// Steps: what the planner emits and executors run. Each is for one node and waits only for steps of that node; a
// dependency between nodes is a Send and a Receive of no bytes.
#pragma once
#include "runtime/base/block.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/few.hpp"
#include "runtime/protocol/kernels.hpp"

namespace flotilla {

// Bytes of one allocation. They are counted block by block, which is how the two ends of a copy are paired.
struct Location {
    AllocationId allocation{};
    std::vector<Block> blocks;

    uint64_t size() const {
        uint64_t total = 0;
        for (const Block& block : blocks) total += block.size();
        return total;
    }
};

// For --check-access: the bytes of its allocation that a kernel may write through an argument.
struct WriteGuard {
    uint32_t argument = 0;
    Range allowed;
};

namespace op {

struct Join {};
// New storage reads as zeros.
struct Allocate {
    AllocationId allocation{};
    DeviceSlot device{};
    uint64_t size = 0;
    std::optional<ImageShape> image;
};
struct Free {
    AllocationId allocation{};
};
struct Send {
    Location from;
    NodeId to{};
    StepId receive{};
};
struct Receive {
    Location to;
    NodeId from{};
};
// Within one device, or within one node's memory.
struct Copy {
    Location from;
    Location to;
};
struct Fill {
    Location to;
    Bytes pattern;
};
struct FillImage {
    arg::Memory image;
    Size3 origin{};
    Size3 extent{};
    std::array<std::byte, 16> color{};
};
struct Run {
    DeviceSlot device{};
    KernelCall call;
    std::vector<WriteGuard> guards;
};

}  // namespace op

using Operation =
    std::variant<op::Join, op::Allocate, op::Free, op::Send, op::Receive, op::Copy, op::Fill, op::FillImage, op::Run>;

enum class WaitKind : uint8_t {
    after,  // only orders
    needs,  // orders, and passes failure on
    reads,  // does not order, but passes on a failure that is known by the time the waiter ends
};

struct Wait {
    StepId step{};
    WaitKind kind = WaitKind::after;
};
using Waits = Few<Wait, 4>;
using StepIds = Few<StepId, 2>;

struct Step {
    StepId id{};
    Waits waits;
    Status status = CL_SUCCESS;  // an error if it needs a step that is already known to have failed
    bool urgent = false;         // the application is watching, so the completion is not batched
    bool timed = false;
    Operation operation;
};

}  // namespace flotilla
