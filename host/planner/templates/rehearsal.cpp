#include "host/planner/templates/rehearsal.hpp"

#include <unordered_set>

#include "host/planner/templates/turns.hpp"

namespace flotilla {

namespace {

struct Paper {
    StepGraph graph;
    Mover mover{graph, false, 0};
};

class Rehearsal : private Paper, private Playback {
public:
    Rehearsal(std::span<const Recording> round, Turns turns, const StepGraph& real_graph, Mover& real_mover)
        : Playback(mover, nullptr),
          round_(round),
          turns_(std::move(turns)),
          real_graph_(real_graph),
          real_mover_(real_mover) {}

    std::optional<Rehearsed> run() && {
        survey();
        for (pass_ = 0; pass_ < 2; ++pass_)
            for (uint32_t position = 0; position < round_.size() && sound_; ++position) go_through(position);
        if (!sound_) return std::nullopt;
        Rehearsed result = collect();
        return sound_ ? std::optional(std::move(result)) : std::nullopt;
    }

private:
    using Emitted = Journal::Emitted;

    void survey() {
        std::set<NodeId> ranks;
        careful_ = turns_.overtakes;
        for (uint32_t position = 0; position < round_.size(); ++position) {
            const Recording& command = round_[position];
            careful_ = careful_ || !command.device;
            const std::unordered_set<StepId> final(command.final.begin(), command.final.end());
            const std::unordered_set<StepId> order(command.order.begin(), command.order.end());
            for (const Emitted& step : command.journal.steps) {
                sound_ = sound_ && step.dependencies.status == CL_SUCCESS && !real_graph_.lost(step.node);
                if (const auto* free = std::get_if<op::Free>(&step.operation)) frees_[free->allocation] = step.step;
                if (step.node == NodeId::application) own_.insert(step.step);
                else if (order.contains(step.step)) ranks.insert(step.node);
                if (!final.contains(step.step) && is_idle(step, position)) idle_.insert(step.step);
            }
            for (const auto& [after, effect] : command.journal.effects)
                if (const auto* used = std::get_if<Journal::Used>(&effect)) users_.insert(used->step);
        }
        careful_ = careful_ || ranks.size() > 1;
    }

    // A Join that was made in case the command had something to wait for.
    bool is_idle(const Emitted& step, uint32_t position) const {
        return std::holds_alternative<op::Join>(step.operation) && step.needs.empty() &&
               (!step.in_turn || turns_.awaited[position].empty()) &&
               std::ranges::all_of(step.dependencies.waits,
                                   [&](const Wait& wait) { return idle_.contains(wait.step); });
    }

    StepId counterpart(StepId step) override { return on_paper_[pass_].at(step); }
    Operand counterpart(const Operand& bytes) override {
        Holder& holder = holders_[bytes.holder];
        if (bytes.holder != nullptr) {
            holder.site = bytes.holder->site;
            holder.allocation = bytes.holder->allocation;
        }
        return {bytes.root, &directories_.try_emplace(bytes.root, graph).first->second, &holder, bytes.region};
    }

    void go_through(uint32_t position) {
        const Journal& journal = round_[position].journal;
        const Waits turn = pass_ > 0 ? turn_of(position) : Waits();
        auto effect = journal.effects.begin();
        for (size_t index = 0; index <= journal.steps.size() && sound_;) {
            for (; effect != journal.effects.end() && effect->first <= index; ++effect)
                play_and_note_folds(effect->second);
            if (index == journal.steps.size()) break;
            const Emitted& step = journal.steps[index++];
            if (idle_.contains(step.step)) continue;
            if (pass_ == 0) {
                note(step, graph.emit(step.node, op::Join{}, {}));
            } else if (const auto* send = std::get_if<op::Send>(&step.operation)) {
                const Emitted& other = journal.steps[index++];
                const auto& receive = std::get<op::Receive>(other.operation);
                const StepGraph::Transfer transfer = graph.emit_transfer(
                    {step.node, send->from, dependencies_of(step, journal, turn), step.flags},
                    {other.node, receive.to, dependencies_of(other, journal, turn), other.flags}, other.root);
                note(step, transfer.send);
                note(other, transfer.receive);
            } else {
                note(step, graph.emit(step.node, Operation(step.operation), dependencies_of(step, journal, turn)));
            }
        }
        ends_[pass_].push_back(graph.output().size());
    }

    void note(const Emitted& step, StepId paper) {
        on_paper_[pass_][step.step] = paper;
        origins_[paper] = &step;
    }

    // Uses folds a long list into a Join. Whoever is to wait for that waits for its parts here.
    void play_and_note_folds(const Journal::Effect& effect) {
        const size_t before = graph.output().size();
        play(effect);
        for (size_t i = before; i < graph.output().size(); ++i) folds_.insert(graph.output()[i].step.id);
    }
    void unfold(Waits& waits) {
        for (size_t i = 0; i < waits.size();) {
            const Wait wait = waits[i];
            if (!folds_.contains(wait.step)) {
                ++i;
                continue;
            }
            waits.erase(waits.begin() + static_cast<ptrdiff_t>(i));
            for (const Wait& part : graph.output()[number(wait.step) - 1].step.waits)
                waits.push_back({part.step, wait.kind});
        }
    }

    Waits turn_of(uint32_t position) {
        Waits waits;
        for (const auto& [back, kind, completion] : turns_.awaited[position]) {
            const size_t index = round_.size() + position - back;
            StepIds steps;
            for (const StepId step : round_[index % round_.size()].order)
                if (!idle_.contains(step) && !own_.contains(step))
                    steps.push_back(on_paper_[index / round_.size()].at(step));
            if (completion || steps.empty() || steps.size() > most_awaited_steps) {
                steps = {graph.emit(NodeId::application, op::Join{}, {})};
                completions_[steps.front()] = static_cast<uint32_t>(index % round_.size());
            }
            for (const StepId step : steps) waits.push_back({step, kind});
        }
        return waits;
    }

    Dependencies dependencies_of(const Emitted& step, const Journal& journal, const Waits& turn) {
        Dependencies all{.before = step.dependencies.before};
        for (const uint32_t need : step.needs) sound_ = sound_ && finds_its_bytes(journal.needs[need]);
        if (step.node == NodeId::application) {
            sound_ = sound_ && !step.in_turn;
            return all;
        }
        for (const Wait& wait : step.dependencies.waits)
            if (!idle_.contains(wait.step)) all.waits.push_back({counterpart(wait.step), wait.kind});
        for (const uint32_t need : step.needs) depend(journal.needs[need], step, all);
        unfold(all.waits);
        if (step.carries_events) Mover::carry_events(turn, all.waits);
        if (step.in_turn) all.add(turn);
        // Each round's temporaries have the same ids.
        if (const auto* allocate = std::get_if<op::Allocate>(&step.operation)) {
            const auto free = frees_.find(allocate->allocation);
            sound_ = sound_ && free != frees_.end() && allocate->address == 0;
            if (sound_) all.waits.push_back({on_paper_[0].at(free->second)});
        }
        return all;
    }

    bool finds_its_bytes(const Journal::Need& need) {
        const Operand bytes = counterpart(need.bytes);
        return need.intent.access == Access::overwrite || bytes.directory->missing(bytes.region, *bytes.holder).empty();
    }

    void depend(const Journal::Need& need, const Emitted& step, Dependencies& all) {
        if (need.bytes.holder == nullptr) return;
        Intent intent = need.intent;
        // Nothing would keep such a step behind its own counterparts of earlier rounds.
        if (intent.ordering != Ordering::by_bytes && intent.lane == LaneId::none) sound_ = false;
        if (careful_ && intent.ordering == Ordering::by_queue) intent.ordering = Ordering::by_queue_and_bytes;
        mover.depend(counterpart(need.bytes), intent, all);

        // Such as the producers of bytes that the loop only reads.
        Dependencies now;
        real_mover_.depend(need.bytes, intent, now);
        for (const Wait& wait : now.waits) {
            if (!real_graph_.running(wait.step) || users_.contains(wait.step)) continue;
            sound_ = sound_ && real_graph_.node_of(wait.step) == step.node;
            outer_waits_[step.step].push_back(wait);
        }
    }

    Rehearsed collect() {
        Rehearsed result;
        std::unordered_map<StepId, Rehearsed::Place> places;  // of the second round's steps on paper
        size_t next = ends_[0].back();
        for (uint32_t position = 0; position < round_.size(); ++position) {
            std::vector<Rehearsed::Step>& steps = result.commands.emplace_back();
            for (; next < ends_[1][position]; ++next) {
                PlannedStep& planned = graph.output()[next];
                const StepId id = planned.step.id;
                if (folds_.contains(id) || completions_.contains(id)) continue;
                const Rehearsed::Place place = places[id] = {position, static_cast<uint32_t>(steps.size())};
                planned.step.id = StepId{place.offset};
                if (auto* send = std::get_if<op::Send>(&planned.step.operation)) send->receive = planned.step.id + 1;
                Rehearsed::Step& step = steps.emplace_back(Rehearsed::Step{std::move(planned)});
                if (const auto origin = origins_.find(id); origin != origins_.end()) {
                    step.flags = origin->second->flags;
                    result.places[step.recorded = origin->second->step] = place;
                }
            }
        }
        for (std::vector<Rehearsed::Step>& steps : result.commands) {
            for (Rehearsed::Step& step : steps) {
                for (const auto& [other, kind] : std::exchange(step.planned.step.waits, {})) {
                    if (completions_.contains(other)) step.completions.emplace_back(completions_.at(other), kind);
                    else if (places.contains(other)) step.waits.push_back({places.at(other), false, kind});
                    else step.waits.push_back({result.places.at(origins_.at(other)->step), true, kind});
                }
                if (auto outer = outer_waits_.extract(step.recorded))
                    step.planned.step.waits = std::move(outer.mapped());
                sound_ = sound_ && (step.planned.node != NodeId::application || step.waits.empty());
            }
        }
        return result;
    }

    const std::span<const Recording> round_;
    const Turns turns_;
    const StepGraph& real_graph_;
    Mover& real_mover_;
    bool sound_ = true;
    bool careful_ = false;  // queues alone may not keep the round's commands in order; see Ancestry
    size_t pass_ = 0;

    // These go by the recorded steps.
    std::unordered_set<StepId> idle_;
    std::unordered_set<StepId> own_;  // the application's, which no rank need wait for
    std::unordered_set<StepId> users_;
    std::unordered_map<AllocationId, StepId> frees_;
    std::unordered_map<StepId, Waits> outer_waits_;
    std::array<std::unordered_map<StepId, StepId>, 2> on_paper_;  // for each pass

    // And these by the steps on paper.
    std::unordered_map<StepId, const Emitted*> origins_;
    std::unordered_set<StepId> folds_;
    std::unordered_map<StepId, uint32_t> completions_;
    std::array<std::vector<size_t>, 2> ends_;  // of each command, in the graph's output

    std::unordered_map<const Holder*, Holder> holders_;
    std::unordered_map<RootId, Directory> directories_;
};

}  // namespace

std::optional<Rehearsed> rehearse(std::span<const Recording> round, const StepGraph& graph, Mover& mover) {
    std::optional<Turns> turns = turns_of(round, graph);
    return turns ? Rehearsal(round, std::move(*turns), graph, mover).run() : std::nullopt;
}

}  // namespace flotilla
