#include "program.hpp"

namespace flotilla::test {

namespace {

constexpr uint64_t largest_buffer = 160;

ClusterShape draw_shape(Dice& dice, bool tight_memory) {
    ClusterShape shape;
    for (uint64_t left = dice.one_in(8) ? dice.between(6, 16) : dice.between(1, 4); left > 0; --left)
        shape.devices_of_rank.push_back(dice.one_in(4) ? 2 : 1);
    shape.machines = static_cast<uint32_t>(dice.between(1, shape.devices_of_rank.size()));
    shape.capacity = tight_memory ? dice.between(largest_buffer / 2, 2 * largest_buffer) : 1_MiB;
    shape.max_allocation = dice.one_in(2) ? shape.capacity : shape.capacity * 2 / 3;
    return shape;
}

bool any_overlap(const std::vector<RootBox>& some, const std::vector<RootBox>& others) {
    for (const RootBox& one : some)
        for (const RootBox& other : others)
            if (one.root == other.root && overlap(one.box.extent(), other.box.extent())) return true;
    return false;
}

Ending ending_of(const Command& command) {
    return command.skipped ? Ending::never_started : command.writes ? command.writes->ending() : Ending::done;
}

}  // namespace

RandomProgram::RandomProgram(uint64_t seed, Hardships hardships)
    : dice_(seed), hardships_(hardships), cluster_(dice_, draw_shape(dice_, hardships.tight_memory), run_fake_kernel) {
    for (uint64_t left = dice_.between(1, 4); left > 0; --left) create_buffer(dice_.between(8, largest_buffer));
    for (uint32_t lane = 1; lane <= cluster_.devices().size() + 2; ++lane)
        lanes_.push_back(std::make_shared<Lane>(Lane{LaneId{lane}, {draw_device(), !dice_.one_in(3)}}));
    // A loop must go a few rounds without a failure before it is replayed.
    if (hardships.failing_work) cluster_.set_failure_odds(dice_.between(10, 200) * (hardships.loops ? 4 : 1));
}

// A released root's addresses are used again at once.
RootShape RandomProgram::draw_root(uint64_t size) {
    if (!hardships_.pointers || dice_.one_in(4)) return {size, {}, dice_.one_in(3)};
    RootShape shape{.size = size, .address = 4_KiB};
    while (std::ranges::count(buffers_, shape.address, &Buffer::address) > 0) shape.address += 4_KiB;
    if (!dice_.one_in(4)) shape.set = {0, static_cast<uint32_t>(dice_.below(2))};
    return shape;
}

RootId RandomProgram::create_buffer(uint64_t size) {
    const RootShape shape = draw_root(size);
    Buffer buffer{cluster_.planner().storage().create_root(shape), size, {}, shape.address};
    Bytes content(buffer.size);
    if (dice_.one_in(3)) {
        content = dice_.bytes(buffer.size);
        buffer.mirror = cluster_.application_memory(buffer.size);
        std::copy(content.begin(), content.end(), buffer.mirror.begin());
        cluster_.planner().set_mirror(buffer.root, reinterpret_cast<uintptr_t>(buffer.mirror.data()), true);
    }
    model_.create(buffer.root, cells_of(content));
    return buffers_.emplace_back(buffer).root;
}

// A root is released once its commands are planned, which can be long before they have run.
void RandomProgram::replace_buffer() {
    set_user_events();
    std::swap(dice_.among(buffers_), buffers_.back());
    cluster_.planner().storage().release_root(buffers_.back().root);
    buffers_.pop_back();
    create_buffer(dice_.between(8, largest_buffer));
}

bool RandomProgram::conflict(const Draft& some, const Draft& other) {
    return any_overlap(some.writes, other.writes) || any_overlap(some.writes, other.reads) ||
           any_overlap(some.reads, other.writes);
}

// What OpenCL asks a program to wait for, less what Flotilla orders by itself, and sometimes more.
std::vector<CommandRef> RandomProgram::waits_for(const Issued& next) {
    std::vector<CommandRef> waits(next.needs ? 1 : 0, next.needs);
    for (const Issued& earlier : issued_) {
        if (dice_.one_in(4 * issued_.size())) waits.push_back(earlier.command);
        if (earlier.command->complete() || (earlier.lane == next.lane && next.lane->options.in_order)) continue;
        const bool elsewhere = earlier.kernel && next.kernel && earlier.tasks[0].device != next.tasks[0].device;
        const bool conflicts = conflict(earlier, next);
        if (elsewhere && earlier.command->planned && dice_.one_in(2)) has_race_ = has_race_ || conflicts;
        else if (conflicts) waits.push_back(earlier.command);
    }
    return waits;
}

RandomProgram::Issued RandomProgram::issued_of(const LaneRef& lane, Draft&& draft) {
    Issued next{std::move(draft), nullptr, lane};
    next.kernel = next.tasks.size() == 1 && std::holds_alternative<task::Launch>(next.tasks[0].action);
    return next;
}

CommandRef RandomProgram::submit(const LaneRef& lane, Draft&& draft) {
    Issued next = issued_of(lane, std::move(draft));
    Submission submission{.waits = waits_for(next), .after_all = dice_.one_in(20), .barrier = dice_.one_in(20)};
    if (dice_.one_in(16)) unset_events_.push_back(cluster_.commands().create_user_event());
    if (!unset_events_.empty() && dice_.one_in(4)) submission.waits.push_back(dice_.among(unset_events_));
    return submit(std::move(next), std::move(submission));
}

// It has the same events in each round: those of the last `period` commands that OpenCL asks for. Older commands that
// it must wait for are waited for by the host.
CommandRef RandomProgram::submit_in_loop(const LaneRef& lane, Draft&& draft, size_t period, bool barrier) {
    Issued next = issued_of(lane, std::move(draft));
    Submission submission{.barrier = barrier};
    const auto is_ordered = [&](const Issued& earlier) { return earlier.lane == lane && lane->options.in_order; };
    std::set<const Lane*> awaited;
    for (size_t back = 1; back <= issued_.size(); ++back) {
        const Issued& earlier = issued_[issued_.size() - back];
        if (is_ordered(earlier) || !conflict(earlier, next) || awaited.contains(earlier.lane.get())) continue;
        if (back > period) wait(earlier.command);
        else submission.waits.push_back(earlier.command);
        if (earlier.lane->options.in_order) awaited.insert(earlier.lane.get());
    }
    return submit(std::move(next), std::move(submission));
}

CommandRef RandomProgram::submit(Issued&& next, Submission&& submission) {
    submission.tasks = next.tasks;
    submission.lanes = {&next.lane, 1};
    submission.of_program = true;
    next.events = submission.waits;
    try {
        next.command = cluster_.commands().submit(std::move(submission));
    } catch (const Error& error) {
        insist(error.status() == status_lost ? hardships_.dying_ranks : hardships_.tight_memory && next.may_not_fit,
               "a command was refused: {}", error.what());
        return nullptr;
    }
    next.planned_in_turn = next.command->planned &&
                           std::ranges::all_of(issued_, [](const Issued& earlier) { return earlier.command->planned; });
    return issued_.emplace_back(std::move(next)).command;
}

void RandomProgram::set_user_events() {
    for (; !unset_events_.empty(); unset_events_.pop_back()) {
        std::swap(dice_.among(unset_events_), unset_events_.back());
        const bool fails = hardships_.refused_work && dice_.one_in(3);
        cluster_.commands().set_user_event(unset_events_.back(), fails ? CL_INVALID_VALUE : CL_COMPLETE);
    }
}

void RandomProgram::wait(const CommandRef& command) {
    if (!command->planned) set_user_events();
    while (!command->complete())
        if (!cluster_.advance()) insist(false, "command {} hangs{}", command->number, cluster_.describe_waiting());
}

void RandomProgram::drain() {
    set_user_events();
    for (const Issued& issued : issued_) wait(issued.command);
    while (cluster_.advance()) continue;
    insist(cluster_.planner().graph().unfinished() == 0, "steps hang{}", cluster_.describe_waiting());
}

// Each split launch reads what the one before wrote, or else a buffer that the loop may never write. Among them are
// reads and writes with new addresses each time, and commands that come again as they are.
void RandomProgram::loop() {
    if (buffers_.size() < 2) return;
    const LaneRef& usual = dice_.among(lanes_);
    const uint64_t lanes = dice_.magnitude(4);
    std::vector<std::pair<LaneRef, std::function<Draft()>>> body;
    size_t source = dice_.below(buffers_.size());
    for (uint64_t left = dice_.between(1, 5); left > 0; --left) {
        const size_t target = (source + dice_.between(1, buffers_.size() - 1)) % buffers_.size();
        const LaneRef& lane = dice_.one_in(lanes) ? usual : dice_.among(lanes_);
        const DeviceId device = lane->options.device;
        const auto again = [&](const Draft& draft) { body.emplace_back(lane, [draft] { return draft; }); };
        const RootBox region =
            dice_.one_in(2) ? draw_region() : RootBox{buffers_[source].root, {0, buffers_[source].size}};
        const uint64_t kind = dice_.below(cluster_.devices().size() < 2 || buffers_[target].size < 8 ? 6 : 12);
        if (kind == 0) body.emplace_back(lane, [=, this] { return write(device, region); });
        else if (kind <= 2) body.emplace_back(lane, [=, this] { return read(device, region); });
        else if (kind == 3) again(dice_.one_in(2) ? fill(device) : copy(device));
        else if (kind <= 5) again(launch(device));
        else again(split(buffers_[source], buffers_[target], dice_.between(1, cluster_.devices().size())));
        if (dice_.one_in(8)) body.push_back(body.back());
        if (!dice_.one_in(4)) source = target;
    }
    const uint64_t pace = dice_.one_in(3) ? 1 : dice_.between(1, 400);
    const uint64_t barrier = dice_.below(8 * body.size());
    for (uint64_t left = dice_.between(4, 12) * body.size() + dice_.below(body.size()); left > 0; --left) {
        const auto& [lane, draw] = body[left % body.size()];
        const CommandRef command = submit_in_loop(lane, draw(), body.size(), left % body.size() == barrier);
        for (uint64_t events = dice_.below(pace); events > 0; --events) cluster_.advance();
        if (command && dice_.one_in(10)) wait(command);
        if (dice_.one_in(100)) cluster_.planner().residency(dice_.among(buffers_).root, all_bytes, draw_device());
        if (dice_.one_in(100)) submit(lane, read(lane->options.device, draw_region()));
        maybe_kill(64);
    }
}

// The first rank stays, to show that the rest goes on.
void RandomProgram::maybe_kill(uint64_t odds) {
    const NodeId victim = cluster_.devices()[number(draw_device())].site.node;
    if (hardships_.dying_ranks && victim != NodeId{1} && dice_.one_in(odds)) cluster_.kill(victim);
}

void RandomProgram::act() {
    if (hardships_.loops && dice_.one_in(4)) loop();
    const LaneRef& lane = dice_.among(lanes_);
    if (dice_.one_in(16)) map_and_unmap(lane);
    else if (dice_.one_in(40)) submit(lane, collective());
    else submit(lane, draw_command(lane->options.device));

    if (dice_.one_in(12)) set_user_events();
    if (dice_.one_in(30)) replace_buffer();
    if (hardships_.tight_memory && dice_.one_in(20))
        cluster_.planner().storage().set_budget(draw_device(), dice_.below(4 * largest_buffer));
    maybe_kill(16);
}

// Whatever happened, bytes that are overwritten through a device that lives can be read again.
void RandomProgram::heal() {
    const auto lane = std::make_shared<Lane>(Lane{LaneId{1000}, {DeviceId{0}}});
    for (const Buffer& buffer : buffers_) {
        const RootBox whole{buffer.root, {0, buffer.size}};
        for (const Draft& draft : {write(DeviceId{0}, whole), read(DeviceId{0}, whole)}) {
            const CommandRef command = cluster_.commands().submit({.tasks = draft.tasks, .lanes = {&lane, 1}});
            wait(command);
            insist(command->status == CL_COMPLETE, "overwriting does not heal a buffer");
            model_.begin(Ending::done);
            draft.meaning(model_, true);
        }
    }
}

bool RandomProgram::may_be_unreadable(const RootBox& region) const {
    Damage damage{hardships_.tight_memory, hardships_.failing_work};
    for (const DeviceShape& device : cluster_.devices())
        if (!cluster_.alive(device.site.node)) damage.lost.insert(device.site.node);
    // A launch with indirect access takes any bytes along, and may spoil them.
    if (hardships_.pointers) return model_.any_may_be_unreadable(damage);
    return model_.may_be_unreadable(region, damage);
}

// What a command wrote is on its device, and a placement is a checkpoint.
void RandomProgram::note_copies(const Issued& done) {
    const auto rank_of = [&](DeviceId device) { return cluster_.devices()[number(device)].site.node; };
    if (done.tasks.size() != 1) return;
    const auto& [device, action] = done.tasks[0];
    if (const auto* place = std::get_if<task::Place>(&action); place != nullptr && done.planned_in_turn)
        for (const DeviceId target : place->devices) model_.keep({place->root, Box::of(place->range)}, rank_of(target));
    if (done.kernel || std::holds_alternative<task::Write>(action) || std::holds_alternative<task::Fill>(action) ||
        std::holds_alternative<task::Copy>(action))
        model_.keep(done.writes[0], rank_of(device));
}

// The model takes a command's word that it never started, so that must be for one of the manual's reasons. A kernel
// whose input is gone has none: its old output must not pass for its result.
void RandomProgram::check_causes() const {
    if (hardships_.failing_work) return;
    std::set<RootId> behind;  // that a command with a cause was to write
    for (const Issued& issued : issued_)
        if (!issued.command->skipped && ending_of(*issued.command) != Ending::done && !issued.kernel)
            for (const RootBox& region : issued.writes) behind.insert(region.root);
    // A launch with indirect access may read and write any root.
    const auto is_indirect = [](const Issued& issued) {
        return std::get<task::Launch>(issued.tasks[0].action).indirect != nullptr;
    };
    bool all_behind = false;
    const auto put_behind = [&](const Issued& kernel) {
        behind.insert(kernel.writes[0].root);
        all_behind = all_behind || is_indirect(kernel);
    };
    const auto failed = [](const CommandRef& event) { return event->status != CL_COMPLETE; };
    std::vector<const Issued*> unexplained;
    for (const Issued& issued : issued_) {
        if (!issued.kernel || issued.command->skipped || ending_of(*issued.command) != Ending::never_started) continue;
        // The word of an event's success can be lost with its rank.
        const bool unheard = hardships_.dying_ranks && !issued.events.empty();
        if (issued.refused || unheard || std::ranges::any_of(issued.events, failed)) put_behind(issued);
        else unexplained.push_back(&issued);
    }
    const auto explained = [&](const Issued* issued) {
        const bool is_behind = all_behind || (is_indirect(*issued) && !behind.empty()) ||
                               behind.contains(issued->reads[0].root) || behind.contains(issued->writes[0].root);
        if (is_behind) put_behind(*issued);
        return is_behind;
    };
    while (std::erase_if(unexplained, explained) > 0) continue;
    for (const Issued* issued : unexplained)
        insist(false, "command {} never started, with no cause", issued->command->number);
}

// This program never hears of a failure, so it must never be given the old bytes, nor what was made of them.
void RandomProgram::check_staleness(const Issued& issued, bool read_stale_bytes) {
    if (has_race_ || issued.tasks.size() != 1) return;
    const Command& command = *issued.command;
    const Action& action = issued.tasks[0].action;
    const auto* map = std::get_if<task::Map>(&action);
    if (std::holds_alternative<task::Read>(action) || (map != nullptr && map->access != Access::overwrite))
        insist(!read_stale_bytes || command.status != CL_COMPLETE, "command {} gave stale bytes", command.number);
    if (!issued.kernel && !std::holds_alternative<task::Split>(action) && !std::holds_alternative<task::Copy>(action))
        return;
    if (command.cause != CL_SUCCESS || (read_stale_bytes && command.status == CL_COMPLETE))
        for (const RootBox& region : issued.writes) model_.make_stale(region);
}

void RandomProgram::check() {
    const bool faults = hardships_.failing_work || hardships_.dying_ranks || hardships_.refused_work;
    const auto was_refused = [](const Issued& each) { return each.command->skipped && !each.command->reason.empty(); };
    // A command that is held back may share the fate of a later one that is planned first.
    const auto overtaken_by = [&](const Issued& held, const auto& is_such) {
        return std::ranges::any_of(issued_, [&](const Issued& other) {
            return other.command->number > held.command->number && other.command->turn < held.command->turn &&
                   is_such(other);
        });
    };
    const auto has_spoiled = [](const Issued& each) { return spoils(ending_of(*each.command)); };
    bool refusals = false;
    for (const Issued& issued : issued_) {
        const Command& command = *issued.command;
        const bool refused = was_refused(issued);
        refusals = refusals || refused;
        if (!faults && command.status != CL_COMPLETE)
            insist(hardships_.tight_memory &&
                       (refused ? issued.may_not_fit : refusals || overtaken_by(issued, was_refused)),
                   "command {} failed with {}: {}", command.number, command.failure, command.reason);

        const Ending ending = ending_of(command);
        const auto failed_user_event = [](const CommandRef& event) { return event->status == CL_INVALID_VALUE; };
        const auto at_risk = [&](const RootBox& region) {
            return may_be_unreadable(region) || model_.may_fail_in_transit(region.root);
        };
        // A transfer that is under way can fail although its bytes have another copy.
        const bool may_lack_input = hardships_.failing_work || hardships_.dying_ranks ||
                                    (hardships_.pointers && overtaken_by(issued, has_spoiled)) ||
                                    std::ranges::any_of(issued.reads, at_risk) ||
                                    std::ranges::any_of(issued.writes, at_risk);
        insist(ending == Ending::never_started || std::ranges::none_of(issued.events, failed_user_event),
               "command {} started behind a failed event", command.number);
        insist(ending == Ending::never_started || !issued.refused || may_lack_input,
               "command {} was refused and started", command.number);
        insist(ending != Ending::lost || may_lack_input || issued.tasks.size() > 1, "command {} was lost with no cause",
               command.number);
        insist(command.status != CL_COMPLETE || ending == Ending::done, "command {} hides its failure", command.number);
        model_.begin(ending, cluster_.missed_a_refusal());
        const bool stale = std::ranges::any_of(issued.reads, [&](const RootBox& in) { return model_.is_stale(in); });
        if (!command.skipped && issued.meaning) issued.meaning(model_, command.status == CL_COMPLETE);
        check_staleness(issued, stale);
        if (ending == Ending::never_started && !command.skipped && !issued.kernel)
            for (const RootBox& region : issued.writes) model_.doubt(region.root);
        if (command.status == CL_COMPLETE) note_copies(issued);
    }
    issued_.clear();
}

// Once all is quiet, only what a command has spoiled, or what was on lost ranks alone, cannot be read.
void RandomProgram::check_readable() {
    cluster_.set_failure_odds(0);
    const auto lane = std::make_shared<Lane>(Lane{LaneId{999}, {DeviceId{0}}});
    for (const Buffer& buffer : buffers_) {
        for (uint64_t begin = 0; begin < buffer.size; begin += 16) {
            const RootBox part{buffer.root, Box::of(intersection({0, buffer.size}, {begin, begin + 16}))};
            const Draft draft = read(DeviceId{0}, part);
            const CommandRef command = cluster_.commands().submit({.tasks = draft.tasks, .lanes = {&lane, 1}});
            wait(command);
            insist(command->status == CL_COMPLETE || may_be_unreadable(part), "bytes from {} on of buffer {} were lost",
                   begin, number(buffer.root));
            draft.meaning(model_, command->status == CL_COMPLETE);
        }
    }
}

// A node forgets its failures with the next steps that it gets.
void RandomProgram::check_nothing_is_left() {
    drain();
    Storage& storage = cluster_.planner().storage();
    for (const Buffer& buffer : buffers_) {
        insist(storage.root(buffer.root).directory.unsettled_changes() == 0, "a directory keeps its history");
        storage.release_root(buffer.root);
    }
    for (const RootId root : scratch_) storage.release_root(root);
    for (const DeviceShape& device : cluster_.devices())
        cluster_.planner().graph().emit(device.site.node, op::Join{}, {});
    drain();
    insist(cluster_.allocations() == 0, "{} allocations are never freed", cluster_.allocations());
    insist(cluster_.remembered_failures() == 0, "{} failures are never forgotten", cluster_.remembered_failures());
}

void RandomProgram::run() {
    const uint64_t pace = dice_.one_in(3) ? 1 : dice_.between(1, 60);
    for (uint64_t left = dice_.between(5, 60) / (hardships_.loops ? 6 : 1); left > 0; --left) {
        act();
        for (uint64_t events = dice_.below(pace); events > 0; --events) cluster_.advance();
    }
    drain();
    check_causes();
    check();
    check_readable();
    heal();
    check_nothing_is_left();
}

}  // namespace flotilla::test
