#include "host/planner/templates/replays.hpp"

namespace flotilla {

namespace {

class ShiftedPlayback : public Playback {
public:
    ShiftedPlayback(Mover& mover, FateRef writes, StepId first) : Playback(mover, std::move(writes)), first_(first) {}

private:
    using Playback::counterpart;
    StepId counterpart(StepId offset) override { return first_ + number(offset); }

    StepId first_;
};

Access access_of(const Template::OwnStep& own) {
    return std::holds_alternative<op::Send>(own.model.step.operation) ? Access::read : Access::overwrite;
}

}  // namespace

void Replays::open(std::shared_ptr<Template> made, std::vector<StepId> recorded) {
    template_ = std::move(made);
    template_->first = count_;
    recorded_ = std::move(recorded);
    position_ = 0;
    first_step_ = graph_.next();
    last_on_ranks_ = graph_.last_on_ranks();
}

std::optional<Planned> Replays::replay(uint64_t address, Variation&& variation, const Completion& completion) {
    // A rank could not tell where a step among the replays belongs.
    if (graph_.last_on_ranks() != last_on_ranks_) return std::nullopt;
    const Template::Command& command = template_->commands[position_];
    const uint64_t shift = address - command.likeness.address;
    const auto visit_uses = [&](const Template::OwnStep& own, const auto& visit) {
        const Operand memory = mover_.application_memory({});
        visit(memory.with(own.bytes.shifted(shift)), Intent{access_of(own)});
        if (!own.source.empty()) visit(memory.with(own.source), Intent{Access::read});
    };
    const auto is_remote = [&](const Wait& wait) {
        return graph_.node_of(wait.step).value_or(NodeId::application) != NodeId::application;
    };
    Few<Dependencies, 1> dependencies;
    for (const Template::OwnStep& own : command.own) {
        Dependencies& each = dependencies.emplace_back();
        visit_uses(own, [&](const Operand& bytes, const Intent& intent) { mover_.depend(bytes, intent, each); });
        if (std::ranges::any_of(each.waits, is_remote)) return std::nullopt;
        for (const auto& [position, kind] : own.completions) each.waits.push_back({completion(position), kind});
    }

    const StepId first = graph_.reserve(command.steps.size() + 1);
    Planned planned{.final = {command.mark(first)}, .order_ranks = command.order_ranks};
    graph_.assume(command.mark(first), NodeId::application, command.weight);
    for (const uint32_t offset : command.order) {
        planned.order.push_back(first + offset);
        graph_.assume(first + offset, command.steps[offset].node, 0);
    }
    if (command.writes) planned.writes = std::make_shared<Fate>();
    const Announcement& told = announcements_.emplace_back(Announcement{
        graph_.output().size(),
        template_,
        position_,
        {.loop = template_->first, .number = count_++, .first = first, .variation = std::move(variation)}});
    for (size_t i = 0; i < command.own.size(); ++i) {
        const Template::OwnStep& own = command.own[i];
        Step step = instantiate(own.model, first, told.replay.variation);
        for (Block& block : Template::OwnStep::location_of(step.operation)->blocks) block.offset += shift;
        step.waits = std::move(dependencies[i].waits);
        if (command.steps[number(own.model.step.id)].final) planned.final.push_back(step.id);
        graph_.emit_reserved(std::move(step), own.root);
    }
    for (const Template::OwnStep& own : command.own)
        visit_uses(own, [&](const Operand& bytes, const Intent& intent) {
            mover_.record(bytes, intent, first + number(own.model.step.id));
        });
    mover_.meter().add(command.counts);

    drop_finished_rounds();
    unrecorded_.push_back({first, planned.writes});
    if (++position_ == template_->commands.size()) position_ = 0;
    return planned;
}

// A failure would have ended the loop, so they are done. They have then changed nothing, if the recorded round is done.
void Replays::drop_finished_rounds() {
    while (!recorded_.empty() && !graph_.running(recorded_.back())) recorded_.pop_back();
    if (!recorded_.empty()) return;
    const size_t period = template_->commands.size();
    while (finished_ < unrecorded_.size() && !is_running(finished_)) ++finished_;
    for (; finished_ >= period; finished_ -= period)
        unrecorded_.erase(unrecorded_.begin(), unrecorded_.begin() + static_cast<ptrdiff_t>(period));
}

void Replays::spell_out(size_t index) {
    const Template::Command& command = command_of(index);
    const auto& [first, writes] = unrecorded_[index];
    if (is_running(index)) {
        for (uint32_t offset = 0; offset < command.steps.size(); ++offset)
            if (const NodeId node = command.steps[offset].node;
                node != NodeId::application && !graph_.running(first + offset))
                graph_.assume(first + offset, node, 0);
    }
    ShiftedPlayback playback(mover_, writes ? writes : std::make_shared<Fate>(), first);
    for (const Journal::Effect& effect : command.effects) playback.play(effect);
    if (index + template_->commands.size() < unrecorded_.size()) return;
    for (const Template::Room& room : command.rooms)
        storage_.postpone_free(room.device, room.recorded, first + room.free, room.size);
}

uint64_t Replays::close() {
    drop_finished_rounds();
    for (size_t index = 0; index < unrecorded_.size(); ++index) spell_out(index);
    unrecorded_.clear();
    finished_ = 0;
    return count_ - std::exchange(template_, nullptr)->first;
}

}  // namespace flotilla
