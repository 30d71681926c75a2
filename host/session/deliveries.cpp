// HostMemory's part that brings the program what commands have written.
#include "host/session/command_graph.hpp"
#include "host/session/host_memory.hpp"
#include "host/session/survival/survivor.hpp"
#include "runtime/base/log.hpp"

namespace flotilla {

void HostMemory::owe(const CommandRef& command, const Use& use) {
    Hosted& hosted = *use.hosted;
    hosted.owed |= use.written;
    hosted.lost = hosted.lost - use.written;
    if (command->ordered_in == LaneId::none || command->ordered_in != hosted.debtor) hosted.owed_by_debtor = {};
    hosted.debtor = command->ordered_in;
    Region added = use.written - hosted.owed_by_debtor;
    if (added.empty()) return;
    hosted.owed_by_debtor |= added;
    debts_[command->lane->id].push_back({command, use.hosted, std::move(added)});
}

// The bytes come as the latest command that was planned leaves them, which the program cannot tell from a quick device.
void HostMemory::collect(const HostedRef& hosted, const Region& bytes) {
    const Region due = bytes & hosted->owed;
    if (due.empty()) return;
    hosted->owed = hosted->owed - due;
    hosted->owed_by_debtor = hosted->owed_by_debtor - due;
    start({hosted, due, ++last_delivery_});
}

void HostMemory::collect(Debt& debt) {
    if (debt.last_delivery != 0) return;
    collect(debt.hosted, debt.bytes);
    debt.last_delivery = last_delivery_;
}

void HostMemory::start(Delivery&& delivery) {
    if (survivor_ != nullptr && !survivor_->end().empty()) return give_up(delivery, status_lost);
    const bool paused = survivor_ != nullptr && survivor_->paused();
    const StepId arrival =
        paused ? planner_.graph().reserve(1) : planner_.fetch_to_mirror(delivery.hosted->root, delivery.bytes);
    if (paused) put_off_.push_back(arrival);
    else if (survivor_ != nullptr) delivery.logged_at = survivor_->note_departure();
    delivery.hosted->deliveries.push_back(arrival);
    deliveries_.emplace(arrival, std::move(delivery));
}

void HostMemory::give_up(const Delivery& delivery, Status status) {
    delivery.hosted->copy->give_up(delivery.bytes);
    delivery.hosted->lost |= delivery.bytes;
    delivery.hosted->loss = status;
}

// It may have counted on a command that never started, and the directory knows better by now.
void HostMemory::retry(Delivery&& delivery, Status status) {
    if (!delivery.hosted->released && !std::exchange(delivery.repeated, true)) start(std::move(delivery));
    else give_up(delivery, status);
}

void HostMemory::resume(bool repeated) {
    for (const StepId step : std::exchange(put_off_, {})) {
        Delivery delivery = std::move(deliveries_.extract(step).mapped());
        const HostedRef hosted = delivery.hosted;
        erase_where(hosted->deliveries, [&](StepId other) { return other == step; });
        if (const Status status = std::exchange(delivery.status, CL_SUCCESS); repeated || status == CL_SUCCESS)
            start(std::move(delivery));
        else retry(std::move(delivery), status);
        forget_if_idle(hosted);
    }
}

bool HostMemory::settle(RootId root) {
    const auto found = roots_.find(root);
    if (found == roots_.end()) return true;
    if (const HostedRef& hosted = found->second; !hosted->own_addresses) collect(hosted, hosted->owed);
    return found->second->deliveries.empty();
}

void HostMemory::step_finished(const Outcome& outcome) {
    if (deliveries_.empty()) return;
    auto entry = deliveries_.extract(outcome.step);
    if (entry.empty()) return;
    Delivery& delivery = entry.mapped();
    const HostedRef kept = delivery.hosted;
    Hosted& hosted = *kept;
    erase_where(hosted.deliveries, [&](StepId step) { return step == outcome.step; });
    if (survivor_ != nullptr && survivor_->paused()) {
        delivery.status = outcome.status;
        return start(std::move(delivery));
    }
    if (outcome.status == CL_SUCCESS) {
        Region unsettled = hosted.owed;
        for (const StepId other : hosted.deliveries) unsettled |= deliveries_.at(other).bytes;
        if (survivor_ != nullptr) survivor_->note_arrival(delivery.logged_at, hosted.root, delivery.bytes - unsettled);
        hosted.copy->deliver(delivery.bytes, unsettled);
    } else {
        retry(std::move(delivery), outcome.status);
    }
    forget_if_idle(kept);
}

void HostMemory::expect(LaneId lane, uint64_t last_command) {
    const auto debts = debts_.find(lane);
    if (debts == debts_.end()) return;
    for (Debt& debt : debts->second) {
        if (debt.writer->number > last_command) break;
        collect(debt);
    }
}

bool HostMemory::reveals(const Horizon& horizon, const Debt& debt) {
    return debt.writer->complete() && debt.writer->revealed.turn <= horizon.turn;
}

void HostMemory::collect(const Horizon& horizon) {
    for (auto& [lane, debts] : debts_) {
        if (!horizon.joined && lane != horizon.lane) continue;
        for (Debt& debt : debts) {
            if (reveals(horizon, debt)) collect(debt);
            else if (debt.writer->ordered_in != LaneId::none) break;
        }
    }
}

bool HostMemory::delivered(const Horizon& horizon, Status& failure) {
    for (auto lane = debts_.begin(); lane != debts_.end();) {
        std::list<Debt>& debts = lane->second;
        for (auto debt = debts.begin(); (horizon.joined || lane->first == horizon.lane) && debt != debts.end();) {
            if (!reveals(horizon, *debt)) {
                if (debt->writer->ordered_in != LaneId::none) break;
                ++debt;
                continue;
            }
            const Hosted& hosted = *debt->hosted;
            for (const StepId step : hosted.deliveries) {
                const Delivery& delivery = deliveries_.at(step);
                if (delivery.number <= debt->last_delivery && overlap(delivery.bytes, debt->bytes)) return false;
            }
            if (Command& writer = *debt->writer; writer.status == CL_COMPLETE && overlap(hosted.lost, debt->bytes)) {
                log(LogLevel::notice, "what command {} wrote was lost or spoiled before it reached the host's memory",
                    writer.number);
                writer.loss = hosted.loss;
                if (failure == CL_SUCCESS) failure = hosted.loss;
            }
            debt = debts.erase(debt);
        }
        lane = debts.empty() ? debts_.erase(lane) : std::next(lane);
    }
    return true;
}

}  // namespace flotilla
