// Prints each device's type and name: the work of `clinfo -l`, for machines that lack it.
#include "app.hpp"

int main(int argc, char** argv) {
    return app::run(argc, argv, "", [](const app::Arguments&) {
        for (cl_platform_id platform : app::platforms()) {
            cl_uint count = 0;
            if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS) continue;
            std::vector<cl_device_id> devices(count);
            CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr));
            for (cl_device_id device : devices) {
                const bool gpu =
                    app::info<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
                std::printf("%s: %s\n", gpu ? "gpu" : "cpu",
                            app::info_text(clGetDeviceInfo, device, CL_DEVICE_NAME).c_str());
            }
        }
    });
}
