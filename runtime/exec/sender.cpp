#include "runtime/exec/sender.hpp"

#include "runtime/base/log.hpp"

namespace flotilla {

void Sender::start(StepId step, const op::Send& send) {
    if (context_.lost.contains(send.to)) return context_.finished(step, {});
    Reach reach = context_.driver.reach(send.from);
    Outgoing& outgoing = outgoing_[step] = {&send, std::move(reach.lent)};
    msg::Offer offer{send.receive, step, reach.addressable, {}, send.from.size()};
    if (context_.port.shares_memory(send.to)) offer.source = reach.window;
    else if (context_.port.lends_windows()) outgoing.window = reach.window;

    GpuDirect* const gpu = context_.port.gpu_direct();
    if (send.to == context_.self) offer.own = send.from;
    else if (gpu == nullptr) offer.indirect = "the sender has no GPU";
    else if (send.to != NodeId::application) outgoing.on_gpu = gpu->offer(send.from, send.to, offer);

    // The client may be gone before word comes that the bytes were taken.
    context_.count(send.to, send.from.size(), context_.traffic.to_application, context_.traffic.to_nodes);
    context_.port.send(send.to, std::move(offer));
}

Sender::Outgoing* Sender::find(NodeId from, StepId step) {
    const auto found = outgoing_.find(step);
    return found != outgoing_.end() && found->second.send->to == from && found->second.wanted ? &found->second
                                                                                              : nullptr;
}

void Sender::handle(NodeId from, const msg::Grant& grant) {
    Outgoing* outgoing = find(from, grant.send);
    expect(outgoing != nullptr, "room was granted for step {}, which offers nothing", number(grant.send));
    expect(!grant.part.empty() && grant.part.end <= outgoing->send->from.size(), "a grant lies outside its transfer");
    expect(!grant.target || context_.port.shares_memory(from), "a grant names memory that is not shared");
    expect(!grant.direct || (!grant.target && from != NodeId::application && context_.port.gpu_direct() != nullptr),
           "a grant asks for a way that was not offered");
    if (grant.target) return fill(*outgoing, grant, 0);
    expect(grant.part.size() <= slot_size, "a grant is larger than a slot");
    if (outgoing->window)
        return context_.port.send(NodeId::host,
                                  msg::Lend{from, outgoing->send->receive, grant.part, *outgoing->window, grant.slot});
    if (const Lent& lent = grant.direct ? outgoing->on_gpu : outgoing->lent)
        return context_.port.send(from, msg::Filled{outgoing->send->receive, grant.part.begin},
                                  {static_cast<uint32_t>(grant.part.size()), no_slot, grant.slot},
                                  Lent(lent, lent.get() + grant.part.begin));
    backlog_.push_back(grant);
    serve_backlog();
}

void Sender::serve_backlog() {
    while (!backlog_.empty() && !slots_.empty()) {
        const msg::Grant grant = backlog_.front();
        backlog_.pop_front();
        const auto found = outgoing_.find(grant.send);
        if (found == outgoing_.end() || !found->second.wanted) continue;
        if (grant.direct) pack(found->second, grant, slots_.take());
        else fill(found->second, grant, slots_.take());
    }
}

void Sender::fill(Outgoing& outgoing, const msg::Grant& grant, uint32_t slot) {
    ++outgoing.loads;
    try {
        const SharedRef memory =
            grant.target ? context_.peers.open(*grant.target, grant.part.size()) : context_.port.staging();
        const HostBytes to{memory->part(grant.target ? grant.target->offset : slot, grant.part.size()).data(),
                           !grant.target || grant.target->pinnable ? memory : nullptr};
        const auto done = [this, grant, slot, memory](const WorkResult& result) {
            filled(grant, slot, result);
            serve_backlog();
        };
        context_.driver.load(outgoing.send->from, grant.part, to, {.done = done});
    } catch (const Error& error) {
        filled(grant, slot, failure_of(error));
    }
}

void Sender::pack(Outgoing& outgoing, const msg::Grant& grant, uint32_t slot) {
    const op::Send& send = *outgoing.send;
    const auto packed = std::make_shared<GpuDirect::Packed>();
    const auto done = [this, grant, slot, packed](const WorkResult& result) {
        filled(grant, slot, result, std::move(*packed));
        serve_backlog();
    };
    try {
        *packed = context_.port.gpu_direct()->pack(send.from, grant.part, slot, send.to, {.done = done});
        ++outgoing.loads;
    } catch (const Error& error) {
        slots_.give_back(slot);
        context_.port.send(send.to,
                           msg::Filled{.receive = send.receive, .part = grant.part.begin, .declined = error.what()});
    }
}

void Sender::filled(const msg::Grant& grant, uint32_t slot, const WorkResult& result, GpuDirect::Packed packed) {
    Outgoing& outgoing = outgoing_.at(grant.send);
    const op::Send& send = *outgoing.send;
    --outgoing.loads;
    if (outgoing.status == CL_SUCCESS) outgoing.status = result.status;
    const bool good = outgoing.wanted && result.status == CL_SUCCESS;
    msg::Filled news{.receive = send.receive, .part = grant.part.begin, .status = result.status, .slot = slot};
    Payload payload;
    if (!grant.target && good) {
        if (packed.window) news.packed = std::move(packed.window);
        else payload = {static_cast<uint32_t>(grant.part.size()), slot, grant.slot};
        draining_[slot] = send.to;
    } else if (!grant.target) {
        slots_.give_back(slot);
    }
    if (!result.reason.empty()) log(LogLevel::error, "a transfer failed: {}", result.reason);
    if (outgoing.wanted) context_.port.send(send.to, std::move(news), payload, std::move(packed.address));
    finish_if_done(grant.send);
}

void Sender::handle(NodeId from, const msg::Taken& taken) {
    Outgoing* outgoing = find(from, taken.send);
    expect(outgoing != nullptr, "step {} was taken, but offers nothing", number(taken.send));
    outgoing->wanted = false;
    finish_if_done(taken.send);
}

void Sender::handle(const msg::Drained& drained) {
    if (draining_.erase(drained.slot) == 0) return;
    slots_.give_back(drained.slot);
    serve_backlog();
}

void Sender::lose(NodeId node) {
    std::vector<StepId> ended;
    for (auto& [step, outgoing] : outgoing_) {
        if (outgoing.send->to != node) continue;
        outgoing.wanted = false;
        ended.push_back(step);
    }
    for (const StepId step : ended) finish_if_done(step);
    std::erase_if(draining_, [&](const auto& entry) {
        if (entry.second == node) slots_.quarantine(entry.first);
        return entry.second == node;
    });
    serve_backlog();
}

void Sender::finish_if_done(StepId step) {
    const Outgoing& outgoing = outgoing_.at(step);
    if (outgoing.wanted || outgoing.loads > 0) return;
    const Status status = outgoing.status;
    outgoing_.erase(step);
    context_.finished(step, {status});
}

}  // namespace flotilla
