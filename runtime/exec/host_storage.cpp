#include "runtime/exec/host_storage.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

namespace flotilla {

namespace {

constexpr uint64_t least_mapped = 256_KiB;
// A page, but for storage of less than that: programs keep thousands of tiny buffers.
uint64_t heap_alignment(uint64_t size) { return std::clamp<uint64_t>(std::bit_floor(size), 128, 4_KiB); }

std::atomic<uint64_t> shared_storages;

// Each takes a descriptor, and most of those belong to the rest of the process.
bool may_share_more() { return shared_storages < descriptor_limit() / 4; }

}  // namespace

HostStorage::HostStorage(uint64_t size, bool share) {
    if (size < least_mapped) {
        const uint64_t rounded = round_up(size, heap_alignment(size));
        data_ = static_cast<std::byte*>(std::aligned_alloc(heap_alignment(size), rounded));
        require(data_ != nullptr, CL_OUT_OF_HOST_MEMORY, "cannot allocate {} bytes", size);
        std::memset(data_, 0, rounded);
        return;
    }
    mapping_ = share && may_share_more() ? SharedMemory::create(size) : SharedMemory::create_private(size);
    has_descriptor_ = mapping_->shareable();
    if (has_descriptor_) ++shared_storages;
    data_ = mapping_->data();
}

HostStorage::HostStorage(uint64_t size, bool share, std::span<const Range> stretches) {
    if (share && size >= least_mapped && may_share_more()) mapping_ = SharedMemory::create(size);
    spread_ = std::make_unique<SpreadMapping>(mapping_ ? mapping_->data() : nullptr, size, stretches);
    has_descriptor_ = mapping_ != nullptr;
    if (has_descriptor_) ++shared_storages;
    data_ = mapping_ ? mapping_->data() : spread_->data();
}

HostStorage::HostStorage(std::shared_ptr<Reservation> reservation, Range addresses)
    : data_(pointer_to(addresses.begin)), reservation_(std::move(reservation)), reserved_(addresses) {
    require(reservation_->commit(reserved_), CL_MEM_OBJECT_ALLOCATION_FAILURE, "the system has no room for {} bytes",
            reserved_.size());
}

HostStorage::~HostStorage() {
    if (reservation_) reservation_->decommit(reserved_);
    else if (!mapping_ && !spread_) std::free(data_);
    else if (has_descriptor_) --shared_storages;
}

}  // namespace flotilla
