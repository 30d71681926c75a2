// The survivor's part that goes back to the checkpoint, and runs the log again in a lane of its own.
#include "host/session/survival/survivor.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/overloaded.hpp"

namespace flotilla::survival {

namespace {

constexpr uint64_t most_checked_bytes = 64_MiB;

}  // namespace

void Survivor::submit(Submission&& submission) {
    submission.lanes = {&repeating_lane_, 1};
    submission.of_survivor = true;
    if (submission.name.empty()) submission.name = "a command that is run again";
    try {
        latest_ = commands_.submit(std::move(submission));
    } catch (const Error& error) {
        trouble_ = error.what();
    }
}

bool Survivor::go_back() {
    const std::vector<DeviceId> devices = members_left();
    std::optional<std::vector<Task>> tasks = checkpoints_.restore(log_.begin(), devices);
    if (!tasks) return false;
    log(LogLevel::error, "going back by {} commands, on {} members", log_.end() - log_.begin(), devices.size());
    phase_ = Phase::repeating;
    gone_back_ = true;
    next_ = log_.begin();
    checks_.clear();
    checked_bytes_ = 0;
    printed_.clear();
    submit({.tasks = std::move(*tasks), .name = "the return to a checkpoint"});
    return true;
}

// The program gets the bytes that it still waits for. Those that it has seen must come out the same.
void Survivor::repeat(const record::Reading& reading) {
    Submission submission{.observed = true, .members = members_};
    const DeviceId device = members_->front().device;
    if (reading.command) {
        const task::Read& read = reading.parts.front();
        if (!reading.maps) submission.tasks.push_back({device, read});
        else if (!checkpoints_.find(read.from.root)->released)
            submission.tasks.push_back({device, task::Map{read.from}});
        if (!submission.tasks.empty()) submit(std::move(submission));
        return;
    }
    if (!reading.hash) return;
    Check check{.parts = reading.parts, .hash = *reading.hash};
    for (const task::Read& part : check.parts) check.size += part.to.size();
    check.memory.reset(new std::byte[check.size]);
    for (const std::byte* next = check.memory.get(); task::Read & part : check.parts) {
        part.to = packed_at(next, part.to);
        next += part.to.size();
        submission.tasks.push_back({device, part});
    }
    submission.until_done = check.memory;
    submit(std::move(submission));
    check.command = latest_;
    checked_bytes_ += check.size;
    checks_.push_back(std::move(check));
}

// False if it has to wait.
bool Survivor::repeat(Record& record) {
    if (const auto* launch = std::get_if<record::Launch>(&record); launch != nullptr && launch->prints) {
        if (!latest_->complete()) return false;
        printed_.clear();
    }
    std::visit(Overloaded{[&](const record::Creation& creation) {
                              Storage& storage = planner_.storage();
                              if (storage.has_root(creation.root)) storage.readmit_root(creation.root);
                              else storage.create_root(checkpoints_.find(creation.root)->shape, creation.root);
                          },
                          [](const record::Checkpoint&) {},
                          [&](const record::Release& release) { planner_.storage().release_root(release.root); },
                          [&](const record::Launch& launch) {
                              auto again = std::make_shared<partition::Launch>(*launch.launch);
                              again->passes = 0;
                              submit({.side_effects = launch.side_effects,
                                      .name = launch.name,
                                      .launch = std::move(again),
                                      .members = members_});
                          },
                          [&](const record::Change& change) {
                              submit({.tasks = {{members_->front().device, change.action}}, .members = members_});
                          },
                          [&](const record::Reading& reading) { repeat(reading); }},
               record);
    return true;
}

bool Survivor::repeat() {
    for (; trouble_.empty() && !checks_.empty() && checks_.front().command->complete(); checks_.pop_front()) {
        const Check& check = checks_.front();
        checked_bytes_ -= check.size;
        if (hash_of(check.parts) != check.hash)
            trouble_ = "a second run gave other bytes than the program has already read, as a kernel with a race may";
    }
    const Position first = next_;
    const auto goes_on = [&] { return trouble_.empty() && phase_ == Phase::repeating; };
    while (goes_on() && next_ < log_.end() && latest_->planned && !planner_.graph().congested() &&
           checked_bytes_ < most_checked_bytes && repeat(*log_.at(next_)))
        ++next_;
    if (!goes_on()) {
        phase_ = Phase::draining;
        return true;
    }
    if (next_ < log_.end() || !latest_->complete() || !checks_.empty()) return next_ != first;
    ++recoveries_;
    log(LogLevel::error, "the program goes on");
    resume(true);
    return true;
}

}  // namespace flotilla::survival
