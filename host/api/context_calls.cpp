#include <algorithm>

#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/info.hpp"
#include "host/api/properties.hpp"
#include "host/objects/context.hpp"

namespace flotilla::api {
namespace {

using ContextNotify = void(CL_CALLBACK*)(const char*, const void*, size_t, void*);

std::vector<cl_context_properties> read_context_properties(const cl_context_properties* list) {
    return read_properties(list, CL_INVALID_PROPERTY, [](cl_context_properties name, cl_context_properties value) {
        if (name == CL_CONTEXT_PLATFORM)
            object(reinterpret_cast<cl_platform_id>(value));  // NOLINT(performance-no-int-to-ptr)
        else if (name == CL_CONTEXT_INTEROP_USER_SYNC) boolean_property(value, CL_INVALID_PROPERTY);
        else return false;
        return true;
    });
}

ErrorSink error_sink(ContextNotify notify, void* user_data) {
    require(notify != nullptr || user_data == nullptr, CL_INVALID_VALUE, "there is user data but no callback");
    if (notify == nullptr) return {};
    return [=](const std::string& reason) { notify(reason.c_str(), nullptr, 0, user_data); };
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count, const cl_device_id* handles,
                           ContextNotify notify, void* user_data, cl_int* status) {
    return api_create(status, [&] {
        auto list = read_context_properties(properties);
        require(count > 0 && handles != nullptr, CL_INVALID_VALUE, "no devices are given");
        ErrorSink sink = error_sink(notify, user_data);
        std::vector<Device*> devices;
        for (cl_device_id handle : std::span(handles, count)) {
            Device& device = object(handle);
            require(device.is_available(), CL_DEVICE_NOT_AVAILABLE, "device {} is lost", number(device.id()));
            if (std::find(devices.begin(), devices.end(), &device) == devices.end()) devices.push_back(&device);
        }
        return std::make_shared<Context>(std::move(devices), std::move(list), std::move(sink))->retain();
    });
}

cl_context clCreateContextFromType(const cl_context_properties* properties, cl_device_type type, ContextNotify notify,
                                   void* user_data, cl_int* status) {
    return api_create(status, [&] {
        auto list = read_context_properties(properties);
        ErrorSink sink = error_sink(notify, user_data);
        std::vector<Device*> devices = platform_or_default(nullptr).devices_of_type(type);
        std::erase_if(devices, [](const Device* device) { return !device->is_available(); });
        require(!devices.empty(), CL_DEVICE_NOT_AVAILABLE, "every device of the type {:#x} is lost", type);
        return std::make_shared<Context>(std::move(devices), std::move(list), std::move(sink))->retain();
    });
}

cl_int clGetContextInfo(cl_context handle, cl_context_info query, size_t capacity, void* value, size_t* size_result) {
    return api_call([&] {
        const Context& context = object(handle);
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_CONTEXT_REFERENCE_COUNT:
                return info.value<cl_uint>(context.reference_count());
            case CL_CONTEXT_NUM_DEVICES:
                return info.value<cl_uint>(static_cast<cl_uint>(context.devices().size()));
            case CL_CONTEXT_DEVICES:
                return info.list(std::vector<cl_device_id>(context.devices().begin(), context.devices().end()));
            case CL_CONTEXT_PROPERTIES:
                return info.list(context.properties());
            default:
                unknown_query(query);
        }
    });
}

cl_int clSetContextDestructorCallback(cl_context handle, void(CL_CALLBACK* notify)(cl_context, void*),
                                      void* user_data) {
    return api_call([&] {
        Context& context = object(handle);
        require(notify != nullptr, CL_INVALID_VALUE, "the callback is null");
        context.on_destroyed([=] { notify(handle, user_data); });
    });
}

}  // namespace

void add_context_calls(cl_icd_dispatch& table) {
    table.clCreateContext = clCreateContext;
    table.clCreateContextFromType = clCreateContextFromType;
    table.clGetContextInfo = clGetContextInfo;
    table.clSetContextDestructorCallback = clSetContextDestructorCallback;
    table.clRetainContext = retain_call;
    table.clReleaseContext = release_call;
}

}  // namespace flotilla::api
