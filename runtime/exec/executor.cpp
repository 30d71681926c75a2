#include "runtime/exec/executor.hpp"

#include <cstring>

#include "runtime/base/overloaded.hpp"

namespace flotilla {

namespace {

// Handing a step to a driver takes microseconds, in which nothing else of the node moves.
constexpr uint32_t most_in_a_round = 32;

constexpr uint64_t counted_word = 8;
// A counted transfer of up to this is loaded along with its count.
constexpr uint64_t first_look = 1_KiB;

void shorten(Location& counted, uint64_t size) {
    expect(counted.blocks.size() == 1 && counted.blocks[0].rows == 1 && size >= counted_word && size <= counted.size(),
           "a counted transfer does not fit its place");
    counted.blocks[0].width = size;
}

std::string node_name(NodeId node) {
    return node == NodeId::application ? "the application" : text("rank {}", number(node));
}

std::string step_name(const Step& step) {
    const std::string what = std::visit(
        Overloaded{
            [](const op::Join&) -> std::string { return "marker"; },
            [](const op::Allocate& allocate) { return text("allocation of {} bytes", allocate.size); },
            [](const op::Free&) -> std::string { return "release of memory"; },
            [](const op::Send& send) { return text("send of {} bytes to {}", send.from.size(), node_name(send.to)); },
            [](const op::Receive& receive) {
                return text("receive of {} bytes from {}", receive.to.size(), node_name(receive.from));
            },
            [](const op::Copy& copy) { return text("copy of {} bytes", copy.to.size()); },
            [](const op::Run&) -> std::string { return "kernel"; },
            [](const auto&) -> std::string { return "fill"; },
        },
        step.operation);
    return text("step {} ({})", number(step.id), what);
}

}  // namespace

Executor::Executor(NodeId self, Driver& driver, Port& port, Report report, TransferTuning tuning)
    : context_{self, driver, port, tuning,
               [this](StepId step, const WorkResult& result) { finish(steps_.at(step), result); }},
      report_(std::move(report)) {}

void Executor::add(msg::Steps&& batch) {
    for (Step& step : batch.steps) add(std::move(step));
    for (const StepId step : batch.forgotten) failed_.erase(step);
}

void Executor::add(Step&& step) {
    const StepId id = step.id;
    expect(id > newest_, "step {} came after step {}", number(id), number(newest_));
    newest_ = id;
    Live& live = steps_[id];
    live.step = std::move(step);
    live.prevented = live.step.status != CL_SUCCESS && !live.step.input_lost;
    for (const Wait& wait : live.step.waits) {
        expect(wait.step < id, "step {} waits for a later one", number(id));
        const auto before = steps_.find(wait.step);
        if (before == steps_.end()) {
            if (const auto failed = failed_.find(wait.step); failed != failed_.end())
                inherit(live, wait.kind, failed->second);
        } else if (has(wait.kind, WaitKind::after)) {
            before->second.dependents.emplace_back(&live, wait.kind);
            ++live.blockers;
            if (before->second.stream == StreamId::none) ++live.unstarted;
        } else {
            before->second.observers.emplace_back(id, wait.kind);
        }
    }
    enlist(live);
}

void Executor::enlist(const Live& live) {
    const auto* send = std::get_if<op::Send>(&live.step.operation);
    const bool awaited = send != nullptr && send->to != NodeId::application && live.blockers == 0;
    (awaited ? ready_sends_ : to_consider_).push_back(live.step.id);
}

void Executor::inherit(Live& waiter, WaitKind kind, const Failure& failure) {
    Step& step = waiter.step;
    const bool lacks_input = has(kind, WaitKind::input) && failure.content != Content::good;
    if ((lacks_input || has(kind, WaitKind::success)) && step.status == CL_SUCCESS) step.status = failure.status;
    waiter.prevented = waiter.prevented || has(kind, WaitKind::success);
    step.input_lost = step.input_lost || (lacks_input && failure.content == Content::spoiled);
    if (has(kind, WaitKind::kept)) step.before = std::max(step.before, failure.content);
}

Ending Executor::ending_of(const Live& live, const WorkResult& result) {
    const Step& step = live.step;
    if (result.status == CL_SUCCESS) return Ending::done;
    if (live.touched && !result.refused) return Ending::failed;
    const auto* join = std::get_if<op::Join>(&step.operation);
    const bool lost = step.input_lost && (join != nullptr ? join->writes : !live.prevented);
    return lost ? Ending::lost : Ending::never_started;
}

bool Executor::handle(NodeId from, Message& message) {
    if (context_.lost.contains(from)) return true;
    if (auto* parcel = std::get_if<msg::Parcel>(&message)) arrive(parcel->receive, {from, std::move(*parcel)});
    else if (auto* offer = std::get_if<msg::Offer>(&message)) arrive(offer->receive, {from, *offer});
    else if (auto* grant = std::get_if<msg::Grant>(&message)) sender_.handle(from, *grant);
    else if (auto* taken = std::get_if<msg::Taken>(&message)) sender_.handle(from, *taken);
    else if (auto* drained = std::get_if<msg::Drained>(&message)) sender_.handle(*drained);
    else if (auto* filled = std::get_if<msg::Filled>(&message)) receiver_.handle(from, *filled);
    else return false;
    return true;
}

void Executor::arrive(StepId receive, Arrival&& arrival) {
    expect(receive > newest_ || steps_.contains(receive), "bytes came for step {}, which is not there",
           number(receive));
    expect(arrivals_.emplace(receive, std::move(arrival)).second, "bytes came twice for step {}", number(receive));
    to_consider_.push_back(receive);
}

void Executor::lose(NodeId node) {
    if (!context_.lost.insert(node).second) return;
    sender_.lose(node);
    receiver_.lose(node);
    for (const auto& [id, live] : steps_) to_consider_.push_back(id);
}

bool Executor::poll() {
    const bool reported = context_.driver.poll();
    return start_ready() || reported;
}

bool Executor::start_ready() {
    const auto has_steps = [this] { return !ready_sends_.empty() || !to_consider_.empty(); };
    const bool any = has_steps();
    for (handed_over_ = 0; has_steps() && handed_over_ < most_in_a_round;) {
        std::deque<StepId>& queue = ready_sends_.empty() ? to_consider_ : ready_sends_;
        const auto found = steps_.find(queue.front());
        // A CPU device's kernel takes this thread's core, so what others wait for leaves first.
        if (sending_ && found != steps_.end() && std::holds_alternative<op::Run>(found->second.step.operation)) {
            sending_ = false;
            context_.driver.poll();
            context_.port.hurry();
            continue;
        }
        queue.pop_front();
        if (found != steps_.end()) consider(found->second);
    }
    return any;
}

void Executor::consider(Live& live) {
    if (live.started || live.unstarted > 0) return;
    const Step& step = live.step;
    bool may_follow = step.status == CL_SUCCESS;
    if (const auto* receive = std::get_if<op::Receive>(&step.operation)) {
        const auto arrival = arrivals_.find(step.id);
        if (arrival == arrivals_.end() && !context_.lost.contains(receive->from)) return;
        const auto* parcel = arrival == arrivals_.end() ? nullptr : std::get_if<msg::Parcel>(&arrival->second.content);
        may_follow = may_follow && parcel != nullptr && parcel->status == CL_SUCCESS && !parcel->bytes.empty();
    } else if (const auto* send = std::get_if<op::Send>(&step.operation)) {
        may_follow = may_follow && !send->from.blocks.empty() && is_parcel(*send) && !send->counted;
    } else if (const auto* run = std::get_if<op::Run>(&step.operation)) {
        may_follow = may_follow && !run->call.trusts_inputs;
    }
    if (live.blockers == 0) return start(live, nullptr);

    Live* tail = may_follow ? stream_tail(live) : nullptr;
    if (tail != nullptr && std::holds_alternative<op::Join>(step.operation) && !step.timed)
        return join_stream(live, *tail);
    if (tail == nullptr || !context_.driver.can_follow(step.operation, tail->stream, step.timed)) return;
    // A CPU device would go on to this step before this thread had its core back, and keep other ranks waiting as long.
    const auto sent_from_here = [&](const auto& dependent) {
        const Step& other = dependent.first->step;
        const auto* send = std::get_if<op::Send>(&other.operation);
        return send != nullptr && send->to != NodeId::application && !send->from.blocks.empty() &&
               !dependent.first->started && dependent.first->unstarted == 0 &&
               !context_.driver.can_follow(other.operation, tail->stream, false);
    };
    if (std::ranges::any_of(tail->dependents, sent_from_here)) return;
    tail->followed = true;
    start(live, tail);
}

// A step need not wait here for steps that one in-order queue of the driver holds, if the last of that queue is among
// them: going behind it adds no dependency that was not there.
Executor::Live* Executor::stream_tail(const Live& live) {
    Live* tail = nullptr;
    StreamId stream = StreamId::none;
    for (const Wait& wait : live.step.waits) {
        const auto before = has(wait.kind, WaitKind::after) ? steps_.find(wait.step) : steps_.end();
        if (before == steps_.end()) continue;
        if (stream != StreamId::none && before->second.stream != stream) return nullptr;
        stream = before->second.stream;
        if (!before->second.followed) tail = &before->second;
    }
    return tail;
}

// Else a marker or a barrier between two kernels would cost the time from one's end to the other's start.
void Executor::join_stream(Live& live, Live& tail) {
    tail.followed = live.started = live.in_line = true;
    live.watched = live.step.urgent || tail.watched || tail.dependents.size() > 1;
    enter_stream(live, tail.stream);
}

void Executor::enter_stream(Live& live, StreamId stream) {
    live.stream = stream;
    for (const auto& [dependent, kind] : live.dependents)
        if (--dependent->unstarted == 0) to_consider_.push_back(dependent->step.id);
}

void Executor::start(Live& live, const Live* behind) {
    Step& step = live.step;
    live.started = true;
    if (step.timed) live.started_at = now();
    Work work{.behind = behind != nullptr ? behind->stream : StreamId::none,
              .timed = step.timed,
              .unwatched = !step.urgent && !step.timed && std::holds_alternative<op::Run>(step.operation),
              .watch_predecessor = behind != nullptr && (behind->watched || behind->dependents.size() > 1),
              .done = [this, &live](const WorkResult& result) { finish(live, result); }};
    StreamId stream = StreamId::none;
    try {
        if (const auto* send = std::get_if<op::Send>(&step.operation))
            stream = start_send(live, *send, std::move(work));
        else if (auto* to = std::get_if<op::Receive>(&step.operation))
            stream = start_receive(live, *to, std::move(work));
        else if (step.status != CL_SUCCESS || std::holds_alternative<op::Join>(step.operation)) finish(live, {});
        else stream = start_on_driver(live, std::move(work));
    } catch (const Error& error) {
        // A step never ends before what it waits for, so one that could not follow tries again after that.
        if (live.blockers == 0) return finish(live, failure_of(error));
        live.started = false;
    }
    if (stream == StreamId::none) return;
    ++handed_over_;
    // Counted bytes say where a kernel writes, so none may be in the driver before they are known to have arrived.
    if (const auto* receive = std::get_if<op::Receive>(&step.operation); receive != nullptr && receive->counted) return;
    enter_stream(live, stream);
}

StreamId Executor::start_on_driver(Live& live, Work work) {
    // A kernel is refused whole, but a copy or a fill may take several of the driver's commands.
    live.touched = live.touched || !std::holds_alternative<op::Run>(live.step.operation);
    const StreamId stream = context_.driver.start(live.step.operation, std::move(work));
    live.touched = true;
    return stream;
}

StreamId Executor::start_send(Live& live, const op::Send& send, Work work) {
    sending_ = sending_ || send.to != NodeId::application;
    if (live.step.status != CL_SUCCESS || send.from.blocks.empty()) {
        finish(live, {});
    } else if (send.counted) {
        live.touched = true;
        live.parcel.resize(std::min(send.from.size(), first_look));
        const auto done = [this, &live](const WorkResult& result) { take_count(live, result); };
        context_.driver.load(send.from, {0, live.parcel.size()}, {live.parcel.data()}, {.done = done});
    } else if (is_parcel(send)) {
        expect(!send.gathered || send.from.size() <= op::Send::most_gathered, "too many bytes are to go with a mark");
        live.touched = true;
        live.parcel.resize(send.from.size());
        return context_.driver.load(send.from, {0, live.parcel.size()}, {live.parcel.data()}, std::move(work));
    } else {
        live.offered = true;
        sender_.start(live.step.id, send);
    }
    return StreamId::none;
}

// A kernel that strays may have left any count.
void Executor::take_count(Live& live, const WorkResult& result) {
    if (result.status != CL_SUCCESS) return finish(live, result);
    auto& send = std::get<op::Send>(live.step.operation);
    uint32_t words = 0;
    std::memcpy(&words, live.parcel.data(), std::min(sizeof words, live.parcel.size()));
    shorten(send.from, std::min((uint64_t{words} + 1) * counted_word, send.from.size()));
    if (send.from.size() <= live.parcel.size()) {
        live.parcel.resize(send.from.size());
        return finish(live, {});
    }
    send.counted = live.started = false;
    enlist(live);
}

StreamId Executor::start_receive(Live& live, op::Receive& receive, Work work) {
    const auto arrival = arrivals_.find(live.step.id);
    const auto* offer = arrival == arrivals_.end() ? nullptr : std::get_if<msg::Offer>(&arrival->second.content);
    if (arrival == arrivals_.end() || (offer != nullptr && context_.lost.contains(receive.from))) {
        live.step.input_lost = true;
        finish(live, {status_lost});
        return StreamId::none;
    }
    expect(arrival->second.from == receive.from, "bytes came for step {} from the wrong node", number(live.step.id));
    if (offer != nullptr) {
        if (receive.counted) shorten(receive.to, offer->size);
        expect(!is_parcel(receive.to), "a small transfer was offered");
        if (live.step.status == CL_SUCCESS) {
            live.touched = true;
            receiver_.start(live.step.id, receive, msg::Offer(*offer));
        } else {
            context_.port.send(receive.from, msg::Taken{offer->send});
            finish(live, {});
        }
        return StreamId::none;
    }
    auto& parcel = std::get<msg::Parcel>(arrival->second.content);
    if (live.step.status != CL_SUCCESS || parcel.status != CL_SUCCESS || receive.to.blocks.empty()) {
        live.step.input_lost = parcel.lost;
        finish(live, {parcel.status});
        return StreamId::none;
    }
    if (receive.counted) shorten(receive.to, parcel.bytes.size());
    expect(parcel.bytes.size() == receive.to.size(), "a parcel does not have the size of its destination");
    live.touched = true;
    const StreamId stream =
        context_.driver.store(receive.to, {0, parcel.bytes.size()}, {parcel.bytes.data()}, std::move(work));
    context_.count(receive.from, parcel.bytes.size(), context_.traffic.from_application, context_.traffic.from_nodes);
    return stream;
}

// The driver may report a Join's follower next, so the Join ends now.
void Executor::finish(Live& live, WorkResult result) {
    retire(live, std::move(result));
    while (!ended_joins_.empty()) {
        Live& join = *ended_joins_.back();
        ended_joins_.pop_back();
        retire(join, {});
    }
}

void Executor::retire(Live& live, WorkResult result) {
    const Step& step = live.step;
    if (result.status == CL_SUCCESS) result.status = step.status;
    const Ending ending = ending_of(live, result);
    if (step.timed && result.ended == 0) {
        result.started = live.started_at;
        result.ended = now();
    }

    const auto* send = std::get_if<op::Send>(&step.operation);
    Bytes gathered;
    if (send != nullptr && !live.offered && !context_.lost.contains(send->to)) {
        if (result.status != CL_SUCCESS) live.parcel.clear();
        context_.count(send->to, live.parcel.size(), context_.traffic.to_application, context_.traffic.to_nodes);
        if (send->gathered) gathered = std::move(live.parcel);
        else
            context_.port.send(send->to, msg::Parcel{send->receive, result.status, std::move(live.parcel),
                                                     step.input_lost || spoils(ending)});
    }

    const StepId id = step.id;
    if (ending != Ending::done) {
        // A Join stands for the producers that it waits for.
        const bool passes_loss = step.input_lost && std::holds_alternative<op::Join>(step.operation);
        const Failure failure =
            failed_[id] = {result.status, content_after(ending, passes_loss ? Content::spoiled : step.before)};
        for (const auto& [dependent, kind] : live.dependents) inherit(*dependent, kind, failure);
        for (const auto& [observer, kind] : live.observers)
            if (const auto found = steps_.find(observer); found != steps_.end()) inherit(found->second, kind, failure);
    }
    for (const auto& [dependent, kind] : live.dependents) {
        --dependent->blockers;
        if (live.stream == StreamId::none) --dependent->unstarted;
        if (dependent->in_line && dependent->blockers == 0) ended_joins_.push_back(dependent);
        if (!dependent->started && dependent->unstarted == 0) enlist(*dependent);
    }
    const auto* receive = std::get_if<op::Receive>(&step.operation);
    const uint64_t counted = receive != nullptr && receive->counted && ending == Ending::done ? receive->to.size() : 0;
    report_(step,
            {id, result.status, ending, std::move(result.reason), result.started, result.ended, counted,
             std::move(gathered)},
            step.urgent || live.dependents.empty());
    if (receive != nullptr) arrivals_.erase(id);
    steps_.erase(id);
}

uint64_t Executor::kernels_on(DeviceSlot device) const {
    return static_cast<uint64_t>(std::ranges::count_if(steps_, [&](const auto& entry) {
        const auto* run = std::get_if<op::Run>(&entry.second.step.operation);
        return run != nullptr && run->device == device;
    }));
}

std::vector<const Step*> Executor::oldest(size_t count) const {
    std::vector<const Step*> all;
    all.reserve(steps_.size());
    for (const auto& [id, live] : steps_) all.push_back(&live.step);
    count = std::min(count, all.size());
    const auto last = all.begin() + static_cast<ptrdiff_t>(count);
    std::partial_sort(all.begin(), last, all.end(), [](const Step* a, const Step* b) { return a->id < b->id; });
    all.resize(count);
    return all;
}

std::string Executor::describe(const Step& step) const {
    for (const Wait& wait : step.waits) {
        const auto before = steps_.find(wait.step);
        if (before != steps_.end() && has(wait.kind, WaitKind::after))
            return text("{} waits for {}", step_name(step), step_name(before->second.step));
    }
    return step_name(step) + (steps_.at(step.id).started ? " is running" : " waits for its sender");
}

}  // namespace flotilla
