// A Cluster with Flotilla's extension functions.
#pragma once
#include <CL/cl_ext_flotilla.h>

#include <functional>
#include <memory>

#include "app.hpp"

namespace app {

struct Fleet : Cluster, cl_functions_flotilla {
    // The first two arguments of a call that takes its turn in every queue.
    cl_uint count = cl_uint(size());
    std::vector<cl_command_queue> group{queues.begin(), queues.end()};

    explicit Fleet(const Cluster& cluster = {}) : Cluster(cluster), cl_functions_flotilla() {
        clLoadFunctionsFLOTILLA(platform, this);
    }

    Fleet(std::initializer_list<const char*> needed, const Cluster& cluster = {}) : Fleet(cluster) {
        for (const std::string name : needed)
            if (!has(name)) throw std::runtime_error("this needs " + name + ": start it with `flotilla run --`");
    }

    bool has(const std::string& extension) const {
        return info_text(clGetPlatformInfo, platform, CL_PLATFORM_EXTENSIONS).find(extension) != std::string::npos;
    }

    // A shared allocation, which must not outlive the fleet.
    template <class T>
    using Shared = std::unique_ptr<T[], std::function<void(T*)>>;

    template <class T>
    Shared<T> shared_array(size_t length) const {
        const auto release = [this](T* array) { clSharedFreeFLOTILLA(context, array); };
        void* array = CL_CREATE(clSharedAllocFLOTILLA, context, nullptr, length * sizeof(T));
        return Shared<T>(static_cast<T*>(array), release);
    }
};

// Where each participant of a collective has its data: at the start of its buffer.
inline std::vector<cl_buffer_at_flotilla> starts_of(const std::vector<Memory>& buffers) {
    std::vector<cl_buffer_at_flotilla> places;
    for (const Memory& buffer : buffers) places.push_back({buffer, 0});
    return places;
}

}  // namespace app
