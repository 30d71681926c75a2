// Keeps the clients of a pool within a device's memory together. The progress loop owns it.
//
// Each client plans within its lease, but one command may need more, and a lease that shrinks takes time to be given
// back. So an allocation for which the others leave no room waits here, while the host rank has them evict.
#pragma once
#include <list>
#include <set>

#include "compute-node/driver/native_driver.hpp"

namespace flotilla {

class MemoryGate;

// What a rank's gates share.
struct MemoryLedger {
    struct Account {
        Nanos waiting_since = 0;  // or since a waiting allocation last got its room
        size_t waiting = 0;
        bool overdrawn = false;
    };
    std::set<const MemoryGate*> gates;
    std::map<DeviceSlot, Account> accounts;
};

// Stands between one client's executor and its driver.
class MemoryGate : public Driver {
public:
    // Asks the host rank for a lease of at least so many bytes. Zero withdraws that.
    using AskForLease = std::function<void(DeviceSlot device, uint64_t bytes)>;

    MemoryGate(NativeDriver& driver, Hardware& hardware, MemoryLedger& ledger, AskForLease ask);
    MemoryGate(const MemoryGate&) = delete;
    ~MemoryGate() override;

    StreamId start(const Operation& operation, Work work) override;
    bool poll() override;

    bool can_follow(const Operation& operation, StreamId stream, bool timed) override {
        return driver_.can_follow(operation, stream, timed);
    }
    StreamId load(const Location& from, Range part, const HostBytes& to, Work work) override {
        return driver_.load(from, part, to, std::move(work));
    }
    StreamId store(const Location& to, Range part, const HostBytes& from, Work work) override {
        return driver_.store(to, part, from, std::move(work));
    }
    Reach reach(const Location& location) override { return driver_.reach(location); }
    bool move(const Location& from, const Location& to, Work work) override {
        return driver_.move(from, to, std::move(work));
    }

private:
    struct Waiting {
        op::Allocate request;
        Work work;
    };
    struct Backlog {
        std::list<Waiting> waiting;
        uint64_t bytes = 0;
        uint64_t asked = 0;
    };

    bool admits(const op::Allocate& request);
    bool admit_waiting(DeviceSlot slot, Backlog& backlog);

    NativeDriver& driver_;
    Hardware& hardware_;
    MemoryLedger& ledger_;
    AskForLease ask_;
    std::map<DeviceSlot, Backlog> backlogs_;
};

}  // namespace flotilla
