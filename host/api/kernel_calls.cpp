// Kernels, their arguments and their launches.
#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/info.hpp"
#include "host/objects/launch.hpp"

namespace flotilla::api {
namespace {

cl_kernel create_kernel(Program& program, const std::vector<BuildRef>& executables, std::string_view name) {
    return std::make_shared<Kernel>(program, executables, name)->retain();
}

cl_kernel clCreateKernel(cl_program handle, const char* name, cl_int* status) {
    return api_create(status, [&] {
        Program& program = object(handle);
        require(name != nullptr, CL_INVALID_VALUE, "the kernel's name is null");
        return create_kernel(program, program.executables(), name);
    });
}

cl_int clCreateKernelsInProgram(cl_program handle, cl_uint capacity, cl_kernel* kernels, cl_uint* count) {
    return api_call([&] {
        Program& program = object(handle);
        const std::vector<BuildRef> executables = program.executables();
        const std::vector<std::string> names = kernel_names(executables);
        if (kernels != nullptr) {
            require(capacity >= names.size(), CL_INVALID_VALUE, "there are {} kernels, not {}", names.size(), capacity);
            for (size_t i = 0; i < names.size(); ++i) kernels[i] = create_kernel(program, executables, names[i]);
        }
        if (count != nullptr) *count = static_cast<cl_uint>(names.size());
    });
}

cl_kernel clCloneKernel(cl_kernel handle, cl_int* status) {
    return api_create(status, [&] { return object(handle).clone()->retain(); });
}

cl_int clSetKernelArg(cl_kernel handle, cl_uint index, size_t size, const void* value) {
    return api_call([&] { object(handle).set(index, size, value); });
}

cl_int clGetKernelInfo(cl_kernel handle, cl_kernel_info query, size_t capacity, void* value, size_t* size_result) {
    return api_call([&] {
        const Kernel& kernel = object(handle);
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_KERNEL_FUNCTION_NAME:
                return info.string(kernel.name());
            case CL_KERNEL_NUM_ARGS:
                return info.value<cl_uint>(static_cast<cl_uint>(kernel.parameters().size()));
            case CL_KERNEL_REFERENCE_COUNT:
                return info.value<cl_uint>(kernel.reference_count());
            case CL_KERNEL_CONTEXT:
                return info.value<cl_context>(kernel.context().handle());
            case CL_KERNEL_PROGRAM:
                return info.value<cl_program>(kernel.program().handle());
            case CL_KERNEL_ATTRIBUTES:
                return info.string(kernel.first_code().facts().attributes);
            default:
                unknown_query(query);
        }
    });
}

cl_int clGetKernelArgInfo(cl_kernel handle, cl_uint index, cl_kernel_arg_info query, size_t capacity, void* value,
                          size_t* size_result) {
    return api_call([&] {
        const Kernel& kernel = object(handle);
        const auto& declared = kernel.parameter(index).facts->info;
        if (query < CL_KERNEL_ARG_ADDRESS_QUALIFIER || query > CL_KERNEL_ARG_NAME) unknown_query(query);
        require(kernel.program().part(kernel.first_code().build->device()).shows_argument_info(),
                CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the program was not built with -cl-kernel-arg-info");
        if (!declared) fail(CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the driver tells nothing of this kernel's arguments");
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_KERNEL_ARG_ADDRESS_QUALIFIER:
                return info.value<cl_kernel_arg_address_qualifier>(declared->address);
            case CL_KERNEL_ARG_ACCESS_QUALIFIER:
                return info.value<cl_kernel_arg_access_qualifier>(declared->access);
            case CL_KERNEL_ARG_TYPE_QUALIFIER:
                return info.value<cl_kernel_arg_type_qualifier>(declared->qualifiers);
            case CL_KERNEL_ARG_TYPE_NAME:
                return info.string(declared->type);
            default:
                return info.string(declared->name);
        }
    });
}

// The handle may be null where there is only one device to mean.
const KernelCode& code_asked_about(const Kernel& kernel, cl_device_id device) {
    if (device != nullptr) return kernel.code_on(object(device), CL_INVALID_DEVICE);
    require(kernel.program().devices().size() == 1, CL_INVALID_DEVICE, "the kernel has more than one device");
    return kernel.first_code();
}

cl_int clGetKernelWorkGroupInfo(cl_kernel handle, cl_device_id device, cl_kernel_work_group_info query, size_t capacity,
                                void* value, size_t* size_result) {
    return api_call([&] {
        const Kernel& kernel = object(handle);
        const programs::KernelFacts& facts = code_asked_about(kernel, device).facts();
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_KERNEL_WORK_GROUP_SIZE:
                return info.value<size_t>(facts.group_size);
            case CL_KERNEL_COMPILE_WORK_GROUP_SIZE:
                return info.list(facts.required_group);
            case CL_KERNEL_LOCAL_MEM_SIZE:
                return info.value<cl_ulong>(facts.local_memory + kernel.local_argument_bytes());
            case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
                return info.value<size_t>(facts.group_multiple);
            case CL_KERNEL_PRIVATE_MEM_SIZE:
                return info.value<cl_ulong>(facts.private_memory);
            case CL_KERNEL_SPILL_MEM_SIZE_INTEL:
                return facts.spill_memory ? info.value<cl_ulong>(*facts.spill_memory) : unknown_query(query);
            case CL_KERNEL_GLOBAL_WORK_SIZE:
                fail(CL_INVALID_VALUE, "only built-in kernels and custom devices have a greatest global size");
            default:
                unknown_query(query);
        }
    });
}

cl_int clGetKernelSubGroupInfo(cl_kernel handle, cl_device_id device, cl_kernel_sub_group_info query, size_t input_size,
                               const void* input, size_t capacity, void* value, size_t* size_result) {
    return api_call([&] {
        const KernelCode& code = code_asked_about(object(handle), device);
        require(input == nullptr || input_size <= sizeof(Size3), CL_INVALID_VALUE, "the input is too long");
        const size_t wanted = value != nullptr ? std::min(capacity, sizeof(Size3)) : sizeof(Size3);
        const programs::GetSubGroupInfo question{code.build->id(), code.index, query,
                                                 copy_of(input, input != nullptr ? input_size : 0),
                                                 static_cast<uint32_t>(wanted)};
        Info{capacity, value, size_result}.list(ask_driver(code.build->device(), question));
    });
}

void enqueue_kernel(cl_command_type type, cl_command_queue queue_handle, cl_kernel kernel_handle, cl_uint dimensions,
                    const size_t* offset, const size_t* global, const size_t* local, const Events& events) {
    Queue& queue = object(queue_handle);
    const Kernel& kernel = object_in(queue.context(), kernel_handle);
    const NdRange range = read_range(kernel.code_on(queue.device()), dimensions, offset, global, local);
    enqueue_launch(type, queue, kernel, range, events);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                              const size_t* global, const size_t* local, cl_uint wait_count, const cl_event* waits,
                              cl_event* event) {
    return api_call([&] {
        enqueue_kernel(CL_COMMAND_NDRANGE_KERNEL, queue, kernel, dimensions, offset, global, local,
                       {wait_count, waits, event});
    });
}

cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count, const cl_event* waits,
                     cl_event* event) {
    const size_t one = 1;
    return api_call([&] {
        enqueue_kernel(CL_COMMAND_TASK, queue, kernel, 1, nullptr, &one, &one, {wait_count, waits, event});
    });
}

}  // namespace

void add_kernel_calls(cl_icd_dispatch& table) {
    table.clCreateKernel = clCreateKernel;
    table.clCreateKernelsInProgram = clCreateKernelsInProgram;
    table.clCloneKernel = clCloneKernel;
    table.clSetKernelArg = clSetKernelArg;
    table.clGetKernelInfo = clGetKernelInfo;
    table.clGetKernelArgInfo = clGetKernelArgInfo;
    table.clGetKernelWorkGroupInfo = clGetKernelWorkGroupInfo;
    table.clGetKernelSubGroupInfo = clGetKernelSubGroupInfo;
    table.clEnqueueNDRangeKernel = clEnqueueNDRangeKernel;
    table.clEnqueueTask = clEnqueueTask;
    table.clRetainKernel = retain_call;
    table.clReleaseKernel = release_call;
}

}  // namespace flotilla::api
