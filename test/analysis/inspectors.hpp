// Runs an inspector in this process, compiled by the analyser's own Clang and LLVM.
#pragma once
#include <memory>

#include "analysis/summary/inspector_call.hpp"

namespace flotilla::test {

// Marks of the bytes that a probe has noted.
struct Noted {
    std::vector<Range> hulls;  // for each block
    std::vector<bool> bytes;   // of them all; empty if some address was not known
};

struct Inspected {
    std::vector<Noted> probes;
    std::vector<uint32_t> work;  // for each block
    int passes = 0;
};

// It starts with no windows, and widens them until no load misses. `contents` has each argument's bytes.
Inspected run_inspector(const analysis::Inspector& inspector, const analysis::Launch& launch,
                        std::span<const ByteView> contents, const analysis::Blocks& blocks, uint64_t fuel = 1000);

}  // namespace flotilla::test
