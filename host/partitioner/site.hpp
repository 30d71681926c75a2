// A site is the launches of one kernel whose ranges and buffers have about the same sizes: one place in a program, or
// one level of a multigrid. They share a partition and their measurements. Times are in nanoseconds.
#pragma once
#include "host/partitioner/partition.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla::partition {

struct Choice {
    Partition::Kind kind = Partition::Kind::local;
    Plan plan;
    LimitRef limit;  // why it runs whole, if it does
};

// An entry of the cache of plans.
struct KnownShape : Shape {
    using Shape::Shape;

    Choice choice;
    uint64_t era = 0;  // of its site, when that was chosen
    uint64_t launches = 0;
    std::optional<std::pair<Weights, std::optional<Plan>>> fitted;  // where memory is short: the plan for these weights
};
using ShapeRef = std::shared_ptr<KnownShape>;

struct Ticket;
class Inspections;
class Tables;

struct Site {
    // The same for the launches of one site.
    static uint64_t signature_of(const Launch& launch);

    // One that it has had lately, or a new one.
    const ShapeRef& shape_of(const Launch& launch, const Planner& planner, bool checks_access,
                             const PatternRef& pattern = nullptr);
    // Whether its launches do not repeat, so that each is planned anew.
    bool varies() const { return new_shapes >= 2; }
    Rounding rounding_for_trials() const { return varies() ? roughly : exactly; }

    // Its next launch is chosen for as if it were the first.
    void forget_choices() {
        ++era;
        has_partition = false;
    }

    std::vector<ShapeRef> shapes;  // the latest used first
    uint64_t launches = 0;
    uint64_t new_shapes = 0;  // in a row
    uint64_t last_used = 0;

    bool has_partition = false;
    Partition partition;
    LimitRef limit;
    uint64_t era = 1;  // its shapes' choices hold while this stays
    Rounding rounding = roughly;
    Choice last_choice;
    // Plans of these ways lack a build for good.
    uint32_t barred_ways = 0;
    bool merges_barred = false;
    LimitRef barrier;

    // As they were when the partition was chosen.
    double guess = 0;  // for the whole launch
    double factor = 1;
    double expected = 0;  // of a launch
    uint64_t losses = 0;
    uint64_t speeds_era = 0;
    uint64_t loop = 0;  // that it was chosen for, if any
    // Each launch has another slice of a buffer, and this many members would be busy if each ran where its slice is.
    std::optional<double> sweep;

    Timings timings;
    Timings::Way way = 0xFF;         // of the latest launch
    uint32_t ways_launched = 0;      // a bit for each
    uint64_t launches_of_way = 0;    // in a row before that one
    double planning_a_piece = 5_us;  // or a transfer
    uint64_t unawaited = 0;          // the launches in a row that came before the one before had completed
    uint64_t queued = 0;             // the commands behind the latest
    bool awaits_halo = false;        // its latest replay was split over GPUs, and fetched bytes
    double elapsed = 0;
    double reviewed_at = 0;
    double review_cost = 0;
    double lost_to_builds = 0;
    uint32_t ways_being_built = 0;
    std::weak_ptr<Ticket> last_timed;
    std::shared_ptr<Tables> tables;  // these two are null unless its kernel has an inspector
    std::shared_ptr<Inspections> inspections;
};
using SiteRef = std::shared_ptr<Site>;

// A command in the program's history.
struct Occurrence {
    SiteRef site;  // null unless it is a launch whose plan can be chosen
    ShapeRef shape;
    Roots roots;
    // For a write, a fill or a copy. A copy between the same offsets gives them its source's distribution.
    RootId target = RootId::none;
    Range written;
    RootId source = RootId::none;
};

}  // namespace flotilla::partition
