// The stage between the command graph and the planner. It says which devices run a launch and which work-groups each
// has, and gives the one device's other commands to its members. It is pure: it has no thread, clock or driver, and
// learns of the world only from the planner's directory and from the times that it is told. No decision of its can
// change a result. One thread at a time may use it.
#pragma once
#include "host/partitioner/annotations.hpp"
#include "host/partitioner/chooser.hpp"
#include "host/partitioner/forecast.hpp"
#include "host/partitioner/report.hpp"
#include "host/partitioner/work_groups.hpp"

namespace flotilla::partition {

struct Options {
    control::SplitPolicy policy = control::SplitPolicy::automatic;
    bool check_split = false;
    bool check_access = false;
    bool tally = false;
    control::Forecasting forecast;
};

class Partitioner {
public:
    Partitioner(const Planner& planner, const Options& options) : planner_(planner), options_(options) {
        if (!options.forecast.members.empty()) forecast_.emplace(planner, options.forecast);
    }

    struct Decision {
        TicketRef ticket;             // null if there is nothing to decide, or if it is to be asked again
        std::function<void()> build;  // to run on another thread
        // It is to be asked again once that build has ended, or once this command has completed.
        bool after_build = false;
        std::weak_ptr<Command> after;
        // Or once this pass of an inspection has, which is to be a command of its own.
        TicketRef pass;
        std::function<void()> inspector_build;  // as `build` is
    };
    // When the launch's turn has come. It sets the work-group size if that is open and matters. Throws Error if the
    // launch cannot run.
    struct Turn {
        Nanos now = 0;
        LaneId lane = LaneId::none;            // the launch's, if that is in order
        uint64_t queued = 0;                   // later commands that the program has enqueued already
        const Precedent* precedent = nullptr;  // of the command that a template expects next
    };
    Decision decide(Launch& launch, const Turn& turn);
    // Right after that, with its ticket. It takes the launch's call and bindings, unless the ticket may be outdated.
    std::vector<Task> tasks_of(Launch& launch, Ticket* ticket, Workspace& workspace);
    static std::vector<Task> tasks_of_pass(Ticket& ticket, Workspace& workspace);
    // Right before its tasks are planned. If it is false, the ticket is given back and the launch is decided again.
    bool confirm(Ticket& ticket) const;

    // For any other command of the one device. The ticket may be null.
    TicketRef deal(std::vector<Task>& tasks, const Members& members, Nanos now);
    // The same for one that is replayed, and so was dealt before.
    TicketRef note(const std::vector<Task>& tasks, const Members& members, Nanos now);

    // For every ticket. `kernels` is empty unless the command was timed. Gives what --check-split has found, if
    // anything.
    std::string completed(Ticket& ticket, bool done, std::span<const KernelTime> kernels, Nanos now);

    // Null unless they are counted.
    Report* report() { return options_.tally ? &report_ : nullptr; }
    Forecast* forecast() { return forecast_ ? &*forecast_ : nullptr; }
    const Speeds& speeds() const { return *speeds_; }

private:
    struct KernelState {
        KernelRef kernel;
        std::unordered_map<uint64_t, SiteRef> sites;
        std::optional<double> factor;    // of the latest launch that was long enough to tell
        uint64_t new_shapes = 0;         // of the latest site
        std::shared_ptr<Speeds> speeds;  // for explicit splits, whose devices need not be alike
        double wasted = 0;               // bytes that even cuts of a moving region have moved, under --split always
        AnnotationCheck annotations;
        std::optional<RowsAxis> rows_axis;  // of its first launch that left the work-groups open
    };
    // A launch that the planning of later ones must not get too far ahead of.
    struct Gate {
        std::weak_ptr<Ticket> ticket;
        uint64_t most_ahead = 0;
        uint64_t launches_since = 0;
    };

    KernelState& state_of(const Launch& launch);
    const SiteRef& site_of(KernelState& state, const Launch& launch, uint64_t signature);
    void forget_old_sites();
    void choose_group(KernelState& state, Launch& launch);
    Situation situation(const Speeds& speeds) const { return {planner_, speeds, usual_}; }
    bool splits_by_cost(const Members& members) const;

    // inspecting.cpp
    bool await_inspection(Launch& launch, Occurrence& occurrence, const Turn& turn, Decision& decision,
                          WatchRef& watch);
    void rest_on_pattern(const Launch& launch, Ticket& ticket, WatchRef&& watch);
    void end_pass(Ticket& ticket, bool done, Nanos now);

    // choosing.cpp
    Eras eras_of(const Site& site, uint64_t signature, const Speeds& speeds) const;
    std::pair<Choice, bool> choose(const Launch& launch, const Occurrence& occurrence, uint64_t signature,
                                   const Situation& now, const Precedent* precedent);
    Choice for_queues(const Launch& launch, const Occurrence& occurrence, const Situation& now);
    Choice for_one_device(const Launch& launch, const Occurrence& occurrence, uint64_t signature, const Situation& now,
                          const Choice* precedent);
    std::optional<Choice> by_memory(const Launch& launch, const Occurrence& occurrence, const Situation& now);
    bool await_builds(const Launch& launch, const Occurrence& occurrence, Choice& choice, Decision& decision);

    // learning.cpp
    std::weak_ptr<Command> to_learn_from(const Site& site, const Launch& launch, LaneId lane) const;
    void enter(const TicketRef& ticket, const Launch& launch, Occurrence&& occurrence, uint64_t signature);
    void learn(const Ticket& ticket, std::span<const KernelTime> kernels);

    const Planner& planner_;
    const Options options_;
    std::unordered_map<const Kernel*, KernelState> kernels_;
    size_t site_count_ = 0;
    uint64_t launches_ = 0;
    History history_;
    Chooser chooser_{history_};
    std::shared_ptr<Speeds> speeds_ = std::make_shared<Speeds>(
        true);  // of the one device's members, the same for all kernels so that their cuts line up
    std::shared_ptr<Speeds> latest_explicit_speeds_ = std::make_shared<Speeds>(false);
    DeviceId usual_{};
    Gate gate_;
    uint64_t in_flight_ = 0;
    Nanos last_completion_ = 0;
    const Launch* delayed_ = nullptr;
    Report report_;
    std::optional<Forecast> forecast_;
};

}  // namespace flotilla::partition
