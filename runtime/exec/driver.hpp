// What an executor needs of the things that hold bytes and run kernels: the native driver on a compute rank, plain
// memory in the application, a fake in the simulation. It serves one client, on the executor's thread.
#pragma once
#include <functional>

#include "runtime/link/shared_memory.hpp"
#include "runtime/protocol/frames.hpp"

namespace flotilla {

// An in-order queue of a device.
enum class StreamId : uint32_t { none = 0 };

struct WorkResult {
    Status status = CL_SUCCESS;
    std::string reason;
    Nanos started = 0;  // zero where the driver does not know
    Nanos ended = 0;
    bool refused = false;  // it failed before it touched a byte
};

struct Work {
    StreamId behind = StreamId::none;  // goes behind the work in that stream, or else waits for nothing
    bool timed = false;
    bool unwatched = false;          // it may be reported as late as the work that goes behind it,
    bool watch_predecessor = false;  // unless that work sets this
    // Called from poll(), once. Work of one stream is reported in order.
    std::function<void(const WorkResult&)> done;
};

// Memory of this process that a transfer goes through. It stays until the work is done.
struct HostBytes {
    std::byte* data = nullptr;
    SharedRef pinnable;  // what it lies in, if that is worth pinning
};

// How others can get at a location's bytes.
struct Reach {
    bool addressable = false;
    std::optional<Window> window;  // if they are contiguous and in shared memory
    Lent lent;                     // if they are contiguous, and the network may read them in place
};

class Driver {
public:
    virtual ~Driver() = default;

    // Whether the operation, or the load or store of a small transfer, may be put behind the work of a stream.
    virtual bool can_follow(const Operation& operation, StreamId stream, bool timed) = 0;

    // These never block, and give the stream that the work went into, if any. They throw Error if it cannot start, and
    // ProtocolError if it names what does not exist.
    virtual StreamId start(const Operation& operation, Work work) = 0;
    virtual StreamId load(const Location& from, Range part, const HostBytes& to, Work work) = 0;
    virtual StreamId store(const Location& to, Range part, const HostBytes& from, Work work) = 0;

    virtual Reach reach(const Location& location) = 0;
    // Starts a large transfer between two of its own allocations, if it has a way that needs no slots. Throws Error.
    virtual bool move(const Location& /*from*/, const Location& /*to*/, Work /*work*/) { return false; }

    // Reports finished work, and tells whether anything happened.
    virtual bool poll() = 0;
};

}  // namespace flotilla
