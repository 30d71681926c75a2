// The collectives that combine elements, as tasks. These are pure functions, and the order in which they combine
// depends on nothing but the ranks and the size.
//
// In reduce and all_reduce, a destination may be the very bytes of any source or other destination. In scan it may be
// its own member's source, and in reduce_scatter any block of that. Nothing else that is written may overlap. Callers
// check that, every range, and that offsets are multiples of the element's size.
#pragma once
#include <functional>

#include "extensions/lowering/team.hpp"

namespace flotilla::collectives {

// What one kernel is to do: result[i] = left[i] op right[i]. These are its arguments 0, 1 and 2.
struct Combination {
    uint64_t elements = 0;
    std::array<uint64_t, 3> offsets{};  // of each argument's first element, in bytes
};

struct Reduction {
    uint64_t element_size = 1;
    // Gives a call whose first three arguments are arg::Memory.
    std::function<KernelCall(DeviceId device, const Combination& combination)> kernel;
};

std::vector<Task> reduce(const Team& team, Ats src, At dst, uint64_t elements, const Reduction& reduction);
std::vector<Task> all_reduce(const Team& team, Ats src, Ats dst, uint64_t elements, const Reduction& reduction);
std::vector<Task> reduce_scatter(const Team& team, Ats src, Ats dst, uint64_t elements_each,
                                 const Reduction& reduction);
std::vector<Task> scan(const Team& team, Ats src, Ats dst, uint64_t elements, const Reduction& reduction);

}  // namespace flotilla::collectives
