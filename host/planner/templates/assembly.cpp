#include "host/planner/templates/assembly.hpp"

#include "host/planner/templates/tree.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/exec/blocks.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

namespace {

constexpr uint64_t largest_gathered_read = 1_MiB;
// The end of a loop makes running steps of all that is under way, so those of all ranks count for something too.
constexpr uint64_t ranks_for_one = 8;

class Assembly {
public:
    Assembly(Rehearsed&& rehearsed, const Storage& storage, const TemplateOptions& options)
        : rehearsed_(std::move(rehearsed)), storage_(storage), options_(options) {
        std::map<NodeId, uint32_t> counts;
        for (const std::vector<Rehearsed::Step>& steps : rehearsed_.commands) {
            std::vector<uint32_t>& indices = indices_.emplace_back();
            for (const Rehearsed::Step& step : steps) indices.push_back(counts[step.planned.node]++);
        }
    }

    std::shared_ptr<Template> run(std::span<Recording> round) && {
        for (uint32_t position = 0; position < round.size(); ++position)
            if (!add(round[position], position)) return nullptr;
        for (const auto& [device, bytes] : temporary_bytes_)
            if (!storage_.has_room_for(device, bytes)) return nullptr;
        for (auto& [rank, part] : made_->parts) {
            part.period = static_cast<uint32_t>(round.size());
            if (wire::encode(part).size() > limits::frame_size / 8) return nullptr;
        }
        return std::move(made_);
    }

private:
    bool add(Recording& recording, uint32_t position) {
        std::vector<Rehearsed::Step>& steps = rehearsed_.commands[position];
        Template::Command& command = made_->commands.emplace_back(Template::Command{
            .likeness = std::move(recording.likeness), .writes = recording.writes, .counts = recording.counts});
        if (!describe(recording, steps, command)) return false;
        const std::vector<NodeId> parents = plant_tree(command);
        if (command.branches.size() < command.ranks.size() && !options_.traced) gather(steps, command);
        for (Rehearsed::Step& step : steps) deal(std::move(step), position, command);

        for (size_t i = 0; i < parents.size(); ++i) {
            msg::Template& part = made_->parts[command.ranks[i]];
            part.commands.push_back({position, static_cast<uint32_t>(part.steps.size()), parents[i]});
        }
        for (size_t i = 0; i < parents.size(); ++i)
            if (parents[i] != NodeId::application)
                made_->parts[parents[i]].commands.back().children.push_back(command.ranks[i]);
        for (auto& [after, effect] : recording.journal.effects)
            command.effects.push_back(renumbered(std::move(effect)));
        return true;
    }

    uint32_t offset_of(StepId recorded) const { return rehearsed_.places.at(recorded).offset; }

    Journal::Effect renumbered(Journal::Effect&& effect) const {
        const auto renumber = [&](StepId& step) { step = StepId{offset_of(step)}; };
        if (auto* used = std::get_if<Journal::Used>(&effect)) renumber(used->step);
        else if (auto* written = std::get_if<Journal::Written>(&effect)) renumber(written->step);
        else
            for (auto& [holder, step] : std::get<Journal::Copied>(effect).arrivals) renumber(step);
        return std::move(effect);
    }

    bool describe(const Recording& recording, std::vector<Rehearsed::Step>& steps, Template::Command& command) {
        std::map<NodeId, uint64_t> weights;
        for (Rehearsed::Step& each : steps) {
            const NodeId node = each.planned.node;
            Operation& operation = each.planned.step.operation;
            Template::Slot& slot = command.steps.emplace_back(Template::Slot{node});
            const auto* send = std::get_if<op::Send>(&operation);
            if (node == NodeId::application) {
                if (Template::OwnStep::location_of(operation) == nullptr) return false;
                continue;
            }
            weights[node] += StepGraph::backlog_weight(send != nullptr ? send->from.size() : 0);
            if (const auto* run = std::get_if<op::Run>(&operation)) slot.kernel_on = run->device;
            note_storage(each, command);
        }
        for (const auto& [rank, weight] : weights) {
            command.ranks.push_back(rank);
            command.weight = std::max(command.weight, weight);
        }
        command.weight = std::max(command.weight, steps.size() / ranks_for_one);
        for (const StepId step : recording.final) command.steps[offset_of(step)].final = true;
        for (const StepId step : recording.order) {
            if (!rehearsed_.places.contains(step)) continue;
            const NodeId node = command.steps[offset_of(step)].node;
            if (node == NodeId::application) continue;
            command.order.push_back(offset_of(step));
            if (command.order_ranks.size() < 2 && std::ranges::count(command.order_ranks, node) == 0)
                command.order_ranks.push_back(node);
        }
        if (command.order.size() > most_awaited_steps && !options_.traced) command.order.clear();
        return !command.ranks.empty();
    }

    // Any of a round's temporaries may be there at once, since each waits only for its own of the round before.
    void note_storage(const Rehearsed::Step& step, Template::Command& command) {
        const Operation& operation = step.planned.step.operation;
        if (const auto* allocate = std::get_if<op::Allocate>(&operation);
            allocate != nullptr && allocate->device != DeviceSlot::memory) {
            const DeviceId device = *storage_.device_at(step.planned.node, allocate->device);
            temporary_bytes_[device] += allocate->size;
            rooms_[allocate->allocation] = {device, allocate->size};
        } else if (const auto* free = std::get_if<op::Free>(&operation);
                   free != nullptr && rooms_.contains(free->allocation)) {
            Template::Room& room = command.rooms.emplace_back(rooms_.at(free->allocation));
            room.free = offset_of(room.recorded = step.recorded);
        }
    }

    std::vector<NodeId> plant_tree(Template::Command& command) const {
        std::vector<Site> sites;
        sites.reserve(command.ranks.size());
        for (const NodeId rank : command.ranks)
            sites.push_back(storage_.device(*storage_.device_at(rank, DeviceSlot::memory)).site);
        std::vector<NodeId> parents = parents_of(sites, options_.tree_arity);
        for (size_t i = 0; i < parents.size(); ++i)
            if (parents[i] == NodeId::application) command.branches.push_back(command.ranks[i]);
        return parents;
    }

    // The first Receive takes the bytes of all.
    static void gather(std::vector<Rehearsed::Step>& steps, Template::Command& command) {
        Template::Gathering gathering;
        std::vector<Block> blocks;
        for (uint32_t offset = 0; offset < steps.size(); ++offset) {
            const auto* receive = std::get_if<op::Receive>(&steps[offset].planned.step.operation);
            if (receive == nullptr || steps[offset].planned.node != NodeId::application) continue;
            const uint64_t size = receive->to.size();
            if (size > op::Send::most_gathered || gathering.size + size > largest_gathered_read) return;
            gathering.parts[offset - 1] = Range::sized(std::exchange(gathering.size, gathering.size + size), size);
            for (const Block& block : receive->to.blocks)
                if (block.rows == 1) append_run(blocks, block.extent());
                else blocks.push_back(block);
        }
        if (gathering.parts.empty()) return;
        for (const auto& [send, bytes] : gathering.parts)
            std::get<op::Send>(steps[send].planned.step.operation).gathered = true;
        gathering.receive = gathering.parts.begin()->first + 1;
        steps[gathering.receive].planned.step.operation =
            op::Receive{{AllocationId::address_space, std::move(blocks)}, NodeId::application};
        command.gathering = std::move(gathering);
    }

    void deal(Rehearsed::Step&& rehearsed, uint32_t position, Template::Command& command) {
        PlannedStep& planned = rehearsed.planned;
        const auto* receive = std::get_if<op::Receive>(&planned.step.operation);
        planned.step.timed = options_.traced && receive != nullptr && !receive->to.blocks.empty();
        if (options_.traced && planned.node != NodeId::application) {
            Waits& waits = command.traced.emplace_back(planned).step.waits = {};
            for (const Rehearsed::Wait& wait : rehearsed.waits)
                if (wait.step.position == position && !wait.round_before) waits.push_back({StepId{wait.step.offset}});
        }
        TemplateStep model{
            std::move(planned.step), {}, rehearsed.recorded, rehearsed.flags.of_command, rehearsed.flags.of_program};
        if (planned.node != NodeId::application) {
            for (const auto& [step, round_before, kind] : rehearsed.waits)
                model.waits.push_back({indices_[step.position][step.offset], round_before, kind});
            return made_->parts[planned.node].steps.push_back(std::move(model));
        }
        if (receive != nullptr && command.gathering && number(model.step.id) != command.gathering->receive) return;
        Region bytes = Region::union_of(Template::OwnStep::location_of(model.step.operation)->blocks);
        const auto* copy = std::get_if<op::Copy>(&model.step.operation);
        Region source = copy != nullptr ? Region::union_of(copy->from.blocks) : Region();
        command.own.push_back(
            {std::move(model), planned.root, std::move(bytes), std::move(source), std::move(rehearsed.completions)});
    }

    Rehearsed rehearsed_;
    const Storage& storage_;
    const TemplateOptions& options_;
    std::vector<std::vector<uint32_t>> indices_;  // of each step, in its node's part
    std::map<DeviceId, uint64_t> temporary_bytes_;
    std::unordered_map<AllocationId, Template::Room> rooms_;
    std::shared_ptr<Template> made_ = std::make_shared<Template>();
};

}  // namespace

std::shared_ptr<Template> assemble(std::span<Recording> round, Rehearsed&& rehearsed, const Storage& storage,
                                   const TemplateOptions& options) {
    return Assembly(std::move(rehearsed), storage, options).run(round);
}

}  // namespace flotilla
