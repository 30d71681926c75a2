#include "compute-node/programs/kernel_facts.hpp"

#include <CL/cl_ext.h>

#include <algorithm>

#include "compute-node/devices/query.hpp"

namespace flotilla {
namespace {

using programs::ArgumentKind;

constexpr cl_uint nvidia_vendor = 0x10DE;

class ArgumentProbe {
public:
    ArgumentProbe(cl_kernel kernel, cl_uint index, ByteView zeros, bool is_pocl)
        : kernel_(kernel), index_(index), zeros_(zeros), is_pocl_(is_pocl) {}

    programs::ArgumentFacts facts() const {
        programs::ArgumentFacts found;
        found.info = info();
        found.kind = found.info ? declared_kind(*found.info) : probed_kind();
        if (found.kind == ArgumentKind::value) found.sizes = sizes();
        return found;
    }

private:
    Status set_zeros(size_t size) const { return clSetKernelArg(kernel_, index_, size, zeros_.data()); }
    bool takes_null(size_t size) const { return clSetKernelArg(kernel_, index_, size, nullptr) == CL_SUCCESS; }

    std::optional<programs::ArgumentInfo> info() const {
        const auto address = query_value<cl_uint>(clGetKernelArgInfo, kernel_, index_, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
        if (address == 0) return std::nullopt;
        return programs::ArgumentInfo{
            address, query_value<cl_uint>(clGetKernelArgInfo, kernel_, index_, CL_KERNEL_ARG_ACCESS_QUALIFIER),
            query_value<cl_bitfield>(clGetKernelArgInfo, kernel_, index_, CL_KERNEL_ARG_TYPE_QUALIFIER),
            query_text(clGetKernelArgInfo, kernel_, index_, CL_KERNEL_ARG_TYPE_NAME),
            query_text(clGetKernelArgInfo, kernel_, index_, CL_KERNEL_ARG_NAME)};
    }

    ArgumentKind declared_kind(const programs::ArgumentInfo& declared) const {
        if ((declared.qualifiers & CL_KERNEL_ARG_TYPE_PIPE) != 0 || declared.type == "queue_t")
            return ArgumentKind::unsupported;
        if (declared.type == "sampler_t") return ArgumentKind::sampler;
        if (declared.access != CL_KERNEL_ARG_ACCESS_NONE && !declared.type.ends_with('*')) return ArgumentKind::image;
        if (declared.address == CL_KERNEL_ARG_ADDRESS_LOCAL) return ArgumentKind::local;
        if (declared.address != CL_KERNEL_ARG_ADDRESS_PRIVATE) return ArgumentKind::buffer;
        // A typedef hides a sampler's type. PoCL then takes it for a buffer, and would crash on it.
        if (is_pocl_ && takes_null(sizeof(cl_mem))) return ArgumentKind::unsupported;
        return set_zeros(sizeof(cl_sampler)) == CL_INVALID_SAMPLER ? ArgumentKind::sampler : ArgumentKind::value;
    }

    // Null is the one handle that is safe to offer, and the way that it is refused tells what was wanted.
    ArgumentKind probed_kind() const {
        const Status given_null_handle = set_zeros(sizeof(cl_mem));
        // The size is no guide: NVIDIA's driver takes a buffer with no value at any.
        if (takes_null(sizeof(cl_mem)))
            return given_null_handle == CL_SUCCESS ? ArgumentKind::buffer : ArgumentKind::local;
        switch (given_null_handle) {
            case CL_INVALID_SAMPLER:
                return ArgumentKind::sampler;
            case CL_INVALID_MEM_OBJECT:
            case CL_INVALID_ARG_VALUE:
                return ArgumentKind::image;
            default:
                return ArgumentKind::value;
        }
    }

    std::vector<uint32_t> sizes() const {
        const auto takes = [&](uint32_t size) { return size <= zeros_.size() && set_zeros(size) == CL_SUCCESS; };
        for (uint32_t size = 1; size <= zeros_.size(); ++size) {
            if (!takes(size)) continue;
            // A driver may take a vector of three with or without its padding.
            const uint32_t padded = size % 3 == 0 && takes(size / 3 * 4) ? size / 3 * 4 : size;
            // One that takes more, as Intel's does for GPUs, checks a bound at most.
            if (takes(padded + 1)) return {};
            return padded == size ? std::vector{size} : std::vector{size, padded};
        }
        return {};
    }

    cl_kernel kernel_;
    cl_uint index_;
    ByteView zeros_;
    bool is_pocl_;
};

}  // namespace

programs::KernelFacts examine_kernel(cl_kernel kernel, const NativeDevice& device, const programs::Signatures& known) {
    const auto size_of = [&](cl_kernel_work_group_info query) {
        return query_value<uint64_t>(clGetKernelWorkGroupInfo, kernel, device.id, query);
    };
    programs::KernelFacts facts;
    facts.name = query_text(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    facts.attributes = query_text(clGetKernelInfo, kernel, CL_KERNEL_ATTRIBUTES);
    facts.group_size = size_of(CL_KERNEL_WORK_GROUP_SIZE);
    // NVIDIA's driver reports a cautious size and launches larger groups, which programs rely on.
    const bool cautious = device.facts.native<cl_uint>(CL_DEVICE_VENDOR_ID) == nvidia_vendor;
    facts.largest_group = cautious ? device.facts.native<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE) : facts.group_size;
    facts.group_multiple = size_of(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE);
    facts.required_group =
        query_value<Size3>(clGetKernelWorkGroupInfo, kernel, device.id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    facts.local_memory = size_of(CL_KERNEL_LOCAL_MEM_SIZE);  // before the probes, which add to it
    facts.private_memory = size_of(CL_KERNEL_PRIVATE_MEM_SIZE);
    if (device.facts.info.contains(CL_DEVICE_SUB_GROUP_SIZES_INTEL))
        facts.spill_memory = size_of(CL_KERNEL_SPILL_MEM_SIZE_INTEL);

    const Bytes zeros(std::max<size_t>(device.facts.native<size_t>(CL_DEVICE_MAX_PARAMETER_SIZE), 256));
    const auto count = query_value<cl_uint>(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
    const auto signature = known.find(facts.name);
    if (signature != known.end() && signature->second.size() == count &&
        query_value<cl_uint>(clGetKernelArgInfo, kernel, 0U, CL_KERNEL_ARG_ADDRESS_QUALIFIER) == 0) {
        facts.arguments = signature->second;
        return facts;
    }
    for (cl_uint index = 0; index < count; ++index)
        facts.arguments.push_back(
            ArgumentProbe(kernel, index, zeros, device.facts.platform == programs::pocl_platform).facts());
    return facts;
}

}  // namespace flotilla
