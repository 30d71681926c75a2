#include "host/rank/arbiter.hpp"

#include "catch.hpp"

namespace flotilla::test {

TEST_CASE("one rank's word gives up no other") {
    constexpr NodeId first{1}, second{2}, third{3};
    constexpr Nanos late = 2000_ms;
    Arbiter arbiter(4, 1000_ms);
    CHECK(arbiter.report(first, second, 0) == third);
    CHECK(!arbiter.verdict(1000_ms));

    SECTION("a complaint that nobody bears out costs the rank that made it") {
        CHECK(arbiter.verdict(late).value().rank == first);
    }
    SECTION("so do complaints about everybody") {
        CHECK(!arbiter.report(first, third, 900_ms));
        CHECK(arbiter.verdict(late).value().rank == first);
    }
    SECTION("a rank that the witness cannot reach either is given up") {
        arbiter.report(second, third, 900_ms);
        CHECK(arbiter.verdict(late).value().rank == second);
        arbiter.rank_lost(second);
        CHECK(!arbiter.verdict(2 * late));
    }
    SECTION("a rank that was dead after all takes nobody with it") {
        arbiter.rank_lost(second);
        arbiter.report(third, second, 0);
        CHECK(!arbiter.verdict(late));
    }
    SECTION("a rank that was only slow stays") {
        arbiter.withdraw(first, second);
        CHECK(!arbiter.verdict(late));
    }
}

}  // namespace flotilla::test
