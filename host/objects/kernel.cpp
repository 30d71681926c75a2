#include "host/objects/kernel.hpp"

#include <algorithm>

#include "host/objects/sampler.hpp"

namespace flotilla::api {
namespace {

using programs::ArgumentFacts;
using programs::ArgumentKind;

bool same_parameter(const ArgumentFacts& a, const ArgumentFacts& b) {
    return a.kind == b.kind && (a.sizes.empty() || b.sizes.empty() || a.sizes.back() == b.sizes.back());
}

bool defines_alike(const Build& build, const programs::KernelFacts& kernel) {
    const auto index = build.find_kernel(kernel.name);
    if (!index) return false;
    const auto& own = build.result().kernels[*index].arguments;
    return std::equal(own.begin(), own.end(), kernel.arguments.begin(), kernel.arguments.end(), same_parameter);
}

bool declared_read_only(const ArgumentFacts& argument) {
    if (!argument.info) return false;
    if (argument.kind == ArgumentKind::image) return argument.info->access == CL_KERNEL_ARG_ACCESS_READ_ONLY;
    return argument.info->address == CL_KERNEL_ARG_ADDRESS_CONSTANT ||
           (argument.info->qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0;
}

// The application's bytes need not be aligned.
template <class H>
H handle_in(cl_uint index, size_t size, const void* value) {
    require(size == sizeof(void*), CL_INVALID_ARG_SIZE, "argument {} is a handle of {} bytes, not {}", index,
            sizeof(void*), size);
    H handle = nullptr;
    if (value != nullptr) std::memcpy(static_cast<void*>(&handle), value, size);
    return handle;
}

void check_image_access(const ArgumentFacts& argument, const Memory& image) {
    if (!argument.info) return;
    const cl_kernel_arg_access_qualifier access = argument.info->access;
    require(access != CL_KERNEL_ARG_ACCESS_READ_ONLY || (image.flags() & CL_MEM_WRITE_ONLY) == 0, CL_INVALID_ARG_VALUE,
            "a CL_MEM_WRITE_ONLY image was given for {}, which is read_only", argument.info->name);
    require(access != CL_KERNEL_ARG_ACCESS_WRITE_ONLY || (image.flags() & CL_MEM_READ_ONLY) == 0, CL_INVALID_ARG_VALUE,
            "a CL_MEM_READ_ONLY image was given for {}, which is write_only", argument.info->name);
}

}  // namespace

Kernel::Kernel(Program& program, const std::vector<BuildRef>& executables, std::string_view name)
    : program_(program.attach()), codes_(session().devices().size()) {
    for (const BuildRef& build : executables) {
        const auto index = build->find_kernel(name);
        if (index) codes_[number(build->device().id())] = {build, *index};
        if (index && !first_code_.build) first_code_ = {build, *index};
    }
    require(first_code_.build != nullptr, CL_INVALID_KERNEL_NAME, "the program has no kernel \"{}\"", name);

    for (const ArgumentFacts& argument : first_code_.facts().arguments) parameters_.push_back({&argument, true});
    values_.resize(parameters_.size());
    for (const BuildRef& build : executables) {
        require(defines_alike(*build, first_code_.facts()), CL_INVALID_KERNEL_DEFINITION,
                "{} is not defined for device {} as it is for device {}", name, number(build->device().id()),
                number(first_code_.build->device().id()));
        const auto& arguments = code_on(build->device()).facts().arguments;
        for (size_t i = 0; i < arguments.size(); ++i) {
            parameters_[i].only_read &= declared_read_only(arguments[i]);
            // The strictest driver decides, so that none refuses the value later.
            const size_t sizes = arguments[i].sizes.size();
            const size_t known = parameters_[i].facts->sizes.size();
            if (sizes > 0 && (known == 0 || sizes < known)) parameters_[i].facts = &arguments[i];
        }
    }
}

std::shared_ptr<Kernel> Kernel::clone() const {
    std::vector<BuildRef> executables{first_code_.build};
    for (const KernelCode& code : codes_)
        if (code.build) executables.push_back(code.build);
    auto copy = std::make_shared<Kernel>(*program_, executables, name());
    copy->take_arguments(*this);
    return copy;
}

void Kernel::take_arguments(const Kernel& other) {
    for (size_t i = 0; i < other.parameters_.size(); ++i) {
        const ArgumentFacts* const own = parameters_.at(i).facts;
        parameters_[i] = other.parameters_[i];
        parameters_[i].facts = own;
        values_[i] = other.values_[i];
    }
    exec_info_ = other.exec_info_;
}

const KernelCode& Kernel::code_on(const Device& device, Status missing) const {
    for (const Device* member : device.members())
        if (const KernelCode* code = find_code(member->id())) return *code;
    fail(missing, "the program was not built for device {}", number(device.id()));
}

const Kernel::Parameter& Kernel::parameter(cl_uint index) const {
    require(index < parameters_.size(), CL_INVALID_ARG_INDEX, "{} has no argument {}", name(), index);
    return parameters_[index];
}

void Kernel::require_pointer(cl_uint index) const {
    require(parameter(index).facts->kind == ArgumentKind::buffer, CL_INVALID_ARG_VALUE,
            "argument {} of {} is not a pointer to global or constant memory", index, name());
}

Kernel::Parameter& Kernel::buffer_parameter(cl_uint index) {
    require_pointer(index);
    return parameters_[index];
}

uint64_t Kernel::local_argument_bytes() const {
    uint64_t total = 0;
    for (const Argument& value : values_)
        if (const auto* local = std::get_if<arg::Local>(&value)) total += std::min(local->size, 1024_GiB);
    return total;
}

void Kernel::set(cl_uint index, size_t size, const void* value) {
    const ArgumentFacts& facts = *parameter(index).facts;
    switch (facts.kind) {
        case ArgumentKind::value:
            return set_value(index, size, value);
        case ArgumentKind::local:
            require(value == nullptr, CL_INVALID_ARG_VALUE, "argument {} is local memory, which takes no value", index);
            require(size > 0, CL_INVALID_ARG_SIZE, "argument {} is local memory, which needs a size", index);
            return assign(index, arg::Local{size});
        case ArgumentKind::sampler: {
            require(value != nullptr, CL_INVALID_ARG_VALUE, "argument {} needs a sampler", index);
            const Sampler& sampler = object(handle_in<cl_sampler>(index, size, value));
            require(&sampler.context() == &context(), CL_INVALID_SAMPLER, "the sampler belongs to another context");
            return assign(index, sampler.value());
        }
        case ArgumentKind::buffer: {
            cl_mem handle = handle_in<cl_mem>(index, size, value);
            return handle == nullptr ? assign(index, arg::Null{}) : set_memory(index, object(handle));
        }
        case ArgumentKind::image:
            require(value != nullptr, CL_INVALID_ARG_VALUE, "argument {} needs an image", index);
            return set_memory(index, object(handle_in<cl_mem>(index, size, value)));
        case ArgumentKind::unsupported:
            fail(CL_INVALID_ARG_VALUE, "argument {} is a pipe, a queue or a type that its driver mistakes", index);
    }
}

void Kernel::set_value(cl_uint index, size_t size, const void* value) {
    const std::vector<uint32_t>& sizes = parameters_[index].facts->sizes;
    require(value != nullptr, CL_INVALID_ARG_VALUE, "argument {} of {} needs a value", index, name());
    const bool fits = sizes.empty() ? size > 0 && size <= 64_KiB : size == sizes.front() || size == sizes.back();
    require(fits, CL_INVALID_ARG_SIZE, "argument {} of {} does not take {} bytes", index, name(), size);
    const auto* bytes = static_cast<const std::byte*>(value);
    std::get<arg::Value>(values_[index]).bytes.assign(bytes, bytes + size);
    parameters_[index].set = true;
}

void Kernel::set_memory(cl_uint index, Memory& memory) {
    const ArgumentFacts& facts = *parameters_[index].facts;
    // Probing a driver does not always tell an image from a buffer, so it then decides at the launch.
    const bool wants_image = facts.kind == ArgumentKind::image || (!facts.info && memory.image());
    require(&memory.context() == &context(), CL_INVALID_MEM_OBJECT, "the memory object belongs to another context");
    require(memory.image().has_value() == wants_image, CL_INVALID_MEM_OBJECT, "argument {} of {} needs {}", index,
            name(), wants_image ? "an image" : "a buffer");
    if (wants_image) check_image_access(facts, memory);
    assign(index, arg::Memory{.buffer_image = memory.root()->shape().image ? std::nullopt : memory.image()});
    parameters_[index].memory = memory.weak_from_this();
}

void Kernel::set_pointer(cl_uint index, Memory& allocation, uint64_t start) {
    assign(index, arg::Memory{.start = start});
    parameters_[index].memory = allocation.weak_from_this();
}

uint64_t Kernel::start_of(cl_uint index) const {
    const auto* memory = std::get_if<arg::Memory>(&values_[index]);
    return memory != nullptr ? memory->start : 0;
}

void Kernel::assign(cl_uint index, Argument value) {
    Parameter& assigned = parameters_[index];
    if (assigned.slice) assigned.slice->first -= start_of(index);
    values_[index] = std::move(value);
    if (assigned.slice) assigned.slice->first += start_of(index);
    assigned.set = true;
    assigned.memory.reset();
    assigned.promise.reset();
}

// The program counts from where the argument points, and a launch from the start of its memory.
void Kernel::set_slice(cl_uint index, const Slice& slice) {
    Slice& kept = buffer_parameter(index).slice.emplace(slice);
    kept.first = std::min(slice.first, UINT64_MAX / 2) + start_of(index);
}

void Kernel::promise_access(cl_uint index, Access access, uint64_t offset, uint64_t size) {
    Parameter& promised = buffer_parameter(index);
    const std::shared_ptr<Memory> buffer = promised.memory.lock();
    require(buffer != nullptr, CL_INVALID_ARG_VALUE, "argument {} of {} must be given a buffer first", index, name());
    promised.promise = Promise{access, buffer->range(std::min(offset, buffer->size() + 1) + start_of(index), size)};
}

std::vector<std::string> kernel_names(const std::vector<BuildRef>& executables) {
    std::vector<std::string> names;
    for (const programs::KernelFacts& kernel : executables.front()->result().kernels) {
        const auto alike = [&](const BuildRef& build) { return defines_alike(*build, kernel); };
        if (std::all_of(executables.begin() + 1, executables.end(), alike)) names.push_back(kernel.name);
    }
    return names;
}

}  // namespace flotilla::api
