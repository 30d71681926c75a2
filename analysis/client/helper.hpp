// Runs a helper program, at low priority and within limits. Any thread may, in a process with many.
#pragma once
#include <filesystem>
#include <stop_token>

#include "runtime/base/bytes.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/base/error.hpp"

namespace flotilla::analysis {

// When to give up waiting.
struct Patience {
    std::stop_token stop;
    Nanos deadline = 0;

    // Throws Error once the time is up or the work is unwanted.
    void check(std::string_view waiting_for) const;
};

struct HelperLimits {
    uint64_t cpu_seconds = 0;  // each is 0 for none
    uint64_t memory = 0;
};

// The status of a failure that the same input would meet again.
inline constexpr Status status_lasting = CL_BUILD_PROGRAM_FAILURE;

// Where Flotilla's own programs lie, found from the file that holds this code.
std::filesystem::path helper_folder();

// Gives its standard output. Throws Error unless it ends with status 0; it is gone by then.
Bytes run_helper(const std::filesystem::path& program, ByteView input, HelperLimits limits, const Patience& patience);

// The whole of a helper's `main`. Whatever else it prints goes to its standard error.
int serve_as_helper(Bytes (*answer)(ByteView input));

}  // namespace flotilla::analysis
