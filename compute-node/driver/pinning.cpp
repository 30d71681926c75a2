#include "compute-node/driver/pinning.hpp"

#include <unistd.h>

#include <atomic>

#include "compute-node/devices/machine_memory.hpp"
#include "runtime/base/log.hpp"

namespace flotilla {

namespace {

// Bytes that have been spilled and fetched once may stay where they are.
constexpr uint64_t moves_before_pinning = 2;

// Pinned pages cannot be swapped out, and a machine has several ranks.
std::atomic<uint64_t> all_pinned;
uint64_t most_pinned() {
    static const uint64_t most = usable_memory() / 8;
    return most;
}

}  // namespace

// OpenCL has no call for this, but drivers pin the memory of a mapped CL_MEM_USE_HOST_PTR buffer. With any other
// flag, NVIDIA's writes its own copy back, over what another process has put there meanwhile.
PinnedRange::PinnedRange(cl_context context, cl_command_queue queue, ByteSpan bytes) : queue_(queue) {
    cl_int status = CL_SUCCESS;
    buffer_.reset(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, bytes.size(), bytes.data(), &status));
    if (status == CL_SUCCESS)
        mapped_ = clEnqueueMapBuffer(queue, buffer_.get(), CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes.size(), 0,
                                     nullptr, nullptr, &status);
    if (status != CL_SUCCESS) log(LogLevel::error, "transfers will be slow: pinning memory gave {}", status);
}

PinnedRange::~PinnedRange() {
    if (mapped_ == nullptr) return;
    clEnqueueUnmapMemObject(queue_, buffer_.get(), mapped_, 0, nullptr, nullptr);
    clFinish(queue_);
}

PinnedSections::~PinnedSections() { all_pinned -= pinned_; }

bool PinnedSections::use(cl_context context, cl_command_queue queue, ByteSpan all, Range bytes) {
    if (context_ == nullptr) context_ = context;
    if (context_ != context) return false;
    bool pinned = true;
    for (uint64_t first = round_down(bytes.begin, section); first < bytes.end; first += section) {
        const Range range{first, std::min<uint64_t>(first + section, all.size())};
        auto& [moved, pin] = sections_[first];
        if (!pin && moved >= moves_before_pinning * range.size() && all_pinned < most_pinned()) {
            pin = std::make_unique<PinnedRange>(context, queue, all.subspan(first, range.size()));
            pinned_ += range.size();
            all_pinned += range.size();
        }
        moved += intersection(range, bytes).size();
        pinned = pinned && pin;
    }
    return pinned;
}

}  // namespace flotilla
