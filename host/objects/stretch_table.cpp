#include "host/objects/stretch_table.hpp"

#include <algorithm>
#include <bit>

namespace flotilla::api {
namespace {

uint64_t even_entry(const partition::PackedInterval& stretch) { return 2 * (stretch.at - stretch.bytes.begin); }

// Enough for planes that lie evenly apart to have pages of their own. Many stretches are scattered, and whatever the
// pages are, some must be searched.
uint64_t most_pages(uint64_t stretches) { return std::min(32 * stretches, 1024 + 2 * stretches); }

}  // namespace

uint64_t StretchTable::entry_for(std::span<const partition::PackedInterval> stretches) {
    if (stretches.size() == 1) return even_entry(stretches.front());
    words_.resize(round_up(words_.size(), 2));
    const uint64_t first = words_.size() / 2;
    for (const partition::PackedInterval& stretch : stretches)
        words_.insert(words_.end(), {stretch.bytes.end, even_entry(stretch)});
    return first << 32 | (first + stretches.size() - 1) << 1 | 1;
}

void StretchTable::add(const partition::Packing& stretches) {
    const size_t head = 3 * added_++;
    const size_t first_entry = words_[head + 2] = words_.size();
    if (stretches.size() <= 1) return words_.push_back(stretches.empty() ? 0 : even_entry(stretches.front()));

    const uint64_t last_byte = stretches.back().bytes.end - 1;
    const auto page_bits = static_cast<uint64_t>(std::bit_width(last_byte / most_pages(stretches.size())));
    const uint64_t pages = (last_byte >> page_bits) + 1;
    words_[head] = page_bits;
    words_[head + 1] = pages;
    words_.resize(first_entry + 1 + pages, even_entry(stretches.front()));
    // A page in a gap gets the stretch after it.
    auto first = stretches.begin();
    for (uint64_t page = 0; page < pages; ++page) {
        const Range bytes{page << page_bits, (page + 1) << page_bits};
        while (first->bytes.end <= bytes.begin) ++first;
        const auto end = std::find_if(first + 1, stretches.end(), [&](const partition::PackedInterval& one) {
            return one.bytes.begin >= bytes.end;
        });
        const uint64_t entry = entry_for({first, end});
        words_[first_entry + 1 + page] = entry;
    }
}

// A driver makes no buffer of no bytes.
Bytes StretchTable::bytes() const {
    return words_.empty() ? Bytes(sizeof(uint64_t)) : copy_of(words_.data(), words_.size() * sizeof words_[0]);
}

}  // namespace flotilla::api
