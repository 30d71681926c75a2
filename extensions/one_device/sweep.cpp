#include "extensions/one_device/sweep.hpp"

namespace flotilla::one_device {

void Sweep::note(const std::vector<Binding>& bindings, std::span<const Accesses> accesses, bool queued) {
    std::vector<Slice> slices;
    slices.reserve(bindings.size());
    for (size_t i = 0; i < bindings.size(); ++i) {
        const Range read = accesses[i].may_read.hull();
        const Range written = accesses[i].may_write.hull();
        slices.push_back({bindings[i].root,
                          written.empty() ? read
                          : read.empty()  ? written
                                          : hull(read, written),
                          written});
    }
    const std::lock_guard lock(mutex_);
    bool independent = queued;
    for (const Slice& slice : slices)
        for (const Slice& before : last_)
            if (slice.root == before.root &&
                (overlap(slice.written, before.touched) || overlap(slice.touched, before.written)))
                independent = false;
    length_ = independent ? length_ + 1 : 0;
    last_ = std::move(slices);
}

// The largest slice decides where a launch runs, so its root must be spread over the members and not copied to all.
double Sweep::breadth(const Planner& planner) const {
    const std::lock_guard lock(mutex_);
    if (length_ == 0 || last_.empty()) return 1;
    const Slice largest = std::ranges::max(last_, {}, [](const Slice& slice) { return slice.touched.size(); });
    if (!planner.storage().has_root(largest.root)) return 1;
    const uint64_t size = planner.storage().root(largest.root).shape.size;
    std::map<DeviceId, uint64_t> held;
    uint64_t copies = 0;
    planner.visit_copies(largest.root, Range{0, size}, [&](const Block& part, std::optional<DeviceId> member) {
        if (member) held[*member] += part.size();
        if (member) copies += part.size();
    });
    if (copies < size / 2 || copies > size + size / 4) return 1;
    uint64_t most = 0;
    for (const auto& [member, bytes] : held) most = std::max(most, bytes);
    uint64_t step = size;
    for (const Slice& slice : last_)
        if (!slice.written.empty()) step = std::min({step, slice.written.size(), largest.touched.size()});
    const double swept = std::min(2.0 * static_cast<double>(length_ * step), static_cast<double>(copies));
    return std::max(1.0, swept / static_cast<double>(most));
}

}  // namespace flotilla::one_device
