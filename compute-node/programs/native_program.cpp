#include "compute-node/programs/native_program.hpp"

#include <algorithm>
#include <cstring>

#include "compute-node/devices/query.hpp"
#include "compute-node/programs/include_paths.hpp"
#include "compute-node/programs/kernel_facts.hpp"

namespace flotilla {
namespace {

// Without it, drivers do not tell which arguments a kernel only reads.
constexpr const char* argument_info_option = "-cl-kernel-arg-info ";

// A driver before OpenCL 2.1 has some of its calls only as an extension's, and the loader would jump to nothing.
template <class Call>
Call* core_or_extension(const NativeDevice& device, Call* core, const char* extension_name) {
    const std::string version = query_text(clGetDeviceInfo, device.id, CL_DEVICE_VERSION);
    if (!version.starts_with("OpenCL 1.") && !version.starts_with("OpenCL 2.0")) return core;
    const auto platform = query_value<std::array<cl_platform_id, 1>>(clGetDeviceInfo, device.id, CL_DEVICE_PLATFORM);
    void* address = clGetExtensionFunctionAddressForPlatform(platform[0], extension_name);
    require(address != nullptr, CL_INVALID_OPERATION, "the driver of {} has no {}", device.facts.name, extension_name);
    return reinterpret_cast<Call*>(address);
}

// What goes into a build besides the application's own.
struct Additions {
    std::string options;
    std::string prelude;  // of each unit
};

// Follows one recipe.
class Maker {
public:
    Maker(const NativeDevice& device, const NativePrograms& inputs, Additions additions, Native<cl_program>& made)
        : device_(device), inputs_(inputs), additions_(std::move(additions)), made_(made) {}

    programs::Built operator()(const programs::Compile& recipe) { return compile(recipe.source); }

    programs::Built operator()(const programs::BuildSource& recipe) {
        const IncludePaths paths(recipe.source);
        const Status status = build(load(recipe.source, paths));
        return {status, paths.without_mirror(build_log()), CL_PROGRAM_BINARY_TYPE_EXECUTABLE};
    }

    programs::Built operator()(const programs::BuildBinary& recipe) {
        made_ = from_binary(recipe.binary);
        const Status status = build(additions_.options + recipe.options);
        return {status, build_log(), CL_PROGRAM_BINARY_TYPE_EXECUTABLE};
    }

    programs::Built operator()(const programs::Link& recipe) {
        std::vector<cl_program> handles;
        for (const auto& input : recipe.inputs) {
            if (const auto* id = std::get_if<ProgramId>(&input)) handles.push_back(inputs_.at(*id)->handle.get());
            else handles.push_back(parts_.emplace_back(from_binary(std::get<Bytes>(input))).get());
        }
        return link(handles, recipe.options);
    }

    programs::Built operator()(const programs::Relink& recipe) {
        std::vector<cl_program> handles;
        for (const programs::Source& unit : recipe.units) {
            if (programs::Built object = compile(unit); object.status != CL_SUCCESS) return object;
            handles.push_back(parts_.emplace_back(std::move(made_)).get());
        }
        return link(handles, recipe.options);
    }

private:
    programs::Built compile(const programs::Source& source) {
        const IncludePaths paths(source);
        std::vector<cl_program> headers;
        std::vector<const char*> names;
        for (const programs::SourceText& header : source.headers) {
            headers.push_back(parts_.emplace_back(from_text(paths.content_of(header))).get());
            names.push_back(header.name.c_str());
        }
        const std::string options = load(source, paths);
        const Status status = clCompileProgram(
            made_.get(), 1, &device_.id, options.c_str(), static_cast<cl_uint>(headers.size()),
            headers.empty() ? nullptr : headers.data(), names.empty() ? nullptr : names.data(), nullptr, nullptr);
        return {status, paths.without_mirror(build_log()), CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT};
    }

    programs::Built link(const std::vector<cl_program>& handles, const std::string& options) {
        Status status = CL_SUCCESS;
        // PoCL wants to be told of additions again, though they are no options of the linker. Others may refuse them.
        for (const std::string& tried : {additions_.options + options, options}) {
            made_.reset(clLinkProgram(device_.context.get(), 1, &device_.id, tried.c_str(),
                                      static_cast<cl_uint>(handles.size()), handles.data(), nullptr, nullptr, &status));
            if (status == CL_SUCCESS || additions_.options.empty()) break;
        }
        programs::Built built{status, made_ ? build_log() : "", CL_PROGRAM_BINARY_TYPE_EXECUTABLE};
        if (options.find("-create-library") != std::string::npos) built.type = CL_PROGRAM_BINARY_TYPE_LIBRARY;
        return built;
    }

    // Gives the options to compile it with.
    std::string load(const programs::Source& source, const IncludePaths& paths) {
        constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
        std::string content = paths.content_of(source.main);
        content.insert(content.starts_with(byte_order_mark) ? byte_order_mark.size() : 0, additions_.prelude);
        made_ = source.il.empty() ? from_text(content) : program_from_il(device_, source);
        return additions_.options + paths.options() + source.options;
    }

    Status build(const std::string& options) const {
        return clBuildProgram(made_.get(), 1, &device_.id, options.c_str(), nullptr, nullptr);
    }

    std::string build_log() const {
        return query_text(clGetProgramBuildInfo, made_.get(), device_.id, CL_PROGRAM_BUILD_LOG);
    }

    Native<cl_program> from_text(const std::string& content) const {
        const char* start = content.empty() ? "\n" : content.c_str();
        Status status = CL_SUCCESS;
        Native<cl_program> program(clCreateProgramWithSource(device_.context.get(), 1, &start, nullptr, &status));
        check_driver(status, "clCreateProgramWithSource");
        return program;
    }

    Native<cl_program> from_binary(const Bytes& binary) const {
        const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
        const size_t size = binary.size();
        Status status = CL_SUCCESS;
        Native<cl_program> program(
            clCreateProgramWithBinary(device_.context.get(), 1, &device_.id, &size, &start, nullptr, &status));
        require(status == CL_SUCCESS, CL_INVALID_BINARY, "the driver refused the binary with {}", status);
        return program;
    }

    const NativeDevice& device_;
    const NativePrograms& inputs_;
    Additions additions_;
    Native<cl_program>& made_;
    std::vector<Native<cl_program>> parts_;
};

std::vector<Native<cl_kernel>> kernels_of(cl_program program) {
    std::vector<Native<cl_kernel>> kernels;
    for (cl_kernel kernel : query_list<cl_kernel>(clCreateKernelsInProgram, program)) kernels.emplace_back(kernel);
    return kernels;
}

// NVIDIA's driver fails on the option if a kernel has no arguments. The other kernels' are learnt from a copy of the
// program in which that one has one.
programs::Signatures signatures_of_copy(const NativeDevice& device, const programs::Recipe& recipe,
                                        const std::vector<Native<cl_kernel>>& kernels) {
    std::string prelude;
    size_t with_arguments = 0;
    for (const Native<cl_kernel>& kernel : kernels) {
        const std::string name = query_text(clGetKernelInfo, kernel.get(), CL_KERNEL_FUNCTION_NAME);
        if (query_value<cl_uint>(clGetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS) > 0) ++with_arguments;
        else prelude += text("#define {0}(nothing) {0}(int flotilla_unused)\n", name);
    }
    const bool from_source =
        std::holds_alternative<programs::BuildSource>(recipe) || std::holds_alternative<programs::Relink>(recipe);
    if (!from_source || prelude.empty() || with_arguments == 0) return {};

    Native<cl_program> copy;
    programs::Signatures signatures;
    const Additions additions{argument_info_option, prelude + "#line 1\n"};
    if (std::visit(Maker(device, {}, additions, copy), recipe).status != CL_SUCCESS) return {};
    for (const Native<cl_kernel>& kernel : kernels_of(copy.get())) {
        programs::KernelFacts facts = examine_kernel(kernel.get(), device, {});
        signatures[facts.name] = std::move(facts.arguments);
    }
    return signatures;
}

uint64_t sub_group_size(const NativeDevice& device, cl_kernel kernel, const programs::KernelFacts& facts) {
    if (device.facts.native<cl_uint>(CL_DEVICE_MAX_NUM_SUB_GROUPS) == 0) return 0;
    const Size3 group = facts.required_group[0] != 0 ? facts.required_group : Size3{facts.group_size, 1, 1};
    size_t size = 0;
    try {
        const Bytes answer = sub_group_info(device, kernel,
                                            {.query = CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
                                             .input = copy_of(&group, sizeof group),
                                             .capacity = sizeof size});
        if (answer.size() == sizeof size) std::memcpy(&size, answer.data(), sizeof size);
    } catch (const Error&) {
        return 0;
    }
    return size;
}

}  // namespace

programs::Built make_program(const NativeDevice& device, const programs::Make& order, const NativePrograms& inputs,
                             NativeProgram& made) {
    const auto attempt = [&](const char* options) {
        return std::visit(Maker(device, inputs, {options}, made.handle), order.recipe);
    };
    // What we add must never be why a build fails.
    programs::Built built{CL_BUILD_PROGRAM_FAILURE};
    if (!std::holds_alternative<programs::Relink>(order.recipe)) built = attempt(argument_info_option);
    const bool plain = built.status != CL_SUCCESS;
    if (plain) built = attempt("");
    if (built.status != CL_SUCCESS) built.type = CL_PROGRAM_BINARY_TYPE_NONE;
    if (built.type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE) return built;

    built.global_variable_size = query_value<size_t>(clGetProgramBuildInfo, made.handle.get(), device.id,
                                                     CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE);
    std::vector<Native<cl_kernel>> kernels = kernels_of(made.handle.get());
    programs::Signatures known;
    if (const auto* binary = std::get_if<programs::BuildBinary>(&order.recipe)) known = binary->signatures;
    else if (plain) known = signatures_of_copy(device, order.recipe, kernels);
    for (Native<cl_kernel>& kernel : kernels) {
        programs::KernelFacts& facts = built.kernels.emplace_back(examine_kernel(kernel.get(), device, known));
        facts.sub_group_size = sub_group_size(device, kernel.get(), facts);
        made.kernels.push_back({std::move(kernel), order.may_print});
    }
    return built;
}

Native<cl_program> program_from_il(const NativeDevice& device, const programs::Source& source) {
    require(!query_text(clGetDeviceInfo, device.id, CL_DEVICE_IL_VERSION).empty(), CL_INVALID_OPERATION,
            "{} takes no intermediate language", device.facts.name);
    Status status = CL_SUCCESS;
    auto* create = core_or_extension(device, clCreateProgramWithIL, "clCreateProgramWithILKHR");
    Native<cl_program> program(create(device.context.get(), source.il.data(), source.il.size(), &status));
    check_driver(status, "clCreateProgramWithIL");
    for (const auto& [id, value] : source.constants)
        check_driver(clSetProgramSpecializationConstant(program.get(), id, value.size(), value.data()),
                     "clSetProgramSpecializationConstant");
    return program;
}

Bytes binary_of(const NativeProgram& program) {
    Bytes binary(query_value<size_t>(clGetProgramInfo, program.handle.get(), CL_PROGRAM_BINARY_SIZES));
    require(!binary.empty(), CL_INVALID_PROGRAM_EXECUTABLE, "the driver gives no binary");
    std::byte* start = binary.data();
    check_driver(
        clGetProgramInfo(program.handle.get(), CL_PROGRAM_BINARIES, sizeof start, static_cast<void*>(&start), nullptr),
        "clGetProgramInfo");
    return binary;
}

Bytes sub_group_info(const NativeDevice& device, cl_kernel kernel, const programs::GetSubGroupInfo& question) {
    require(device.facts.native<cl_uint>(CL_DEVICE_MAX_NUM_SUB_GROUPS) > 0, CL_INVALID_OPERATION,
            "{} has no sub-groups", device.facts.name);
    Bytes answer(std::min<size_t>(question.capacity, sizeof(Size3)));
    size_t size = 0;
    auto* query = core_or_extension(device, clGetKernelSubGroupInfo, "clGetKernelSubGroupInfoKHR");
    check_driver(query(kernel, device.id, question.query, question.input.size(),
                       question.input.empty() ? nullptr : question.input.data(), answer.size(), answer.data(), &size),
                 "clGetKernelSubGroupInfo");
    answer.resize(size);
    return answer;
}

}  // namespace flotilla
