#include "runtime/exec/spread_mapping.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "runtime/base/error.hpp"
#include "runtime/protocol/messages.hpp"
#include "runtime/protocol/steps.hpp"

namespace flotilla {

namespace {

void check_stretches(std::span<const Range> stretches, uint64_t size, uint64_t page) {
    uint64_t end = 0;
    uint64_t total = 0;
    for (const Range stretch : stretches) {
        expect(end <= stretch.begin && stretch.begin < stretch.end, "an allocation's stretches are out of order");
        end = stretch.end;
        total += stretch.size();
    }
    expect(op::Allocate::spreads(stretches, page) && total == size && end <= INT64_MAX,
           "an allocation's stretches are not whole pages of its size");
}

}  // namespace

void SpreadMapping::Unmap::operator()(std::byte* start) const { munmap(start, size); }

SpreadMapping::SpreadMapping(std::byte* packed, uint64_t size, std::span<const Range> stretches) {
    const auto page = static_cast<uint64_t>(getpagesize());
    check_stretches(stretches, size, page);
    const uint64_t first = stretches.front().begin;
    const uint64_t packed_size = round_up(size, page);
    const uint64_t all = page + packed_size + round_up(stretches.back().end - first, page) + page;
    const auto checked = [&](void* mapped) {
        if (mapped == MAP_FAILED)
            fail(CL_MEM_OBJECT_ALLOCATION_FAILURE, "cannot map {} stretches over {} bytes of addresses: {}",
                 stretches.size(), all, std::generic_category().message(errno));
        return static_cast<std::byte*>(mapped);
    };
    // Pages that cannot be written count against no limit on committed memory.
    addresses_ = {checked(mmap(nullptr, all, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)), {all}};
    data_ = addresses_.get() + page;

    // With no old size, mremap maps shared pages a second time.
    const auto map_again = [&](std::byte* from, uint64_t bytes, std::byte* to) {
        checked(mremap(from, 0, round_up(bytes, page), MREMAP_MAYMOVE | MREMAP_FIXED, to));
    };
    if (packed != nullptr) map_again(packed, size, data_);
    else
        checked(mmap(data_, packed_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED,
                     -1, 0));
    for (uint64_t at = 0; const Range stretch : stretches) {
        map_again(data_ + at, stretch.size(), data_ + packed_size + (stretch.begin - first));
        at += stretch.size();
    }
}

}  // namespace flotilla
