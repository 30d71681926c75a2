// The planner's part for kernels: storage, then inputs, then the step that runs it.
#include "host/planner/planner.hpp"

namespace flotilla {

namespace {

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
    Kernel kernel{device, &launch.call};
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
    kernel.bindings = std::move(launch.bindings);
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
        if (kernels.size() == 1) gather(kernels[0].inputs[i], kernels[0].device);
        if (kernels.size() > 2 && std::all_of(kernels.begin(), kernels.end(), shares) && !spread(kernels, i)) {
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

bool Planner::record(const Kernel& kernel, StepId step, const TaskOrder& order, Planned& planned) {
    const auto use = [&](const Operand& bytes, Access access) { mover_.record(bytes, order.intent(access), step); };
    for (size_t i = 0; i < kernel.bindings.size(); ++i) {
        const Operand& input = kernel.inputs[i];
        const Region& written = kernel.bindings[i].accesses.may_write;
        if (!written.empty()) {
            const Operand only_read = input.with(input.region - written);
            if (!only_read.region.empty()) use(only_read, Access::read);
            use(input.with(written), overlap(input.region, written) ? Access::read_write : Access::overwrite);
        } else if (!input.region.empty()) {
            use(input, Access::read);
        } else {
            // The storage of an argument that it does not touch must stay all the same.
            use(input.with(Range::sized(input.holder->extent.end, 1)), Access::read);
        }
    }
    bool lasting = false;
    for (size_t i = 0; i < kernel.bindings.size(); ++i)
        lasting = lasting || (!kernel.inputs[i].temporary && !kernel.bindings[i].accesses.may_write.empty());
    FateRef fate;
    for (size_t i = 0; i < kernel.bindings.size(); ++i) {
        const Accesses& accesses = kernel.bindings[i].accesses;
        if (accesses.may_write.empty()) continue;
        if (!fate) fate = Mover::fate_of_write(order, planned, lasting);
        mover_.record_write(kernel.inputs[i].with(accesses.may_write), accesses.must_write - accesses.may_read, step,
                            fate);
    }
    return fate != nullptr;
}

void Planner::run(Kernel& kernel, Context& context) {
    // Its outputs count as good until it has ended, so what may run beside it must wait and see.
    if (kernel.status != CL_SUCCESS) context.order.ordering = Ordering::by_bytes;
    const TaskOrder& order = context.order;
    const Site& site = storage_.device(kernel.device).site;
    op::Run run{site.slot, std::move(*kernel.call)};
    for (size_t i = 0; options_.check_access && i < kernel.bindings.size(); ++i)
        if (kernel.bindings[i].argument != no_argument && !storage_.root(kernel.bindings[i].root).shape.image)
            run.guards.push_back(guard_of(kernel.bindings[i], *kernel.inputs[i].holder));
    Dependencies dependencies = order.writing(order.waits);
    dependencies.lose_input(kernel.status);
    for (size_t i = 0; i < kernel.bindings.size(); ++i) {
        if (const Region& written = kernel.bindings[i].accesses.may_write; !written.empty())
            mover_.depend(kernel.inputs[i].with(written), order.intent(Access::overwrite), dependencies);
        mover_.depend(kernel.inputs[i], order.intent(Access::read), dependencies);
    }
    for (const ResidencySet* set : kernel.sets) storage_.depend(*set, order.intent(Access::read_write), dependencies);

    const StepId step = graph_.emit(site.node, std::move(run), std::move(dependencies), order.flags);
    context.planned.add(step);
    if (order.flags.timed) context.planned.kernels.emplace_back(step, kernel.device);
    for (ResidencySet* set : kernel.sets) storage_.record(*set, order.intent(Access::read_write), step);
    if (!record(kernel, step, order, context.planned) && !kernel.sets.empty())
        graph_.watch(step, site.node, Mover::fate_of_write(order, context.planned, true));
}

void Planner::plan(task::Launch& launch, Context& context) {
    Kernel kernel = provide(context.device, launch);
    fetch_inputs({&kernel, 1}, context.order.waits);
    run(kernel, context);
}

}  // namespace flotilla
