#pragma once
#include <cstdint>
#include <filesystem>

namespace flotilla {

// The machine's memory, or less if a control group of this process says so, as a batch system's does.
uint64_t usable_memory(const std::filesystem::path& membership = "/proc/self/cgroup",
                       const std::filesystem::path& groups = "/sys/fs/cgroup");

}  // namespace flotilla
