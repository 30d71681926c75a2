#include "runtime/exec/receiver.hpp"

namespace flotilla {

void Receiver::start(StepId step, const op::Receive& receive, const msg::Offer& offer) {
    const Range whole{0, receive.to.size()};
    const Reach reach = context_.driver.reach(receive.to);
    const bool shared = context_.port.shares_memory(receive.from);
    Incoming& incoming = incoming_[step] = {&receive, offer.send, !shared};

    if (offer.source && reach.window && offer.source->memory.token == reach.window->memory.token &&
        offer.source->offset == reach.window->offset)
        return finish_if_done(step);  // both ends are the same memory
    if (shared && offer.source && (reach.addressable || offer.source->pinnable)) {
        try {
            const SharedRef memory = context_.peers.open(*offer.source, whole.size());
            std::byte* from = memory->part(offer.source->offset, whole.size()).data();
            store(step, {whole}, memory, {from, offer.source->pinnable ? memory : nullptr});
        } catch (const Error& error) {
            note(step, failure_of(error));
        }
        return finish_if_done(step);
    }
    // No rank writes straight into another's storage: were it to freeze and wake up, it would do so much later.
    const bool with_application = receive.from == NodeId::application || context_.self == NodeId::application;
    if (shared && with_application && reach.window && (offer.addressable || reach.window->pinnable)) {
        incoming.granted[0] = {whole};
        return context_.port.send(receive.from, msg::Grant{offer.send, whole, reach.window});
    }

    const TransferTuning& tuning = context_.tuning;
    const uint64_t largest = shared ? slot_size : tuning.network_chunk;
    incoming.chunk_size = std::min(std::max(round_down(whole.size() / 8, chunk_unit), tuning.least_chunk), largest);
    incoming.ungranted = whole;
    queue_of(incoming).emplace(whole.size(), step);
    grant_slots();
}

void Receiver::grant_slots() {
    while (grant_next(network_queue_, true) || grant_next(shared_queue_, false)) continue;
}

bool Receiver::grant_next(std::set<Priority>& queue, bool networked) {
    if (queue.empty() || slots_.empty() || (networked && on_network_ >= context_.tuning.network_chunks)) return false;
    // Two chunks keep a sender busy. The rest go to another, since this one may be serving others too.
    auto next = queue.begin();
    if (networked && queue.size() > 1 && incoming_.at(next->second).granted.size() >= 2) ++next;
    const StepId step = queue.extract(next).value().second;
    Incoming& incoming = incoming_.at(step);
    const Range part = Range::sized(incoming.ungranted.begin, std::min(incoming.chunk_size, incoming.ungranted.size()));
    incoming.ungranted.begin = part.end;
    if (!incoming.ungranted.empty()) queue.emplace(incoming.ungranted.size(), step);

    const uint32_t slot = slots_.take();
    incoming.granted[part.begin] = {part, slot};
    msg::Grant grant{incoming.send, part, std::nullopt, slot};
    const SharedRef& staging = context_.port.staging();
    if (networked) ++on_network_;
    else grant.target = Window{staging->name(), slot, true};
    context_.port.send(incoming.receive->from, grant);
    return true;
}

void Receiver::handle(NodeId from, const msg::Filled& filled) {
    const auto found = incoming_.find(filled.receive);
    expect(
        found != incoming_.end() && found->second.receive->from == from && found->second.granted.contains(filled.part),
        "a chunk of step {} came without a grant", number(filled.receive));
    Incoming& incoming = found->second;
    const Chunk chunk = incoming.granted.extract(filled.part).mapped();
    if (incoming.networked) --on_network_;
    note(filled.receive, {filled.status});
    if (chunk.slot) {
        const SharedRef& staging = context_.port.staging();
        if (filled.status == CL_SUCCESS)
            store(filled.receive, chunk, staging, {staging->data() + *chunk.slot, staging});
        else slots_.give_back(*chunk.slot);
    }
    finish_if_done(filled.receive);
    grant_slots();
}

void Receiver::store(StepId step, const Chunk& chunk, const SharedRef& memory, const HostBytes& from) {
    Incoming& incoming = incoming_.at(step);
    const auto stored = [this, step, chunk, memory](const WorkResult& result) {
        --incoming_.at(step).stores;
        if (chunk.slot) slots_.give_back(*chunk.slot);
        note(step, result);
    };
    const auto done = [this, step, stored](const WorkResult& result) {
        stored(result);
        finish_if_done(step);
        grant_slots();
    };
    ++incoming.stores;
    try {
        context_.driver.store(incoming.receive->to, chunk.part, from, {.done = done});
    } catch (const Error& error) {
        stored(failure_of(error));
    }
}

void Receiver::note(StepId step, const WorkResult& result) {
    Incoming& incoming = incoming_.at(step);
    if (result.status == CL_SUCCESS || incoming.result.status != CL_SUCCESS) return;
    incoming.result = {result.status, result.reason};
    queue_of(incoming).erase({incoming.ungranted.size(), step});
    incoming.ungranted = {};
}

void Receiver::lose(NodeId node) {
    std::vector<StepId> ended;
    for (auto& [step, incoming] : incoming_) {
        if (incoming.receive->from != node || (incoming.granted.empty() && incoming.ungranted.empty())) continue;
        for (const auto& [first, chunk] : incoming.granted) {
            if (chunk.slot) slots_.quarantine(*chunk.slot);
            if (incoming.networked) --on_network_;
        }
        incoming.granted.clear();
        note(step, {status_lost});
        ended.push_back(step);
    }
    for (const StepId step : ended) finish_if_done(step);
    grant_slots();
}

void Receiver::finish_if_done(StepId step) {
    const Incoming& incoming = incoming_.at(step);
    if (!incoming.ungranted.empty() || !incoming.granted.empty() || incoming.stores > 0) return;
    const Incoming ended = std::move(incoming_.extract(step).mapped());
    const NodeId from = ended.receive->from;
    if (!context_.lost.contains(from)) context_.port.send(from, msg::Taken{ended.send});
    if (ended.result.status == CL_SUCCESS)
        context_.count(from, ended.receive->to.size(), context_.traffic.from_application, context_.traffic.from_nodes);
    context_.finished(step, ended.result);
}

}  // namespace flotilla
