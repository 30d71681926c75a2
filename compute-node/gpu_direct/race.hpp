// For --gpu-direct auto: which way is quicker on one kind of link at about one size. It goes by the program's own
// transfers, so that nothing is measured which is never used. It has no clock.
#pragma once

#include <algorithm>
#include <array>

#include "runtime/base/bytes.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/base/few.hpp"

namespace flotilla {

class Race {
public:
    // A trial takes no more of a transfer than this, since the slower way may be a hundred times slower.
    static constexpr uint64_t largest_trial = 16_MiB;

    struct Choice {
        bool direct = false;
        bool trial = false;
    };

    Choice next() const {
        const Way& direct = ways_[1];
        const Way& host = ways_[0];
        if (direct.recent.size() < first_trials || host.recent.size() < first_trials)
            return {direct.recent.size() <= host.recent.size(), true};
        const bool winner = rate(true) >= rate(false);
        const Way& loser = ways_[winner ? 0 : 1];
        return loser.rested > patience * loser.latest ? Choice{!winner, true} : Choice{winner};
    }

    void record(bool direct, uint64_t bytes, Nanos time) {
        Way& way = ways_[direct ? 1 : 0];
        if (way.recent.size() == remembered) way.recent.erase(way.recent.begin());
        way.recent.push_back(static_cast<double>(bytes) / static_cast<double>(std::max<Nanos>(time, 1)));
        way.latest = time;
        way.rested = 0;
        ways_[direct ? 0 : 1].rested += time;
    }

    // In bytes a nanosecond. Waiting for other work only ever slows a transfer, so the best counts.
    double rate(bool direct) const {
        const auto& recent = ways_[direct ? 1 : 0].recent;
        return recent.empty() ? 0 : std::ranges::max(recent);
    }

private:
    // A way's first transfer pays for an import, or for pinning.
    static constexpr size_t first_trials = 2;
    static constexpr size_t remembered = 6;
    // The loser is tried again, for one part in so many of the time.
    static constexpr Nanos patience = 100;

    struct Way {
        Few<double, remembered> recent;
        Nanos latest = 0;
        Nanos rested = 0;
    };
    std::array<Way, 2> ways_;
};

}  // namespace flotilla
