#include "host/session/host_copy.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <atomic>
#include <cstring>

#include "host/planner/holder.hpp"
#include "runtime/base/threads.hpp"

namespace flotilla {

namespace {

// Changes are found in units of this, which is a multiple of every pixel's size.
constexpr uint64_t compared_chunk = 3_KiB;
// It stays in the cache between two copies.
constexpr uint64_t copied_chunk = 32_KiB;
// Less than this is compared about as quickly as Linux is asked.
constexpr uint64_t least_watched = 256_KiB;
// A write to a watched page takes as long as comparing it so many times.
constexpr uint64_t comparisons_in_a_fault = 3;

// Starting a thread takes about as long as copying a tenth of this.
constexpr uint64_t least_share = 4_MiB;
constexpr uint64_t most_sharers = 8;

// Calls `work(part)`, on several threads for many bytes. No two parts share a compared chunk.
void share_out(Range bytes, const auto& work) {
    if (bytes.size() < 2 * least_share) return work(bytes);
    std::vector<std::thread> helpers;
    for (uint64_t left = std::min({bytes.size() / least_share, uint64_t{usable_cores()}, most_sharers}); left > 1;
         --left) {
        const Range part{round_down(bytes.end - bytes.size() / left, compared_chunk), bytes.end};
        try {
            helpers.push_back(start_thread("flotilla-copy", [&work, part] { work(part); }));
        } catch (const std::system_error&) {
            break;
        }
        bytes.end = part.begin;
    }
    work(bytes);
    for (std::thread& helper : helpers) helper.join();
}

// The bytes between a block's rows cost less to take along than to step over.
std::vector<Range> extents_of(const Region& region) {
    std::vector<Range> extents;
    for (const Block& block : region.blocks()) extents.push_back(block.extent());
    return joined(std::move(extents));
}

void for_each_row(const Region& region, const auto& visit) {
    for (const Block& block : region.blocks())
        for (uint64_t row = 0; row < block.rows; ++row) visit(block.row(row));
}

// The source may be changing, so it is read once and both copies are alike.
void copy_twice(const std::byte* from, std::byte* first, std::byte* second, uint64_t size) {
    for (uint64_t done = 0; done < size; done += copied_chunk) {
        const uint64_t part = std::min(copied_chunk, size - done);
        std::memcpy(first + done, from + done, part);
        std::memcpy(second + done, first + done, part);
    }
}

// These store no other byte, not even with its present value: a thread of the program may be writing it. They give the
// size of the cache lines that had changes.
uint64_t store_changed_bytes(const std::byte* result, std::byte* base, std::byte* memory, uint64_t size) {
    constexpr uint64_t line = 64;
    std::byte unused{};
    uint64_t stored = 0;
    for (uint64_t start = 0; start < size; start += line) {
        const uint64_t end = std::min(start + line, size);
        if (std::memcmp(result + start, base + start, end - start) == 0) continue;
        stored += line;
        for (uint64_t i = start; i < end; ++i) {
            const std::byte value = result[i];
            *(std::exchange(base[i], value) != value ? memory + i : &unused) = value;
        }
    }
    return stored;
}

#ifdef __x86_64__
[[gnu::target("avx512bw")]] uint64_t store_changed_lines(const std::byte* result, std::byte* base, std::byte* memory,
                                                         uint64_t size) {
    uint64_t stored = 0;
    for (uint64_t start = 0; start < size; start += sizeof(__m512i)) {
        const __m512i values = _mm512_loadu_si512(result + start);
        const __mmask64 changed = _mm512_cmpneq_epi8_mask(values, _mm512_loadu_si512(base + start));
        if (changed == 0) continue;
        _mm512_storeu_si512(base + start, values);
        _mm512_mask_storeu_epi8(memory + start, changed, values);
        stored += sizeof(__m512i);
    }
    return stored;
}
#endif

uint64_t store_changes(const std::byte* result, std::byte* base, std::byte* memory, uint64_t size) {
    uint64_t done = 0, stored = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw")) {
        done = round_down(size, sizeof(__m512i));
        stored = store_changed_lines(result, base, memory, done);
    }
#endif
    return stored + store_changed_bytes(result + done, base + done, memory + done, size - done);
}

}  // namespace

HostCopy::HostCopy(const Box& memory, bool blank, std::function<std::byte*()> make_mirror)
    : memory_(memory), make_mirror_(std::move(make_mirror)) {
    if (memory.contiguous()) memory_ = Box::of(memory.extent());
    if (blank) known_.update({0, memory.size()}, [](Known& known) { known = Known::in_mirror; });
}

uint64_t HostCopy::address_at(uint64_t byte) const {
    const uint64_t row = byte / memory_.width;
    return memory_.offset + row / memory_.rows * memory_.slice_pitch + row % memory_.rows * memory_.row_pitch +
           byte % memory_.width;
}

bool HostCopy::lies_at(const Box& bytes, const Box& addresses) const {
    if (bytes.size() == 0 || address_at(bytes.offset) != addresses.offset) return false;
    if (bytes.contiguous() && addresses.contiguous()) return addresses_of(bytes.extent()) == addresses.extent();
    const auto steps_alike = [&](uint64_t count, uint64_t pitch, uint64_t host_pitch) {
        return count == 1 || address_at(bytes.offset + pitch) == addresses.offset + host_pitch;
    };
    return bytes.width == addresses.width && bytes.rows == addresses.rows &&
           steps_alike(bytes.rows, bytes.row_pitch, addresses.row_pitch) &&
           steps_alike(bytes.slices, bytes.slice_pitch, addresses.slice_pitch);
}

void HostCopy::for_each_run(Range bytes, const auto& visit) const {
    share_out(bytes, [&](Range part) {
        for (uint64_t offset = part.begin; offset < part.end;) {
            const uint64_t size = std::min(part.end - offset, memory_.width - offset % memory_.width);
            visit(offset, pointer_to(address_at(offset)), size);
            offset += size;
        }
    });
}

std::byte* HostCopy::mirror() {
    if (mirror_ == nullptr) mirror_ = make_mirror_();
    return mirror_;
}

void HostCopy::protect(std::span<const Range> parts) {
    if (!watch_) watch_ = WrittenPages::watch(addresses());
    may_watch_ = watch_ && watch_->protect(parts);
}

// Pages are watched before they are compared, so that no write falls between the two.
std::vector<Range> HostCopy::unwatched_parts(Range bytes) {
    if (!may_watch_ || bytes.size() < least_watched) return {bytes};
    std::vector<Range> parts = watch_ ? watch_->suspects(addresses_of(bytes)) : std::vector{addresses_of(bytes)};
    if (const uint64_t size = size_of(parts); size >= least_watched && compared_in_vain_ >= size) {
        compared_in_vain_ = 0;
        protect(parts);
    }
    for (Range& part : parts) part = Range::sized(part.begin - memory_.offset, part.size());
    return parts;
}

// Each run costs the directory an entry, so the more there are, the wider are the gaps that they bridge.
void HostCopy::compare(Range bytes, const std::byte* reference, std::vector<Range>& changed) const {
    const uint64_t first = bytes.begin / compared_chunk;
    Few<bool, 64> differs((bytes.end - 1) / compared_chunk + 1 - first);
    for_each_run(bytes, [&](uint64_t offset, const std::byte* memory, uint64_t size) {
        for (uint64_t done = 0, step = 0; done < size; done += step) {
            const uint64_t byte = offset + done;
            step = std::min(size - done, compared_chunk - byte % compared_chunk);
            if (std::memcmp(memory + done, reference + byte, step) != 0) differs[byte / compared_chunk - first] = true;
        }
    });
    for (uint64_t i = 0; i < differs.size(); ++i) {
        if (!differs[i]) continue;
        const Range chunk = intersection(Range::sized((first + i) * compared_chunk, compared_chunk), bytes);
        const uint64_t many = changed.size() / 16;
        if (!changed.empty() && chunk.begin - changed.back().end <= many * many * compared_chunk &&
            changed.back().end >= bytes.begin)
            changed.back().end = chunk.end;
        else changed.push_back(chunk);
    }
}

Region HostCopy::changes(const Region& wanted) {
    const std::byte* const mirrored = mirror();
    std::vector<Range> changed;
    uint64_t searched = 0;
    for (const Range extent : extents_of(wanted)) {
        known_.visit(extent, [&](Range bytes, Known known) {
            if (known == Known::superseded) return;
            searched += bytes.size();
            if (known == Known::nowhere) return changed.push_back(bytes);
            for (const Range part : unwatched_parts(bytes)) {
                compare(part, known == Known::in_base ? base_->data() : mirrored, changed);
                compared_in_vain_ += part.size();
            }
        });
    }
    Region found;
    for (const Range range : changed) found.append(range);
    note_written(found.size());
    if (searched >= least_watched) host_writes_much_ = comparisons_in_a_fault * found.size() > searched;
    if (!watch_) return found;
    unpublished_ |= found;
    return found | (unpublished_ & wanted);
}

void HostCopy::note_written(uint64_t size) {
    compared_in_vain_ -= std::min(compared_in_vain_, comparisons_in_a_fault * size);
}

void HostCopy::publish(const Region& changed) {
    std::byte* const mirrored = mirror();
    for_each_row(changed, [&](Range row) {
        known_.visit(row, [&](Range bytes, Known known) {
            for_each_run(bytes, [&](uint64_t offset, const std::byte* memory, uint64_t size) {
                if (known == Known::in_base) copy_twice(memory, base_->data() + offset, mirrored + offset, size);
                else std::memcpy(mirrored + offset, memory, size);
            });
        });
        relabel(row, Known::nowhere, Known::in_mirror);
    });
    unpublished_ = unpublished_ - changed;
}

void HostCopy::relabel(Range bytes, Known from, Known to) {
    known_.update(bytes, [=](Known& known) { known = known == from ? to : known; });
}

// The base takes no memory until it is written. It is made now, since a delivery must not fail.
void HostCopy::expect_writes(const Region& may_write, const Region& must_write) {
    if (!base_) base_ = std::make_unique<HostStorage>(memory_.size(), false);
    for (const Block& block : must_write.blocks())
        if (block.contiguous()) known_.update(block.extent(), [](Known& known) { known = Known::superseded; });
    for (const Range extent : extents_of(may_write)) {
        bool kept = false;
        known_.visit(extent, [&](Range bytes, Known known) {
            if (known != Known::in_mirror) return;
            share_out(bytes,
                      [&](Range part) { std::memcpy(base_->data() + part.begin, mirror_ + part.begin, part.size()); });
            kept = true;
        });
        if (kept) relabel(extent, Known::in_mirror, Known::in_base);
    }
}

// The host leaves these bytes alone for now, so their pages can be watched from here on with no comparison.
void HostCopy::overwrite(Range bytes, bool settled) {
    const bool large = bytes.size() >= least_watched;
    const Range pages = addresses_of(bytes);
    if (large && watch_) watch_->expose(pages);
    for_each_run(bytes, [&](uint64_t offset, std::byte* memory, uint64_t size) {
        if (settled) std::memcpy(memory, mirror_ + offset, size);
        else copy_twice(mirror_ + offset, base_->data() + offset, memory, size);
    });
    if (large && may_watch_ && !host_writes_much_) protect({&pages, 1});
    else note_written(bytes.size());
}

void HostCopy::merge(Range bytes) {
    std::atomic<uint64_t> stored = 0;
    for_each_run(bytes, [&](uint64_t offset, std::byte* memory, uint64_t size) {
        stored += store_changes(mirror_ + offset, base_->data() + offset, memory, size);
    });
    note_written(stored);
}

void HostCopy::deliver(const Region& bytes, const Region& unsettled) {
    const auto carry = [&](Range row, bool settled) {
        bool superseded = false;
        known_.visit(row, [&](Range part, Known known) {
            if (known == Known::in_base) merge(part);
            if (known != Known::superseded) return;
            overwrite(part, settled);
            superseded = true;
        });
        if (superseded) relabel(row, Known::superseded, settled ? Known::in_mirror : Known::in_base);
    };
    for_each_row(bytes - unsettled, [&](Range row) { carry(row, true); });
    for_each_row(bytes & unsettled, [&](Range row) { carry(row, false); });
}

// The old bytes that the program still has must not pass for changes of its own.
void HostCopy::give_up(const Region& bytes) {
    for_each_row(bytes, [&](Range row) {
        known_.visit(row, [&](Range part, Known known) {
            if (known != Known::superseded) return;
            for_each_run(part, [&](uint64_t offset, const std::byte* memory, uint64_t size) {
                std::memcpy(base_->data() + offset, memory, size);
            });
        });
        relabel(row, Known::superseded, Known::in_base);
    });
}

}  // namespace flotilla
