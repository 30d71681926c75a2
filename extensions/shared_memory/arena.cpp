#include "extensions/shared_memory/arena.hpp"

#include <random>

#include "host/objects/platform.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::api {
namespace {

// Where Linux puts nothing of its own accord on 64-bit machines, nor does AddressSanitizer.
constexpr Range quiet_addresses{uint64_t{0x20} << 40, uint64_t{0x50} << 40};
constexpr uint64_t reservation_unit = 2_MiB;
// Each costs a round trip to the ranks, and nothing but addresses.
constexpr uint64_t least_growth = 1_GiB;
constexpr uint64_t most_growth = 64_GiB;
constexpr int attempts = 12;

uint64_t random_quiet_address() {
    std::random_device source;
    std::uniform_int_distribution<uint64_t> anywhere(quiet_addresses.begin, quiet_addresses.end);
    return round_down(anywhere(source), reservation_unit);
}

// A lost rank does not object.
bool ranks_grant(Range addresses) {
    std::vector<std::pair<DeviceId, std::future<Bytes>>> answers;
    for (uint32_t device = 0; device < session().devices().size(); ++device)
        if (session().devices()[device].matches_addresses)
            answers.emplace_back(
                DeviceId{device},
                session().ask(DeviceId{device}, wire::encode(AddressRequest{addresses}), Topic::addresses));
    std::vector<DeviceId> granted;
    bool refused = false;
    for (auto& [device, answer] : answers) {
        try {
            if (wire::decode<bool>(answer.get())) granted.push_back(device);
            else refused = true;
        } catch (const Error&) {
            continue;
        }
    }
    if (!refused) return true;
    for (const DeviceId device : granted)
        session().ask(device, wire::encode(AddressRequest{addresses, true}), Topic::addresses);
    return false;
}

}  // namespace

Arena& Arena::open() {
    static auto* const arena = new Arena(Reservation::Protection::reads_zeros);
    return *arena;
}

Arena& Arena::sealed() {
    static auto* const arena = new Arena(Reservation::Protection::none);
    return *arena;
}

// Later attempts ask for no more than is needed, in case `ulimit -v` is what stands in the way.
std::shared_ptr<Reservation> Arena::reserve(uint64_t least) const {
    // Where the wanted addresses cannot be had, the system offers the same others until those are taken.
    std::vector<std::shared_ptr<Reservation>> refused;
    for (int attempt = 0; attempt < attempts; ++attempt) {
        const uint64_t ample = attempt < attempts / 2 ? std::clamp(reserved_, least_growth, most_growth) : 0;
        const uint64_t size = round_up(std::max(least, ample), reservation_unit);
        auto made = Reservation::make(Range::sized(random_quiet_address(), size), protection_);
        if (!made) refused.clear();
        else if (ranks_grant(made->addresses())) return made;
        else refused.push_back(std::move(made));
    }
    fail(CL_OUT_OF_HOST_MEMORY, "found no {} bytes of addresses that are free in the program and on every rank", least);
}

Arena::Lease Arena::take(uint64_t size, uint64_t alignment) {
    std::optional<Range> taken = take_free(size, alignment);
    while (!taken) {
        const std::lock_guard growing(growth_mutex_);
        if ((taken = take_free(size, alignment))) break;
        const std::shared_ptr<Reservation> more = reserve(size + 2 * alignment);
        reserved_ += more->addresses().size();
        const std::lock_guard lock(mutex_);
        reservations_.push_back(more);
        // Its last byte stays unused, so that no allocation spans two that happen to be neighbours.
        add_free({more->addresses().begin, more->addresses().end - 1});
    }
    Reservation* const home = protection_ == Reservation::Protection::none ? nullptr : reservation_of(*taken);
    if (home != nullptr && !home->commit(*taken)) {
        give_back(*taken);
        fail(CL_OUT_OF_HOST_MEMORY, "the system has no room for {} bytes", size);
    }
    return {new Range(*taken), [this, home](const Range* lent) {
                const std::unique_ptr<const Range> addresses(lent);
                if (home != nullptr) home->decommit(*addresses);
                give_back(*addresses);
            }};
}

void Arena::give_back(Range addresses) {
    const std::lock_guard lock(mutex_);
    add_free(addresses);
}

// The best fit, if that is aligned, and else the least that has room wherever it begins.
std::optional<Range> Arena::take_free(uint64_t size, uint64_t alignment) {
    const std::lock_guard lock(mutex_);
    auto best = free_by_size_.lower_bound({size, 0});
    if (best != free_by_size_.end() && best->second % alignment != 0)
        best = free_by_size_.lower_bound({size + alignment - 1, 0});
    if (best == free_by_size_.end()) return std::nullopt;
    const Range gap = Range::sized(best->second, best->first);
    const Range taken = Range::sized(round_up(gap.begin, alignment), size);
    remove_free(gap);
    add_free({gap.begin, taken.begin});
    add_free({taken.end, gap.end});
    return taken;
}

void Arena::add_free(Range addresses) {
    if (addresses.empty()) return;
    const auto absorb = [&](Range neighbour) {
        remove_free(neighbour);
        addresses = hull(addresses, neighbour);
    };
    if (const auto next = free_ends_.find(addresses.end); next != free_ends_.end()) absorb({next->first, next->second});
    if (const auto next = free_ends_.lower_bound(addresses.begin);
        next != free_ends_.begin() && std::prev(next)->second == addresses.begin)
        absorb({std::prev(next)->first, addresses.begin});
    free_ends_.emplace(addresses.begin, addresses.end);
    free_by_size_.emplace(addresses.size(), addresses.begin);
}

void Arena::remove_free(Range addresses) {
    free_ends_.erase(addresses.begin);
    free_by_size_.erase({addresses.size(), addresses.begin});
}

Reservation* Arena::reservation_of(Range addresses) {
    const std::lock_guard lock(mutex_);
    for (const std::shared_ptr<Reservation>& own : reservations_)
        if (overlap(own->addresses(), addresses)) return own.get();
    return nullptr;
}

}  // namespace flotilla::api
