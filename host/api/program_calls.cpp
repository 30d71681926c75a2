// Programs. Builds finish before their call returns, so a callback runs on the caller's thread.
#include <algorithm>

#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/info.hpp"
#include "host/objects/kernel.hpp"
#include "runtime/base/limits.hpp"

namespace flotilla::api {
namespace {

// The last arguments of the calls that build.
struct BuildCallback {
    void(CL_CALLBACK* function)(cl_program, void*);
    void* data;

    void check() const {
        require(function != nullptr || data == nullptr, CL_INVALID_VALUE, "there is user data but no callback");
    }

    // Calls it, then throws if a build failed.
    void conclude(const Program& program, const std::vector<BuildRef>& builds) const {
        if (function != nullptr) function(program.handle(), data);
        for (const BuildRef& build : builds)
            require(build->succeeded(), build->result().status, "on device {}: {}", number(build->device().id()),
                    build->result().log);
    }
};

// Each device once, or all the owner's if there is no list.
template <class Owner>
Devices devices_among(const Owner& owner, cl_uint count, const cl_device_id* handles) {
    require((count == 0) == (handles == nullptr), CL_INVALID_VALUE, "the list of devices does not fit its count");
    if (count == 0) return owner.devices();
    Devices devices;
    for (cl_device_id handle : std::span(handles, count))
        if (Device* device = &owner.device(handle); std::find(devices.begin(), devices.end(), device) == devices.end())
            devices.push_back(device);
    return devices;
}

void check_program_size(size_t so_far, size_t more) {
    require(more <= limits::program_size - so_far, CL_OUT_OF_RESOURCES, "a program may take {} MiB at most",
            limits::program_size / 1_MiB);
}

cl_program clCreateProgramWithSource(cl_context context_handle, cl_uint count, const char** strings,
                                     const size_t* lengths, cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(context_handle);
        require(count > 0 && strings != nullptr, CL_INVALID_VALUE, "there is no source");
        std::string source;
        for (cl_uint i = 0; i < count; ++i) {
            require(strings[i] != nullptr, CL_INVALID_VALUE, "string {} of the source is null", i);
            // A length often counts the terminator too.
            const size_t length =
                lengths != nullptr && lengths[i] > 0 ? strnlen(strings[i], lengths[i]) : strlen(strings[i]);
            check_program_size(source.size(), length);
            source.append(strings[i], length);
        }
        return std::make_shared<Program>(context, Program::Made::from_source, context.devices(), std::move(source))
            ->retain();
    });
}

cl_program clCreateProgramWithIL(cl_context context_handle, const void* il, size_t length, cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(context_handle);
        require(il != nullptr && length > 0, CL_INVALID_VALUE, "there is no IL");
        check_program_size(0, length);
        std::string content(static_cast<const char*>(il), length);
        check_il(context.devices(), content, {});
        return std::make_shared<Program>(context, Program::Made::from_il, context.devices(), std::move(content))
            ->retain();
    });
}

cl_program clCreateProgramWithBinary(cl_context context_handle, cl_uint count, const cl_device_id* handles,
                                     const size_t* lengths, const unsigned char** binaries, cl_int* binary_status,
                                     cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(context_handle);
        require(count > 0, CL_INVALID_VALUE, "no devices are given");
        const Devices devices = devices_among(context, count, handles);
        require(devices.size() == count, CL_INVALID_DEVICE, "a device is given twice");
        require(lengths != nullptr && binaries != nullptr, CL_INVALID_VALUE, "no binaries are given");

        std::vector<std::shared_ptr<const Binary>> loaded(count);
        std::map<std::pair<std::string_view, std::string_view>, std::shared_ptr<const Binary>> by_kind_and_bytes;
        std::exception_ptr first_failure;
        for (cl_uint i = 0; i < count; ++i) {
            Status outcome = CL_SUCCESS;
            try {
                require(lengths[i] > 0 && binaries[i] != nullptr, CL_INVALID_VALUE, "binary {} is empty", i);
                const std::string_view bytes(reinterpret_cast<const char*>(binaries[i]), lengths[i]);
                auto& alike = by_kind_and_bytes[{devices[i]->facts().kind, bytes}];
                if (!alike) alike = load_binary(*devices[i], std::as_bytes(std::span(bytes)));
                loaded[i] = alike;
            } catch (const Error& error) {
                outcome = error.status();
                if (!first_failure) first_failure = std::current_exception();
            }
            if (binary_status != nullptr) binary_status[i] = outcome;
        }
        if (first_failure) std::rethrow_exception(first_failure);
        return std::make_shared<Program>(context, devices, loaded)->retain();
    });
}

cl_program clCreateProgramWithBuiltInKernels(cl_context context_handle, cl_uint count, const cl_device_id* handles,
                                             const char* /*names*/, cl_int* status) {
    return api_create(status, [&]() -> cl_program {
        devices_among(object(context_handle), count, handles);
        fail(CL_INVALID_VALUE, "Flotilla has no built-in kernels");
    });
}

cl_int clBuildProgram(cl_program handle, cl_uint count, const cl_device_id* handles, const char* options,
                      void(CL_CALLBACK* notify)(cl_program, void*), void* data) {
    return api_call([&] {
        Program& program = object(handle);
        const BuildCallback callback{notify, data};
        callback.check();
        callback.conclude(program, program.build(devices_among(program, count, handles), BuildOptions(options)));
    });
}

cl_int clCompileProgram(cl_program handle, cl_uint count, const cl_device_id* handles, const char* options,
                        cl_uint header_count, const cl_program* headers, const char** names,
                        void(CL_CALLBACK* notify)(cl_program, void*), void* data) {
    return api_call([&] {
        Program& program = object(handle);
        const BuildCallback callback{notify, data};
        callback.check();
        const Devices devices = devices_among(program, count, handles);
        require((header_count == 0) == (headers == nullptr) && (header_count == 0) == (names == nullptr),
                CL_INVALID_VALUE, "the lists of headers and their names do not fit their count");
        std::vector<programs::SourceText> texts;
        for (cl_uint i = 0; i < header_count; ++i) {
            const Program& header = object(headers[i]);
            require(names[i] != nullptr, CL_INVALID_VALUE, "header {} has no name", i);
            require(header.made() == Program::Made::from_source, CL_INVALID_OPERATION, "header {} has no source", i);
            const auto same_name = [&](const programs::SourceText& other) { return other.name == names[i]; };
            if (std::none_of(texts.begin(), texts.end(), same_name)) texts.push_back({names[i], header.content()});
        }
        callback.conclude(program, program.compile(devices, BuildOptions(options), texts));
    });
}

cl_program clLinkProgram(cl_context context_handle, cl_uint count, const cl_device_id* handles, const char* options,
                         cl_uint input_count, const cl_program* input_handles,
                         void(CL_CALLBACK* notify)(cl_program, void*), void* data, cl_int* status) {
    cl_program result = nullptr;
    const Status outcome = api_call([&] {
        Context& context = object(context_handle);
        const BuildCallback callback{notify, data};
        callback.check();
        const Devices devices = devices_among(context, count, handles);
        require(input_count > 0 && input_handles != nullptr, CL_INVALID_VALUE, "there is nothing to link");
        std::vector<const Program*> inputs;
        for (cl_program input : std::span(input_handles, input_count)) inputs.push_back(&object(input));

        const auto program = std::make_shared<Program>(context, Program::Made::by_linking, devices);
        const std::vector<BuildRef> builds = program->link(inputs, BuildOptions(options));
        require(builds.front()->result().status != CL_INVALID_LINKER_OPTIONS, CL_INVALID_LINKER_OPTIONS,
                "the driver does not take the options \"{}\"", BuildOptions(options).text);
        result = program->retain();  // even if the link failed, for the sake of its log
        callback.conclude(*program, builds);
    });
    if (status != nullptr) *status = outcome;
    return result;
}

void give_binaries(const Program& program, const Info& info) {
    const Devices& devices = program.devices();
    auto* const* places = static_cast<unsigned char**>(info.destination);
    const size_t size = devices.size() * sizeof *places;
    if (info.size_result != nullptr) *info.size_result = size;
    if (places == nullptr) return;
    require(info.capacity >= size, CL_INVALID_VALUE, "there must be a pointer for each of {} devices", devices.size());
    const auto binaries = program.binaries([&](size_t i) { return places[i] != nullptr; });
    for (size_t i = 0; i < devices.size(); ++i)
        if (binaries[i]) std::ranges::copy(*binaries[i], reinterpret_cast<std::byte*>(places[i]));
}

cl_int clGetProgramInfo(cl_program handle, cl_program_info query, size_t capacity, void* value, size_t* size_result) {
    return api_call([&] {
        const Program& program = object(handle);
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_PROGRAM_REFERENCE_COUNT:
                return info.value<cl_uint>(program.reference_count());
            case CL_PROGRAM_CONTEXT:
                return info.value<cl_context>(program.context().handle());
            case CL_PROGRAM_NUM_DEVICES:
                return info.value<cl_uint>(static_cast<cl_uint>(program.devices().size()));
            case CL_PROGRAM_DEVICES:
                return info.list(std::vector<cl_device_id>(program.devices().begin(), program.devices().end()));
            case CL_PROGRAM_SOURCE:
                return info.string(program.made() == Program::Made::from_source ? program.content() : "");
            case CL_PROGRAM_IL:
                return info.list(program.made() == Program::Made::from_il ? program.content() : "");
            case CL_PROGRAM_BINARY_SIZES: {
                std::vector<size_t> sizes;
                for (const auto& binary : program.binaries([&](size_t) { return value != nullptr; }))
                    sizes.push_back(binary ? binary->size() : 0);
                return info.list(sizes);
            }
            case CL_PROGRAM_BINARIES:
                return give_binaries(program, info);
            case CL_PROGRAM_NUM_KERNELS:
                return info.value<size_t>(kernel_names(program.executables()).size());
            case CL_PROGRAM_KERNEL_NAMES: {
                std::string names;
                for (const std::string& name : kernel_names(program.executables()))
                    names += (names.empty() ? "" : ";") + name;
                return info.string(names);
            }
            case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
            case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
                program.executables();
                return info.value<cl_bool>(CL_FALSE);
            default:
                unknown_query(query);
        }
    });
}

cl_int clGetProgramBuildInfo(cl_program handle, cl_device_id device, cl_program_build_info query, size_t capacity,
                             void* value, size_t* size_result) {
    return api_call([&] {
        const Program& program = object(handle);
        const Program::Part part = program.part(program.device(device));
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_PROGRAM_BUILD_STATUS:
                return info.value<cl_build_status>(part.status());
            case CL_PROGRAM_BUILD_OPTIONS:
                return info.string(part.options.text);
            case CL_PROGRAM_BUILD_LOG:
                return info.string(part.build ? part.build->result().log : "");
            case CL_PROGRAM_BINARY_TYPE:
                return info.value<cl_program_binary_type>(part.type());
            case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE:
                return info.value<size_t>(part.build ? part.build->result().global_variable_size : 0);
            default:
                unknown_query(query);
        }
    });
}

cl_int clSetProgramSpecializationConstant(cl_program handle, cl_uint id, size_t size, const void* value) {
    return api_call([&] {
        Program& program = object(handle);
        const Devices& devices = program.devices();
        require(std::any_of(devices.begin(), devices.end(), std::mem_fn(&Device::takes_il)), CL_INVALID_OPERATION,
                "none of the devices takes an intermediate language");
        require(program.made() == Program::Made::from_il, CL_INVALID_PROGRAM, "the program was not made from IL");
        require(value != nullptr && size <= sizeof(cl_ulong), CL_INVALID_VALUE, "the constant's value is no scalar");
        program.specialise(id, copy_of(value, size));
    });
}

cl_int clSetProgramReleaseCallback(cl_program handle, void(CL_CALLBACK* /*notify*/)(cl_program, void*),
                                   void* /*data*/) {
    return api_call([&] {
        object(handle);
        fail(CL_INVALID_OPERATION, "Flotilla has no destructors of program-scope variables");
    });
}

// Both are hints, and no compiler is loaded into the application.
cl_int clUnloadCompiler() { return CL_SUCCESS; }

cl_int clUnloadPlatformCompiler(cl_platform_id platform) {
    return api_call([&] { object(platform); });
}

}  // namespace

void add_program_calls(cl_icd_dispatch& table) {
    table.clCreateProgramWithSource = clCreateProgramWithSource;
    table.clCreateProgramWithIL = clCreateProgramWithIL;
    table.clCreateProgramWithBinary = clCreateProgramWithBinary;
    table.clCreateProgramWithBuiltInKernels = clCreateProgramWithBuiltInKernels;
    table.clBuildProgram = clBuildProgram;
    table.clCompileProgram = clCompileProgram;
    table.clLinkProgram = clLinkProgram;
    table.clGetProgramInfo = clGetProgramInfo;
    table.clGetProgramBuildInfo = clGetProgramBuildInfo;
    table.clSetProgramSpecializationConstant = clSetProgramSpecializationConstant;
    table.clSetProgramReleaseCallback = clSetProgramReleaseCallback;
    table.clUnloadCompiler = clUnloadCompiler;
    table.clUnloadPlatformCompiler = clUnloadPlatformCompiler;
    table.clRetainProgram = retain_call;
    table.clReleaseProgram = release_call;
}

}  // namespace flotilla::api
