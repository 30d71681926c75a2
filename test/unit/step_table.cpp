#include "host/planner/step_table.hpp"

#include <map>

#include "catch.hpp"
#include "dice.hpp"

namespace flotilla::test {

TEST_CASE("a step table agrees with a map, in whatever order steps come and go") {
    Dice dice(GENERATE(range(uint64_t{1}, uint64_t{20})));
    StepTable<uint64_t> table;
    std::map<StepId, uint64_t> expected;
    for (uint64_t turn = 0; turn < 3000; ++turn) {
        const StepId step =
            dice.one_in(2) && !expected.empty() ? expected.begin()->first : StepId{turn + dice.below(300)};
        const auto there = expected.find(step);
        REQUIRE((table.find(step) != nullptr) == (there != expected.end()));
        if (there == expected.end()) {
            table.add(step) = expected[step] = turn;
        } else {
            REQUIRE(*table.find(step) == there->second);
            table.erase(step);
            expected.erase(there);
        }
    }
    std::vector<std::pair<const StepId, uint64_t>> listed;
    table.for_each([&](StepId step, uint64_t value) { listed.emplace_back(step, value); });
    CHECK(std::ranges::equal(listed, expected));
    CHECK(table.size() == expected.size());
}

}  // namespace flotilla::test
