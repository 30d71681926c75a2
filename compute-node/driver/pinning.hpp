// Host memory that a device reaches by DMA.
#pragma once

#include <map>
#include <vector>

#include "compute-node/devices/native_device.hpp"
#include "runtime/base/block.hpp"

namespace flotilla {

// Any thread. A refusal is only logged, since transfers work without.
class PinnedRange {
public:
    // The queue and the bytes must outlive it.
    PinnedRange(cl_context context, cl_command_queue queue, ByteSpan bytes);
    PinnedRange(const PinnedRange&) = delete;
    ~PinnedRange();

private:
    cl_command_queue queue_;
    Native<cl_mem> buffer_;
    void* mapped_ = nullptr;
};

// The pinned parts of one allocation in a rank's memory. Pinning costs several copies' time, so only *sections* are
// pinned that go to and from a device again and again. The progress loop owns it.
class PinnedSections {
public:
    static constexpr uint64_t section = 16_MiB;

    PinnedSections() = default;
    PinnedSections(const PinnedSections&) = delete;
    ~PinnedSections();

    // Counts a transfer of those bytes of `all`, and tells whether they are pinned now.
    bool use(cl_context context, cl_command_queue queue, ByteSpan all, Range bytes);

private:
    struct Section {
        uint64_t moved = 0;
        std::unique_ptr<PinnedRange> pin;
    };

    cl_context context_{};  // of the one device that it is pinned for
    std::map<uint64_t, Section> sections_;
    uint64_t pinned_ = 0;
};

}  // namespace flotilla
