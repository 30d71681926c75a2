#include "runtime/exec/replayer.hpp"

namespace flotilla {

namespace {

void validate(const msg::Template& made) {
    expect(!made.commands.empty() && made.commands.back().end == made.steps.size(), "a template has stray steps");
    for (const TemplateCommand* before = nullptr; const TemplateCommand& command : made.commands) {
        const bool follows = before == nullptr || (command.position > before->position && command.end > before->end);
        expect(follows && command.end > 0 && command.position < made.period, "a template's commands are out of order");
        before = &command;
    }
    for (const TemplateStep& step : made.steps)
        for (const TemplateWait& wait : step.waits)
            expect(wait.step < made.steps.size(), "a template waits for a step that it does not have");
}

}  // namespace

Replayer::Replayer(NodeId self, Driver& driver, Port& port, Reports reports, TransferTuning tuning)
    : port_(port),
      reports_(std::move(reports)),
      executor_(self, driver, port, std::bind_front(&Replayer::step_finished, this), tuning) {}

bool Replayer::handle(NodeId from, Message& message) {
    if (lost_.contains(from)) return true;
    if (auto* marks = std::get_if<msg::Marks>(&message)) {
        take(from, *marks);
        return true;
    }
    if (auto* replay = std::get_if<msg::Replay>(&message)) take(std::move(*replay));
    else if (!std::holds_alternative<msg::Steps>(message) && !std::holds_alternative<msg::Template>(message))
        return executor_.handle(from, message);
    else if (direct_.empty() && is_due(message)) take_direct(message);
    else direct_.push_back(std::move(message));
    catch_up();
    return true;
}

void Replayer::lose(NodeId node) {
    lost_.insert(node);
    executor_.lose(node);
}

bool Replayer::is_due(const Message& direct) const {
    const auto* steps = std::get_if<msg::Steps>(&direct);
    return (steps != nullptr ? steps->replays : std::get<msg::Template>(direct).replays) <= next_;
}

void Replayer::take_direct(Message& message) {
    if (auto* steps = std::get_if<msg::Steps>(&message)) executor_.add(std::move(*steps));
    else install(std::move(std::get<msg::Template>(message)));
}

void Replayer::install(msg::Template&& made) {
    validate(made);
    template_ = std::move(made);
    instances_.clear();
    for (const TemplateStep& step : template_.steps) instances_.push_back({step.recorded});
    round_ = 1;
    command_ = 0;
    next_ = template_.first + template_.commands.front().position;
}

void Replayer::take(msg::Replay&& replay) {
    reported_.erase(reported_.begin(), reported_.lower_bound(replay.unheard));
    if (replay.number < passed_) {
        if (replay.alone) report_alone(replay.first);
    } else if (direct_.empty() && early_.empty() && is_due(replay)) {
        run(replay);
    } else if (replay.alone || !early_.contains(replay.number)) {
        early_[replay.number] = std::move(replay);
    }
}

void Replayer::catch_up() {
    for (;;) {
        if (!direct_.empty() && is_due(direct_.front())) {
            take_direct(direct_.front());
            direct_.pop_front();
        } else if (!early_.empty() && is_due(early_.begin()->second)) {
            run(early_.extract(early_.begin()).mapped());
        } else {
            return;
        }
    }
}

void Replayer::run(const msg::Replay& replay) {
    const TemplateCommand& command = template_.commands[command_];
    const uint32_t begin = command_ > 0 ? template_.commands[command_ - 1].end : 0;
    const size_t children = replay.alone ? 0 : command.children.size();
    for (size_t child = 0; child < children; ++child)
        if (!lost_.contains(command.children[child])) port_.send(command.children[child], msg::Replay(replay));
    // This node's kernel may take its core.
    if (children > 0) port_.hurry();

    for (uint32_t index = begin; index < command.end; ++index) {
        TemplateStep& model = template_.steps[index];
        erase_where(model.step.waits, [&](const Wait& wait) { return !executor_.remembers(wait.step); });
        Step step = instantiate(model, replay.first, replay.variation);
        for (const TemplateWait& wait : model.waits)
            step.waits.push_back({instances_[wait.step][(round_ - (wait.round_before ? 1 : 0)) % 2], wait.kind});
        instances_[index][round_ % 2] = step.id;
        executor_.add(std::move(step));
    }
    running_.emplace_hint(running_.end(), replay.first,
                          Running{.last = instances_[command.end - 1][round_ % 2],
                                  .parent = replay.alone ? NodeId::application : command.parent,
                                  .steps = command.end - begin,
                                  .children = children,
                                  .alone = replay.alone});

    passed_ = next_ + 1;
    if (++command_ == template_.commands.size()) {
        command_ = 0;
        ++round_;
    }
    next_ = template_.first + (round_ - 1) * template_.period + template_.commands[command_].position;
}

// The mark that it has sent up the tree, or was to send, may be lost with a rank.
void Replayer::report_alone(StepId first) {
    const auto replay = running_.find(first);
    if (replay == running_.end()) {
        const auto outcomes = reported_.find(first);
        return reports_.mark(NodeId::application,
                             {first, true, outcomes != reported_.end() ? outcomes->second : std::vector<Outcome>()},
                             true);
    }
    Running& running = replay->second;
    running.parent = NodeId::application;
    running.alone = running.urgent = true;
    running.children = 0;
    running.below.clear();
    finish_if_done(replay);
}

void Replayer::take(NodeId child, msg::Marks& marks) {
    for (Mark& mark : marks.marks) {
        const auto replay = running_.find(mark.first);
        if (replay == running_.end() || replay->second.children == 0) continue;
        Running& running = replay->second;
        clocks_.convert(child, marks.sent, mark.outcomes);
        std::ranges::move(mark.outcomes, std::back_inserter(running.below));
        --running.children;
        // The child has held it back for as long as it may.
        running.urgent = true;
        finish_if_done(replay);
    }
}

void Replayer::step_finished(const Step& step, Outcome&& outcome, bool urgent) {
    auto replay = running_.upper_bound(step.id);
    if (replay == running_.begin() || step.id > (--replay)->second.last)
        return reports_.step(step, std::move(outcome), urgent);
    Running& running = replay->second;
    if (outcome.is_news()) running.own.push_back(std::move(outcome));
    running.urgent = running.urgent || urgent;
    --running.steps;
    finish_if_done(replay);
}

void Replayer::finish_if_done(RunningMap::iterator replay) {
    Running& running = replay->second;
    if (running.steps > 0 || running.children > 0) return;
    Mark mark{replay->first, running.alone, std::move(running.below)};
    if (!running.own.empty()) {
        mark.outcomes.insert(mark.outcomes.end(), running.own.begin(), running.own.end());
        reported_[replay->first] = std::move(running.own);
    }
    const NodeId parent = running.parent;
    const bool urgent = running.urgent;
    running_.erase(replay);
    if (!lost_.contains(parent)) reports_.mark(parent, std::move(mark), urgent);
}

}  // namespace flotilla
