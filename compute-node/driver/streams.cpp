#include "compute-node/driver/streams.hpp"

#include "compute-node/devices/query.hpp"

namespace flotilla {

namespace {

// Beyond this many at once, independent work shares queues.
constexpr size_t most_streams = 64;
// Drivers block the caller when a queue is full.
constexpr size_t deepest_stream = 256;
constexpr Nanos longest_burst = 1_ms;
constexpr Nanos least_slow_work = 300_us;

// Maps the device's clock onto the rank's by the moment of enqueueing, which both have seen.
void read_times(cl_event event, Nanos enqueued, WorkResult& result) {
    std::array<cl_ulong, 3> times{};
    const std::array<cl_profiling_info, 3> queries{CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START,
                                                   CL_PROFILING_COMMAND_END};
    for (size_t i = 0; i < times.size(); ++i)
        if (clGetEventProfilingInfo(event, queries[i], sizeof times[i], &times[i], nullptr) != CL_SUCCESS) return;
    result.ended = std::min(enqueued + static_cast<Nanos>(times[2] - times[0]), now());
    result.started = result.ended - static_cast<Nanos>(times[2] - times[1]);
}

}  // namespace

Streams::Stream* Streams::find(StreamId id) const {
    const auto found = std::find_if(busy_.begin(), busy_.end(), [&](const Stream* stream) { return stream->id == id; });
    return found == busy_.end() ? nullptr : *found;
}

bool Streams::can_follow(StreamId id, bool timed) const {
    const Stream* stream = find(id);
    return stream != nullptr && !stream->sealed && stream->work.size() < deepest_stream &&
           (stream->profiling || !timed);
}

Streams::Stream& Streams::pick(bool timed) {
    std::vector<Stream*>& idle = idle_[timed ? 1 : 0];
    if (idle.empty()) {
        Stream* shortest = nullptr;
        size_t count = 0;
        for (Stream* stream : busy_) {
            if (stream->profiling != timed || stream->sealed) continue;
            ++count;
            if (shortest == nullptr || stream->work.size() <= shortest->work.size()) shortest = stream;
        }
        if (count >= most_streams) return *shortest;
        cl_int status = CL_SUCCESS;
        Native<cl_command_queue> queue(
            clCreateCommandQueue(device_.context.get(), device_.id, timed ? CL_QUEUE_PROFILING_ENABLE : 0, &status));
        check_driver(status, "clCreateCommandQueue");
        const StreamId id{(number(device_.facts.slot) << 16) + static_cast<uint32_t>(all_.size()) + 1};
        idle.push_back(&all_.emplace_back(Stream{id, std::move(queue), timed}));
    }
    busy_.push_back(idle.back());
    idle.pop_back();
    return *busy_.back();
}

StreamId Streams::submit(Work&& work, const Enqueue& enqueue, bool sealed, cl_kernel kernel) {
    const bool alone = idle();
    if (alone) last_news_ = now();
    // After one short kernel that nothing followed, the next is likely alike. So its marker waits for no burst.
    const bool likely_awaited = std::exchange(last_was_alone_, alone) && alone && !slow_;
    Stream& stream = work.behind == StreamId::none ? pick(work.timed) : *find(work.behind);
    if (work.watch_predecessor) mark_end(stream);
    const bool spared = spares_events_ && work.unwatched && !sealed;
    const Nanos enqueued = work.timed ? now() : 0;
    cl_event event = nullptr;
    std::string name;
    if (board_ != nullptr && kernel != nullptr) name = query_text(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    // The kernel may crash before the call returns.
    post_on_board(stream, name);
    try {
        enqueue(stream.queue.get(), spared ? nullptr : &event);
    } catch (const Error&) {
        post_on_board(stream);
        throw;
    }
    stream.work.push_back({Native<cl_event>(event), std::move(work.done), enqueued, false, std::move(name)});
    stream.unflushed = true;
    stream.has_new_event = stream.has_new_event || !spared;
    stream.sealed = stream.sealed || sealed;
    in_burst_ = in_burst_ || (spared && !likely_awaited);
    return stream.id;
}

void Streams::post_on_board(const Stream& stream, std::string_view next) const {
    if (board_ == nullptr) return;
    const auto at = [&](size_t index) -> std::string_view {
        if (index < stream.work.size()) return stream.work[index].kernel;
        return index == stream.work.size() ? next : "";
    };
    board_->post(number(stream.id) + number(device_.facts.slot) * most_streams, at(0), at(1));
}

void Streams::mark_end(Stream& stream) {
    if (stream.work.empty() || stream.work.back().event) return;
    cl_event marker = nullptr;
    if (clEnqueueMarkerWithWaitList(stream.queue.get(), 0, nullptr, &marker) != CL_SUCCESS)
        clFinish(stream.queue.get());
    stream.work.back().event.reset(marker);
    stream.has_new_event = true;
}

void Streams::flush(Stream& stream) {
    if (!std::exchange(stream.unflushed, false)) return;
    mark_end(stream);
    stream.has_new_event = false;
    clFlush(stream.queue.get());
}

Streams::InFlight& Streams::first_watched(Stream& stream) {
    return *std::find_if(stream.work.begin(), stream.work.end() - 1,
                         [](const InFlight& work) { return work.event != nullptr; });
}

bool Streams::poll(Stream& stream) {
    bool active = false;
    while (!stream.work.empty()) {
        const InFlight& watched = first_watched(stream);
        if (!watched.event && stream.unflushed) break;
        cl_int state = CL_QUEUED;
        const Status status =
            clGetEventInfo(watched.event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
        if (status == CL_SUCCESS && state > CL_COMPLETE) break;
        WorkResult result{status != CL_SUCCESS ? status : state};
        if (result.status != CL_SUCCESS) result.reason = text("the driver reported {}", result.status);
        else if (watched.enqueued != 0) read_times(watched.event.get(), watched.enqueued, result);
        if (stream.sealed && &watched == &stream.work.back()) {
            clFinish(stream.queue.get());
            stream.sealed = false;
        }
        for (bool last = false; !last; stream.work.pop_front()) {
            last = &stream.work.front() == &watched;
            stream.work.front().done(result);
            spent_.push_back(std::move(stream.work.front().event));
        }
        post_on_board(stream);
        active = true;
    }
    return active;
}

bool Streams::poll() {
    spent_.clear();
    // A burst of unwatched work gets its markers when it has ended.
    const bool in_burst = std::exchange(in_burst_, false);
    if (in_burst && burst_began_ == 0) burst_began_ = now();
    const bool holding = in_burst && now() - burst_began_ < longest_burst;
    if (!holding) burst_began_ = 0;

    bool active = false;
    std::erase_if(busy_, [&](Stream* stream) {
        if (!holding || stream->has_new_event) flush(*stream);
        active = poll(*stream) || active;
        if (stream->work.empty()) idle_[stream->profiling ? 1 : 0].push_back(stream);
        return stream->work.empty();
    });
    if (active) {
        const Nanos time = now();
        slow_ = time - std::exchange(last_news_, time) >= least_slow_work;
    }
    return active || holding;
}

void Streams::ring_when_done(const Doorbell& doorbell) {
    const auto ring = [](cl_event, cl_int, void* bell) { static_cast<const Doorbell*>(bell)->ring(); };
    for (Stream* stream : busy_) {
        if (stream->work.empty()) continue;
        flush(*stream);
        InFlight& watched = first_watched(*stream);
        if (std::exchange(watched.rings, true)) continue;
        clSetEventCallback(watched.event.get(), CL_COMPLETE, ring, const_cast<Doorbell*>(&doorbell));
    }
}

}  // namespace flotilla
