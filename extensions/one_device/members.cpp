#include "extensions/one_device/members.hpp"

#include <set>

namespace flotilla::one_device {

Members::Members(const api::Device& device)
    : all_(device.member_ids()), adds_speed_(api::session().devices().size()), usual_(device.id()) {
    const control::SplitPolicy policy = api::session().one_device().split;
    std::set<std::pair<std::string, std::string>> seen;
    for (const api::Device* member : device.members()) {
        const DeviceFacts& facts = member->facts();
        const bool is_new = seen.emplace(facts.machine, facts.hardware.identity).second;
        adds_speed_[number(member->id())] = facts.is_cpu() || is_new || policy == control::SplitPolicy::always;
    }
    several_ = policy != control::SplitPolicy::never && std::ranges::count(adds_speed_, true) > 1;
}

std::vector<DeviceId> Members::takers(const Planner& planner) const {
    const bool crowded = planner.storage().crowded(all_.front());
    std::vector<DeviceId> found;
    for (const DeviceId member : all_)
        if (planner.available(member) && (crowded || (several_ && adds_speed(member)))) found.push_back(member);
    if (found.empty()) found.push_back(usual(planner));
    return found;
}

DeviceId Members::usual(const Planner& planner) const {
    const DeviceId last = usual_.load(std::memory_order_relaxed);
    if (planner.available(last)) return last;
    const auto other = std::ranges::find_if(all_, [&](DeviceId member) { return planner.available(member); });
    return other == all_.end() ? last : *other;
}

}  // namespace flotilla::one_device
