#include "extensions/one_device/costs.hpp"

#include <cmath>

namespace flotilla::one_device {
namespace {

// For one compute unit.
struct Rates {
    double operation = 0;
    double byte = 0;
};
constexpr Rates cpu_rates{0.35, 0.1};
constexpr Rates gpu_rates{0.01, 0.02};

constexpr double split_latency = 30_us;
constexpr double planning_a_piece = 5_us;
constexpr double transfer_latency = 12_us;
constexpr double planning_a_transfer = 3_us;
constexpr double merging_a_byte = 0.5;
// Its accesses are worked out, and the member that has those bytes may be asleep.
constexpr double scattered_launch = 10_us;

}  // namespace

double compute_time(const analysis::Work& work, uint64_t groups, const DeviceFacts& device) {
    const Rates& rates = device.is_cpu() ? cpu_rates : gpu_rates;
    const uint64_t units = std::clamp<uint64_t>(device.compute_units(), 1, groups);
    return (work.operations * rates.operation + (work.loaded + work.stored) * rates.byte) / static_cast<double>(units);
}

double overhead_of(const split::Division& division, double link_speed) {
    const auto pieces = static_cast<double>(division.pieces.size());
    double time = split_latency + pieces * planning_a_piece;
    for (const split::Merge& merge : division.merges) {
        for (const split::Merge::Part& part : merge.parts) {
            // The copies are handed out, merged level by level, and written back.
            const double levels = std::ceil(std::log2(pieces)) + (part.effect == analysis::Effect::write ? 3 : 1);
            time +=
                levels * (split_latency + static_cast<double>(part.bytes.size()) * (1 / link_speed + merging_a_byte));
            time += pieces * 4 * planning_a_piece;
        }
    }
    return time;
}

uint64_t launches_worth_gathering(const std::vector<Binding>& bindings, double link_speed) {
    double time = split_latency;
    for (const Binding& binding : bindings)
        time += (binding.accesses.may_write.empty() ? 1 : 2) *
                (transfer_latency + static_cast<double>(binding.view.size()) / link_speed);
    return static_cast<uint64_t>(time / scattered_launch);
}

double Traffic::speed(DeviceId member, std::optional<DeviceId> other) const {
    const Storage& storage = planner_.storage();
    return planner_.meter().speed(storage.device(member).site.machine !=
                                  storage.device(other.value_or(DeviceId())).site.machine);
}

void Traffic::read(DeviceId member, RootId root, const Region& bytes, bool shared) {
    std::map<std::optional<DeviceId>, double> held;
    planner_.visit_copies(root, bytes, [&](const Block& part, std::optional<DeviceId> holder) {
        held[holder] += static_cast<double>(part.size());
    });
    const double own = held[member];
    held.erase(member);
    double elsewhere = 0;
    for (const auto& [holder, size] : held) elsewhere += size;
    const double missing = std::min(static_cast<double>(bytes.size()) - own, elsewhere);
    if (missing <= 0) return;
    // Of bytes that have several copies, each holder sends its part.
    for (const auto& [holder, size] : held) {
        const double time = missing / elsewhere * (transfer_latency + size / speed(member, holder));
        receiving_[member] += time;
        if (!shared) sending_[holder] += time;
    }
    transfers_ += shared ? 2 : std::ceil(missing / elsewhere * static_cast<double>(held.size()));
}

void Traffic::write(DeviceId member, RootId root, const Region& bytes) {
    std::map<DeviceId, double> held;
    planner_.visit_copies(root, bytes, [&](const Block& part, std::optional<DeviceId> holder) {
        if (holder && *holder != member) held[*holder] += static_cast<double>(part.size());
    });
    for (const auto& [holder, size] : held) receiving_[holder] += size / speed(member, holder);
}

double Traffic::time() const {
    double longest = 0;
    for (const auto& [member, time] : receiving_) longest = std::max(longest, time);
    for (const auto& [member, time] : sending_) longest = std::max(longest, time);
    return longest + transfers_ * planning_a_transfer;
}

}  // namespace flotilla::one_device
