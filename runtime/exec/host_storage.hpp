#pragma once
#include "runtime/exec/reservation.hpp"
#include "runtime/exec/spread_mapping.hpp"
#include "runtime/link/shared_memory.hpp"

namespace flotilla {

// Zeroed ordinary memory that holds a memory object's bytes, aligned for any device.
class HostStorage {
public:
    // A large one is made so that other processes can map it, if `share` and while descriptors last.
    HostStorage(uint64_t size, bool share);
    // See op::Allocate::stretches. Throws ProtocolError if they are not as that says.
    HostStorage(uint64_t size, bool share, std::span<const Range> stretches);
    // Lies at these addresses, which nothing else may use meanwhile.
    HostStorage(std::shared_ptr<Reservation> reservation, Range addresses);
    // Another process's memory, as it is.
    explicit HostStorage(SharedRef borrowed) : data_(borrowed->data()), mapping_(std::move(borrowed)) {}
    HostStorage(const HostStorage&) = delete;
    ~HostStorage();

    std::byte* data() const { return data_; }
    // The same bytes, with the spread stretches after them if there are any.
    std::byte* for_kernels() const { return spread_ ? spread_->data() : data_; }
    // It keeps the memory from being unmapped. Null for small storage, for that at a reserved address, and for spread
    // storage that others cannot map.
    std::shared_ptr<const std::byte> lend(uint64_t offset) const {
        return mapping_ ? std::shared_ptr<const std::byte>(mapping_, data_ + offset) : nullptr;
    }
    // Null unless others can map it.
    SharedRef shared() const { return mapping_ && mapping_->shareable() ? mapping_ : nullptr; }

private:
    std::byte* data_ = nullptr;
    SharedRef mapping_;
    std::unique_ptr<SpreadMapping> spread_;
    std::shared_ptr<Reservation> reservation_;
    Range reserved_;
    bool has_descriptor_ = false;
};

}  // namespace flotilla
