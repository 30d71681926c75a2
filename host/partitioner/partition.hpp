// A partition is a rule that gives a plan for any launch of a kernel, whatever its size and its scalars.
#pragma once
#include "host/partitioner/measurements.hpp"

namespace flotilla::partition {

// The cluster as a decision finds it.
struct Situation {
    const Planner& planner;
    const Speeds& speeds;
    // Where the latest command ran that was not split. Work that could run anywhere follows it, since two commands of
    // one member need no message between them.
    DeviceId usual{};

    // By their speeds, and zero for those that are lost.
    Weights weights(const Members& members) const;
    // Or else the first that is not lost.
    uint32_t usual_member(const Members& members) const;
    // Whether the kernel must run on its first member, where its program's variables are.
    bool stays_home(const Kernel& kernel) const;
};

// A staircase that is new at each launch leaves the directory in ever more pieces. So where launches do not repeat, a
// piece's footprints may have only so many blocks.
inline constexpr uint64_t most_changing_blocks = 16;

using Roots = Few<RootId, 4>;  // for each binding of a launch

inline Roots roots_of(const Launch& launch) {
    Roots roots;
    for (const Binding& binding : launch.whole.bindings) roots.push_back(binding.root);
    return roots;
}

struct Partition {
    enum class Kind : uint8_t {
        local,      // whole, on the member that has most of the bytes that it touches
        gathered,   // whole, on the usual member, which gets all of its buffers
        blocks,     // a run of layers for each member, by the weights
        tiles,      // in `rows` rows along the axis, and in columns along `other_axis`
        following,  // each layer where its bytes lie
    };
    Kind kind = Kind::local;
    uint32_t axis = 0;
    Weights weights;
    uint32_t other_axis = 0;
    uint64_t rows = 0;

    bool is_whole() const { return kind <= Kind::gathered; }
};

// Nothing if the launch cannot be cut so. The plan's writes may be such that it cannot run.
std::optional<Plan> apply(const Partition& partition, Shape& shape, const Roots& roots, const Situation& situation,
                          Rounding rounding);

// A cut of one piece is a whole launch.
Plan plan_of(const Cut& cut, Shape& shape, Rounding rounding);

// Whether the device lacks none of the launch's buffers, so that narrowing would save nothing. Unless it is `alone` in
// its context, other devices' copies of what the launch may write are worth saving too.
bool has_arguments(const Planner& planner, DeviceId device, const std::vector<Binding>& bindings, bool alone);

}  // namespace flotilla::partition
