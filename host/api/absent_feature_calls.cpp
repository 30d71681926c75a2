// The optional features that Flotilla does not carry. Each call answers as OpenCL 3.0 says that it must without them.
#include <tuple>

#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/objects/memory.hpp"
#include "host/objects/queue.hpp"

namespace flotilla::api {
namespace {

struct Absence {
    const char* feature;
    Status status = CL_INVALID_OPERATION;
};

constexpr Absence no_pipes{"pipes"};
constexpr Absence no_such_pipe{"pipes", CL_INVALID_MEM_OBJECT};
constexpr Absence no_device_queues{"device-side queues"};
constexpr Absence no_native_kernels{"native kernels"};
constexpr Absence no_sub_devices{"sub-devices", CL_INVALID_VALUE};
constexpr Absence no_graphics{"sharing with graphics APIs"};
constexpr Absence no_gl_context{"sharing with OpenGL", CL_INVALID_CONTEXT};
constexpr Absence no_gl_object{"sharing with OpenGL", CL_INVALID_GL_OBJECT};

// Takes on the signature of the slot that it is assigned to.
template <const Absence& absence, class Result, class First, class... Rest>
Result refuse(First first, [[maybe_unused]] Rest... rest) {
    const Status status = api_call(
        [&] {
            if constexpr (requires { first->tag; }) object(first);
            fail(absence.status, "Flotilla has no {}", absence.feature);
        },
        "a call of an optional feature");
    if constexpr (std::is_pointer_v<Result>) {
        const auto last = std::get<sizeof...(Rest) - 1>(std::tuple{rest...});
        if constexpr (std::is_same_v<decltype(last), cl_int* const>) {
            if (last != nullptr) *last = status;
        }
        return nullptr;
    } else {
        return static_cast<Result>(status);
    }
}

// The headers leave the Direct3D slots untyped outside Windows, where no loader calls them.
cl_int refuse_direct3d() { return CL_INVALID_OPERATION; }

}  // namespace

void add_absent_feature_calls(cl_icd_dispatch& table) {
    table.clCreatePipe = refuse<no_pipes>;
    table.clGetPipeInfo = refuse<no_such_pipe>;
    table.clSetDefaultDeviceCommandQueue = refuse<no_device_queues>;
    table.clEnqueueNativeKernel = refuse<no_native_kernels>;
    table.clCreateSubDevices = refuse<no_sub_devices>;
    table.clCreateSubDevicesEXT = refuse<no_sub_devices>;
    table.clCreateFromGLBuffer = refuse<no_gl_context>;
    table.clCreateFromGLTexture = refuse<no_gl_context>;
    table.clCreateFromGLTexture2D = refuse<no_gl_context>;
    table.clCreateFromGLTexture3D = refuse<no_gl_context>;
    table.clCreateFromGLRenderbuffer = refuse<no_gl_context>;
    table.clCreateEventFromGLsyncKHR = refuse<no_gl_context>;
    table.clEnqueueAcquireGLObjects = refuse<no_gl_context>;
    table.clEnqueueReleaseGLObjects = refuse<no_gl_context>;
    table.clGetGLObjectInfo = refuse<no_gl_object>;
    table.clGetGLTextureInfo = refuse<no_gl_object>;
    table.clGetGLContextInfoKHR = refuse<no_graphics>;
    table.clCreateFromEGLImageKHR = refuse<no_graphics>;
    table.clEnqueueAcquireEGLObjectsKHR = refuse<no_graphics>;
    table.clEnqueueReleaseEGLObjectsKHR = refuse<no_graphics>;
    table.clCreateEventFromEGLSyncKHR = refuse<no_graphics>;

    for (void** slot :
         {&table.clGetDeviceIDsFromD3D10KHR, &table.clCreateFromD3D10BufferKHR, &table.clCreateFromD3D10Texture2DKHR,
          &table.clCreateFromD3D10Texture3DKHR, &table.clEnqueueAcquireD3D10ObjectsKHR,
          &table.clEnqueueReleaseD3D10ObjectsKHR, &table.clGetDeviceIDsFromD3D11KHR, &table.clCreateFromD3D11BufferKHR,
          &table.clCreateFromD3D11Texture2DKHR, &table.clCreateFromD3D11Texture3DKHR,
          &table.clEnqueueAcquireD3D11ObjectsKHR, &table.clEnqueueReleaseD3D11ObjectsKHR,
          &table.clCreateFromDX9MediaSurfaceKHR, &table.clEnqueueAcquireDX9MediaSurfacesKHR,
          &table.clEnqueueReleaseDX9MediaSurfacesKHR, &table.clGetDeviceIDsFromDX9MediaAdapterKHR})
        *slot = reinterpret_cast<void*>(&refuse_direct3d);
}

}  // namespace flotilla::api
