// The subcommands of `flotilla`. Each ends the process.
#pragma once
#include "launcher/job/options.hpp"
#include "launcher/map/options.hpp"

namespace flotilla::launcher {

struct RunOptions {
    std::vector<std::string> program;
    uint32_t devices = 0;  // 0 is all
    uint64_t memory = 0;
    bool check_access = false;
    bool strict_access = false;  // a violation fails the run
    control::OneDevice one_device;
    std::string stats;
    std::string trace;
    bool summary = false;
};

[[noreturn]] void run_command(ClusterOptions cluster, const RunOptions& options);
[[noreturn]] void serve_command(ClusterOptions cluster, const RunOptions& options);
[[noreturn]] void map_command(ClusterOptions cluster, const MapOptions& options);
[[noreturn]] void devices_command(const ClusterOptions& cluster, bool json);
[[noreturn]] void doctor_command(ClusterOptions cluster);
[[noreturn]] void explain_command(const std::string& file, const std::vector<std::string>& build_options);
[[noreturn]] void status_command(const std::string& socket, bool json);
[[noreturn]] void stop_command(const std::string& socket);

}  // namespace flotilla::launcher
