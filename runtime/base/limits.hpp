// What is refused at once. docs/failures.md lists these for users.
#pragma once
#include "runtime/base/bytes.hpp"

namespace flotilla::limits {

constexpr uint64_t frame_size = 512_MiB;
constexpr uint64_t program_size = 256_MiB;  // a source with its headers, an IL module or a binary
constexpr uint64_t clients = 1024;
constexpr uint64_t memory_objects = uint64_t{1} << 24;  // alive in one client
constexpr uint64_t wait_list = uint64_t{1} << 20;
constexpr uint64_t spanning_buffer_size = uint64_t{1} << 46;
constexpr uint64_t trace_spans = 2'000'000;  // of one run; later ones are only counted
constexpr uint64_t tallied_kernels = 65536;  // names in one run; later ones are left out of its report
constexpr uint64_t tallied_loops = 1024;     // likewise
constexpr uint64_t forecast_members = 1024;
constexpr uint64_t forecasts = 16;  // of one run

}  // namespace flotilla::limits
