#include "compute-node/devices/dealing.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace flotilla {
namespace {

using Ranks = std::vector<uint32_t>;

Cores common_cores(const Cores& given, const Cores& near) {
    Cores both;
    std::copy_if(given.begin(), given.end(), std::back_inserter(both),
                 [&](uint32_t core) { return std::find(near.begin(), near.end(), core) != near.end(); });
    return both;
}

// The deal on one machine.
class Dealer {
public:
    Dealer(const std::vector<RankView>& views, Ranks ranks, std::vector<Assignment>& assignments)
        : views_(views), ranks_(std::move(ranks)), assignments_(assignments) {}

    void deal_devices() {
        for (const auto& [seers, devices] : devices_by_seers()) deal_among(seers, devices);
        for (const uint32_t rank : ranks_)
            if (rank != 0 && assignments_[rank].devices.empty()) join(rank);
        for (const uint32_t rank : ranks_) {
            Assignment& assignment = assignments_[rank];
            std::sort(assignment.devices.begin(), assignment.devices.end());
            for (const uint32_t position : assignment.devices) {
                const Sighting& device = views_[rank].devices[position];
                if (!device.cpu) assignment.gpu_sharers = std::max(assignment.gpu_sharers, holders_[device.identity]);
            }
        }
    }

    void deal_cores(const std::vector<uint32_t>& requests) {
        std::map<Cores, Ranks> cpu_ranks;
        for (const uint32_t rank : ranks_) {
            const auto& held = assignments_[rank].devices;
            const auto is_cpu = [&](uint32_t position) { return views_[rank].devices[position].cpu; };
            if (std::any_of(held.begin(), held.end(), is_cpu)) cpu_ranks[views_[rank].cores].push_back(rank);
            else assignments_[rank].cores = cores_near_devices(rank);
        }
        for (const auto& [cores, ranks] : cpu_ranks) split(cores, ranks, requests);
    }

private:
    using Devices = std::vector<const Sighting*>;
    using Group = std::pair<Ranks, Devices>;

    // Each device once, grouped by the ranks that may have it. Those with the fewest takers come first.
    std::vector<Group> devices_by_seers() const {
        Devices distinct;
        std::map<std::string, Ranks> seers;
        for (const uint32_t rank : ranks_) {
            for (const Sighting& device : views_[rank].devices) {
                if (rank == 0 && device.cpu && views_.size() > 1) continue;
                if (seers[device.identity].empty()) distinct.push_back(&device);
                seers[device.identity].push_back(rank);
            }
        }
        std::stable_partition(distinct.begin(), distinct.end(), [](const Sighting* device) { return !device->cpu; });

        std::map<Ranks, Devices> grouped;
        for (const Sighting* device : distinct) {
            Ranks& takers = seers[device->identity];
            if (takers.size() > 1) std::erase(takers, 0U);
            grouped[takers].push_back(device);
        }
        std::vector<Group> groups(grouped.begin(), grouped.end());
        std::stable_sort(groups.begin(), groups.end(),
                         [](const Group& a, const Group& b) { return a.first.size() < b.first.size(); });
        return groups;
    }

    // Evens the load out, and keeps neighbouring devices together.
    void deal_among(const Ranks& seers, const Devices& devices) {
        Ranks takers;
        const auto load = [&](uint32_t rank) {
            return assignments_[rank].devices.size() +
                   static_cast<size_t>(std::count(takers.begin(), takers.end(), rank));
        };
        while (takers.size() < devices.size())
            takers.push_back(*std::min_element(seers.begin(), seers.end(),
                                               [&](uint32_t a, uint32_t b) { return load(a) < load(b); }));
        std::sort(takers.begin(), takers.end());

        for (const Sighting* device : devices) {
            auto taker = std::find_if(takers.begin(), takers.end(), [&](uint32_t rank) {
                return !common_cores(views_[rank].cores, device->near).empty();
            });
            if (taker == takers.end()) taker = takers.begin();
            give(*taker, device->identity);
            takers.erase(taker);
        }
    }

    // A CPU is shared before a GPU, since splitting its cores really gives each rank a device of its own.
    void join(uint32_t rank) {
        const auto& seen = views_[rank].devices;
        const auto cost = [&](const Sighting& device) { return std::pair(!device.cpu, holders_[device.identity]); };
        const auto best = std::min_element(seen.begin(), seen.end(),
                                           [&](const Sighting& a, const Sighting& b) { return cost(a) < cost(b); });
        if (best == seen.end()) return;
        give(rank, best->identity);
        assignments_[rank].joined = true;
    }

    void give(uint32_t rank, const std::string& identity) {
        const auto& seen = views_[rank].devices;
        const auto found =
            std::find_if(seen.begin(), seen.end(), [&](const Sighting& device) { return device.identity == identity; });
        assignments_[rank].devices.push_back(static_cast<uint32_t>(found - seen.begin()));
        ++holders_[identity];
    }

    Cores cores_near_devices(uint32_t rank) const {
        Cores near;
        for (const uint32_t position : assignments_[rank].devices) {
            const Cores& more = views_[rank].devices[position].near;
            near.insert(near.end(), more.begin(), more.end());
        }
        near = common_cores(views_[rank].cores, near);
        return near.empty() ? views_[rank].cores : near;
    }

    // Each rank's cores start its own part of the list, so that small requests do not crowd onto sibling threads.
    void split(const Cores& cores, const Ranks& ranks, const std::vector<uint32_t>& requests) {
        const auto weight = [&](uint32_t rank) -> size_t {
            return requests.empty() ? 1 : requests[(rank == 0 ? 0 : rank - 1) % requests.size()];
        };
        const size_t total = std::accumulate(ranks.begin(), ranks.end(), size_t{0},
                                             [&](size_t sum, uint32_t rank) { return sum + weight(rank); });
        size_t before = 0;
        for (const uint32_t rank : ranks) {
            Assignment& assignment = assignments_[rank];
            const size_t first = before * cores.size() / total;
            before += weight(rank);
            const bool even_share = requests.empty() && total <= cores.size();
            assignment.threads =
                static_cast<uint32_t>(even_share ? before * cores.size() / total - first : weight(rank));
            if (total > cores.size()) assignment.cores = cores;
            else assignment.cores.assign(&cores[first], &cores[first] + assignment.threads);
        }
    }

    const std::vector<RankView>& views_;
    Ranks ranks_;
    std::vector<Assignment>& assignments_;
    std::map<std::string, uint32_t> holders_;
};

}  // namespace

std::vector<Assignment> deal(const std::vector<RankView>& ranks, const std::vector<uint32_t>& requested_cores) {
    std::map<std::string, Ranks> machines;
    for (uint32_t rank = 0; rank < ranks.size(); ++rank) machines[ranks[rank].machine].push_back(rank);

    std::vector<Assignment> assignments(ranks.size());
    for (const auto& machine : machines) {
        Dealer dealer(ranks, machine.second, assignments);
        dealer.deal_devices();
        dealer.deal_cores(requested_cores);
    }
    return assignments;
}

Cores likely_cores(const RankView& own, const LocalPlace& place) {
    const uint32_t first = place.with_host_rank ? 0 : 1;
    std::vector<RankView> views(first + std::max(place.count, place.index + 1), own);
    views.front() = {};
    const Assignment dealt = deal(views, {})[first + place.index];
    return dealt.devices.empty() || dealt.threads > 0 ? Cores() : dealt.cores;
}

}  // namespace flotilla
