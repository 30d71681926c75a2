#include "generate.hpp"

#include <algorithm>

#include "author.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::test::generated {

namespace {

Sample named(Kernel kernel, std::vector<Outcome> outcomes, const std::string& kind, uint64_t seed) {
    kernel.kind = kind;
    kernel.name = text("{}_{}", kind, seed);
    return {std::move(kernel), std::move(outcomes)};
}

std::vector<Outcome> outcomes_of(const Kernel& kernel) {
    std::vector<Outcome> outcomes;
    for (const Overflow overflow : {Overflow::wraps, Overflow::widens}) {
        std::optional<Outcome> outcome = run_oracle(kernel, overflow);
        if (!outcome || !outcomes.emplace_back(std::move(*outcome)).overflowed) break;
    }
    return outcomes;
}

// Each argument ends at or just after its last byte that is touched, so that a piece that strays is seen.
void trim(Kernel& kernel, std::vector<Outcome>& outcomes, Dice& dice) {
    for (Window& window : kernel.windows) window.size = 4;
    for (const Outcome& outcome : outcomes) {
        for (const Touch& touch : outcome.touches) {
            uint64_t& size = kernel.windows[static_cast<size_t>(touch.argument)].size;
            size = std::max(size, round_up(touch.offset + touch.size, 4));
        }
    }
    std::array<uint64_t, buffer_count> ends{};
    for (Window& window : kernel.windows) {
        if (dice.one_in(2)) window.size = std::min(window.size + 4 * dice.below(40), largest_root - window.offset);
        uint64_t& end = ends[static_cast<size_t>(window.root)];
        end = std::max(end, window.offset + window.size);
    }
    for (Outcome& outcome : outcomes)
        for (size_t root = 0; root < ends.size(); ++root) outcome.roots[root].resize(ends[root]);
}

}  // namespace

Sample tame_sample(uint64_t seed, const Solutions& solutions) {
    static const std::vector<std::string> kinds = tame_kinds();
    const std::string& kind = kinds[seed % kinds.size()];
    const auto changes = [](const Touch& touch) { return touch.kind != Touch::Kind::read; };
    for (Dice dice(seed);;) {
        Author author(dice, solutions);
        write_tame(author, kind);
        for (Window& window : author.kernel.windows) window.size = largest_root - window.offset;
        std::vector<Outcome> outcomes = outcomes_of(author.kernel);
        if (outcomes.empty() || !std::ranges::all_of(outcomes, &Outcome::defined) ||
            outcomes[0].overflowed != (kind == "overflows") || std::ranges::none_of(outcomes[0].touches, changes))
            continue;
        trim(author.kernel, outcomes, dice);
        return named(std::move(author.kernel), std::move(outcomes), kind, seed);
    }
}

Sample wild_sample(uint64_t seed, const Solutions& solutions) {
    for (Dice dice(~seed);;) {
        Author author(dice, solutions);
        write_wild(author);
        std::vector<Outcome> outcomes = outcomes_of(author.kernel);
        if (!outcomes.empty() && !outcomes[0].touches.empty())
            return named(std::move(author.kernel), std::move(outcomes), "wild", seed);
    }
}

}  // namespace flotilla::test::generated
