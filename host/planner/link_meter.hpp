// Counts the bytes that move between nodes, and learns the links' speeds from some of the large transfers.
#pragma once
#include <array>
#include <utility>

#include "host/planner/holder.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla {

class LinkMeter {
public:
    uint64_t bytes_between_nodes() const { return bytes_between_nodes_; }
    uint64_t transfers_between_nodes() const { return transfers_between_nodes_; }
    void count_spill(uint64_t bytes) { bytes_spilled_ += bytes; }
    // Since the last call.
    uint64_t take_bytes_spilled() { return std::exchange(bytes_spilled_, 0); }

    // In bytes a nanosecond. A transfer may have shared its link or waited for its sender, so the best one counts.
    double speed(bool between_machines) const {
        const Link& link = links_[between_machines ? 1 : 0];
        if (link.samples < least_samples) return between_machines ? 1 : 3;
        return *std::ranges::max_element(link.speeds);
    }

    // Gives whether the transfer is to be timed.
    bool count(uint64_t bytes) {
        bytes_between_nodes_ += bytes;
        ++transfers_between_nodes_;
        return bytes >= 256_KiB && timed_.size() < 4;
    }
    void expect(StepId receive, uint64_t bytes, bool between_machines) {
        timed_.push_back({receive, bytes, between_machines});
    }
    // For every step that ends. The time is zero if it has none.
    void ended(StepId step, Nanos time) {
        const auto found = std::ranges::find(timed_, step, &Timed::receive);
        if (found == timed_.end()) return;
        Link& link = links_[found->between_machines ? 1 : 0];
        if (time > 0)
            link.speeds[link.samples++ % link.speeds.size()] =
                static_cast<double>(found->bytes) / static_cast<double>(time);
        timed_.erase(found);
    }

private:
    static constexpr size_t least_samples = 8;

    struct Link {
        std::array<double, 32> speeds{};
        size_t samples = 0;
    };
    struct Timed {
        StepId receive{};
        uint64_t bytes = 0;
        bool between_machines = false;
    };

    uint64_t bytes_between_nodes_ = 0;
    uint64_t transfers_between_nodes_ = 0;
    uint64_t bytes_spilled_ = 0;
    std::array<Link, 2> links_;
    std::vector<Timed> timed_;
};

}  // namespace flotilla
