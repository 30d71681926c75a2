// A kernel and its arguments. As in OpenCL, any threads may launch it, but none while another sets an argument.
// Commands own its builds and never the kernel, and it does not own the memory objects that are its arguments.
#pragma once
#include "host/objects/memory.hpp"
#include "host/objects/program.hpp"

namespace flotilla::api {

// The kernel in one build.
struct KernelCode {
    BuildRef build;
    uint32_t index = 0;

    const programs::KernelFacts& facts() const { return build->result().kernels[index]; }
};

// What clSetKernelArgAccessFLOTILLA was told.
struct Promise {
    Access access = Access::read;
    Range range;  // within the root
};

using partition::Slice;

// What clSetKernelExecInfo was told: the allocations that the kernel may reach through stored pointers.
struct ExecInfo {
    std::vector<std::weak_ptr<Memory>> svm_pointers;
    std::vector<std::weak_ptr<Memory>> usm_pointers;
    Few<cl_unified_shared_memory_type_intel, 3> indirect_types;  // all allocations of these

    bool empty() const { return svm_pointers.empty() && usm_pointers.empty() && indirect_types.empty(); }
};

class Kernel : public Counted<_cl_kernel> {
public:
    // What is known of an argument besides its value.
    struct Parameter {
        const programs::ArgumentFacts* facts = nullptr;
        bool only_read = false;  // by its declaration
        bool set = false;
        std::weak_ptr<Memory> memory;
        std::optional<Promise> promise;  // until the argument is set again
        std::optional<Slice> slice;      // it describes the code, so it outlasts the value
    };

    // Throws CL_INVALID_KERNEL_NAME or CL_INVALID_KERNEL_DEFINITION.
    Kernel(Program& program, const std::vector<BuildRef>& executables, std::string_view name);
    std::shared_ptr<Kernel> clone() const;

    Context& context() const { return program_->context(); }
    Program& program() const { return *program_; }
    const KernelCode& first_code() const { return first_code_; }
    const std::string& name() const { return first_code_.facts().name; }
    // Null if the program was not built for that rank's device, as when it was lost by then.
    const KernelCode* find_code(DeviceId member) const {
        return codes_[number(member)].build ? &codes_[number(member)] : nullptr;
    }
    // That of the first member which has one. Throws `missing` if there is none.
    const KernelCode& code_on(const Device& device, Status missing = CL_INVALID_PROGRAM_EXECUTABLE) const;

    const std::vector<Parameter>& parameters() const { return parameters_; }
    const std::vector<Argument>& values() const { return values_; }
    // Throws CL_INVALID_ARG_INDEX.
    const Parameter& parameter(cl_uint index) const;
    void require_pointer(cl_uint index) const;
    uint64_t local_argument_bytes() const;
    // How far into its memory a pointer argument points; 0 for any other.
    uint64_t start_of(cl_uint index) const;
    const ExecInfo& exec_info() const { return exec_info_; }
    ExecInfo& exec_info() { return exec_info_; }

    // What lowerings remember of it.
    Attachments& attachments() const { return attachments_; }

    // As its first ones, with all that was said of them.
    void take_arguments(const Kernel& other);
    // As clSetKernelArg.
    void set(cl_uint index, size_t size, const void* value);
    // A pointer that lies `start` bytes into an allocation of SVM or USM.
    void set_pointer(cl_uint index, Memory& allocation, uint64_t start);
    // Each throws CL_INVALID_ARG_INDEX, or CL_INVALID_ARG_VALUE if the argument is not a buffer.
    void set_slice(cl_uint index, const Slice& slice);
    // The range counts from where the argument points, which must have been set.
    void promise_access(cl_uint index, Access access, uint64_t offset, uint64_t size);

private:
    Parameter& buffer_parameter(cl_uint index);
    void set_value(cl_uint index, size_t size, const void* value);
    void set_memory(cl_uint index, Memory& memory);
    void assign(cl_uint index, Argument value);

    std::shared_ptr<Program> program_;
    KernelCode first_code_;
    std::vector<KernelCode> codes_;  // by DeviceId
    std::vector<Parameter> parameters_;
    std::vector<Argument> values_;
    ExecInfo exec_info_;
    mutable Attachments attachments_;
};

// Of the kernels that all the executables define alike.
std::vector<std::string> kernel_names(const std::vector<BuildRef>& executables);

}  // namespace flotilla::api
