// How long a launch should take, in nanoseconds, by what the analysis and the planner know. It is pure.
#pragma once
#include "extensions/split/division.hpp"
#include "host/planner/planner.hpp"
#include "runtime/protocol/devices.hpp"

namespace flotilla::one_device {

// A first guess, which measured launches correct by a factor.
double compute_time(const analysis::Work& work, uint64_t groups, const DeviceFacts& device);

// What it costs to start the pieces and to put their writes together, besides fetching their inputs.
double overhead_of(const split::Division& division, double link_speed);

// How many whole launches, whose arguments lie on several members, lose as much time as it takes to bring those to one
// member and to hand out again what it may write.
uint64_t launches_worth_gathering(const std::vector<Binding>& bindings, double link_speed);

// The transfers that one launch causes. Members send and receive at the same time.
class Traffic {
public:
    explicit Traffic(const Planner& planner) : planner_(planner) {}

    // Bytes that are `shared` by all pieces are broadcast, so their holder sends them only once or twice.
    void read(DeviceId member, RootId root, const Region& bytes, bool shared);
    // Whoever else has a copy of these bytes will fetch them again.
    void write(DeviceId member, RootId root, const Region& bytes);

    double time() const;

private:
    double speed(DeviceId member, std::optional<DeviceId> other) const;

    const Planner& planner_;
    std::map<DeviceId, double> receiving_;
    std::map<std::optional<DeviceId>, double> sending_;  // the application has no id
    double transfers_ = 0;
};

}  // namespace flotilla::one_device
