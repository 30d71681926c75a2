#include "host/partitioner/leeway.hpp"

#include <cstring>

namespace flotilla::partition {
namespace {

// Whether each byte that one run has changed is found in the other, at the same place within some entry. No more holds,
// since entries may be written in part, and a store may leave a byte as it was.
bool has_changes_of(ByteView other, ByteView one, ByteView before, uint64_t stride) {
    for (uint64_t column = 0; column < std::min<uint64_t>(stride, one.size()); ++column) {
        std::array<int64_t, 256> left{};
        for (uint64_t at = column; at < one.size(); at += stride) {
            ++left[std::to_integer<size_t>(other[at])];
            if (one[at] != before[at]) --left[std::to_integer<size_t>(one[at])];
        }
        if (std::ranges::min(left) < 0) return false;
    }
    return true;
}

}  // namespace

Leeway::Leeway(const Launch& launch, const Shape& shape) {
    const analysis::KernelSummary& summary = *launch.kernel().summaries.front();
    const std::vector<Argument>& arguments = launch.whole.call.arguments;
    const analysis::Footprint all = summary.float_sum ? shape.footprint(0, {}) : analysis::Footprint();
    for (const Binding& binding : launch.whole.bindings) {
        Use use{binding.root, binding.view, std::get<arg::Memory>(arguments[binding.argument]).start};
        use.idiom = summary.arguments[binding.argument].idiom;
        if (use.idiom.capacity) use.entries = entries_of(*use.idiom.capacity, launch.whole.call);
        if (summary.float_sum)
            for (const analysis::AtomicUpdate& update : all.arguments[uses_.size()].atomics)
                if (update.effect == analysis::Effect::float_add) use.sums |= update.bytes;
        uses_.push_back(std::move(use));
    }
}

bool Leeway::may_have_overflowed(const Use& list, const std::vector<Results>& results) const {
    const analysis::Idiom& idiom = list.idiom;
    const auto counter = std::ranges::find(results, idiom.counter, &Results::argument);
    if (!idiom.capacity || counter == results.end()) return false;
    uint32_t count = UINT32_MAX;
    const uint64_t at = uses_[static_cast<size_t>(counter - results.begin())].start + idiom.counter_offset.value_or(0);
    if (idiom.counter_offset && at + sizeof count <= counter->whole.size())
        std::memcpy(&count, counter->whole.data() + at, sizeof count);
    return count + idiom.capacity->ahead > list.entries;
}

void Leeway::excuse(std::vector<Results>& results) const {
    for (size_t i = 0; i < uses_.size(); ++i) {
        const Use& use = uses_[i];
        const auto& [argument, whole, split, before] = results[i];
        Region free = use.sums;
        const uint64_t stride = use.idiom.width;
        if (is_list(i) && may_have_overflowed(use, results))
            free |= Range::sized(use.view.begin, end_of_entries(use.idiom, use.entries, use.start));
        else if (is_list(i) && has_changes_of(whole, split, before, stride) &&
                 has_changes_of(split, whole, before, stride))
            free |= use.view;
        // Other arguments may show the same bytes.
        for (size_t other = 0; other < uses_.size(); ++other) {
            const Range view = uses_[other].view;
            const Region shown = uses_[other].root == use.root ? free & view : Region();
            for (const Block& block : shown.blocks())
                for (uint64_t row = 0; row < block.rows; ++row)
                    std::memcpy(results[other].split.data() + (block.row(row).begin - view.begin),
                                results[other].whole.data() + (block.row(row).begin - view.begin), block.width);
        }
    }
}

}  // namespace flotilla::partition
