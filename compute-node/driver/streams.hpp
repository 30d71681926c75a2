// A device's in-order driver queues, shared by all clients. Work that waits for nothing gets an idle one, so
// independent commands never wait for each other. The progress loop owns it.
#pragma once
#include <deque>

#include "compute-node/devices/native_device.hpp"
#include "runtime/exec/driver.hpp"
#include "runtime/link/doorbell.hpp"
#include "runtime/link/kernel_board.hpp"

namespace flotilla {

class Streams {
public:
    // Enqueues one or more driver commands, asking for the last one's event unless `last` is null.
    using Enqueue = std::function<void(cl_command_queue queue, cl_event* last)>;

    explicit Streams(const NativeDevice& device) : device_(device) {}

    bool can_follow(StreamId stream, bool timed) const;
    // Nothing follows `sealed` work, and its queue is finished before it is reported. `kernel` is what it runs, if
    // anything. Throws Error.
    StreamId submit(Work&& work, const Enqueue& enqueue, bool sealed = false, cl_kernel kernel = nullptr);

    // Has unwatched work go without an event. On a GPU an event costs a good part of a small kernel's time, and holds
    // up the other queues that share its hardware channel until the kernel ends.
    void spare_events() { spares_events_ = true; }

    // Flushes, and reports what has finished. Tells whether that was anything.
    bool poll();
    bool idle() const { return busy_.empty(); }
    // Whether it has work, and its work has lately taken far longer than waking a thread does.
    bool busy_for_long() const { return !idle() && slow_; }
    // Has the driver ring when the next piece of work finishes.
    void ring_when_done(const Doorbell& doorbell);

private:
    struct InFlight {
        Native<cl_event> event;  // none if a later piece's event stands for it
        std::function<void(const WorkResult&)> done;
        Nanos enqueued = 0;  // zero unless timed
        bool rings = false;
        std::string kernel;  // its name, for the board
    };
    struct Stream {
        StreamId id{};
        Native<cl_command_queue> queue;
        bool profiling = false;
        bool unflushed = false;
        bool has_new_event = false;  // among the unflushed work
        bool sealed = false;
        std::deque<InFlight> work;
    };

    Stream* find(StreamId id) const;
    Stream& pick(bool timed);
    static void mark_end(Stream& stream);
    static void flush(Stream& stream);
    static InFlight& first_watched(Stream& stream);
    bool poll(Stream& stream);
    void post_on_board(const Stream& stream, std::string_view next = {}) const;

    const NativeDevice& device_;
    // Only a CPU device's kernels can crash the rank.
    const KernelBoard* board_ = device_.facts.is_cpu() && KernelBoard::own() ? &*KernelBoard::own() : nullptr;
    bool spares_events_ = false;
    bool in_burst_ = false;  // unwatched work has come since the last poll
    Nanos burst_began_ = 0;
    Nanos last_news_ = 0;  // when work last finished, or came after a rest
    bool slow_ = false;
    bool last_was_alone_ = false;
    std::deque<Stream> all_;
    std::vector<Stream*> busy_;
    std::array<std::vector<Stream*>, 2> idle_;  // without and with profiling
    std::vector<Native<cl_event>> spent_;       // released only after their news is on its way
};

}  // namespace flotilla
