#include "runtime/exec/receiver.hpp"
#include "runtime/exec/blocks.hpp"

namespace flotilla {

void Receiver::start(StepId step, const op::Receive& receive, const msg::Offer& offer) {
    const Reach reach = context_.driver.reach(receive.to);
    incoming_[step] = {&receive, offer, !context_.port.shares_memory(receive.from)};
    if (!take_in_place(step, reach)) {
        incoming_.at(step).left = {0, receive.to.size()};
        begin_leg(step);
    }
    finish_if_done(step);
    grant_slots();
}

// The ways that need no slots.
bool Receiver::take_in_place(StepId step, const Reach& reach) {
    Incoming& incoming = incoming_.at(step);
    const op::Receive& receive = *incoming.receive;
    const msg::Offer& offer = incoming.offer;
    const Range whole{0, receive.to.size()};
    if (offer.source && reach.window && offer.source->memory.token == reach.window->memory.token &&
        offer.source->offset == reach.window->offset)
        return true;  // both ends are the same memory
    if (incoming.networked) return false;

    if (offer.source && (reach.addressable || offer.source->pinnable)) {
        const auto memory = std::make_shared<SharedRef>();
        const auto copy = [&](Work work) {
            *memory = context_.peers.open(*offer.source, whole.size());
            std::byte* from = (*memory)->part(offer.source->offset, whole.size()).data();
            context_.driver.store(receive.to, whole, {from, offer.source->pinnable ? *memory : nullptr},
                                  std::move(work));
        };
        store(step, copy, [memory] {});
        return true;
    }

    if (offer.own && receive.from == context_.self) {
        bool moved = true;
        store(
            step, [&](Work work) { moved = context_.driver.move(*offer.own, receive.to, std::move(work)); }, [] {});
        if (moved) return true;
        --incoming.stores;
    }

    // No rank writes straight into another's storage: were it to freeze and wake up, it would do so much later.
    const bool with_application = receive.from == NodeId::application || context_.self == NodeId::application;
    if (!with_application || !reach.window || !(offer.addressable || reach.window->pinnable)) return false;
    incoming.granted[0] = {whole};
    context_.port.send(receive.from, msg::Grant{offer.send, whole, reach.window});
    return true;
}

void Receiver::begin_leg(StepId step) {
    Incoming& incoming = incoming_.at(step);
    const op::Receive& receive = *incoming.receive;
    GpuDirect* const gpu = context_.port.gpu_direct();
    const bool between_ranks = receive.from != NodeId::application && receive.from != context_.self;
    incoming.leg = gpu != nullptr && between_ranks
                       ? gpu->choose(receive.to, receive.from, incoming.offer, incoming.left.size())
                       : GpuDirect::Leg{incoming.left.size()};
    incoming.leg_began = incoming.leg.measured ? now() : 0;
    const Range part = Range::sized(incoming.left.begin, incoming.leg.size);

    if (const std::optional<GpuWindow>& source = incoming.offer.exported; source && incoming.leg.direct) {
        const GpuWindow window{source->memory, slice(source->blocks, part)};
        return store(
            step, [&](Work work) { gpu->pull(receive.from, window, receive.to, part, std::move(work)); }, [] {});
    }
    // A GPU copies a slot in next to no time, so there is nothing to gain from smaller chunks.
    const TransferTuning& tuning = context_.tuning;
    const uint64_t largest = incoming.networked ? tuning.network_chunk : slot_size;
    incoming.chunk_size =
        incoming.leg.direct ? slot_size
                            : std::min(std::max(round_down(part.size() / 8, chunk_unit), tuning.least_chunk), largest);
    incoming.ungranted = part;
    queue_of(incoming).emplace(part.size(), step);
}

// Tells whether another leg follows.
bool Receiver::end_leg(StepId step) {
    Incoming& incoming = incoming_.at(step);
    const NodeId from = incoming.receive->from;
    if (incoming.left.empty() || incoming.result.status != CL_SUCCESS) return false;
    if (GpuDirect::Leg& leg = incoming.leg; !std::exchange(incoming.again, false)) {
        incoming.left.begin += leg.size;
        if (leg.measured) context_.port.gpu_direct()->record(from, incoming.offer, leg, now() - incoming.leg_began);
        if (!leg.why.empty()) {
            control::LinkWays& ways = context_.traffic.ways[from];
            (leg.direct ? ways.direct : ways.through_host) += leg.size;
            ways.why = std::move(leg.why);
        }
    }
    if (!incoming.left.empty() && context_.lost.contains(from)) note(step, {status_lost});
    return !incoming.left.empty() && incoming.result.status == CL_SUCCESS;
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
    msg::Grant grant{incoming.offer.send, part, std::nullopt, slot, incoming.leg.direct};
    if (grant.direct && networked) {
        try {
            context_.port.gpu_direct()->expect_payload(incoming.receive->to, slot);
            grant.slot |= on_gpu;
        } catch (const Error& error) {
            slots_.give_back(slot);
            fall_back(step, error.what());
            finish_if_done(step);
            return true;
        }
    }
    incoming.granted[part.begin] = {part, slot};
    const SharedRef& staging = context_.port.staging();
    if (networked) ++on_network_;
    else if (!grant.direct) grant.target = Window{staging->name(), slot, true};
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
    if (!filled.declined.empty()) {
        expect(incoming.leg.direct, "a way was declined that was not asked for");
        fall_back(filled.receive, text("rank {}: {}", number(from), filled.declined));
    }
    if (chunk.slot && filled.status == CL_SUCCESS && filled.declined.empty())
        store_chunk(filled.receive, chunk, filled);
    else if (chunk.slot) slots_.give_back(*chunk.slot);
    finish_if_done(filled.receive);
    grant_slots();
}

void Receiver::store_chunk(StepId step, const Chunk& chunk, const msg::Filled& filled) {
    const Incoming& incoming = incoming_.at(step);
    const op::Receive& receive = *incoming.receive;
    const bool pulls = incoming.leg.direct && !incoming.networked;
    expect(pulls == filled.packed.has_value(), "a chunk came another way than it was granted");
    const SharedRef& staging = context_.port.staging();
    const auto begin = [&](Work work) {
        GpuDirect* const gpu = context_.port.gpu_direct();
        if (pulls) gpu->pull(receive.from, *filled.packed, receive.to, chunk.part, std::move(work));
        else if (incoming.leg.direct) gpu->unpack(*chunk.slot, receive.to, chunk.part, std::move(work));
        else context_.driver.store(receive.to, chunk.part, {staging->data() + *chunk.slot, staging}, std::move(work));
    };
    store(step, begin, [this, own = *chunk.slot, pulls, from = receive.from, theirs = filled.slot, staging] {
        slots_.give_back(own);
        if (pulls && !context_.lost.contains(from)) context_.port.send(from, msg::Drained{theirs});
    });
}

void Receiver::store(StepId step, const std::function<void(Work)>& begin, const std::function<void()>& release) {
    const auto stored = [this, step, release](const WorkResult& result) {
        Incoming& incoming = incoming_.at(step);
        --incoming.stores;
        release();
        if (result.status != CL_SUCCESS && incoming.leg.direct) fall_back(step, result.reason);
        else note(step, result);
    };
    const auto done = [this, step, stored](const WorkResult& result) {
        stored(result);
        finish_if_done(step);
        grant_slots();
    };
    ++incoming_.at(step).stores;
    try {
        begin({.done = done});
    } catch (const Error& error) {
        stored(failure_of(error));
    }
}

// The sender keeps its bytes until they are taken, so the whole leg can go again.
void Receiver::fall_back(StepId step, const std::string& why) {
    Incoming& incoming = incoming_.at(step);
    context_.port.gpu_direct()->give_up(incoming.receive->from, why);
    incoming.again = true;
    stop_granting(step);
}

void Receiver::stop_granting(StepId step) {
    Incoming& incoming = incoming_.at(step);
    queue_of(incoming).erase({incoming.ungranted.size(), step});
    incoming.ungranted = {};
}

void Receiver::note(StepId step, const WorkResult& result) {
    Incoming& incoming = incoming_.at(step);
    if (result.status == CL_SUCCESS || incoming.result.status != CL_SUCCESS) return;
    incoming.result = {result.status, result.reason};
    stop_granting(step);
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
    for (;; begin_leg(step)) {
        if (!incoming.ungranted.empty() || !incoming.granted.empty() || incoming.stores > 0) return;
        if (!end_leg(step)) break;
    }
    const Incoming ended = std::move(incoming_.extract(step).mapped());
    const NodeId from = ended.receive->from;
    if (!context_.lost.contains(from)) context_.port.send(from, msg::Taken{ended.offer.send});
    if (ended.result.status == CL_SUCCESS)
        context_.count(from, ended.receive->to.size(), context_.traffic.from_application, context_.traffic.from_nodes);
    context_.finished(step, ended.result);
}

}  // namespace flotilla
