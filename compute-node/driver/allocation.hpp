// One client's storage on a device or in the rank's memory. The progress loop owns it.
#pragma once
#include <forward_list>

#include "compute-node/driver/device.hpp"
#include "compute-node/driver/reservations.hpp"

namespace flotilla {

// A buffer's sub-buffers and images.
class Views {
public:
    using Key = std::array<uint64_t, 4>;  // offset, size and format

    size_t size() const { return by_key_.size(); }
    cl_mem find(const Key& key) const {
        const auto found = by_key_.find(key);
        return found != by_key_.end() ? found->second : nullptr;
    }
    cl_mem add(const Key& key, Native<cl_mem> view) {
        return by_key_[key] = newest_first_.emplace_front(std::move(view)).get();
    }

private:
    std::map<Key, cl_mem> by_key_;
    // NVIDIA's driver crashes if sub-buffers that overlap are released in another order.
    std::forward_list<Native<cl_mem>> newest_first_;
};

struct SvmRelease {
    cl_context context;
    void operator()(std::byte* bytes) const { clSVMFree(context, bytes); }
};

struct Allocation {
    Device* device = nullptr;  // null in the rank's memory
    uint64_t size = 0;
    std::optional<ImageShape> image;
    std::unique_ptr<HostStorage> host;           // wherever the bytes can be addressed
    std::unique_ptr<std::byte, SvmRelease> svm;  // the driver's, which `memory` is made over
    std::unique_ptr<Export> exported;            // likewise
    std::unique_ptr<PinnedSections> pinned;      // of `host`
    Native<cl_mem> memory;
    Views views;
    std::byte* pointer = nullptr;  // where kernels find it, if it is given to them as a pointer
    bool scratch = false;

    // Throws ProtocolError if the argument lies outside.
    void check(const arg::Memory& argument) const;
    // The driver's object for a kernel's argument. Throws that, or Error.
    cl_mem view(const arg::Memory& argument);
    // As clSetKernelArg, and throws the same.
    Status pass(cl_kernel kernel, cl_uint index, const arg::Memory& argument);
};

// A buffer's real size, so that it can be cleared in wide words.
constexpr uint64_t padded_size(uint64_t size) { return round_up(size, 16); }

// A buffer that other ranks and MPI can use. Throws Error.
Allocation allocate_exported(Device& device, uint64_t size);

// Makes storage that a driver may have left old bytes in, unless it has `host`. Throws Error.
Allocation allocate(Device* device, const op::Allocate& request, bool share, const Reservations& reservations = {});

}  // namespace flotilla
