// A device's memory that other ranks and MPI can use. The progress loop owns these, unless a comment says otherwise.
#pragma once

#include <future>
#include <map>

#include "compute-node/gpu_direct/lease.hpp"
#include "compute-node/gpu_direct/vendor.hpp"
#include "runtime/protocol/frames.hpp"

namespace flotilla {

// What a rank knows as it starts.
struct GpuDirectOptions {
    control::GpuDirect mode = control::GpuDirect::off;
    bool near_ranks = false;  // other compute ranks share its machine
    bool far_ranks = false;
    std::string mpi_obstacle;
};

// The owner's end of leases to one rank.
struct Lessee {
    std::string socket;
    // It has once failed to let go in time, and so is not waited for again.
    std::shared_ptr<std::atomic<bool>> deaf = std::make_shared<std::atomic<bool>>();
};

class Export {
public:
    Export(std::shared_ptr<GpuMemory> memory, const LeaseTerms& terms) : memory_(std::move(memory)), terms_(terms) {}
    Export(const Export&) = delete;
    // Any thread. It waits a moment for the others to let go, since an allocation may need the room.
    ~Export();

    // These throw Error. The first gives the number by which that rank knows the memory.
    uint64_t lease_to(const Lessee& rank, ClientId client);
    Landing address(uint64_t offset) const { return {memory_, memory_->address() + offset}; }

private:
    struct Lease {
        Descriptor connection;
        std::shared_ptr<std::atomic<bool>> deaf;
    };

    std::shared_ptr<GpuMemory> memory_;
    LeaseTerms terms_;
    std::map<std::string, Lease> leases_;  // by socket
};

class Exporter {
public:
    Exporter(const NativeDevice& device, const GpuDirectOptions& options);
    Exporter(const Exporter&) = delete;
    ~Exporter();

    // Opens the vendor's library on another thread, since that takes as long as a small build.
    void begin();

    // Why the device takes no part, whatever the link. Empty if it may.
    const std::string& obstacle() const { return obstacle_; }
    // The same for links between machines. Unless it `waits`, one is that the vendor is not ready yet.
    std::string obstacle_to_mpi(bool waits);
    // For any other thread that calls MPI.
    void enter_thread() const;

    // Whether a buffer of that size should be exported. A small one would cost a whole granule.
    bool suits(uint64_t size);

    struct Made {
        std::unique_ptr<Export> exported;
        Native<cl_mem> buffer;
    };
    // These throw Error.
    Made allocate(uint64_t size);
    void lease_sample(const Lessee& rank);

private:
    GpuVendor& vendor();

    const NativeDevice& device_;
    std::string obstacle_;
    std::string mpi_obstacle_;
    std::thread opener_;
    std::unique_ptr<GpuVendor> vendor_;  // the opener's until `opened_` is ready
    std::shared_future<void> opened_;
    std::future<void> prepared_;
    std::atomic<bool> serves_mpi_ = false;
    Made sample_;
};

}  // namespace flotilla
