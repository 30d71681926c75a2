// A root memory object: a buffer or an image with bytes of its own. Any thread may use it, but none may drop the last
// reference while it holds the session's lock.
#pragma once
#include <functional>
#include <memory>

#include "host/planner/tasks.hpp"
#include "runtime/base/error.hpp"

namespace flotilla {

class Session;

// The root's packed bytes in the application's address space, which maps point into.
struct MirrorOptions {
    void* adopt = nullptr;  // memory to use as the mirror; it holds the first content and outlives the root's last use
    std::function<void(std::byte*)> initialise;  // else writes the first content into a mirror of the root's own
    bool pinned = false;                         // CL_MEM_ALLOC_HOST_PTR: devices on this machine reach it directly
    bool blank = false;                          // the adopted memory, or the host's copy, holds no content yet
    // Memory that has the root's bytes wherever OpenCL synchronises, with no map (see HostMemory). It outlives the
    // root's last use, and the mirror is then Flotilla's alone.
    std::optional<Box> host_copy;
};

class Root {
public:
    Root(Session& session, const RootShape& shape, const MirrorOptions& options);
    Root(const Root&) = delete;
    ~Root();

    RootId id() const { return id_; }
    const RootShape& shape() const { return shape_; }

    // Made on first use, and aligned as HostStorage is unless adopted. Call it before submitting a Map, or a Place with
    // no device.
    std::byte* mirror();
    // The program has been given these bytes of the mirror, or has given them back.
    void note_mapping(Range range, bool mapped);

    // Waits for the steps that use it, and reveals all that has completed by then. Commands that a user event holds
    // back have none yet. Gives an error if bytes were lost on their way to the host.
    Status await_uses();

    // Runs once the root is destroyed and its last use has finished: in the destructor if it already has, else on the
    // callback thread. The latest added runs first.
    void on_retired(std::function<void()> callback);

private:
    struct State;

    Session& session_;
    RootShape shape_;
    RootId id_{};
    std::shared_ptr<State> state_;
};

}  // namespace flotilla
