#include "host/planner/planner.hpp"

namespace flotilla {

Planner::Planner(const std::vector<DeviceShape>& devices, PlannerOptions options)
    : options_(options),
      mover_(graph_, options.time_transfers, options.broadcast_chunk),
      storage_(devices, graph_, mover_),
      loops_(graph_, mover_, storage_, {options.time_transfers, options.tree_arity}) {}

void Planner::set_mirror(RootId id, uint64_t address, bool holds_content, const SharedName* name) {
    RootState& root = storage().root(id);
    if (name != nullptr) root.mirror_name = std::make_unique<SharedName>(*name);
    root.mirror = std::make_unique<Holder>(
        Holder{{NodeId::application}, AllocationId::address_space, {0, root.shape.size}, address});
    if (holds_content) root.directory.change(Directory::Change::overwrite, root.mirror->extent, *root.mirror);
}

bool Planner::finish(StepId step, Ending ending, Status status) {
    if (ending != Ending::done) loops_.forget();
    StepGraph::Roots roots;
    if (!graph_.finish(step, ending, status, roots)) return false;
    if (spoils(ending)) storage_.note_spoiling(step, ending, status);
    for (const RootId id : roots)
        if (RootState* root = storage_.find_root(id)) storage_.settle(*root, ending != Ending::done);
    return true;
}

void Planner::finish_replay(const Template::Command& command, StepId first, std::span<const Outcome> outcomes) {
    for (const Outcome& outcome : outcomes)
        if (outcome.ending != Ending::done) finish(outcome.step, outcome.ending, outcome.status);
    const auto done = [&](uint32_t offset) {
        if (command.steps[offset].node != NodeId::application) finish(first + offset, Ending::done, CL_SUCCESS);
    };
    if (!loops_.replays().is_spelt_out(first)) return void(std::ranges::for_each(command.order, done));
    for (uint32_t offset = 0; offset < command.steps.size(); ++offset) done(offset);
}

std::vector<StepId> Planner::lose(NodeId node) {
    loops_.forget();
    return graph_.lose(node);
}

void Planner::check(DeviceId device, const Needs& needs) const {
    require(available(device), status_lost, "device {} was lost with rank {}", number(device),
            number(storage_.device(device).site.node));
    storage_.require_fit(device, {needs.data(), needs.size()});
}

// An image takes whole pixels only, and a pixel's bytes may have different holders, so they are gathered first.
Planner::Needs Planner::needs_of(const task::Copy& copy) {
    RootState& target = storage_.root(copy.to.root);
    if (!target.shape.image || copy.from.box.size() == 0) return {};
    return {{&storage_.root(copy.from.root), copy.from.box.extent()}, {&target, copy.to.box.extent()}};
}

void Planner::check(const std::vector<Task>& tasks) {
    for (const auto& [device, action] : tasks) {
        Needs needs;
        if (const auto* launch = std::get_if<task::Launch>(&action)) {
            if (launch->indirect) check_indirect(device, *launch);
            else needs = needs_of(*launch);
        } else if (const auto* copy = std::get_if<task::Copy>(&action)) {
            needs = needs_of(*copy);
        } else if (const auto* fill = std::get_if<task::FillImage>(&action)) {
            needs = {{&storage_.root(fill->to.root), fill->view}};
        } else if (const auto* split = std::get_if<task::Split>(&action)) {
            for (const task::Split::Piece& piece : split->pieces) check(piece.device, needs_of(piece.launch));
        } else if (const auto* place = std::get_if<task::Place>(&action); place != nullptr && !place->range.empty()) {
            for (const DeviceId target : place->devices) check(target, {{&storage_.root(place->root), place->range}});
        }
        check(device, needs);
    }
}

Planned Planner::plan(std::vector<Task>&& tasks, const CommandOrder& order, std::span<const RootId> temporaries) {
    loops_.begin(order);
    Waits turn = order.waits;
    if (graph_.journal() != nullptr) turn.push_back(Journal::turn_mark);
    Planned planned;
    const bool several = tasks.size() > 1;
    Context context{{}, {{}, turn, order.lane, {}, order.flags, several}, planned};
    context.order.flags.of_command = true;
    // The tasks of a large command share one wait for each node.
    std::map<NodeId, StepId> gates;
    for (Task& task : tasks) {
        context.order.flags.of_program = !several || std::holds_alternative<task::Split>(task.action);
        context.device = task.device;
        context.order.site = storage_.device(task.device).site;
        const NodeId node = context.order.site.node;
        context.order.ordering = several || options_.check_access || order.unqueued ? Ordering::by_bytes
                                 : order.ancestry.keeps_order_on(node)              ? Ordering::by_queue
                                                                                    : Ordering::by_queue_and_bytes;
        if (several && !turn.empty()) {
            StepId& gate = gates[node];
            if (gate == StepId::none) gate = graph_.emit(node, op::Join{}, {turn});
            context.order.waits = {{gate, WaitKind::needs}};
        }
        std::visit([&](auto& action) { this->plan(action, context); }, task.action);
    }
    for (const RootId root : temporaries) storage_.release_root(root);
    planned.recorded_at = loops_.end(planned);
    return planned;
}

void Planner::join(NodeId node, Dependencies dependencies, Context& context) {
    dependencies.add(context.order.waits);
    context.planned.add(graph_.emit(node, op::Join{}, std::move(dependencies), context.order.flags));
}

StepId Planner::write(const Operand& operand, Access access, Operation&& operation, Dependencies dependencies,
                      Context& context) {
    const Intent intent = context.order.intent(access);
    mover_.depend(operand, intent, dependencies);
    const StepId step =
        graph_.emit(operand.holder->site.node, std::move(operation), std::move(dependencies), context.order.flags);
    mover_.record(operand, intent, step);
    mover_.record_write(operand, access == Access::overwrite ? operand.region : Region(), step,
                        Mover::fate_of_write(context.order, context.planned, !operand.temporary));
    context.planned.add(step);
    return step;
}

void Planner::plan(task::Marker&, Context& context) { join(context.order.site.node, {}, context); }

// What a device cannot hold is written into the memory of its rank.
Operand Planner::destination(const RootBox& box, DeviceId device) {
    RootState& root = storage_.root(box.root);
    Storage::Need need = storage_.need_for_write(device, root, box.box.extent());
    if (!storage_.fits(device, {&need, 1})) {
        meter().count_spill(box.box.size());
        return root.at(&storage_.spill_holder(root, device, box.box.extent()), box.box);
    }
    storage_.provide(device, {&need, 1});
    return root.at(need.holder, box.box);
}

void Planner::plan(task::Read& read, Context& context) {
    RootState& root = storage_.root(read.from.root);
    mover_.copy(root.at(root.mirror.get(), read.from.box), mover_.application_memory(read.to), context.order,
                context.planned);
}

void Planner::plan(task::Write& write, Context& context) {
    if (write.from.size() == 0) return;
    mover_.copy(mover_.application_memory(write.from), destination(write.to, context.device), context.order,
                context.planned);
}

void Planner::plan(task::Copy& copy, Context& context) {
    if (copy.from.box.size() == 0) return;
    RootState& source = storage_.root(copy.from.root);
    Needs needs = needs_of(copy);
    if (needs.empty()) {
        const Operand to = destination(copy.to, context.device);
        TaskOrder order = context.order;
        order.flags.counted = copy.counted;
        return mover_.copy(source.at(nullptr, copy.from.box), to, std::move(order), context.planned);
    }
    storage_.provide(context.device, {needs.data(), needs.size()});
    const Operand from = source.at(needs[0].holder, copy.from.box);
    const Operand to = needs[1].root->at(needs[1].holder, copy.to.box);
    const Intent reading = context.order.intent(Access::read);
    Dependencies dependencies = context.order.writing(context.order.waits);
    dependencies.lose_input(mover_.fetch(from));
    mover_.depend(from, reading, dependencies);
    const op::Copy pixels{Mover::locate(from), Mover::locate(to)};
    mover_.record(from, reading, write(to, Access::overwrite, pixels, std::move(dependencies), context));
}

void Planner::plan(task::Fill& fill, Context& context) {
    if (fill.range.empty()) return;
    const Operand to = destination({fill.root, Box::of(fill.range)}, context.device);
    write(to, Access::overwrite, op::Fill{Mover::locate(to), std::move(fill.pattern)},
          context.order.writing(context.order.waits), context);
}

void Planner::plan(task::FillImage& fill, Context& context) {
    RootState& root = storage_.root(fill.to.root);
    Storage::Need need{&root, fill.view};
    storage_.provide(context.device, {&need, 1});
    arg::Memory image{need.holder->allocation, need.holder->offset_of(fill.view.begin), fill.view.size()};
    if (!root.shape.image) image.buffer_image = fill.image;
    write(root.at(need.holder, fill.to.box), Access::overwrite,
          op::FillImage{image, fill.origin, fill.extent, fill.color}, context.order.writing(context.order.waits),
          context);
}

// Bytes that are mapped for writing are the application's from the map on, since it changes them before any unmap.
void Planner::plan(task::Map& map, Context& context) {
    RootState& root = storage_.root(map.region.root);
    storage_.lend_mirror(context.device, root);
    const Operand mirror = root.at(root.mirror.get(), map.region.box);
    Dependencies dependencies = context.order.writing({});
    if (map.access != Access::overwrite) dependencies.lose_input(mover_.fetch(mirror, root.mirror->twin));
    if (map.access != Access::read) {
        dependencies.add(context.order.waits);
        write(mirror, map.access, op::Join{}, std::move(dependencies), context);
        return;
    }
    mover_.depend(mirror, {Access::read}, dependencies);
    join(NodeId::application, std::move(dependencies), context);
    mover_.record(mirror, {Access::read}, context.planned.final.back());
}

// The bytes stay in the application until a device needs them, which may be before the unmap's turn.
void Planner::plan(task::Unmap& unmap, Context& context) {
    RootState& root = storage_.root(unmap.region.root);
    const Operand mirror = root.at(root.mirror.get(), unmap.region.box);
    if (unmap.access != Access::read) {
        // Behind a map or an event that may yet fail, it is a write like any other.
        const auto can_fail = [&](const Wait& wait) {
            return has(wait.kind, WaitKind::success) && graph_.running(wait.step);
        };
        if (std::any_of(context.order.waits.begin(), context.order.waits.end(), can_fail))
            return void(
                write(mirror, Access::read_write, op::Join{}, context.order.writing(context.order.waits), context));
        root.directory.change(Directory::Change::overwrite, mirror.region, *mirror.holder);
    }
    join(NodeId::application, {}, context);
}

const Directory& Planner::directory_of(RootId root) const {
    loops_.stop();
    return storage_.root(root).directory;
}

bool Planner::lies_on(RootId root, Range range, DeviceId device, bool alone) const {
    return directory_of(root).lies_at(range, storage_.device(device).site, alone);
}

uint64_t Planner::residency(RootId root, const Region& region, std::span<const DeviceId> devices) const {
    std::vector<Block> there;
    directory_of(root).visit_copies(region, [&](const Block& part, const Holder& holder) {
        const auto holds = [&](DeviceId device) { return storage_.device(device).site == holder.site; };
        if (std::ranges::any_of(devices, holds)) there.push_back(part);
    });
    return Region::union_of(there).size();
}

void Planner::visit_copies(RootId root, const Region& region,
                           const std::function<void(const Block&, std::optional<DeviceId>)>& visit) const {
    directory_of(root).visit_copies(region, [&](const Block& part, const Holder& holder) {
        visit(part, device_at(holder.site.node, holder.site.slot));
    });
}

}  // namespace flotilla
