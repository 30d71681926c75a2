// The planner's part for launches in pieces, which it plans anew or repeats (see Loop).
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

// A device's second piece may take the room of its first, so it starts a new round. Gives the last round.
std::vector<Planner::Kernel> Planner::run_in_rounds(task::Split& split, Context& context) {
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
    return kernels;
}

void Planner::plan(task::Split& split, Context& context) {
    const size_t hash = Loop::hash_of(split);
    const bool may_repeat = !context.order.several_writes && !options_.check_access && loop_.has_seen(hash);
    context.order.ordering = Ordering::by_bytes;
    context.order.several_writes = context.order.several_writes || split.pieces.size() > 1;
    if (!may_repeat) loop_.end();
    else if (const Loop::Launch* repeated = loop_.repeat(split, hash)) return repeat(*repeated, split, context);

    const uint64_t changes = storage_.changes();
    if (may_repeat) mover_.log().emplace();
    pack_inputs(split, context.order.waits);
    std::vector<Kernel> kernels = run_in_rounds(split, context);
    if (!may_repeat) return;
    auto [replications, steps] = *std::exchange(mover_.log(), {});
    if (storage_.changes() != changes || kernels.size() < split.pieces.size() || kernels.front().status != CL_SUCCESS)
        return loop_.end();
    steps.insert(steps.end(), context.planned.final.begin(), context.planned.final.end());
    SplitPlan plan{std::move(replications), {std::move_iterator(kernels.begin()), std::move_iterator(kernels.end())}};
    loop_.add({std::make_shared<const SplitPlan>(std::move(plan)), std::move(steps), nullptr, hash});
}

void Planner::repeat(const Loop::Launch& launch, task::Split& split, Context& context) {
    for (const Replication& replication : launch.plan->replications) {
        for (const Hop& hop : replication) {
            const auto [send, receive] = mover_.emit(hop, {loop_.waits()}, {loop_.waits(1)}, context.order.waits);
            loop_.emitted(send);
            loop_.emitted(receive);
        }
    }
    for (size_t piece = 0; piece < split.pieces.size(); ++piece) {
        const BoundKernel& kernel = launch.plan->kernels[piece];
        op::Run run{.call = std::move(split.pieces[piece].launch.call)};
        for (size_t i = 0; i < kernel.bindings.size(); ++i) {
            locate(run.call, kernel.bindings[i], *kernel.inputs[i].holder);
            kernel.inputs[i].directory->watches().note_write(kernel.bindings[i].accesses.may_write);
        }
        Dependencies dependencies{.waits = loop_.waits(), .before = kernel.before};
        dependencies.add(context.order.waits);
        loop_.emitted(emit(kernel.device, std::move(run), std::move(dependencies), context));
    }
    context.planned.writes = launch.writes;
}

void Planner::record(const Loop::Launch& launch) {
    std::span<const StepId> steps = launch.steps;
    for (const Replication& replication : launch.plan->replications) mover_.record(replication, steps);
    const TaskOrder order{.ordering = Ordering::by_bytes, .several_writes = launch.plan->kernels.size() > 1};
    Planned planned{.writes = launch.writes};
    for (size_t piece = 0; piece < steps.size(); ++piece)
        record(launch.plan->kernels[piece], steps[piece], order, planned);
}

}  // namespace flotilla
