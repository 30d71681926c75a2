// Gathers many blocks of a buffer into one run on the device, and scatters them again. A driver takes about 5 us for
// each call, so a halo of scattered elements would cost more in calls than in bytes.
#pragma once
#include <functional>
#include <map>

#include "compute-node/devices/native_device.hpp"
#include "runtime/base/block.hpp"
#include "runtime/base/error.hpp"

namespace flotilla {

class Packer {
public:
    Packer(cl_context context, cl_device_id device) : context_(context), device_(device) {}

    // The blocks of one transfer, as the kernel reads them. It must outlive the commands.
    struct Table {
        std::vector<cl_ulong> words;
        uint64_t bytes = 0;
        cl_uint unit = 1;  // what one work-item moves
    };
    // Whether they are so many that the driver's own calls do worse.
    static bool pays_for(const std::vector<Block>& blocks);
    // Null unless that is so, they are not too large, and the device can build the kernel.
    std::shared_ptr<const Table> table_for(const std::vector<Block>& blocks);

    // Enqueues the transfer of the packed bytes, to or from that offset of `scratch`.
    using Carry = std::function<Status(cl_mem scratch, size_t offset, cl_event* event)>;
    // The queue is in order. They throw Error.
    void gather(cl_command_queue queue, cl_mem from, const Table& table, const Carry& take, cl_event* last);
    void scatter(cl_command_queue queue, const Carry& bring, cl_mem to, const Table& table, cl_event* last);

private:
    struct Scratch {
        Native<cl_mem> buffer;
        uint64_t size = 0;
    };

    bool build();
    cl_mem scratch_with(cl_command_queue queue, const Table& table);
    Status move(cl_command_queue queue, cl_mem buffer, cl_mem scratch, const Table& table, bool scatters,
                cl_event* done);

    cl_context context_;
    cl_device_id device_;
    bool tried_ = false;
    Native<cl_kernel> kernel_;
    std::map<cl_command_queue, Scratch> scratches_;  // each has a table, and then the packed bytes
};

}  // namespace flotilla
