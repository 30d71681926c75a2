// Hands one client's kernels to the driver. The progress loop owns it.
#pragma once
#include "compute-node/driver/allocation.hpp"

namespace flotilla {

using FindAllocation = std::function<Allocation&(AllocationId)>;

class Launcher {
public:
    // Throws Error, or ProtocolError for arguments that no application's ICD would send.
    void enqueue(Device& device, cl_kernel kernel, const op::Run& run, const FindAllocation& find,
                 cl_command_queue queue, cl_event* done);

private:
    cl_sampler sampler(Device& device, const arg::Sampler& wanted);

    std::map<std::tuple<Device*, bool, cl_addressing_mode, cl_filter_mode>, Native<cl_sampler>> samplers_;
};

// For --check-access: compares what a kernel's buffers hold before and after it.
class AccessCheck {
public:
    explicit AccessCheck(const op::Run& run) : run_(run) {}

    void read_before(const FindAllocation& find, cl_command_queue queue);
    void read_after(cl_command_queue queue, cl_event* done);
    // Empty if the kernel kept its promises.
    std::string verdict() const;

private:
    struct Snapshot {
        uint32_t argument = 0;
        cl_mem memory{};
        Bytes before;
        Bytes after;
    };

    const arg::Memory& argument(uint32_t index) const;

    const op::Run& run_;
    std::vector<Snapshot> snapshots_;
};

}  // namespace flotilla
