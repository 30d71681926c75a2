#include "schedule.hpp"

namespace flotilla::testing {
namespace {

bool spans_meet(const std::vector<Span>& left, const std::vector<Span>& right) {
    for (size_t l = 0, r = 0; l < left.size() && r < right.size();) {
        if (left[l].end <= right[r].begin) ++l;
        else if (right[r].end <= left[l].begin) ++r;
        else return true;
    }
    return false;
}

bool clash(const std::vector<Touch>& left, const std::vector<Touch>& right) {
    for (const Touch& l : left)
        for (const Touch& r : right)
            if (l.storage == r.storage && (l.writes || r.writes) && spans_meet(l.spans, r.spans)) return true;
    return false;
}

}  // namespace

bool Schedule::open_queues() {
    lanes_.clear();
    for (cl_device_id device : cluster_.devices) {
        if (!info<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_AVAILABLE)) continue;
        const cl_command_queue_properties profiled = dice_.one_in(4) ? CL_QUEUE_PROFILING_ENABLE : 0;
        lanes_.push_back({cluster_.queue(device), true});
        lanes_.push_back({cluster_.queue(device, profiled), true});
        lanes_.push_back({cluster_.queue(device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), false});
    }
    return !lanes_.empty();
}

void Schedule::wait_for(Command& earlier, Waits& waits, Gates& gates) {
    const Lane& lane = lanes_[earlier.lane];
    if (!earlier.event) {
        CL(clEnqueueMarkerWithWaitList(lane.queue, 0, nullptr, earlier.event.out()));
        earlier.gates = lane.all_gates;
    }
    CL(clFlush(lane.queue));
    waits.add(earlier.event);
    gates |= earlier.gates;
}

Event Schedule::submit(const std::vector<Touch>& touches, Need need, const std::function<void(const Slot&)>& enqueue) {
    const size_t index = dice_.below(lanes_.size());
    Lane& lane = lanes_[index];
    Waits waits;
    Gates gates = lane.fence_gates;
    for (size_t i = 0; i < commands_.size(); ++i) {
        const bool implied = !spell_out_ && commands_[i].lane == index && i < lane.fence;
        if ((!implied && clash(commands_[i].touches, touches)) || dice_.one_in(100))
            wait_for(commands_[i], waits, gates);
    }
    if (gates_.size() < 64 && dice_.one_in(10)) {
        gates |= Gates{1} << gates_.size();
        waits.add(gates_.emplace_back(cluster_.user_event()));
    }
    // A marker with no wait list waits for its whole queue, even one that is out of order.
    if (need == Need::marker && waits.count() == 0) gates |= lane.all_gates;
    // Only the user events that it depends on are set: it has to get past the commands that the others hold back.
    const std::vector<Event> keep_alive = gates_;
    if (need >= Need::completion) open(gates);

    Event event;
    const bool with_event = spell_out_ || need != Need::nothing || !dice_.one_in(3);
    enqueue({lane.queue, waits.count(), waits.list(), with_event ? event.out() : nullptr});
    commands_.push_back({index, touches, event, gates});
    lane.all_gates |= gates;
    if (lane.in_order) lane.fence = commands_.size(), lane.fence_gates = lane.all_gates;
    if (dice_.one_in(4)) CL(clFlush(lane.queue));
    return event;
}

void Schedule::barrier() {
    Lane& lane = dice_.among(lanes_);
    CL(clEnqueueBarrierWithWaitList(lane.queue, 0, nullptr, nullptr));
    lane.fence = commands_.size();
    lane.fence_gates = lane.all_gates;
}

void Schedule::open(Gates gates) {
    for (size_t g = gates_.size(); g-- > 0;)
        if ((gates >> g & 1) && gates_[g]) CL(clSetUserEventStatus(std::exchange(gates_[g], {}), CL_COMPLETE));
}

void Schedule::open_a_gate() {
    if (!gates_.empty()) open(Gates{1} << dice_.below(gates_.size()));
}

bool Schedule::drain() {
    bool fine = true;
    for (const Event& gate : std::exchange(gates_, {}))
        if (gate) fine &= clSetUserEventStatus(gate, CL_COMPLETE) == CL_SUCCESS;
    for (const Lane& lane : lanes_) fine &= clFlush(lane.queue) == CL_SUCCESS;
    for (Lane& lane : lanes_) {
        fine &= clFinish(lane.queue) == CL_SUCCESS;
        lane = {lane.queue, lane.in_order};
    }
    for (const Command& command : std::exchange(commands_, {})) {
        if (!command.event) continue;
        const cl_int status = status_of(command.event);
        expect(status <= CL_COMPLETE, "a command is unfinished after clFinish");
        fine &= status == CL_COMPLETE;
    }
    return fine;
}

}  // namespace flotilla::testing
