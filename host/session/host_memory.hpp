// Keeps the roots that have a HostCopy right wherever OpenCL synchronises. Guarded by the session's lock.
//
// What the host has changed is *published* when a command that uses those bytes is planned. What a command may write is
// then *owed* to the host, and is *delivered* only once a call is to reveal that command's completion. So launches with
// no wait between them move nothing. A command that needs the two in another order is postponed for some steps.
#pragma once
#include <list>

#include "host/planner/planner.hpp"
#include "host/session/host_copy.hpp"
#include "host/session/session.hpp"

namespace flotilla {

namespace survival {
class Survivor;
}

class HostMemory {
public:
    // The commands whose completion a call reveals. Of those that had completed by some turn, they are the lane's own,
    // or any if the lane has ever waited for another.
    struct Horizon {
        LaneId lane = LaneId::none;
        bool joined = false;
        uint64_t turn = UINT64_MAX;
    };

    explicit HostMemory(Planner& planner) : planner_(planner) {}

    // Most programs never have such a root. This alone may be called without the lock.
    bool in_use() const { return in_use_; }

    void add(RootId root, const RootShape& shape, std::unique_ptr<HostCopy> copy);
    // Call it before the planner releases the root. What is owed of a buffer sets out now.
    void release(RootId root);

    // For a command whose tasks have passed the planner's check. Gives the steps that must end before it is tried
    // again, or none if it is to be planned now. `predecessors` gives those that end with the commands before it, if
    // a kernel is among them. Throws Error if there is no memory.
    StepIds prepare(const CommandRef& command, std::vector<Task>& tasks, const std::function<StepIds()>& predecessors);
    void step_finished(const Outcome& outcome);

    // While the survivor has the program paused, deliveries are put off until resume().
    void serve(survival::Survivor& survivor) { survivor_ = &survivor; }
    void resume(bool repeated);
    // Sends what is owed of a buffer on its way, and tells whether all of it has arrived.
    bool settle(RootId root);

    // For a wait that is beginning: has the bytes of the lane's commands up to this one follow at their heels.
    void expect(LaneId lane, uint64_t last_command);
    // Starts the deliveries that the horizon needs.
    void collect(const Horizon& horizon);
    // Whether they have ended. The first that has failed, though its command had not, leaves its error in `failure`.
    bool delivered(const Horizon& horizon, Status& failure);

private:
    struct Hosted;
    using HostedRef = std::shared_ptr<Hosted>;
    struct Delivery {
        HostedRef hosted;
        Region bytes;
        uint64_t number = 0;
        bool repeated = false;
        Status status = CL_SUCCESS;  // of its steps, if they ended in a pause
        uint64_t logged_at = 0;      // by the survivor
    };
    struct Hosted {
        RootId root{};
        std::unique_ptr<HostCopy> copy;  // until the root is released and its last delivery has ended
        bool own_addresses = false;      // it is SVM or USM, which other roots and plain transfers never name
        std::optional<ResidencySetId> set;
        bool released = false;
        bool mapped = false;  // ever
        bool lent = false;

        Region owed;  // and not yet on its way
        Region lost;
        Status loss = CL_SUCCESS;
        Few<StepId, 1> deliveries;
        // Later commands of an in-order lane need no debt for bytes that it owes already.
        LaneId debtor = LaneId::none;
        Region owed_by_debtor;

        // What launches have used since none was unfinished.
        CommandRef last_launch;
        Region launched;
    };
    struct Debt {
        CommandRef writer;
        HostedRef hosted;
        Region bytes;
        uint64_t last_delivery = 0;  // that can have some of the bytes; zero until they are collected
    };
    // What a command does with one root.
    struct Use {
        HostedRef hosted;
        Region touched;
        Region written;
        Region certain;
        Region replaced;  // by the host, whatever it was before
    };
    struct Uses;

    void forget_if_idle(const HostedRef& hosted);
    Uses uses_of(std::vector<Task>& tasks);
    static bool starts_late(const Use& use);
    bool may_be_spoiled(const Hosted& hosted) const;
    void publish(const Use& use, StepIds& waits);
    void clear_addresses(Range addresses, const Hosted* except, StepIds& waits);
    void clear_debts(const HostedRef& hosted, const Region& bytes, StepIds& waits);
    // deliveries.cpp
    void owe(const CommandRef& command, const Use& use);
    void collect(Debt& debt);
    void collect(const HostedRef& hosted, const Region& bytes);
    void start(Delivery&& delivery);
    void retry(Delivery&& delivery, Status status);
    static void give_up(const Delivery& delivery, Status status);
    static bool reveals(const Horizon& horizon, const Debt& debt);

    Planner& planner_;
    std::atomic<bool> in_use_ = false;
    std::unordered_map<RootId, HostedRef> roots_;
    std::map<ResidencySetId, std::map<RootId, HostedRef>> sets_;
    IntervalMap<std::vector<HostedRef>> by_address_;  // buffers and images, which may overlap
    std::map<LaneId, std::list<Debt>> debts_;
    std::unordered_map<StepId, Delivery> deliveries_;
    uint64_t last_delivery_ = 1;
    survival::Survivor* survivor_ = nullptr;
    std::vector<StepId> put_off_;  // deliveries whose steps do not exist
};

}  // namespace flotilla
