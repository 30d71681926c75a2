#include "host/session/failures.hpp"

namespace flotilla {

namespace {

// It bounds what each later command costs. Of more unheard failures than this, the latest count as one.
constexpr size_t most_failures = 64;

}  // namespace

void add_once(FailureRefs& failures, const FailureRef& failure) {
    if (std::ranges::count(failures, failure) == 0) failures.push_back(failure);
}

FailureRef Failures::add(Status status) {
    if (recent_.size() == most_failures) std::erase_if(recent_, [](const FailureRef& each) { return each->heard(); });
    if (recent_.size() < most_failures) recent_.push_back(std::make_shared<Failure>(Failure{status}));
    return recent_.back();
}

bool Failures::reaches(const IndirectAccess& indirect, RootId root) {
    if (std::ranges::count(indirect.roots, root) > 0) return true;
    const Storage& storage = std::as_const(planner_).storage();
    return storage.has_root(root) && std::ranges::count(indirect.sets, storage.root(root).shape.set) > 0;
}

FailureRefs Failures::read_by(const DataFlow& flow, uint64_t command, uint64_t turn) {
    FailureRefs found;
    for (const FailureRef& failure : recent_) {
        if (command > failure->heard_at) continue;
        const auto reads = [&](const DataFlow::Use& use) {
            const auto stale = failure->stale.find(use.root);
            return stale != failure->stale.end() && stale->second.first_turn <= turn &&
                   overlap(stale->second.bytes, Region(use.read));
        };
        const auto may_reach = [&](const auto& stale) {
            return stale.second.first_turn <= turn && reaches(*flow.indirect, stale.first);
        };
        if (std::ranges::any_of(flow.uses, reads) || (flow.indirect && std::ranges::any_of(failure->stale, may_reach)))
            found.push_back(failure);
    }
    return found;
}

void Failures::overwrite(const DataFlow& flow, uint64_t command) {
    for (const FailureRef& failure : recent_) {
        for (const DataFlow::Use& use : flow.uses) {
            const auto stale = use.overwritten.empty() ? failure->stale.end() : failure->stale.find(use.root);
            if (stale == failure->stale.end() || command < stale->second.last_command) continue;
            if ((stale->second.bytes = stale->second.bytes - use.overwritten).empty()) failure->stale.erase(stale);
        }
    }
}

void Failures::make_stale(const DataFlow& flow, uint64_t command, uint64_t turn, Failure& failure) {
    const auto add_range = [&](RootId root, Range range) {
        Failure::Stale& stale = failure.stale[root];
        stale.bytes |= range;
        stale.last_command = std::max(stale.last_command, command);
        stale.first_turn = std::min(stale.first_turn, turn);
    };
    for (const DataFlow::Use& use : flow.uses)
        if (!use.written.empty()) add_range(use.root, use.written);
    if (!flow.indirect) return;
    const auto add_whole = [&](const auto& roots) {
        for (const RootId root : roots) add_range(root, all_bytes);
    };
    add_whole(flow.indirect->roots);
    for (const ResidencySetId id : flow.indirect->sets) {
        const ResidencySet* set = planner_.storage().find_set(id);
        if (set == nullptr) continue;
        add_whole(set->resident);
        add_whole(set->absent);
    }
}

}  // namespace flotilla
