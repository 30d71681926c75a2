// What the application's handles point to, and the one checked way from a handle to its object.
#pragma once
#include <CL/cl_icd.h>

#include <memory>
#include <mutex>
#include <utility>

#include "runtime/base/error.hpp"

namespace flotilla::api {

class Platform;
class Device;
class Context;
class Queue;
class Event;
class Memory;
class Sampler;
class Program;
class Kernel;

// Filled once, before the first handle is given out.
inline cl_icd_dispatch dispatch_table{};

// The loader needs the dispatch pointer first. The error code for a bad handle of this type is also the type's tag.
template <class Class, Status code>
struct Handle {
    using Object = Class;
    static constexpr Status invalid = code;

    Handle() = default;
    Handle(const Handle&) = delete;
    ~Handle() { tag = CL_SUCCESS; }

    const cl_icd_dispatch* dispatch = &dispatch_table;
    volatile Status tag = code;  // volatile keeps the destructor's store, which catches most uses after release
};

}  // namespace flotilla::api

// NOLINTBEGIN(bugprone-reserved-identifier): OpenCL's headers choose these names.
struct _cl_platform_id : flotilla::api::Handle<flotilla::api::Platform, CL_INVALID_PLATFORM> {
    static constexpr const char* noun = "platform";
};
struct _cl_device_id : flotilla::api::Handle<flotilla::api::Device, CL_INVALID_DEVICE> {
    static constexpr const char* noun = "device";
};
struct _cl_context : flotilla::api::Handle<flotilla::api::Context, CL_INVALID_CONTEXT> {
    static constexpr const char* noun = "context";
};
struct _cl_command_queue : flotilla::api::Handle<flotilla::api::Queue, CL_INVALID_COMMAND_QUEUE> {
    static constexpr const char* noun = "command queue";
};
struct _cl_event : flotilla::api::Handle<flotilla::api::Event, CL_INVALID_EVENT> {
    static constexpr const char* noun = "event";
};
struct _cl_mem : flotilla::api::Handle<flotilla::api::Memory, CL_INVALID_MEM_OBJECT> {
    static constexpr const char* noun = "memory object";
};
struct _cl_sampler : flotilla::api::Handle<flotilla::api::Sampler, CL_INVALID_SAMPLER> {
    static constexpr const char* noun = "sampler";
};
struct _cl_program : flotilla::api::Handle<flotilla::api::Program, CL_INVALID_PROGRAM> {
    static constexpr const char* noun = "program";
};
struct _cl_kernel : flotilla::api::Handle<flotilla::api::Kernel, CL_INVALID_KERNEL> {
    static constexpr const char* noun = "kernel";
};
// NOLINTEND(bugprone-reserved-identifier)

namespace flotilla::api {

// The first context that this thread's current entry point came across. It is told the reason if the call fails.
inline thread_local const Context* calling_context = nullptr;

template <class H>
bool is_valid(const H* handle) {
    return handle != nullptr && handle->dispatch == &dispatch_table && handle->tag == H::invalid;
}

// Throws `invalid` for a null, foreign or wrong-typed handle.
template <class H>
typename H::Object& object(H* handle, Status invalid = H::invalid) {
    if (!is_valid(handle)) fail(invalid, "{} is not a Flotilla {}", static_cast<const void*>(handle), H::noun);
    auto& found = static_cast<typename H::Object&>(*handle);
    if constexpr (requires { found.context(); }) {
        if (calling_context == nullptr) calling_context = &found.context();
    }
    return found;
}

// The base of objects that the application retains and releases. Objects own each other through shared_ptr, and all
// the application's references together count as one more owner. Any thread may use it.
template <class H>
class Counted : public H, public std::enable_shared_from_this<typename H::Object> {
public:
    H* handle() const { return const_cast<Counted*>(this); }

    // Gives the application a reference: `std::make_shared<Thing>(...)->retain()` creates a Thing for it.
    H* retain() {
        const std::lock_guard lock(count_mutex_);
        if (count_++ == 0) self_ = this->shared_from_this();
        return this;
    }

    // May destroy the object.
    void release() {
        std::shared_ptr<typename H::Object> last;
        const std::lock_guard lock(count_mutex_);
        require(count_ > 0, H::invalid, "the {} was released more often than it was retained", H::noun);
        if (--count_ == 0) last = std::move(self_);
    }

    cl_uint reference_count() const {
        const std::lock_guard lock(count_mutex_);
        return count_;
    }

private:
    mutable std::mutex count_mutex_;
    cl_uint count_ = 0;
    std::shared_ptr<typename H::Object> self_;
};

}  // namespace flotilla::api
