// The members of the one device, as its lowerings see them. Any thread may use it.
#pragma once
#include <atomic>

#include "host/objects/platform.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::one_device {

class Members {
public:
    explicit Members(const api::Device& device);

    const std::vector<DeviceId>& all() const { return all_; }
    // Ranks that share a GPU add no speed, so only the first of them counts, unless all are asked for.
    bool adds_speed(DeviceId member) const { return adds_speed_[number(member)]; }
    // Whether any launch can gain from being split.
    bool are_several() const { return several_; }

    // Those that take a block of a large buffer. Never empty.
    std::vector<DeviceId> takers(const Planner& planner) const;

    // Where the latest command ran that was not split. Work that could run anywhere follows it, since two commands of
    // one member need no message between them.
    DeviceId usual(const Planner& planner) const;
    void use(DeviceId member) { usual_.store(member, std::memory_order_relaxed); }

    // Short launches in a row whose arguments lie on several members. Only lowerings count them.
    uint64_t scattered_launches = 0;

private:
    std::vector<DeviceId> all_;
    std::vector<bool> adds_speed_;  // by DeviceId
    bool several_ = false;
    std::atomic<DeviceId> usual_;
};

}  // namespace flotilla::one_device
