#include "host/session/process.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <set>

#include "runtime/base/driver_variables.hpp"
#include "runtime/base/log.hpp"
#include "runtime/protocol/programs.hpp"

namespace flotilla {
namespace {

constexpr const char* extra_build_flags = "POCL_EXTRA_BUILD_FLAGS";

bool was_inherited(const std::string& assignment) {
    std::ifstream at_start("/proc/self/environ");
    for (std::string entry; std::getline(at_start, entry, '\0');)
        if (entry == assignment) return true;
    return false;
}

}  // namespace

void write_to_standard_output(std::string_view printed) {
    // What the program has printed before comes first.
    if (ftrylockfile(stdout) == 0) {
        std::fflush(stdout);
        funlockfile(stdout);
    }
    // Not through the stream, which takes no bytes once it has been used for wide characters.
    pollfd output{fileno(stdout), POLLOUT, 0};
    while (!printed.empty()) {
        const ssize_t written = write(output.fd, printed.data(), printed.size());
        if (written >= 0) printed.remove_prefix(static_cast<size_t>(written));
        else if (errno == EAGAIN) poll(&output, 1, -1);
        else if (errno != EINTR) return;
    }
}

std::string with_extra_build_flags(const std::string& options, const DeviceFacts& device) {
    const char* const flags = std::getenv(extra_build_flags);
    if (flags == nullptr || device.platform != programs::pocl_platform) return options;
    const auto on_rank = device.driver.variables.find(extra_build_flags);
    if (on_rank != device.driver.variables.end() && on_rank->second == flags) return options;
    return options + " " + flags;
}

void report_stray_driver_variables(std::span<const DeviceFacts> devices) {
    std::string names;
    for (const auto& [name, value] : driver_variables()) {
        std::set<std::string> on_ranks;
        for (const DeviceFacts& device : devices)
            if (const auto found = device.driver.variables.find(name); found != device.driver.variables.end())
                on_ranks.insert(found->second);
        // A scheduler, or the user with -x, may have given the ranks values of their own.
        if (on_ranks.contains(value) || (!on_ranks.empty() && was_inherited(name + "=" + value))) continue;
        if (name != extra_build_flags) names += (names.empty() ? "" : ", ") + name;
        else if (!on_ranks.empty())
            log(LogLevel::notice, "{} changes {}, but PoCL also adds the value that the ranks were started with",
                program_invocation_short_name, name);
    }
    if (names.empty()) return;
    log(LogLevel::notice,
        "{} sets {}, which the drivers do not see, since they run in the ranks; start those with -x NAME=VALUE",
        program_invocation_short_name, names);
}

}  // namespace flotilla
