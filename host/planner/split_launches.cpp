// The planner's part for launches in pieces.
#include "host/planner/planner.hpp"

namespace flotilla {

// Inputs that lie in other holders change hands before the outputs take those holders' room, so nothing is spilled.
void Planner::pack_inputs(task::Split& split, const Waits& events) {
    for (const auto& [device, launch] : split.pieces)
        if (&launch != &split.pieces.front().launch && device == split.pieces.front().device) return;
    for (size_t i = 0; i < split.pieces.front().launch.bindings.size(); ++i) {
        for (const auto& [device, launch] : split.pieces) {
            if (i >= launch.bindings.size() || launch.bindings[i].stretches.empty()) continue;
            const Binding& binding = launch.bindings[i];
            const Region inputs = binding.accesses.inputs();
            Storage::Need need{&storage_.root(binding.root), binding.view, true, binding.stretches};
            if (inputs.empty()) continue;
            storage_.provide(device, {&need, 1});
            mover_.fetch(need.root->at(need.holder, inputs), nullptr, events);
        }
    }
}

// A device's second piece may take the room of its first, so it starts a new round.
void Planner::plan(task::Split& split, Context& context) {
    context.order.ordering = Ordering::by_bytes;
    context.order.several_writes = context.order.several_writes || split.pieces.size() > 1;
    pack_inputs(split, context.order.waits);
    std::vector<Kernel> kernels;
    kernels.reserve(split.pieces.size());
    std::vector<bool> busy;
    const auto run_round = [&] {
        fetch_inputs(kernels, context.order.waits);
        for (Kernel& kernel : kernels) run(kernel, context);
    };
    for (auto& [device, launch] : split.pieces) {
        if (number(device) < busy.size() && busy[number(device)]) {
            run_round();
            kernels.clear();
            busy.clear();
        }
        if (number(device) >= busy.size()) busy.resize(2 * size_t{number(device)} + 1);
        busy[number(device)] = true;
        kernels.push_back(provide(device, launch));
    }
    run_round();
}

}  // namespace flotilla
