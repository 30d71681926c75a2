#include "host/planner/step_graph.hpp"

#include <map>

namespace flotilla {

namespace {

// A small transfer's bytes wait at the receiver until it is ready, so they count towards the backlog.
uint64_t backlog_weight(uint64_t sends) { return 1 + (sends <= 64_KiB ? sends / 4_KiB : 0); }

// Leaves one wait for each step, of the kind that does all that its waits did.
void merge_waits(Waits& waits) {
    if (waits.size() < 2) return;
    std::sort(waits.begin(), waits.end(), [](const Wait& a, const Wait& b) { return a.step < b.step; });
    size_t kept = 0;
    for (const Wait& wait : waits) {
        if (waits[kept].step != wait.step) waits[++kept] = wait;
        else if (waits[kept].kind != wait.kind) waits[kept].kind = WaitKind::needs;
    }
    waits.resize(kept + 1);
}

}  // namespace

StepId StepGraph::emit(NodeId node, Operation&& operation, Waits waits, StepFlags flags) {
    Step step = localise(node, std::move(waits), flags);
    step.operation = std::move(operation);
    return add(node, std::move(step));
}

StepGraph::Transfer StepGraph::emit_transfer(End&& from, End&& to, RootId root) {
    Step send = localise(from.node, std::move(from.waits), from.flags);
    StepIds needed;
    for (const Wait& wait : send.waits)
        if (wait.kind == WaitKind::needs && needed.size() < 4) needed.push_back(wait.step);
    // What the Send needs has succeeded by the time its bytes arrive, so the Receive needs no word of it.
    if (from.node != to.node) {
        erase_where(to.waits, [&](const Wait& wait) {
            return std::find(needed.begin(), needed.end(), wait.step) != needed.end();
        });
    }
    Step receive = localise(to.node, std::move(to.waits), to.flags);

    send.operation = op::Send{std::move(from.location), to.node, StepId{number(last_) + 2}};
    receive.operation = op::Receive{std::move(to.location), from.node};
    const Transfer transfer{add(from.node, std::move(send)), add(to.node, std::move(receive), root)};
    if (const auto found = running_.find(transfer.receive); found != running_.end())
        found->second.implied = std::move(needed);
    return transfer;
}

Step StepGraph::localise(NodeId node, Waits waits, StepFlags flags) {
    Step step{.urgent = flags.urgent, .timed = flags.timed};
    merge_waits(waits);
    std::vector<std::pair<NodeId, Wait>> remote;
    erase_where(waits, [&](const Wait& wait) {
        const auto found = running_.find(wait.step);
        if (found == running_.end()) {
            if (wait.kind != WaitKind::after && step.status == CL_SUCCESS) step.status = failure(wait.step);
            return true;
        }
        if (found->second.node != node) remote.emplace_back(found->second.node, wait);
        return found->second.node != node;
    });

    std::map<NodeId, Waits> signals;
    for (const auto& [peer, wait] : remote)
        if (!implied(wait.step, waits)) signals[peer].push_back(wait);
    for (auto& [peer, awaited] : signals) {
        const bool passes_failure =
            std::any_of(awaited.begin(), awaited.end(), [](const Wait& wait) { return wait.kind != WaitKind::after; });
        const StepId signal = emit_transfer({peer, {}, std::move(awaited)}, {node}, RootId::none).receive;
        waits.push_back({signal, passes_failure ? WaitKind::needs : WaitKind::after});
    }
    step.waits = std::move(waits);
    return step;
}

bool StepGraph::implied(StepId remote, const Waits& local) const {
    if (local.size() > 16) return false;
    return std::any_of(local.begin(), local.end(), [&](const Wait& wait) {
        const StepIds& steps = running_.at(wait.step).implied;
        return wait.kind == WaitKind::needs && std::find(steps.begin(), steps.end(), remote) != steps.end();
    });
}

StepId StepGraph::add(NodeId node, Step&& step, RootId root) {
    step.id = next_id(last_);
    if (lost(node)) {
        failed_[last_] = status_lost;
        return last_;
    }
    const auto* send = std::get_if<op::Send>(&step.operation);
    const uint64_t sends = send != nullptr ? send->from.size() : 0;
    if (sends > 0) sending_[node] += sends;
    backlog_ += backlog_weight(sends);
    running_.emplace(last_, Running{node, sends});
    output_.push_back({node, std::move(step), root});
    return last_;
}

bool StepGraph::finish(StepId step, Status status) {
    const auto found = running_.find(step);
    if (found == running_.end()) return false;
    if (found->second.sends > 0) sending_[found->second.node] -= found->second.sends;
    backlog_ -= backlog_weight(found->second.sends);
    running_.erase(found);
    if (status != CL_SUCCESS) failed_[step] = status;
    return true;
}

std::vector<StepId> StepGraph::lose(NodeId node) {
    lost_.insert(node);
    std::vector<StepId> ended;
    for (const auto& [step, state] : running_)
        if (state.node == node) ended.push_back(step);
    std::sort(ended.begin(), ended.end());
    for (const StepId step : ended) finish(step, status_lost);
    return ended;
}

std::optional<NodeId> StepGraph::node_of(StepId step) const {
    const auto found = running_.find(step);
    return found == running_.end() ? std::nullopt : std::optional(found->second.node);
}

Status StepGraph::failure(StepId step) const {
    if (failed_.empty()) return CL_SUCCESS;
    const auto found = failed_.find(step);
    return found == failed_.end() ? CL_SUCCESS : found->second;
}

uint64_t StepGraph::sending(NodeId node) const {
    const auto found = sending_.find(node);
    return found == sending_.end() ? 0 : found->second;
}

}  // namespace flotilla
