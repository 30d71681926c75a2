// The survivor's part that says when to take a checkpoint, and what follows from a failure.
#include "host/session/survival/survivor.hpp"

#include "runtime/base/log.hpp"

namespace flotilla::survival {

namespace {

// A checkpoint also stops a loop's replays for some rounds, which its own time does not show.
constexpr Nanos interval_over_cost = 50;
constexpr Nanos shortest_interval = 1000_ms;
// A checkpoint takes its turn among the commands as they are planned, so those must not be far ahead of the devices.
constexpr Nanos spans_in_an_interval = 4;
constexpr size_t least_ahead = 16;
constexpr uint32_t most_losses_at_a_command = 3;
// For the news of a loss that a step has told of, in calls of tidy().
constexpr uint64_t longest_wait = 40;

LaneRef own_lane(uint32_t index, bool in_order) {
    return std::make_shared<Lane>(Lane{LaneId{UINT32_MAX - index}, {.in_order = in_order}});
}

}  // namespace

Survivor::Survivor(Planner& planner, CommandGraph& commands, Nanos interval, Hooks hooks)
    : planner_(planner),
      commands_(commands),
      hooks_(std::move(hooks)),
      fixed_interval_(interval),
      checkpoint_lane_(own_lane(0, false)),
      repeating_lane_(own_lane(1, true)),
      interval_(interval != 0 ? interval : shortest_interval),
      last_checkpoint_(hooks_.clock()) {}

std::vector<DeviceId> Survivor::members_left() const {
    std::vector<DeviceId> devices;
    for (const partition::Member& member : *members_)
        if (planner_.available(member.device)) devices.push_back(member.device);
    return devices;
}

bool Survivor::congested() const {
    return paused() || open_ >= std::max({least_ahead, completed_[0], completed_[1]}) ||
           (checkpoint_ && log_.exceeds(2));
}

void Survivor::note_failure(const Outcome& outcome) {
    if (!end_.empty()) return;
    if (phase_ != Phase::draining) waited_ = 0;
    phase_ = Phase::draining;
    lost_step_ = lost_step_ || outcome.ending == Ending::lost;
    has_own_fault_ = has_own_fault_ || outcome.ending == Ending::failed ||
                     (outcome.ending == Ending::never_started && !outcome.reason.empty());
}

void Survivor::note_loss() {
    if (!end_.empty()) return;
    phase_ = Phase::draining;
    lost_ = true;
}

void Survivor::note_refusal(const Command& command) {
    if (phase_ == Phase::repeating) trouble_ = command.reason;
    phase_ = Phase::draining;
}

void Survivor::drop_log_before(Position position) { commands_.garbage().push_back(log_.drop_before(position)); }

// If not, it leaves a gap.
bool Survivor::may_take_checkpoint(std::span<const DeviceId> devices) {
    const Storage& storage = std::as_const(planner_).storage();
    if (devices.empty() || !end_.empty()) {
        leave_gap("a run with no member");
        return false;
    }
    if (storage.device(devices.front()).site.node == storage.device(devices.back()).site.node) {
        announce_gap("a run on one rank");
        return false;
    }
    uint64_t written = 0;
    for (const auto& [root, tracked] : checkpoints_.roots()) written += tracked.released ? 0 : tracked.written.size();
    std::map<uint32_t, uint64_t> needed;
    for (const DeviceId device : devices) {
        const DeviceShape& shape = storage.device(device);
        // Two checkpoints, twice each, and on a CPU the bytes themselves.
        uint64_t& bytes = needed[shape.site.machine];
        bytes += written / devices.size() * (shape.page != 0 ? 5 : 4);
        if (bytes <= shape.machine_memory / 10 * 9) continue;
        announce_gap("data whose checkpoints do not fit",
                     text(" (four copies of {} MiB, shared by {} members; the machine of rank {} has {} MiB)",
                          written / 1_MiB, devices.size(), number(shape.site.node), shape.machine_memory / 1_MiB));
        return false;
    }
    return true;
}

bool Survivor::keep_checkpoints(Nanos time) {
    if (checkpoint_) {
        Pending& pending = *checkpoint_;
        if (!unfinished_.empty() && unfinished_.front().position < pending.position) return false;
        if (pending.first_in_line == 0) pending.first_in_line = time;
        if (!pending.command->complete()) return false;
        const Nanos cost = time - pending.first_in_line;
        if (fixed_interval_ == 0) interval_ = std::max(shortest_interval, interval_over_cost * cost);
        log(LogLevel::debug, "a checkpoint took {:.1f} ms, and the interval is {} ms", static_cast<double>(cost) / 1_ms,
            interval_ / 1_ms);
        checkpoints_.commit(pending.position);
        drop_log_before(pending.position);
        if (gap_ && gap_->position < pending.position) gap_.reset();
        checkpoint_.reset();
        return true;
    }
    if (members_ == nullptr || log_.begin() == log_.end() || (time - last_checkpoint_ < interval_ && !log_.exceeds(1)))
        return false;
    last_checkpoint_ = time;
    const std::vector<DeviceId> devices = members_left();
    if (!may_take_checkpoint(devices)) {
        drop_log_before(log_.end());
        checkpoints_.discard();
        return true;
    }
    log_.add(record::Checkpoint{});
    checkpoint_ = {commands_.submit({.tasks = checkpoints_.begin(devices.front()),
                                     .lanes = {&checkpoint_lane_, 1},
                                     .observed = true,
                                     .of_survivor = true,
                                     .name = "checkpoint"}),
                   log_.end()};
    return true;
}

// Why the log cannot be run again, or nothing.
std::string Survivor::obstacle() {
    if (gap_) return text("--survive does not cover {}", gap_->cause);
    if (members_left().empty()) return "no member is left";
    const uint64_t oldest = unfinished_.empty() ? 0 : unfinished_.front().command->number;
    losses_there_ = oldest != 0 && std::exchange(stuck_at_, oldest) == oldest ? losses_there_ + 1 : 1;
    if (losses_there_ > most_losses_at_a_command)
        return text("a rank was lost in each of {} runs of {}", losses_there_,
                    unfinished_.front().command->submission.launch ? unfinished_.front().command->submission.name
                                                                   : "one command");
    return {};
}

bool Survivor::end_draining() {
    if (planner_.graph().unfinished() > 0 || (latest_ && !latest_->complete())) return false;
    // Another rank may have heard of the loss first.
    if (!lost_ && lost_step_ && !has_own_fault_ && !gap_ && waited_ < longest_wait) return false;
    const bool lost = std::exchange(lost_, false);
    lost_step_ = false;
    checkpoint_.reset();
    if (members_ == nullptr) {
        resume(false);
        return true;
    }

    std::string reason = !trouble_.empty() ? trouble_ : lost ? obstacle() : "a command failed when it was run again";
    if (lost && reason.empty()) {
        checkpoints_.abandon();
        if (go_back()) return true;
        reason = "both copies of some bytes of the checkpoint are gone";
    }
    if (lost || gone_back_) log(LogLevel::notice, "the program cannot outlive this loss: {}", reason);
    if (gone_back_) end_ = text("the program's memory was lost with a rank: {}", reason);
    leave_gap(lost ? "what follows a loss that it could not make good" : "what follows a command that failed");
    drop_log_before(log_.end());
    checkpoints_.discard();
    resume(false);
    return true;
}

void Survivor::resume(bool repeated) {
    if (repeated && !printer_) printed_.clear();
    if (!printer_ && !gone_back_ && !printed_.empty()) hooks_.print(std::exchange(printed_, {}));
    phase_ = Phase::running;
    gone_back_ = false;
    latest_ = nullptr;
    checks_.clear();
    commands_.resume(repeated);
}

bool Survivor::advance() {
    while (!unfinished_.empty() && unfinished_.front().command->complete()) unfinished_.pop_front();
    if (phase_ == Phase::draining) return end_draining();
    if (phase_ == Phase::repeating) return repeat();
    const Nanos time = hooks_.clock();
    if (time - span_began_ >= interval_ / spans_in_an_interval) {
        completed_ = {0, completed_[0]};
        span_began_ = time;
    }
    return keep_checkpoints(time);
}

}  // namespace flotilla::survival
