#include "host/planner/planner.hpp"

namespace flotilla {

namespace {

using Needs = Few<Storage::Need, 8>;

// One guard for each argument that may write, and an empty one for each that may not.
std::vector<WriteGuard> write_guards(const std::vector<Binding>& bindings, const Needs& needs) {
    std::vector<WriteGuard> guards;
    for (size_t i = 0; i < bindings.size(); ++i) {
        if (needs[i].root->shape.image) continue;
        const Binding& binding = bindings[i];
        const Range written =
            Range::sized(binding.touched.begin - needs[i].holder->extent.begin, binding.touched.size());
        guards.push_back({binding.argument, binding.access == Access::read ? Range() : written});
    }
    return guards;
}

}  // namespace

Planner::Planner(const std::vector<DeviceShape>& devices, PlannerOptions options)
    : options_(options), mover_(graph_, options.time_transfers), storage_(devices, graph_, mover_) {}

void Planner::set_mirror(RootId id, uint64_t address, bool holds_content) {
    RootState& root = storage_.root(id);
    root.mirror = Holder{{NodeId::application}, AllocationId::address_space, {0, root.shape.size}, address};
    if (holds_content) root.directory.record_content(root.mirror->extent, *root.mirror);
}

void Planner::require_alive(DeviceId device) const {
    const NodeId node = storage_.device(device).site.node;
    require(!graph_.lost(node), status_lost, "device {} was lost with rank {}", number(device), number(node));
}

Planned Planner::plan(std::vector<Task>&& tasks, const Order& order) {
    Planned planned;
    Job job{{}, {{}, order.waits, order.lane, tasks.size() > 1 || options_.check_access, order.flags}, planned};
    // The tasks of a large command share one wait per node.
    std::map<NodeId, StepId> gates;
    try {
        for (const Task& task : tasks) require_alive(task.device);
        for (Task& task : tasks) {
            job.device = task.device;
            job.turn.site = storage_.device(task.device).site;
            job.turn.wary = order.lineage.leaves(job.turn.site.node);
            if (tasks.size() > 1 && !order.waits.empty()) {
                StepId& gate = gates[job.turn.site.node];
                if (gate == StepId::none) gate = graph_.emit(job.turn.site.node, op::Join{}, order.waits);
                job.turn.waits = {{gate, WaitKind::needs}};
            }
            std::visit([&](auto& action) { this->plan(action, job); }, task.action);
        }
    } catch (const Error& error) {
        planned.status = error.status();
        planned.reason = error.what();
    }
    if (planned.order.empty()) planned.add(graph_.emit(NodeId::application, op::Join{}, order.waits));
    return planned;
}

void Planner::join(NodeId node, Waits waits, Job& job) {
    waits.insert(waits.end(), job.turn.waits.begin(), job.turn.waits.end());
    job.planned.add(graph_.emit(node, op::Join{}, std::move(waits), job.turn.flags));
}

void Planner::plan(task::Marker&, Job& job) { join(job.turn.site.node, {}, job); }

// What a device cannot hold is written into the memory of its rank.
Stretch Planner::destination(const RootBox& region, DeviceId device) {
    RootState& root = storage_.root(region.root);
    Storage::Need need{&root, region.box.extent()};
    const bool fits = storage_.try_provide(device, {&need, 1});
    return root.at(fits ? need.holder : &storage_.spill_holder(root, device), ranges_of(region.box));
}

void Planner::plan(task::Read& read, Job& job) {
    RootState& root = storage_.root(read.from.root);
    const Stretch from = root.at(root.mirror ? &*root.mirror : nullptr, ranges_of(read.from.box));
    mover_.copy(from, Mover::application_memory(read.to), job.turn, job.planned);
}

void Planner::plan(task::Write& write, Job& job) {
    if (write.from.size() == 0) return;
    mover_.copy(Mover::application_memory(write.from), destination(write.to, job.device), job.turn, job.planned);
}

void Planner::plan(task::Copy& copy, Job& job) {
    if (copy.from.box.size() == 0) return;
    RootState& source = storage_.root(copy.from.root);
    RootState& target = storage_.root(copy.to.root);
    if (!target.shape.image) {
        const Stretch to = destination(copy.to, job.device);
        return mover_.copy(source.at(nullptr, ranges_of(copy.from.box)), to, job.turn, job.planned);
    }
    // An image takes whole pixels only, and a pixel's bytes may have different holders: gather them first.
    std::array<Storage::Need, 2> needs{{{&source, copy.from.box.extent()}, {&target, copy.to.box.extent()}}};
    storage_.provide(job.device, needs);
    const Stretch from = source.at(needs[0].holder, ranges_of(copy.from.box));
    const Stretch to = target.at(needs[1].holder, ranges_of(copy.to.box));
    mover_.fetch(from);
    Waits waits;
    mover_.collect_waits(from, job.turn.intent(Access::read), waits);
    overwrite(to, op::Copy{Mover::locate(from), Mover::locate(to)}, job, std::move(waits));
    mover_.record(from, job.turn.intent(Access::read), job.planned.final.back());
}

void Planner::overwrite(const Stretch& stretch, Operation&& operation, Job& job, Waits waits) {
    const Intent intent = job.turn.intent(Access::overwrite);
    waits.insert(waits.end(), job.turn.waits.begin(), job.turn.waits.end());
    mover_.collect_waits(stretch, intent, waits);
    const StepId step = graph_.emit(job.turn.site.node, std::move(operation), std::move(waits), job.turn.flags);
    mover_.record(stretch, intent, step);
    job.planned.add(step);
}

void Planner::plan(task::Fill& fill, Job& job) {
    if (fill.range.empty()) return;
    const Stretch to = destination({fill.root, Box::of(fill.range)}, job.device);
    overwrite(to, op::Fill{Mover::locate(to), std::move(fill.pattern)}, job);
}

void Planner::plan(task::FillImage& fill, Job& job) {
    RootState& root = storage_.root(fill.to.root);
    Storage::Need need{&root, fill.view};
    storage_.provide(job.device, {&need, 1});
    arg::Memory image{need.holder->allocation, fill.view.begin - need.holder->extent.begin, fill.view.size()};
    if (!root.shape.image) image.buffer_image = fill.image;
    overwrite(root.at(need.holder, ranges_of(fill.to.box)), op::FillImage{image, fill.origin, fill.extent, fill.color},
              job);
}

void Planner::plan(task::Map& map, Job& job) {
    RootState& root = storage_.root(map.region.root);
    const Stretch mirror = root.at(&root.mirror.value(), ranges_of(map.region.box));
    if (map.access != Access::overwrite) mover_.fetch(mirror);
    Waits waits;
    mover_.collect_waits(mirror, {map.access}, waits);
    join(NodeId::application, std::move(waits), job);
    mover_.record(mirror, {Access::read}, job.planned.final.back());
}

// The bytes stay in the application until a device needs them.
void Planner::plan(task::Unmap& unmap, Job& job) {
    if (unmap.access == Access::read) return join(NodeId::application, {}, job);
    RootState& root = storage_.root(unmap.region.root);
    const Stretch mirror = root.at(&root.mirror.value(), ranges_of(unmap.region.box));
    Waits waits;
    mover_.collect_waits(mirror, {unmap.access}, waits);
    const auto can_fail_it = [&](const Wait& wait) {
        return wait.kind != WaitKind::after && (graph_.running(wait.step) || graph_.failure(wait.step) != CL_SUCCESS);
    };
    // Behind a map or an event that fails, it spoils the bytes as a write would. Otherwise they may leave early.
    if (std::ranges::any_of(waits, can_fail_it) || std::ranges::any_of(job.turn.waits, can_fail_it)) {
        join(NodeId::application, std::move(waits), job);
        return mover_.record(mirror, {unmap.access}, job.planned.final.back());
    }
    join(NodeId::application, {}, job);
    for (const Range range : mirror.ranges) root.directory.record_content(range, *mirror.holder);
}

void Planner::plan(task::Launch& launch, Job& job) {
    Needs needs;
    for (const Binding& binding : launch.bindings) needs.push_back({&storage_.root(binding.root), binding.view});
    storage_.provide(job.device, {needs.data(), needs.size()});

    op::Run run{job.turn.site.slot, std::move(launch.call)};
    Few<std::pair<Stretch, Access>, 8> uses;
    for (size_t i = 0; i < needs.size(); ++i) {
        const Binding& binding = launch.bindings[i];
        const DeviceHolder* holder = needs[i].holder;
        auto& memory = std::get<arg::Memory>(run.call.arguments.at(binding.argument));
        memory.allocation = holder->allocation;
        memory.offset = binding.view.begin - holder->extent.begin;
        memory.size = binding.view.size();

        const auto use = [&](Range range, Access access) {
            if (!range.empty()) uses.emplace_back(needs[i].root->at(holder, {range}), access);
        };
        const Range& touched = binding.touched;
        // An argument that is not touched at all still keeps its storage alive.
        const Range around = options_.check_access                          ? binding.view
                             : binding.also_read.empty() && touched.empty() ? Range::sized(binding.view.begin, 1)
                                                                            : binding.also_read;
        use({around.begin, touched.empty() ? around.end : std::min(around.end, touched.begin)}, Access::read);
        if (!touched.empty()) use({std::max(around.begin, touched.end), around.end}, Access::read);
        use(touched, binding.access);
    }
    if (options_.check_access) run.guards = write_guards(launch.bindings, needs);

    Waits waits = job.turn.waits;
    for (const auto& [stretch, access] : uses)
        if (access != Access::overwrite) mover_.fetch(stretch);
    for (const auto& [stretch, access] : uses) mover_.collect_waits(stretch, job.turn.intent(access), waits);
    const StepId step = graph_.emit(job.turn.site.node, std::move(run), std::move(waits), job.turn.flags);
    for (const auto& [stretch, access] : uses) mover_.record(stretch, job.turn.intent(access), step);
    job.planned.add(step);
}

uint64_t Planner::residency(RootId root, Range range, DeviceId device) {
    const Site& site = storage_.device(device).site;
    const auto there = [&](const Holder& holder) { return holder.site == site; };
    uint64_t total = 0;
    for (const Range part : storage_.root(root).directory.valid_ranges(range, there)) total += part.size();
    return total;
}

}  // namespace flotilla
