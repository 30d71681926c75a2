#include "compute-node/node/memory_gate.hpp"

namespace flotilla {

namespace {

// The others may be stopped, have pinned their memory, or wait for more themselves. Then the driver is asked after all.
constexpr Nanos patience_on_idle_device = 2000_ms;
constexpr Nanos patience_on_busy_device = 10'000_ms;

}  // namespace

MemoryGate::MemoryGate(NativeDriver& driver, Hardware& hardware, MemoryLedger& ledger, AskForLease ask)
    : driver_(driver), hardware_(hardware), ledger_(ledger), ask_(std::move(ask)) {
    ledger_.gates.insert(this);
}

MemoryGate::~MemoryGate() {
    ledger_.gates.erase(this);
    for (const auto& [slot, backlog] : backlogs_) ledger_.accounts[slot].waiting -= backlog.waiting.size();
}

bool MemoryGate::admits(const op::Allocate& request) {
    if (request.device == DeviceSlot::memory) return true;
    Device& device = hardware_.device(request.device);
    uint64_t used = 0;
    for (const MemoryGate* gate : ledger_.gates) used += gate->driver_.used(request.device);
    MemoryLedger::Account& account = ledger_.accounts[request.device];
    if (used + request.size <= device.facts().capacity) {
        account.overdrawn = false;
        return true;
    }
    if (used == driver_.used(request.device) || account.overdrawn) return true;
    const Nanos patience = device.streams().idle() ? patience_on_idle_device : patience_on_busy_device;
    account.overdrawn = account.waiting > 0 && now() - account.waiting_since > patience;
    return account.overdrawn;
}

StreamId MemoryGate::start(const Operation& operation, Work work) {
    const auto* request = std::get_if<op::Allocate>(&operation);
    if (request == nullptr || admits(*request)) return driver_.start(operation, std::move(work));
    MemoryLedger::Account& account = ledger_.accounts[request->device];
    if (account.waiting++ == 0) account.waiting_since = now();
    Backlog& backlog = backlogs_[request->device];
    backlog.bytes += request->size;
    backlog.waiting.push_back({*request, std::move(work)});
    return StreamId::none;
}

bool MemoryGate::admit_waiting(DeviceSlot slot, Backlog& backlog) {
    bool any = false;
    for (; !backlog.waiting.empty() && admits(backlog.waiting.front().request); any = true) {
        const Waiting admitted = std::move(backlog.waiting.front());
        backlog.waiting.pop_front();
        backlog.bytes -= admitted.request.size;
        MemoryLedger::Account& account = ledger_.accounts[slot];
        --account.waiting;
        account.waiting_since = now();
        try {
            driver_.start(admitted.request, admitted.work);
        } catch (const Error& error) {
            admitted.work.done({.status = error.status(), .reason = error.what(), .refused = true});
        }
    }
    return any;
}

bool MemoryGate::poll() {
    bool active = false;
    for (auto& [slot, backlog] : backlogs_) {
        active = admit_waiting(slot, backlog) || active;
        const uint64_t needed = backlog.waiting.empty() ? 0 : driver_.used(slot) + backlog.bytes;
        if (std::exchange(backlog.asked, needed) == needed) continue;
        ask_(slot, needed);
        active = true;
    }
    return driver_.poll() || active;
}

}  // namespace flotilla
