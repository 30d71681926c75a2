// Finds a rank that has frozen before the ranks can watch each other, from the reports of their guards.
#pragma once
#include <map>

#include "launcher/mpirun/guard.hpp"
#include "runtime/link/silence.hpp"

namespace flotilla::launcher {

class StartUpWatch {
public:
    // Reports pass through mpirun, which is busy just then, so a short timeout counts as a second.
    explicit StartUpWatch(Nanos timeout)
        : patience_(std::max(timeout, 1000_ms)), clock_(2 * heartbeat_period(timeout)) {}

    void hear(const GuardReport& report, Nanos time) {
        clock_.advance(time);
        if (report.state == GuardReport::running) heard_[report.rank] = clock_.elapsed();
        else if (report.state == GuardReport::stopped) heard_.try_emplace(report.rank, clock_.elapsed());
        else heard_.erase(report.rank);
        any_ready_ = any_ready_ || report.state == GuardReport::ready;
    }

    // While no guard at all is heard, mpirun is the slow one, and time stands still.
    std::optional<uint32_t> frozen_rank(Nanos time) {
        if (any_ready_) clock_.advance(time);
        for (const auto& [rank, heard] : heard_)
            if (clock_.elapsed() - heard > patience_) return rank;
        return {};
    }

private:
    Nanos patience_;
    WakefulClock clock_;
    std::map<uint32_t, Nanos> heard_;
    bool any_ready_ = false;
};

}  // namespace flotilla::launcher
