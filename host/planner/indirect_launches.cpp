// The planner's part for kernels that may use roots which are not their arguments.
#include "host/planner/planner.hpp"

namespace flotilla {

void Planner::check_indirect(DeviceId device, const task::Launch& launch) {
    check(device, {});
    const IndirectAccess& indirect = *launch.indirect;
    uint64_t total = 0;
    for (const ResidencySetId id : indirect.sets)
        if (const ResidencySet* set = storage_.find_set(id)) total += set->bytes;
    Needs needs;
    const auto add = [&](RootState& root, Range range) {
        if (!root.shape.set || std::ranges::count(indirect.sets, *root.shape.set) == 0) needs.push_back({&root, range});
    };
    for (const Binding& binding : launch.bindings) add(*storage_.find_root(binding.root), binding.view);
    for (const RootId id : indirect.roots) add(*storage_.find_root(id), {0, storage_.find_root(id)->shape.size});
    storage_.require_fit(device, {needs.data(), needs.size()}, total);
}

// Leaves the launch with a binding for each root that it may use and that no set stands for.
Planner::Sets Planner::bind_indirect(DeviceId device, task::Launch& launch) {
    Sets sets;
    for (const ResidencySetId id : launch.indirect->sets)
        if (ResidencySet* set = storage_.find_set(id)) sets.push_back(set);
    for (ResidencySet* set : sets) set->in_use = true;
    for (ResidencySet* set : sets) storage_.make_resident(*set, device);

    for (const RootId id : launch.indirect->roots) {
        const Range whole{0, storage_.find_root(id)->shape.size};
        launch.bindings.push_back({no_argument, id, whole, Accesses::of(whole, Access::read_write)});
    }
    std::erase_if(launch.bindings, [&](const Binding& binding) {
        const RootState& root = *storage_.find_root(binding.root);
        if (root.resident == nullptr || !storage_.find_set(*root.shape.set)->in_use) return false;
        locate(launch.call, binding, *root.resident);
        return true;
    });
    return sets;
}

}  // namespace flotilla
