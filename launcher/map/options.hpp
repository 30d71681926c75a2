#pragma once
#include <cstdint>
#include <string>

#include "runtime/protocol/control.hpp"

namespace flotilla::launcher {

struct MapOptions {
    std::string jobs_file;  // "-" is standard input
    uint32_t devices = 1;   // of each job
    uint32_t per_device = 1;
    uint64_t memory = 0;
    uint32_t tries = 1;    // in all, as GNU parallel counts its --retries
    Nanos time_limit = 0;  // of each try; 0 is none
    std::string stats;
    std::string journal;
    bool resume = false;
    std::string results;  // a folder for each job's output, in place of our own streams
    bool keep_order = false;
    bool tag = false;
    bool bar = false;  // even where standard error is no terminal
    bool dry_run = false;
    bool round_robin = false;
    control::OneDevice one_device;
    uint32_t halt_after = 0;  // failed jobs; 0 is never
    bool halt_now = false;    // and do not wait for those that are running
};

}  // namespace flotilla::launcher
