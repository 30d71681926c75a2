#include "host/planner/period.hpp"

#include <algorithm>
#include <vector>

namespace flotilla {

// Gusfield's Z algorithm, from the end: `matches[p]` commands are the same as those `p` before them.
Period find_period(std::span<const uint64_t> signatures, size_t known) {
    const size_t count = signatures.size();
    const auto back = [&](size_t index) { return signatures[count - 1 - index]; };
    const size_t longest = std::min(longest_period, count / 2);
    std::vector<size_t> matches(longest + 1);
    Period best;
    for (size_t period = 1, left = 0, right = 0; period <= longest && best.explained < count; ++period) {
        size_t& length = matches[period];
        if (period < right) length = std::min(right - period, matches[period - left]);
        while (period + length < count && back(length) == back(period + length)) ++length;
        if (period + length > right) left = period, right = period + length;
        const size_t needed = period <= known ? period : std::min(2 * period, 2 * longest_period - period);
        if (length >= needed && period + length > best.explained) best = {period, period + length};
    }
    return best;
}

}  // namespace flotilla
