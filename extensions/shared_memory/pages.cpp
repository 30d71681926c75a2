#include "extensions/shared_memory/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "runtime/base/bytes.hpp"
#include "runtime/base/error.hpp"
#include "runtime/exec/reservation.hpp"

namespace flotilla::api {
namespace {

// A scan's window is a quarter of what lies behind it and its prefetch a half, and at most this much counts.
constexpr uint64_t longest_scan = 64_MiB;
// One small access can straddle two blocks, and is no scan.
constexpr uint64_t least_scan_blocks = 3;
// Each run of equal rights is a mapping, and Linux gives a process 65,530 of those.
constexpr size_t most_runs = 4096;

void check_mapping(bool succeeded, const char* doing, uint64_t size) {
    if (!succeeded) fail(CL_OUT_OF_HOST_MEMORY, "cannot {} {} bytes of memory: {}", doing, size, std::strerror(errno));
}

std::shared_ptr<std::byte> own_mapping(void* address, uint64_t size) {
    check_mapping(address != MAP_FAILED, "map", size);
    // A child that had these pages would write to its parent's.
    madvise(address, size, MADV_DONTFORK);
    return {static_cast<std::byte*>(address), [size, owner = getpid()](std::byte* data) {
                if (getpid() == owner) munmap(data, size);
            }};
}

}  // namespace

Pages::Pages(uint64_t size) : size_(round_up(size, block_size())) {
    // With no file, which `ulimit -f` would limit. Remapping none of a shared mapping gives a second view of it.
    constexpr int sharing = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
    unguarded_ = own_mapping(mmap(nullptr, size_, PROT_READ | PROT_WRITE, sharing, -1, 0), size_);
    guarded_ = own_mapping(mremap(unguarded_.get(), 0, size_, MREMAP_MAYMOVE), size_);
    check_mapping(mprotect(guarded_.get(), size_, PROT_NONE) == 0, "protect", size_);
    watch_.emplace(Range::sized(address_of(data()), size_));
}

uint64_t Pages::block_size() { return std::max(32_KiB, static_cast<uint64_t>(getpagesize())); }

Pages::Run Pages::run_at(uint64_t offset, Range within) {
    Run found;
    rights_.visit(within, [&](Range range, Right right) {
        if (range.contains(Range::sized(offset, 1))) found = {range, right};
    });
    return found;
}

// A fault does not say portably whether it was a write. A block first gets the right to read, and the right to write if
// it faults again. A scan is known by the open blocks that it leaves behind, so any number can go on at once.
FaultPlan Pages::plan_fault(uint64_t offset) {
    const std::lock_guard lock(mutex_);
    const Range block = Range::sized(round_down(offset, block_size()), block_size());
    const Range near{block.begin - std::min(block.begin, longest_scan), std::min(size_, block.end + longest_scan)};
    const Run gap = run_at(offset, near);
    if (gap.right == Right::write) return {};
    FaultPlan plan{gap.right == Right::none ? Right::read : Right::write, block, block, {}, gap.range};

    const auto open_run = [&](uint64_t neighbour) {
        const Run run = run_at(neighbour, near);
        return run.right >= plan.right ? run.range.size() : 0;
    };
    const uint64_t below = block.begin > 0 ? open_run(block.begin - 1) : 0;
    const uint64_t above = open_run(block.end);
    const uint64_t scanned = std::max(below, above);
    if (scanned >= least_scan_blocks * block_size()) {
        const auto onward = [&](uint64_t size) {
            const uint64_t reach = round_up(size, block_size());
            return intersection(gap.range, below >= above ? Range::sized(block.begin, reach)
                                                          : Range{block.end - std::min(block.end, reach), block.end});
        };
        plan.window = onward(scanned / 4);
        if (plan.right == Right::read) plan.ahead = onward(scanned / 4 + scanned / 2);
    } else if (rights_.size() >= most_runs) {
        plan.window = gap.range;
    }
    return plan;
}

uint64_t Pages::epoch() {
    const std::lock_guard lock(mutex_);
    return epoch_;
}

bool Pages::open(Range range, Right right, uint64_t epoch) {
    const std::lock_guard lock(mutex_);
    if (epoch != epoch_) return false;
    const auto protect = [&](Range part, int protection) {
        check_mapping(mprotect(data() + part.begin, part.size(), protection) == 0, "unprotect", part.size());
    };
    if (right == Right::write) {
        protect(range, PROT_READ | PROT_WRITE);
    } else {
        rights_.visit(range, [&](Range part, Right held) {
            if (held == Right::none) protect(part, PROT_READ);
        });
    }
    rights_.update(range, [&](Right& held) { held = std::max(held, right); });
    return true;
}

void Pages::close() {
    const std::lock_guard lock(mutex_);
    ++epoch_;
    if (rights_.size() == 1) return;
    check_mapping(mprotect(data(), size_, PROT_NONE) == 0, "protect", size_);
    rights_ = {};
}

}  // namespace flotilla::api
