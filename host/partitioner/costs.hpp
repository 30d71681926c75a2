// The model: how long a launch should take, in nanoseconds. Its constants are first guesses, which measurements
// correct.
#pragma once
#include "host/partitioner/site.hpp"

namespace flotilla::partition {

// What a member needs for a command that does nothing.
inline constexpr double empty_command = 5_us;
// A launch waits for a build once running without it has lost this much, or would move so many bytes.
inline constexpr double time_of_a_build = 50_ms;
inline constexpr double most_gathered_for_a_build = 512_KiB;

// What a replayed launch costs the application at least, for each of its pieces and transfers. Of many members, it
// sends to only a few.
inline double replaying_a_piece(size_t parts) { return 1_us * std::min(1.0, 16 / static_cast<double>(parts)); }

// From the summary alone.
double guess(const analysis::Work& work, uint64_t groups, const Member& member);
// Of a piece, with what short rows waste of the cache.
double guess(Shape& shape, const Plan& plan, size_t piece);
// Of the whole launch, by what its plan's pieces add up to.
double whole_guess(Shape& shape, const Plan& plan);

// Everything but fetching its inputs: the longest piece, planning and starting them all, and merging.
double time_of(const Site& site, Shape& shape, const Plan& plan, const Situation& situation);

// The transfers before one launch. Members send and receive at the same time.
class Traffic {
public:
    Traffic(const Planner& planner, const Members& members) : planner_(planner), members_(members) {}

    // For the bytes of a binding that the pieces lack once the commands planned so far have run.
    void fetch(const Shape& shape, const Plan& plan, size_t binding, RootId root);

    // One launch's use of a binding.
    struct Use {
        const Shape& shape;
        const Plan& plan;
        size_t binding = 0;
    };
    // For what `consumer` reads of the writes of `producer`.
    void pass_on(const Use& producer, const Use& consumer);
    // For what it reads besides what an earlier reader has brought to the same member.
    void add_to(const Use& reader, const Use& consumer);

    // For the bytes that several pieces use, if one of those has them.
    void share_out(const Use& use);

    // With what planning them costs for a launch of this site.
    double time(const Site& site) const;
    double bytes_between_members() const { return between_members_; }
    // How many blocks it has compared, which is what its own time follows.
    uint64_t effort() const { return effort_; }

private:
    // The application has no id. Bytes that are `shared` by all pieces are broadcast, so their holder sends them once.
    void add(std::optional<DeviceId> from, DeviceId to, double bytes, double transfers, bool shared);

    const Planner& planner_;
    const Members& members_;
    Few<double, 16> receiving_;  // by DeviceId
    Few<double, 17> sending_;    // the same, after the application's
    double transfers_ = 0;
    double between_members_ = 0;
    uint64_t effort_ = 0;
};

double link_speed(const Planner& planner, const Members& members);

}  // namespace flotilla::partition
