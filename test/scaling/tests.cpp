#include "catch.hpp"
#include "solver.hpp"

namespace flotilla::test {

TEST_CASE("a step costs the application about as many messages on 96 members as on 32") {
    const auto loop = static_cast<TimedSolver::Loop>(GENERATE(0, 1, 2));
    const partition::Options always{control::SplitPolicy::always};
    const double few = TimedSolver(32, 200_us, {}, always).run(loop, 12).messages;
    CHECK(TimedSolver(96, 200_us, {}, always).run(loop, 12).messages < 1.1 * few);
}

}  // namespace flotilla::test
