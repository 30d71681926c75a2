// Counts the bytes that move between nodes, and learns the links' speeds from some of the large transfers.
#pragma once
#include <array>
#include <utility>

#include "host/planner/holder.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla {

class LinkMeter {
public:
    struct Counts {
        uint64_t bytes_between_nodes = 0;
        uint64_t transfers_between_nodes = 0;
        uint64_t bytes_spilled = 0;

        Counts since(const Counts& earlier) const {
            return {bytes_between_nodes - earlier.bytes_between_nodes,
                    transfers_between_nodes - earlier.transfers_between_nodes, bytes_spilled - earlier.bytes_spilled};
        }
    };

    const Counts& counts() const { return counts_; }
    void add(const Counts& more) {
        counts_.bytes_between_nodes += more.bytes_between_nodes;
        counts_.transfers_between_nodes += more.transfers_between_nodes;
        counts_.bytes_spilled += more.bytes_spilled;
    }
    void count_spill(uint64_t bytes) { add({.bytes_spilled = bytes}); }
    // Since the last call.
    uint64_t take_bytes_spilled() { return std::exchange(counts_.bytes_spilled, 0); }

    // In bytes a nanosecond. A transfer may have shared its link or waited for its sender, so the best one counts.
    double speed(bool between_machines) const {
        if (assumed_speed_) return *assumed_speed_;
        const Link& link = links_[between_machines ? 1 : 0];
        if (link.samples < least_samples) return link.at_start;
        return *std::ranges::max_element(link.speeds);
    }

    // What counts until some transfers have passed. Zero is for a kind of link that has not been measured.
    void start_with(double near, double far) {
        if (near > 0) links_[0].at_start = near;
        if (far > 0) links_[1].at_start = far;
    }

    // For a forecast. Otherwise the latency is left to the model's cost of a transfer.
    void assume(double speed, Nanos latency) {
        assumed_speed_ = speed;
        latency_ = latency;
    }
    Nanos latency() const { return latency_; }

    // Gives whether the transfer is to be timed.
    bool count(uint64_t bytes) {
        add({bytes, 1});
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
        double at_start = 0;
        std::array<double, 32> speeds{};
        size_t samples = 0;
    };
    struct Timed {
        StepId receive{};
        uint64_t bytes = 0;
        bool between_machines = false;
    };

    Counts counts_;
    std::optional<double> assumed_speed_;
    Nanos latency_ = 0;
    std::array<Link, 2> links_{Link{3}, Link{1}};
    std::vector<Timed> timed_;
};

}  // namespace flotilla
