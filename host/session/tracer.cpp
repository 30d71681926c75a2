#include "host/session/tracer.hpp"

namespace flotilla {

namespace {

// Commands are numbered from 1, so transfers take their step's number from the other end.
uint64_t transfer_span_id(StepId step) { return (uint64_t{1} << 48) + number(step); }
uint64_t further_span_id(uint64_t count) { return (uint64_t{2} << 48) + count; }

std::string track_end(NodeId node) {
    return node == NodeId::application ? "application" : text("rank {}", number(node));
}

}  // namespace

void Tracer::step_planned(const PlannedStep& planned) {
    const Step& step = planned.step;
    if (std::holds_alternative<op::Run>(step.operation)) {
        for (const Wait& wait : step.waits)
            if (transfers_.contains(wait.step)) awaited_[step.id].push_back(transfer_span_id(wait.step));
    }
    const auto* receive = std::get_if<op::Receive>(&step.operation);
    if (receive == nullptr || receive->to.blocks.empty()) return;
    const auto size = root_sizes_.find(planned.root);
    transfers_[step.id] = {
        .id = transfer_span_id(step.id),
        .track = track_end(receive->from) + " -> " + track_end(planned.node),
        .name = text("buffer {}", number(planned.root)),
        .transfer = true,
        .bytes = receive->to.size(),
        .buffer = planned.root,
        .buffer_size = size == root_sizes_.end() ? 0 : size->second,
        .between_nodes = receive->from != planned.node && receive->from != NodeId::application &&
                         planned.node != NodeId::application,
    };
}

void Tracer::step_finished(const Outcome& outcome) {
    auto transfer = transfers_.extract(outcome.step);
    if (transfer.empty() || outcome.status != CL_SUCCESS) return;
    transfer.mapped().start = outcome.started;
    transfer.mapped().end = outcome.ended;
    spans_.push_back(std::move(transfer.mapped()));
}

// A command of several queues shows on each: a split launch as its pieces, and a collective whole.
void Tracer::command_completed(const Command& command) {
    std::vector<LaneRef> lanes{command.lane};
    lanes.insert(lanes.end(), command.other_lanes.begin(), command.other_lanes.end());
    const size_t first = spans_.size();
    const auto add = [&](const Lane& lane, DeviceId device, Nanos start, Nanos end, const StepIds& steps) {
        control::Span span{
            .id = spans_.size() == first ? command.number : further_span_id(++further_spans_),
            .track = text("queue {} (device {})", number(lane.id), number(device)),
            .name = std::string(command.submission.name),
            .start = start,
            .end = end,
            .after = command.waited_for,
        };
        for (const StepId step : steps)
            if (const auto transfers = awaited_.extract(step))
                span.after.insert(span.after.end(), transfers.mapped().begin(), transfers.mapped().end());
        spans_.push_back(std::move(span));
    };

    if (!command.split) {
        for (const LaneRef& lane : lanes)
            add(*lane, command.device && lanes.size() == 1 ? *command.device : lane->options.device,
                command.times.started, command.times.ended, command.order);
        return;
    }
    for (const KernelTime& piece : command.kernel_times) {
        const auto drives = [&](const LaneRef& lane) { return lane->options.device == piece.device; };
        const auto lane = std::find_if(lanes.begin(), lanes.end() - 1, drives);
        add(**lane, piece.device, piece.started, piece.started + piece.busy, {piece.step});
    }
}

}  // namespace flotilla
