// The survivor's part that keeps the log.
#include "host/session/survival/survivor.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/overloaded.hpp"

namespace flotilla::survival {

namespace {

Box box_of(const Block& block) { return {block.offset, block.width, block.rows, block.pitch}; }

}  // namespace

Box Survivor::in_mirror(const RootBox& bytes) const {
    Box box = bytes.box;
    box.offset += std::as_const(planner_).storage().root(bytes.root).mirror->base;
    return box;
}

void Survivor::leave_gap(std::string_view cause) { gap_ = {log_.end(), std::string(cause)}; }

void Survivor::announce_gap(std::string_view cause, std::string_view detail) {
    leave_gap(cause);
    if (announced_.emplace(cause).second)
        log(LogLevel::notice, "--survive does not cover {}{}: a loss before the next checkpoint will give errors",
            cause, detail);
}

void Survivor::note_creation(RootId root, const RootShape& shape) {
    checkpoints_.add(root, shape, log_.end());
    log_.add(record::Creation{root});
}

void Survivor::note_release(RootId root) {
    checkpoints_.find(root)->released = log_.end();
    log_.add(record::Release{root});
}

// A read's bytes must be as it left them when they are hashed, and a write's must have come when they are copied. What
// a kernel prints can be told from another's only by its time.
CommandRef Survivor::predecessor_of(const Command& command) const {
    if (command.submission.prints && printer_) return printer_;
    CommandRef found;
    const auto look_at = [&](const Box& box) {
        for (const OpenRead& read : open_reads_)
            if (box.size() > 0 && overlap(read.addresses, box.extent())) found = read.command;
    };
    if (open_reads_.empty()) return nullptr;
    const Storage& storage = std::as_const(planner_).storage();
    const auto look_at_mirror = [&](const RootBox& bytes) {
        if (storage.has_root(bytes.root) && storage.root(bytes.root).mirror) look_at(in_mirror(bytes));
    };
    for (const Task& task : command.submission.tasks)
        std::visit(Overloaded{[&](const task::Read& read) {
                                  look_at(read.to);
                                  look_at_mirror(read.from);
                              },
                              [&](const task::Write& write) { look_at(write.from); },
                              [&](const task::Map& map) { look_at_mirror(map.region); },
                              [&](const task::Unmap& unmap) { look_at_mirror(unmap.region); }, [](const auto&) {}},
                   task.action);
    return found;
}

void Survivor::note_use(RootId root, Range written) {
    Checkpoints::Tracked* const tracked = checkpoints_.find(root);
    if (tracked == nullptr) return;
    if (const RootBox all{root, {0, tracked->shape.size}}; std::exchange(tracked->has_first_content, false))
        note_write({in_mirror(all), all});
    Checkpoints::note_written(*tracked, intersection(written, {0, tracked->shape.size}));
}

void Survivor::note_uses(const DataFlow& flow) {
    for (const DataFlow::Use& use : flow.uses) note_use(use.root, use.written);
    if (!flow.indirect) return;
    for (const RootId root : flow.indirect->roots) note_use(root, all_bytes);
    if (flow.indirect->sets.empty()) return;
    for (const auto& [root, tracked] : checkpoints_.roots())
        if (!tracked.released && tracked.shape.set && std::ranges::count(flow.indirect->sets, *tracked.shape.set) > 0)
            note_use(root, all_bytes);
}

void Survivor::note_write(const task::Write& write) {
    if (write.from.size() == 0) return;
    note_use(write.to.root, write.to.box.extent());
    try {
        log_.add_write(write);
    } catch (const std::bad_alloc&) {
        announce_gap("an upload that is too large to keep a copy of");
    }
}

void Survivor::note_reading(const CommandRef& command, const task::Read& read, bool maps) {
    if (read.to.size() == 0) return;
    open_reads_.push_back({command, log_.end(), read.to.extent()});
    log_.add(record::Reading{{read}, maps, command});
}

void Survivor::note(const CommandRef& command, std::span<const Task> tasks) {
    Submission& submission = command->submission;
    if (submission.members != nullptr) members_ = submission.members;
    if (command->skipped) return;
    note_uses(submission.flow);
    unfinished_.push_back({command, log_.end()});
    ++open_;
    if (submission.lowering) return announce_gap("shared allocations and collectives");
    if (submission.launch) {
        if (submission.launch->kernel().may_have_variables)
            announce_gap("global variables in a program that has no source or keeps addresses");
        if (submission.launch->target != partition::Launch::Target::one_device) announce_gap("explicit split launches");
        if (submission.prints) printer_ = command;
        log_.add(record::Launch{std::move(command->launch_as_given), submission.name, submission.side_effects,
                                submission.prints});
        return;
    }
    // The bytes of a host copy come and go by publications and deliveries.
    const auto is_hosted = [&](RootId root) { return std::as_const(planner_).storage().root(root).shape.host_copy; };
    for (const Task& task : tasks)
        std::visit(Overloaded{[](const task::Marker&) {}, [](const task::Keep&) {},
                              [&](const task::Place& place) { note_use(place.root, {}); },
                              [&](const task::Evict& evict) { note_use(evict.root, {}); },
                              [&](const task::Read& read) { note_reading(command, read, false); },
                              [&](const task::Write& write) { note_write(write); },
                              [&](const task::Map& map) {
                                  if (map.access != Access::overwrite && !is_hosted(map.region.root))
                                      note_reading(command, {map.region, in_mirror(map.region)}, true);
                              },
                              [&](const task::Unmap& unmap) {
                                  if (unmap.access != Access::read && !is_hosted(unmap.region.root))
                                      note_write({in_mirror(unmap.region), unmap.region});
                              },
                              [&](const task::Launch&) { announce_gap("shared allocations and collectives"); },
                              [&](const task::Split&) { announce_gap("shared allocations and collectives"); },
                              [&](const auto& change) { log_.add(record::Change{change}); }},
                   task.action);
}

void Survivor::note_completion(Command& command) {
    if (command.skipped) return;
    --open_;
    ++completed_[0];
    if (&command == printer_.get()) {
        printer_ = nullptr;
        if (!printed_.empty()) hooks_.print(std::exchange(printed_, {}));
    }
    std::erase_if(open_reads_, [&](const OpenRead& read) {
        if (read.command.get() != &command) return false;
        if (Record* const record = log_.at(read.position)) {
            auto& reading = std::get<record::Reading>(*record);
            reading.command = nullptr;
            // A buffer's mirror goes with it.
            const bool gone = reading.maps && checkpoints_.find(reading.parts.front().from.root)->released;
            if (command.failure == CL_SUCCESS && !gone) reading.hash = hash_of(reading.parts);
        }
        return true;
    });
}

void Survivor::note_publication(RootId root, const Region& bytes) {
    for (const Block& block : bytes.blocks()) note_write({in_mirror({root, box_of(block)}), {root, box_of(block)}});
}

Position Survivor::note_departure() {
    log_.add(record::Reading{});
    return log_.end() - 1;
}

void Survivor::note_arrival(Position departure, RootId root, const Region& bytes) {
    Record* const record = log_.at(departure);
    if (record == nullptr || bytes.empty()) return;
    auto& reading = std::get<record::Reading>(*record);
    for (const Block& block : bytes.blocks())
        reading.parts.push_back({{root, box_of(block)}, in_mirror({root, box_of(block)})});
    reading.hash = hash_of(reading.parts);
}

void Survivor::print(std::string_view text) {
    if (printer_ || paused()) printed_ += text;
    else hooks_.print(text);
}

}  // namespace flotilla::survival
