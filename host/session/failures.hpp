// The failures that no call could return when they happened, and whether the program has heard of them since.
//
// A command that never starts leaves its bytes as they were. A program that does not know of that would take them for
// the result, so they are *stale*, and so is all that is computed or copied from them. A read or a map of stale bytes
// fails. Commands complete after all that they depend on, so this is worked out as they complete, wherever and however
// late the refusal came. Guarded by the session's lock.
#pragma once
#include <map>

#include "host/planner/planner.hpp"
#include "host/session/data_flow.hpp"

namespace flotilla {

// One cause, however many commands fail of it.
struct Failure {
    struct Stale {
        Region bytes;
        // A command that is skipped completes before those that it was to follow. Their writes then heal nothing, and
        // their reads are not stale.
        uint64_t last_command = 0;
        uint64_t first_turn = UINT64_MAX;
    };

    Status status = CL_SUCCESS;
    Few<LaneId, 2> lanes;            // whose clFinish says nothing of it once it is heard
    uint64_t heard_at = UINT64_MAX;  // the number of the last command that was enqueued before
    std::map<RootId, Stale> stale;

    bool heard() const { return heard_at != UINT64_MAX; }
    bool is_news_to(LaneId lane) const { return !heard() || std::ranges::count(lanes, lane) == 0; }
    void add_lane(LaneId lane) {
        if (std::ranges::count(lanes, lane) == 0) lanes.push_back(lane);
    }
    void hear(LaneId through, uint64_t last_command) {
        heard_at = std::min(heard_at, last_command);
        add_lane(through);
    }
};
using FailureRef = std::shared_ptr<Failure>;
using FailureRefs = std::vector<FailureRef>;

void add_once(FailureRefs& failures, const FailureRef& failure);

class Failures {
public:
    explicit Failures(Planner& planner) : planner_(planner) {}

    bool empty() const { return recent_.empty(); }
    FailureRef add(Status status);

    // Those that the program did not know of when it enqueued the command, and whose stale bytes that reads.
    // A `turn` is a command's place in the order of planning.
    FailureRefs read_by(const DataFlow& flow, uint64_t command, uint64_t turn);
    void overwrite(const DataFlow& flow, uint64_t command);
    void make_stale(const DataFlow& flow, uint64_t command, uint64_t turn, Failure& failure);

private:
    bool reaches(const IndirectAccess& indirect, RootId root);

    Planner& planner_;
    FailureRefs recent_;  // all that are unheard are among them
};

}  // namespace flotilla
