// Steps: what the planner emits and executors run. Each is for one node and waits only for steps of that node; a
// dependency between nodes is a Send and a Receive of no bytes.
#pragma once
#include <algorithm>
#include <span>

#include "runtime/base/block.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/few.hpp"
#include "runtime/protocol/failure.hpp"
#include "runtime/protocol/kernels.hpp"

namespace flotilla {

// Names memory that another process of the machine can map.
struct SharedName {
    uint32_t pid = 0;
    uint32_t descriptor = 0;
    uint64_t token = 0;
};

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
    std::vector<Block> allowed;
};

namespace op {

struct Join {
    bool writes = false;  // it stands for writes of the steps that it waits for, so it is lost with its input
};
// New storage reads as zeros, unless it is scratch.
struct Allocate {
    AllocationId allocation{};
    DeviceSlot device{};
    uint64_t size = 0;
    std::optional<ImageShape> image;
    uint64_t address = 0;  // for SVM: kernels take pointers into it, and find it there if the device matches addresses
    std::optional<SharedName> mirror;  // the application's memory, which a CPU device may take as it is
    // Its bytes are these ranges of a buffer, packed. Kernels also find them *spread*, as far apart as in the buffer,
    // from the first page after the allocation on. It needs a device that has a `page`.
    std::vector<Range> stretches;
    bool scratch = false;  // it may hold what the same client has left in other scratch storage

    // Each takes two of the mappings that a process may have.
    static constexpr size_t most_stretches = 512;
    static bool spreads(std::span<const Range> stretches, uint64_t page) {
        const auto in_pages = [&](const Range& stretch) {
            return stretch.begin % page == 0 && (stretch.end % page == 0 || &stretch == &stretches.back());
        };
        return !stretches.empty() && stretches.size() <= most_stretches && std::ranges::all_of(stretches, in_pages);
    }
};
struct Free {
    AllocationId allocation{};
};
// A `counted` transfer is one run of 8-byte words, of which only the device knows how many matter. The first word
// begins with a uint32 that says how many follow, and the rest stay behind.
struct Send {
    Location from;
    NodeId to{};
    StepId receive{};
    bool counted = false;
    bool gathered = false;  // the bytes go in its outcome, and so with its replay's mark

    // A mark must not hold other messages up for long.
    static constexpr uint64_t most_gathered = 64_KiB;
};
struct Receive {
    Location to;
    NodeId from{};
    bool counted = false;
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

// Any of these together.
enum class WaitKind : uint8_t {
    none = 0,
    after = 1,    // the waiter starts after that step has ended
    success = 2,  // it does not start unless that step is done
    input = 4,    // it does not start unless that step left good bytes
    kept = 8,     // should it never start, its own bytes are no better than that step left them
    needs = after | success,
};
constexpr WaitKind operator|(WaitKind a, WaitKind b) { return WaitKind(number(a) | number(b)); }
constexpr bool has(WaitKind kinds, WaitKind any) { return (number(kinds) & number(any)) != 0; }

struct Wait {
    StepId step{};
    WaitKind kind = WaitKind::after;
};
using Waits = Few<Wait, 4>;
using StepIds = Few<StepId, 2>;

struct Step {
    StepId id{};
    Waits waits;
    Status status = CL_SUCCESS;        // an error if it is known already that it cannot start
    bool input_lost = false;           // that is why
    Content before = Content::absent;  // of all that it writes
    bool urgent = false;               // the application is watching, so the completion is not batched
    bool timed = false;
    Operation operation;
};

}  // namespace flotilla
