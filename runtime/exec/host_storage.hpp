#pragma once
#include "runtime/link/shared_memory.hpp"

namespace flotilla {

// Zeroed ordinary memory that holds a memory object's bytes, aligned for any device.
class HostStorage {
public:
    // A large one is made so that other processes can map it, if `share` and while descriptors last.
    HostStorage(uint64_t size, bool share);
    HostStorage(const HostStorage&) = delete;
    ~HostStorage();

    std::byte* data() const { return data_; }
    // Null unless others can map it.
    SharedRef shared() const { return mapping_ && mapping_->shareable() ? mapping_ : nullptr; }

private:
    std::byte* data_ = nullptr;
    SharedRef mapping_;
};

}  // namespace flotilla
