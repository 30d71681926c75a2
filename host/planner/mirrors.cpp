// The planner's part for a session that reads and writes a root's mirror itself, between the commands.
#include "host/planner/planner.hpp"

namespace flotilla {

StepId Planner::fetch_to_mirror(RootId id, const Region& region) {
    RootState& root = storage().root(id);
    const Operand mirror = root.at(root.mirror.get(), region);
    Dependencies dependencies;
    dependencies.lose_input(mover_.fetch(mirror, root.mirror->twin));
    mover_.depend(mirror, {Access::read}, dependencies);
    const StepId arrival = graph_.emit(NodeId::application, op::Join{}, std::move(dependencies));
    mover_.record(mirror, {Access::read}, arrival);
    return arrival;
}

StepIds Planner::uses_of_mirror(RootId id, const Region& region) {
    RootState& root = storage().root(id);
    return running_uses(root.at(root.mirror.get(), region), Access::overwrite);
}

StepIds Planner::uses_of_addresses(Range addresses, Access access) {
    return running_uses(mover_.application_memory(Box::of(addresses)), access);
}

StepIds Planner::running_uses(const Operand& bytes, Access access) {
    Dependencies uses;
    mover_.depend(bytes, {access}, uses);
    StepIds steps;
    for (const Wait& use : uses.waits)
        if (graph_.running(use.step)) steps.push_back(use.step);
    return steps;
}

void Planner::mirror_changed(RootId id, const Region& region) {
    RootState& root = storage().root(id);
    root.directory.change(Directory::Change::overwrite, region, *root.mirror);
}

}  // namespace flotilla
