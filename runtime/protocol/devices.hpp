// What a compute rank tells of a device when the job starts. The application answers every query from this.
#pragma once
#include <CL/cl.h>

#include <cstring>
#include <map>
#include <string>

#include "runtime/base/bytes.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/base/ids.hpp"

namespace flotilla {

struct ImageFormatSupport {
    cl_mem_object_type type = 0;
    cl_mem_flags access = 0;  // CL_MEM_READ_ONLY, _WRITE_ONLY, _READ_WRITE or _KERNEL_READ_AND_WRITE
    std::vector<cl_image_format> formats;
};

// The GPU or CPU behind a device, which other ranks of its machine may drive too.
struct HardwareFacts {
    std::string identity;         // within its machine
    uint64_t capacity = 0;        // before --device-memory
    uint64_t machine_memory = 0;  // that the ranks there may use
};

struct DriverFacts {
    std::string vendor;                            // of its platform
    std::map<std::string, std::string> variables;  // as the rank was given them
    uint64_t page = 0;                             // of its process, if kernels reach all of that process's memory
};

// What was measured as the job started, in bytes a nanosecond. Zero where it has no such link.
struct LinkRates {
    double near = 0;  // between two devices of one machine
    double far = 0;   // and of two
    double network = 0;
    Nanos network_round_trip = 0;
};

struct DeviceFacts {
    NodeId rank{};
    DeviceSlot slot{};
    std::string machine;
    std::string name;
    std::string platform;  // the native platform's name
    std::string kind;      // equal for devices that take the same program binaries
    std::string cores;     // those that the rank is bound to, such as "0-3"
    cl_device_type type = 0;
    uint64_t capacity = 0;                 // bytes that memory objects may take, after --device-memory
    uint64_t max_allocation = 0;           // at most `capacity`
    uint64_t alignment = 0;                // of sub-buffers, in bytes
    std::map<cl_device_info, Bytes> info;  // the native driver's answers
    std::vector<ImageFormatSupport> image_formats;
    DriverFacts driver;
    HardwareFacts hardware;
    bool matches_addresses = false;  // its storage can lie at any addresses that its rank has free

    // A fixed-size native answer, or zero where the driver gave none.
    template <class T>
    T native(cl_device_info query) const {
        T value{};
        const auto found = info.find(query);
        if (found != info.end() && found->second.size() == sizeof value)
            std::memcpy(&value, found->second.data(), sizeof value);
        return value;
    }
    template <class T>
    void set_answer(cl_device_info query, T value) {
        info[query] = copy_of(&value, sizeof value);
    }
    template <class T>
    void lower_answer(cl_device_info query, T most) {
        if (native<T>(query) > most) set_answer(query, most);
    }
    void limit_allocations(uint64_t most) {
        max_allocation = most;
        // Each of these is one allocation, and a pixel takes a byte at least.
        lower_answer<cl_ulong>(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, most);
        lower_answer<size_t>(CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, most);
    }
    bool is_cpu() const { return (type & CL_DEVICE_TYPE_CPU) != 0; }
    cl_uint compute_units() const { return native<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS); }
    // A rough guess: a GPU's compute unit has many more than a core.
    uint64_t lanes_per_unit() const { return is_cpu() ? 8 : 128; }
    bool has_native_svm() const {
        return (native<cl_bitfield>(CL_DEVICE_SVM_CAPABILITIES) & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) != 0;
    }
};

}  // namespace flotilla
