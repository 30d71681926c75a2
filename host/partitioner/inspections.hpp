// A site's inspections: which launches have one, when it pays to make one, and how long it holds. Times are in
// nanoseconds.
#pragma once
#include "host/partitioner/inspection.hpp"
#include "host/partitioner/ticket.hpp"

namespace flotilla::partition {

// Whether the launch has an inspector that may be run for it.
bool is_inspectable(const Launch& launch);

class Inspections {
public:
    enum class Urgency : uint8_t {
        by_cost,  // only once running without it has lost as much time as it takes
        always,   // if the pieces' footprints overlap
        for_room  // the same, and however little the last one gained, since the launch does not fit a member
    };
    struct Request {
        Launch& launch;
        Site& site;
        const Situation& situation;
        Urgency urgency = Urgency::by_cost;
        bool checks_access = false;
    };
    // With `pass`, `after` or `awaits_build`, it is to be asked again once that has ended.
    struct Answer {
        PatternRef pattern;
        WatchRef watch;  // the pattern holds until it trips
        std::shared_ptr<Inspection> pass;
        std::weak_ptr<Command> after;
        std::function<void()> build;
        bool awaits_build = false;
    };
    Answer ask(const Request& request);

    // For the pass of the latest answer, and when it has ended.
    void begun(const TicketRef& pass) { entries_.front().pass = pass; }
    void ended(const Ticket& pass, double taken);
    // The launch of the latest answer's pattern has this plan.
    void used_for(const Plan& plan, bool by_cost);
    // Since this was last asked.
    Ticket::Inspected take_tally() { return std::exchange(untold_, {}); }

    // The site's partition is to be chosen anew, since it was chosen for launches with a pattern and this one has none,
    // or the other way round.
    bool changes_sides(bool has_pattern, uint64_t launches);
    // Whether the loop's history now has a further share of launches like that.
    bool outdates_loop(uint64_t launches, uint64_t commands_in_a_round) const;
    // Each serves only a launch or two, so it is part of their time.
    bool are_brief() const { return brief_in_a_row_ >= 2; }

private:
    using Key = Few<uint64_t, 40>;
    struct Entry {
        Key key;
        WatchRef watch;                          // until there is an inspection
        std::shared_ptr<Inspection> inspection;  // null until it pays
        PatternRef pattern;
        std::weak_ptr<Ticket> pass;
        double lost = 0;
        uint64_t launches = 0;  // that have had its pattern
        uint64_t recuts = 0;
        std::optional<Cut> other_cut;
        uint64_t launches_of_other_cut = 0;
    };
    // What an inspection would gain.
    struct Estimate {
        Inquiry inquiry;
        double loss = 0;   // of a launch without it
        double moved = 0;  // bytes, likewise
        double cost = 0;
    };

    static Key key_of(const Launch& launch);
    void estimate(const Request& request);
    Entry& entry_for(const Request& request);
    bool pays(Entry& entry, const Request& request, Answer& answer);
    bool can_afford_pass(Entry& entry, const Site& site);
    Answer answer_of(Entry& entry, const Request& request);
    void pause(const Site& site);

    std::vector<Entry> entries_;  // the latest used first
    Estimate estimate_;
    uint64_t estimated_at_ = UINT64_MAX;  // by the site's launches, as the next three are
    uint64_t next_estimate_ = 0;
    uint64_t counted_ = UINT64_MAX;
    uint64_t paused_until_ = 0;
    uint32_t disappointments_ = 0;
    uint32_t brief_in_a_row_ = 0;
    PatternRef latest_pattern_;
    double lost_to_build_ = 0;
    bool building_ = false;
    double running_ = 0;  // the passes of the one under way
    double spent_ = 0;    // the same, but for a pass that may have waited for the driver's compiler
    bool has_had_a_pass_ = false;
    std::optional<double> measured_cost_;
    bool has_finished_one_ = false;
    Ticket::Inspected untold_;
    bool chosen_with_pattern_ = false;
    uint64_t changed_sides_at_ = 0;
    uint32_t changes_of_sides_ = 0;
};

}  // namespace flotilla::partition
