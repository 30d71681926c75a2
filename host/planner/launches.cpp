// The planner's part for kernels: storage, then inputs, then the step that runs it.
#include "host/planner/planner.hpp"

namespace flotilla {

namespace {

// Stands for an argument that the kernel does not touch, whose storage must stay all the same.
Region past_the_end(const Holder& holder) { return Range::sized(holder.extent.end, 1); }

WriteGuard guard_of(const Binding& binding, const Holder& holder) {
    const Region allowed = binding.accesses.may_write.shifted(holder.shift());
    return {binding.argument, {allowed.blocks().begin(), allowed.blocks().end()}};
}

}  // namespace

Planner::Needs Planner::needs_of(const task::Launch& launch) {
    Needs needs;
    for (const Binding& binding : launch.bindings)
        needs.push_back({&storage_.root(binding.root), binding.view, binding.hull, binding.stretches});
    return needs;
}

void Planner::locate(KernelCall& call, const Binding& binding, const Holder& holder) {
    if (binding.argument == no_argument) return;
    auto& memory = std::get<arg::Memory>(call.arguments.at(binding.argument));
    memory.allocation = holder.allocation;
    memory.offset = holder.offset_of(binding.view.begin);
    memory.size = binding.stretches.empty() ? binding.view.size() : holder.size();
}

Planner::Kernel Planner::provide(DeviceId device, task::Launch& launch) {
    Kernel kernel{device, &launch};
    if (launch.indirect) kernel.sets = bind_indirect(device, launch);
    Needs needs = needs_of(launch);
    storage_.provide(device, {needs.data(), needs.size()});
    for (ResidencySet* set : kernel.sets) set->in_use = false;
    for (size_t i = 0; i < needs.size(); ++i) {
        const Binding& binding = launch.bindings[i];
        RankHolder* holder = needs[i].holder;
        locate(launch.call, binding, *holder);
        // The check compares the whole argument before and after.
        const Accesses& accesses = binding.accesses;
        kernel.inputs.push_back(needs[i].root->at(holder, options_.check_access
                                                              ? accesses.may_read | (binding.view - accesses.must_write)
                                                              : accesses.inputs()));
    }
    return kernel;
}

// What all of them read is broadcast.
void Planner::fetch_inputs(std::span<Kernel> kernels, const Waits& events) {
    Status status = CL_SUCCESS;
    const auto note = [&](Status fetched) { status = status == CL_SUCCESS ? fetched : status; };
    size_t most_inputs = 0;
    for (const Kernel& kernel : kernels) most_inputs = std::max(most_inputs, kernel.inputs.size());
    for (size_t i = 0; i < most_inputs; ++i) {
        const auto shares = [&](const Kernel& kernel) {
            if (i >= kernel.inputs.size()) return false;
            const Operand& first = kernels[0].inputs[i];
            return kernel.inputs[i].root == first.root && kernel.inputs[i].region == first.region;
        };
        if (kernels.size() > 2 && std::all_of(kernels.begin(), kernels.end(), shares)) {
            std::vector<Holder*> holders;
            for (const Kernel& kernel : kernels) holders.push_back(kernel.inputs[i].holder);
            const Operand& bytes = kernels[0].inputs[i];
            const std::optional<ImageShape>& image = storage_.root(bytes.root).shape.image;
            note(mover_.broadcast(bytes, std::move(holders), image ? image->pixel_size : 1));
            continue;
        }
        for (const Kernel& kernel : kernels)
            if (i < kernel.inputs.size()) note(mover_.fetch(kernel.inputs[i], nullptr, events));
    }
    for (Kernel& kernel : kernels) kernel.status = status;
}

void Planner::run(Kernel& kernel, Context& context) {
    // Its outputs count as good until it has ended, so what may run beside it must wait and see.
    if (kernel.status != CL_SUCCESS) context.order.ordering = Ordering::by_bytes;
    const TaskOrder& order = context.order;
    const Site& site = storage_.device(kernel.device).site;
    const std::vector<Binding>& bindings = kernel.launch->bindings;
    op::Run run{site.slot, std::move(kernel.launch->call)};
    Dependencies dependencies = order.writing(order.waits);
    dependencies.lose_input(kernel.status);
    for (size_t i = 0; i < bindings.size(); ++i) {
        const Operand& input = kernel.inputs[i];
        const Region& written = bindings[i].accesses.may_write;
        if (!written.empty()) mover_.depend(input.with(written), order.intent(Access::overwrite), dependencies);
        mover_.depend(input, order.intent(Access::read), dependencies);
        if (options_.check_access && bindings[i].argument != no_argument && !storage_.root(input.root).shape.image)
            run.guards.push_back(guard_of(bindings[i], *input.holder));
    }
    for (const ResidencySet* set : kernel.sets) storage_.depend(*set, order.intent(Access::read_write), dependencies);
    const StepId step = graph_.emit(site.node, std::move(run), std::move(dependencies), order.flags);
    for (ResidencySet* set : kernel.sets) storage_.record(*set, order.intent(Access::read_write), step);

    FateRef fate;
    bool lasting = false;
    for (size_t i = 0; i < bindings.size(); ++i)
        lasting = lasting || (!kernel.inputs[i].temporary && !bindings[i].accesses.may_write.empty());
    for (size_t i = 0; i < bindings.size(); ++i) {
        const Operand& input = kernel.inputs[i];
        const Accesses& accesses = bindings[i].accesses;
        if (accesses.may_write.empty()) {
            mover_.record(input.region.empty() ? input.with(past_the_end(*input.holder)) : input,
                          order.intent(Access::read), step);
            continue;
        }
        const Operand output = input.with(accesses.may_write);
        const bool overwrites = !overlap(input.region, output.region);
        mover_.record(input.with(input.region - output.region), order.intent(Access::read), step);
        mover_.record(output, order.intent(overwrites ? Access::overwrite : Access::read_write), step);
        if (!fate) fate = Mover::fate_of_write(order, context.planned, lasting);
        mover_.record_write(output, accesses.must_write - accesses.may_read, step, fate);
    }
    if (!fate && !kernel.sets.empty())
        graph_.watch(step, Mover::fate_of_write(order, context.planned, true), RootId::none);
    context.planned.add(step);
    if (order.flags.timed) context.planned.kernels.emplace_back(step, kernel.device);
}

void Planner::plan(task::Launch& launch, Context& context) {
    Kernel kernel = provide(context.device, launch);
    fetch_inputs({&kernel, 1}, context.order.waits);
    run(kernel, context);
}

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
        kernels.clear();
        busy.clear();
    };
    for (auto& [device, launch] : split.pieces) {
        if (number(device) < busy.size() && busy[number(device)]) run_round();
        if (number(device) >= busy.size()) busy.resize(2 * size_t{number(device)} + 1);
        busy[number(device)] = true;
        kernels.push_back(provide(device, launch));
    }
    run_round();
}

}  // namespace flotilla
