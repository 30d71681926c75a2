#include "runtime/protocol/tallies.hpp"

#include <algorithm>

namespace flotilla::control {

namespace {

constexpr size_t most_reasons = 16;
constexpr size_t most_plans = 64;

}  // namespace

void KernelTally::add(const KernelTally& more) {
    name = more.name;
    launches += more.launches;
    split_launches += more.split_launches;
    merged_launches += more.merged_launches;
    inspections += more.inspections;
    most_pieces = std::max(most_pieces, more.most_pieces);
    bytes_between_nodes += more.bytes_between_nodes;
    checked_launches += more.checked_launches;
    unchecked_launches += more.unchecked_launches;
    time += more.time;
    one_member += more.one_member;
    starting += more.starting;
    short_of_groups += more.short_of_groups;
    may_wait = may_wait || more.may_wait;
    for (const Reason& reason : more.reasons) {
        const auto known = std::ranges::find(reasons, reason.text, &Reason::text);
        if (known != reasons.end()) known->time += reason.time;
        else if (reasons.size() < most_reasons) reasons.push_back(reason);
    }
    for (const PlanTally& plan : more.plans) {
        const auto known = std::ranges::find(plans, plan.id, &PlanTally::id);
        if (known == plans.end()) {
            if (plans.size() < most_plans) plans.push_back(plan);
            continue;
        }
        known->launches += plan.launches;
        known->time += plan.time;
        known->bytes_between_nodes += plan.bytes_between_nodes;
        if (plan.example) known->example = plan.example;
    }
}

const Reason* KernelTally::commonest_reason() const {
    return reasons.empty() ? nullptr : &*std::ranges::max_element(reasons, {}, &Reason::time);
}

void ForecastTally::add(const ForecastTally& more) {
    members = more.members;
    one_member += more.one_member;
    time += more.time;
    if (more.limit.time <= limit.time) return;
    limiting_kernel = more.limiting_kernel;
    limit = more.limit;
}

}  // namespace flotilla::control
