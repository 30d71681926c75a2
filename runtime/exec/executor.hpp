// Runs one client's steps on one node: a compute rank, or the application itself. It has no thread and never blocks;
// one thread at a time feeds it and calls poll(). After a ProtocolError it may only be destroyed, once its driver is
// idle.
#pragma once
#include <unordered_map>

#include "runtime/exec/receiver.hpp"
#include "runtime/exec/sender.hpp"

namespace flotilla {

class Executor {
public:
    // `urgent` is false while nobody but the next step is likely to be waiting for this one.
    using Report = std::function<void(const Step& step, Outcome&& outcome, bool urgent)>;

    Executor(NodeId self, Driver& driver, Port& port, Report report, TransferTuning tuning = {});
    Executor(const Executor&) = delete;

    // Steps come in the order of their ids.
    void add(Step&& step);
    void add(msg::Steps&& batch);
    // Takes a message of a transfer. False for any other.
    bool handle(NodeId from, Message& message);
    // Fails whatever needs that node, now and later.
    void lose(NodeId node);
    // Starts steps that the calls above have made ready, and tells whether there were any to look at.
    bool start_ready();
    // The same, after it has taken the driver's reports. Call it until it gives false.
    bool poll();
    // Lets go of what is no longer needed. Call it a few times a second.
    void tidy() { context_.peers.sweep(); }

    // The mapping that its transfers use. Throws Error if the owner is gone.
    SharedRef memory_of_peer(const SharedName& name) { return context_.peers.open(name); }

    // Whether a wait for the step can still mean anything.
    bool remembers(StepId step) const { return steps_.contains(step) || failed_.contains(step); }
    size_t unfinished() const { return steps_.size(); }
    // Steps that were not done, and that a later one may still name.
    size_t remembered_failures() const { return failed_.size(); }
    const control::Traffic& traffic() const { return context_.traffic; }
    uint64_t kernels_on(DeviceSlot device) const;  // unfinished
    std::vector<const Step*> oldest(size_t count) const;
    // Such as "step 7 (kernel) waits for step 5 (receive from rank 2)".
    std::string describe(const Step& step) const;

private:
    // What a step that is not done means for those that wait for it.
    struct Failure {
        Status status = CL_SUCCESS;
        Content content = Content::absent;
    };
    struct Live {
        Step step;
        Few<std::pair<Live*, WaitKind>, 2> dependents;  // that come after it
        Few<std::pair<StepId, WaitKind>, 1> observers;  // that only its failure concerns, and that may end first
        uint32_t blockers = 0;                          // unfinished steps that it waits for
        uint32_t unstarted = 0;                         // those of them that the driver does not have yet
        bool started = false;
        bool prevented = false;  // by the failure of a step whose success it needs
        bool touched = false;    // the driver has work of it, or had
        bool offered = false;    // a large transfer, which the sender has taken over
        bool followed = false;   // another step is behind it in its stream
        bool in_line = false;    // a Join that stands in a stream, of which the driver knows nothing
        bool watched = false;    // such a Join that others than its follower wait for, or one before it
        StreamId stream = StreamId::none;
        Nanos started_at = 0;
        Bytes parcel;
    };
    struct Arrival {
        NodeId from{};
        std::variant<msg::Parcel, msg::Offer> content;
    };

    void arrive(StepId receive, Arrival&& arrival);
    void enlist(const Live& live);
    void consider(Live& live);
    Live* stream_tail(const Live& live);
    void join_stream(Live& live, Live& tail);
    void enter_stream(Live& live, StreamId stream);
    void start(Live& live, const Live* behind);
    StreamId start_on_driver(Live& live, Work work);
    StreamId start_send(Live& live, const op::Send& send, Work work);
    void take_count(Live& live, const WorkResult& result);
    StreamId start_receive(Live& live, op::Receive& receive, Work work);
    void finish(Live& live, WorkResult result);
    void retire(Live& live, WorkResult result);
    static Ending ending_of(const Live& live, const WorkResult& result);
    static void inherit(Live& waiter, WaitKind kind, const Failure& failure);
    bool is_parcel(const Location& location) const { return location.size() <= context_.tuning.parcel_limit; }
    bool is_parcel(const op::Send& send) const { return send.gathered || is_parcel(send.from); }

    TransferContext context_;
    Sender sender_{context_};
    Receiver receiver_{context_};
    Report report_;
    bool sending_ = false;  // to another rank, since the last kernel was started
    std::unordered_map<StepId, Live> steps_;
    std::unordered_map<StepId, Failure> failed_;
    std::unordered_map<StepId, Arrival> arrivals_;  // may come before their Receive does
    std::deque<StepId> ready_sends_;                // to other ranks; they are considered first
    std::deque<StepId> to_consider_;
    std::vector<Live*> ended_joins_;
    uint32_t handed_over_ = 0;  // in this round
    StepId newest_{};
};

}  // namespace flotilla
