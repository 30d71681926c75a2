// What a kernel of the recording variant leaves of its writes.
//
// After its own arguments it takes a *ledger* of uints that starts as zeros, and then a MarkedWindow for each buffer
// that its summary says it writes. It sets a bit of the ledger for each byte that it writes within a window. So that
// nobody has to search them all, it also sets a word to 1 for each *page* of bits that it has touched.
#pragma once
#include "analysis/summary/summary.hpp"

namespace flotilla::analysis {

inline constexpr uint64_t marks_in_a_word = 32;
inline constexpr uint64_t marks_in_a_page = 1024;

// A ulong4.
struct MarkedWindow {
    int64_t begin = 0;  // in bytes from where the argument points
    uint64_t size = 0;
    uint64_t first_mark = 0;  // the ledger's bit for its first byte
    uint64_t pages = 0;       // the ledger's word for the page of its bit 0
};

// The arguments that have a window.
inline std::vector<uint32_t> marked_arguments(const KernelSummary& kernel) {
    std::vector<uint32_t> found;
    for (uint32_t i = 0; i < kernel.arguments.size(); ++i)
        if (kernel.arguments[i].kind == ArgumentKind::buffer && kernel.arguments[i].written) found.push_back(i);
    return found;
}

}  // namespace flotilla::analysis
