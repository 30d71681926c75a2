#include "host/planner/step_graph.hpp"

#include <map>

#include "host/planner/templates/journal.hpp"

namespace flotilla {

namespace {

uint64_t bytes_sent_by(const Operation& operation) {
    const auto* send = std::get_if<op::Send>(&operation);
    return send != nullptr ? send->from.size() : 0;
}

// The application's number is the highest, so it comes first.
size_t index_of(NodeId node) { return number(node) + 1U; }

// Leaves one wait for each step, of the kind that does all that its waits did.
void merge_waits(Waits& waits) {
    if (waits.size() < 2) return;
    std::sort(waits.begin(), waits.end(), [](const Wait& a, const Wait& b) { return a.step < b.step; });
    size_t kept = 0;
    for (const Wait& wait : waits) {
        if (waits[kept].step != wait.step) waits[++kept] = wait;
        else waits[kept].kind = waits[kept].kind | wait.kind;
    }
    waits.resize(kept + 1);
}

}  // namespace

StepId StepGraph::emit(NodeId node, Operation&& operation, Dependencies&& dependencies, StepFlags flags) {
    const size_t entry = journal_ != nullptr ? journal_->add(node, operation, dependencies, flags, RootId::none) : 0;
    localise(node, dependencies.waits);
    const StepId step = add(node, std::move(operation), std::move(dependencies), flags);
    if (journal_ != nullptr) journal_->steps[entry].step = step;
    return step;
}

StepGraph::Transfer StepGraph::emit_transfer(End&& from, End&& to, RootId root) {
    if (journal_ == nullptr) return add_transfer(std::move(from), std::move(to), root);
    const size_t entry = journal_->add(from.node, op::Send{from.location}, from.dependencies, from.flags, root);
    journal_->add(to.node, op::Receive{to.location}, to.dependencies, to.flags, root);
    const Transfer transfer = add_transfer(std::move(from), std::move(to), root);
    journal_->steps[entry].step = transfer.send;
    journal_->steps[entry + 1].step = transfer.receive;
    return transfer;
}

void StepGraph::emit_reserved(Step&& step, RootId root) {
    localise(NodeId::application, step.waits);
    const uint64_t sends = bytes_sent_by(step.operation);
    enter(step.id, NodeId::application, sends, backlog_weight(sends));
    output_.emplace_back(NodeId::application, std::move(step), root);
}

// A Receive ends only after its Send has, and so after all that the Send waits for: it needs no word of those steps,
// and nor do the steps behind it. What it asks of their success, the Send asks for it.
StepGraph::Transfer StepGraph::add_transfer(End&& from, End&& to, RootId root) {
    Waits& sending = from.dependencies.waits;
    localise(from.node, sending);
    if (from.node != to.node && !lost(from.node) && sending.size() <= 16) {
        erase_where(to.dependencies.waits, [&](const Wait& wait) {
            const auto same = std::find_if(sending.begin(), sending.end(), [&](const Wait& other) {
                return other.step == wait.step && has(other.kind, WaitKind::after);
            });
            if (same != sending.end()) same->kind = same->kind | wait.kind;
            return same != sending.end();
        });
    }
    Implied before{};
    for (size_t i = 0, kept = 0; i < sending.size() && kept < before.size(); ++i)
        if (has(sending[i].kind, WaitKind::after)) before[kept++] = sending[i];
    localise(to.node, to.dependencies.waits);

    const StepId send =
        add(from.node, op::Send{std::move(from.location), to.node, StepId{number(last_) + 2}, to.flags.counted},
            std::move(from.dependencies), from.flags);
    const StepId receive = add(to.node, op::Receive{std::move(to.location), from.node, to.flags.counted},
                               std::move(to.dependencies), to.flags, root);
    if (Running* found = running_.find(receive)) found->implied = before;
    return {send, receive};
}

void StepGraph::localise(NodeId node, Waits& waits) {
    merge_waits(waits);
    std::vector<std::pair<NodeId, Wait>> remote;
    erase_where(waits, [&](const Wait& wait) {
        Running* const found = running_.find(wait.step);
        if (found == nullptr) return true;
        if (found->node != node) remote.emplace_back(found->node, wait);
        return found->node != node;
    });
    if (remote.empty()) return;

    std::map<NodeId, Waits> signals;
    for (const auto& [peer, wait] : remote)
        if (!implied(wait, waits)) signals[peer].push_back(wait);
    for (auto& [peer, awaited] : signals) {
        const bool passes_failure =
            std::any_of(awaited.begin(), awaited.end(), [](const Wait& wait) { return wait.kind != WaitKind::after; });
        const StepId signal = add_transfer({peer, {}, {std::move(awaited)}}, {node, {}, {}}, RootId::none).receive;
        waits.push_back({signal, passes_failure ? WaitKind::needs : WaitKind::after});
    }
}

bool StepGraph::implied(const Wait& remote, const Waits& local) const {
    if (local.size() > 16) return false;
    for (const Wait& wait : local) {
        if (!has(wait.kind, WaitKind::after)) continue;
        for (const Wait& further : running_.find(wait.step)->implied) {
            const bool passes_failure =
                has(further.kind, WaitKind::success) && has(wait.kind, WaitKind::success | WaitKind::input);
            if (further.step == remote.step && (remote.kind == WaitKind::after || passes_failure)) return true;
        }
    }
    return false;
}

StepId StepGraph::add(NodeId node, Operation&& operation, Dependencies&& dependencies, StepFlags flags, RootId root) {
    next_id(last_);
    if (lost(node)) return last_;
    if (node != NodeId::application) last_on_ranks_ = last_;
    const uint64_t sends = bytes_sent_by(operation);
    enter(last_, node, sends, backlog_weight(sends));
    output_.emplace_back(node, last_, std::move(operation), std::move(dependencies), flags, root);
    return last_;
}

void StepGraph::enter(StepId step, NodeId node, uint64_t sends, uint64_t weight) {
    if (index_of(node) >= loads_.size()) loads_.resize(index_of(node) + 1);
    Load& load = loads_[index_of(node)];
    load.sending += sends;
    load.backlog += weight;
    if (load.backlog > most_backlog && !std::exchange(load.congested, true)) ++congested_nodes_;
    Running& running = running_.add(step);
    running.node = node;
    running.weight = static_cast<uint32_t>(weight);
    running.sends = sends;
}

void StepGraph::watch(StepId step, NodeId node, const FateRef& fate, RootId root) {
    Running* const found = running_.find(step);
    if (found == nullptr || !found->fate) {
        for (Fate* each = fate.get(); each != nullptr; each = each->command.get()) {
            ++each->unfinished;
            if (found == nullptr && lost(node)) each->note(Ending::lost, status_lost);
            else if (found == nullptr) each->note(Ending::done, CL_SUCCESS);
        }
    }
    if (found == nullptr) return;
    found->fate = fate;
    Roots& roots = found->roots;
    if (root != RootId::none && std::find(roots.begin(), roots.end(), root) == roots.end()) roots.push_back(root);
}

bool StepGraph::finish(StepId step, Ending ending, Status status, Roots& concerned) {
    Running* const found = running_.find(step);
    if (found == nullptr) return false;
    Running& ended = *found;
    Load& load = loads_[index_of(ended.node)];
    load.sending -= ended.sends;
    load.backlog -= ended.weight;
    if (load.backlog <= most_backlog * 7 / 8 && std::exchange(load.congested, false)) --congested_nodes_;

    if (ended.fate) ended.fate->note(ending, status);
    if (Fate* command = ended.fate ? ended.fate->command.get() : nullptr) {
        command->note(ending, status);
        std::vector<RootId>& undecided = command->undecided;
        if (ending == Ending::never_started) undecided.insert(undecided.end(), ended.roots.begin(), ended.roots.end());
        if (command->unfinished == 0) ended.roots.insert(ended.roots.end(), undecided.begin(), undecided.end());
    }
    for (const RootId root : ended.roots) concerned.push_back(root);
    running_.erase(step);
    return true;
}

std::vector<StepId> StepGraph::lose(NodeId node) {
    lost_.insert(node);
    std::vector<StepId> ended;
    running_.for_each([&](StepId step, const Running& state) {
        if (state.node == node) ended.push_back(step);
    });
    return ended;
}

std::optional<NodeId> StepGraph::node_of(StepId step) const {
    Running* const found = running_.find(step);
    return found == nullptr ? std::nullopt : std::optional(found->node);
}

uint64_t StepGraph::sending(NodeId node) const {
    return index_of(node) < loads_.size() ? loads_[index_of(node)].sending : 0;
}

}  // namespace flotilla
