// A launch as the partitioner is given it: a kernel, the devices that may run it, and what the program demands.
#pragma once
#include <functional>

#include "analysis/summary/evaluate.hpp"
#include "analysis/summary/marks.hpp"
#include "host/planner/uses.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla::partition {

// A device that may get a share of a command.
struct Member {
    DeviceId device{};
    bool cpu = true;
    uint32_t units = 1;
    uint64_t largest_group = 1;
    bool adds_speed = true;  // ranks that share a GPU count once

    // A GPU's compute unit has many more lanes than a core.
    double nominal_speed() const { return adds_speed ? (cpu ? 8.0 : 128.0) * units : 0; }
};
using Members = std::vector<Member>;

inline bool are_several(const Members& members) {
    const auto first = std::ranges::find(members, true, &Member::adds_speed);
    return first != members.end() && std::ranges::any_of(first + 1, members.end(), &Member::adds_speed);
}

// Why a launch gains less than it could, in words for the program's author.
struct Limit {
    std::string text;
    analysis::Place place;
};
using LimitRef = std::shared_ptr<const Limit>;

// With the place in front, if there is one.
LimitRef limit_of(std::string_view text, const analysis::Place* place = nullptr);
LimitRef continued(const Limit& limit, std::string_view clause);

// What is known of a kernel on some devices. It is plain data, so the partitioner may keep it for as long as it likes.
struct Kernel {
    std::string name;
    Members members;
    // For each member, since devices of different kinds may see different programs in one source. Empty unless all
    // have one, and each access was traced to its argument.
    std::vector<std::shared_ptr<const analysis::KernelSummary>> summaries;
    std::vector<std::string> argument_names;  // empty if they are not known
    LimitRef obstacle;                        // why no launch can be split by the analysis alone
    bool shiftable = false;                   // its pieces can be given less than whole buffers
    bool erratic = false;                     // a loop of its ends by what it reads
    bool sees_groups = true;                  // or else no work-group size can change a result
    bool regroupable = false;                 // its pieces may have smaller work-groups than the launch
    bool inspectable = false;                 // all its summaries have the same inspector
    bool may_wait = false;                    // its work-groups may wait for each other
    bool may_have_variables = false;          // in global memory, which are on the first member
    bool has_variables = false;               // for certain, so that it cannot outlive that member
    Size3 largest_group{1, 1, 1};             // along each axis
    uint64_t group_items = 1;                 // the most that suit every member
    std::function<std::string(const analysis::Place&)> quote;  // the line of source, or nothing

    uint64_t identity() const { return std::hash<std::string>()(name); }
    std::string_view argument_name(uint32_t index) const {
        return index < argument_names.size() ? std::string_view(argument_names[index]) : "";
    }
};
using KernelRef = std::shared_ptr<const Kernel>;

// How much of its buffers a piece's device holds.
enum class Layout : uint8_t {
    whole,   // each argument as the program gave it
    hulls,   // from the first byte that the piece touches to the last, with the kernel's pointers shifted to match
    paged,   // only the pages that it touches, which a CPU's rank maps to where the shifted pointers lead
    packed,  // only the intervals that it touches, which the kernel looks up at each access
};

// Some bytes of an argument, and where they lie in the memory that a piece is given for it.
struct PackedInterval {
    Range bytes;
    uint64_t at = 0;
};
using Packing = std::vector<PackedInterval>;

// The kernel's builds on the members. Only the job that `builder` gives may wait or call the session.
class Code {
public:
    // What decides the builds that a launch's pieces need.
    struct Needs {
        Layout layout = Layout::whole;
        uint8_t axes = 0;  // a bit for each that is cut
        bool cyclic = false;
        bool merges = false;
        bool regroups = false;  // the pieces have smaller work-groups than the launch
        bool records = false;   // they mark what they write
        bool inspects = false;  // it is the inspector that is needed, and nothing else
    };
    struct Readiness {
        bool built = true;
        std::string_view failure;  // why it never will be
        bool of_merger = false;
    };
    // With `hulls` and `paged`, where each argument's memory begins, in bytes from its start; with `packed`, its
    // intervals.
    struct Memory {
        std::vector<int64_t> shifts;
        std::vector<Packing> packings;
        // For each argument, if the piece has a ledger. That is a buffer which follows the kernel's own arguments.
        std::vector<analysis::MarkedWindow> windows;
    };

    virtual ~Code() = default;

    virtual const KernelRef& kernel() const = 0;
    virtual Readiness readiness(uint32_t member, const KernelCall& whole, const Needs& needs) const = 0;
    // Builds what the members lack, and returns once all of it is built or given up.
    virtual std::function<void()> builder(const KernelCall& whole, const Needs& needs) const = 0;

    virtual KernelCall whole(uint32_t member, KernelCall&& call) const = 0;
    // These need the builds.
    virtual KernelCall piece(uint32_t member, const KernelCall& whole, const analysis::Groups& groups,
                             const Needs& needs, const Memory& memory) const = 0;
    // For one of merge_kernels.hpp, with no range or arguments yet.
    virtual KernelCall merger(DeviceId device, std::string_view name) const = 0;
    virtual ProgramId inspector(uint32_t member) const = 0;
};

// The program's annotation of an argument: index i of the last axis owns `stride` bytes from `first + i * stride` on.
struct Slice {
    Access access = Access::read;
    uint64_t first = 0;
    uint64_t stride = 0;
    uint64_t halo_before = 0;
    uint64_t halo_after = 0;
};

// One for each member. Only their ratios count.
using Weights = std::vector<double>;

struct Launch {
    enum class Target : uint8_t {
        device,      // the kernel's only member
        queues,      // an explicit split: a piece for each member, in their order, along the last axis
        one_device,  // whatever is best
    };

    // Of the values in a table.
    struct Bounds {
        uint32_t argument = 0;
        analysis::Words words;
    };

    Target target = Target::device;
    std::shared_ptr<const Code> code;
    task::Launch whole;
    bool alone = false;                        // no other device can have a copy of its buffers
    std::vector<std::optional<Slice>> slices;  // empty, or one for each binding
    Weights weights;                           // empty unless the program has fixed them
    uint32_t passes = 0;                       // of inspections that it has waited for
    Nanos first_pass = 0;
    std::vector<Bounds> bounds;
    std::optional<std::pair<uint64_t, uint64_t>> enqueued;  // its global and local size, if it has been unrolled

    const Kernel& kernel() const { return *code->kernel(); }
    // With a promise or a slice.
    bool is_annotated() const;
};

}  // namespace flotilla::partition
