// Storage's part for residency sets.
#include "host/planner/storage.hpp"

namespace flotilla {

namespace {

constexpr size_t most_roots_in_an_arrival = 128;
constexpr Range all_members{0, 1};
constexpr Intent modifying{Access::read_write};

void forget_finished(std::deque<StepId>& launches, const StepGraph& graph) {
    while (!launches.empty() && !graph.running(launches.front())) launches.pop_front();
}

}  // namespace

void Storage::join_set(const RootState& root) {
    ResidencySet& set = sets_[*root.shape.set];
    set.absent.insert(root.id);
    set.bytes += root.shape.size;
}

void Storage::leave_set(const RootState& root) {
    ResidencySet& set = sets_.at(*root.shape.set);
    set.absent.erase(root.id);
    set.bytes -= root.shape.size;
    if (set.absent.empty() && set.resident.empty()) sets_.erase(*root.shape.set);
}

ResidencySet* Storage::find_set(ResidencySetId id) {
    const auto found = sets_.find(id);
    return found == sets_.end() ? nullptr : &found->second;
}

void Storage::make_resident(ResidencySet& set, DeviceId id) {
    if (set.device != id || set.spoiling || (set.arrived && set.arrived->worst != Ending::done)) {
        while (!set.resident.empty()) recall(roots_.at(*set.resident.begin()));
        set = {.absent = std::move(set.absent), .bytes = set.bytes, .device = id, .in_use = set.in_use};
    }
    while (!set.absent.empty()) bring_some(set);
}

void Storage::bring_some(ResidencySet& set) {
    Dependencies dependencies;
    dependencies.waits.push_back({set.arrival, WaitKind::after | WaitKind::input});
    std::vector<Operand> arriving;
    while (!set.absent.empty() && arriving.size() < most_roots_in_an_arrival) {
        RootState& state = root(*set.absent.begin());
        Need need{&state, {0, state.shape.size}};
        provide(set.device, {&need, 1});
        const Operand& whole = arriving.emplace_back(state.at(need.holder, need.range));
        dependencies.lose_input(mover_.fetch(whole));
        mover_.depend(whole, modifying, dependencies);
        state.resident = need.holder;
        set.resident.insert(set.absent.extract(state.id));
    }
    set.arrival = graph_.emit(device(set.device).site.node, op::Join{}, std::move(dependencies));
    set.arrived = std::make_shared<Fate>();
    for (const Operand& whole : arriving) {
        mover_.record(whole, modifying, set.arrival);
        mover_.record_write(whole, {}, set.arrival, set.arrived);
    }
}

void Storage::depend(const ResidencySet& set, const Intent& intent, Dependencies& dependencies) const {
    if (graph_.running(set.arrival)) dependencies.waits.push_back({set.arrival, WaitKind::after | WaitKind::input});
    set.uses.collect_waits(all_members, 0, intent, dependencies.waits);
}

void Storage::record(ResidencySet& set, const Intent& intent, StepId launch) {
    set.uses.record(all_members, 0, intent, launch, device(set.device).site.node, graph_);
    forget_finished(set.launches, graph_);
    set.launches.push_back(launch);
}

void Storage::note_spoiling(StepId step, Ending ending, Status status) {
    for (auto& [id, set] : sets_)
        if (!set.spoiling && std::binary_search(set.launches.begin(), set.launches.end(), step))
            set.spoiling = std::make_shared<Fate>(Fate{.started = true, .worst = ending, .status = status});
}

// One step takes the place of the set's launches among the root's uses, and fails if they spoil it.
void Storage::recall(RootState& root) {
    ResidencySet& set = sets_.at(*root.shape.set);
    set.absent.insert(set.resident.extract(root.id));
    const Operand whole = root.at(std::exchange(root.resident, nullptr), Range{0, root.shape.size});
    if (set.spoiling) root.directory.change(Directory::Change::modify, whole.region, *whole.holder, set.spoiling);
    forget_finished(set.launches, graph_);
    if (set.launches.empty()) return;

    Dependencies dependencies{.before = Content::good};
    set.uses.collect_waits(all_members, 0, modifying, dependencies.waits);
    mover_.depend(whole, modifying, dependencies);
    if (dependencies.before != Content::good) dependencies.prevent(status_lost);  // the root never arrived
    const StepId departure = graph_.emit(whole.holder->site.node, op::Join{.writes = true}, std::move(dependencies));
    mover_.record(whole, modifying, departure);
    mover_.record_write(whole, {}, departure, std::make_shared<Fate>());
}

}  // namespace flotilla
