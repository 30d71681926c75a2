// A kernel's memory arguments as bindings: which bytes of which roots a launch may read and write, before any is
// narrowed.
#pragma once
#include "host/objects/kernel.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {

// The kernel's arguments as they are now, checked for the queue's device. Adds their roots to `roots`. Their accesses
// are what the program has promised, or has declared and is trusted in. Only with `trusts_flags` can CL_MEM_READ_ONLY
// count as a declaration.
std::vector<Binding> bind_arguments(const Kernel& kernel, const Queue& queue, std::vector<std::shared_ptr<Root>>& roots,
                                    bool trusts_flags);
// Only its checks, for another queue of the same launch.
void check_arguments(const Kernel& kernel, const Queue& queue);

// Whether the argument is `const`, `constant` or CL_MEM_READ_ONLY, trusted or not.
bool is_declared_read_only(const Kernel& kernel, uint32_t index);

// Corrects the declared accesses by what the analysis has seen: it, and not `const`, says which buffers are written.
// While the analysis is null, since it has not ended, any may be.
void correct_declarations(const KernelAnalysis* analysis, const KernelCall& call, const Submission& submission,
                          std::vector<Binding>& bindings);

}  // namespace flotilla::api
