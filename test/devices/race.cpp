#include "compute-node/gpu_direct/race.hpp"

#include "catch.hpp"

namespace flotilla {
namespace {

// The share of the time that goes to the slower way, if each one's first transfer is far slower than the rest.
double time_lost(Race& race, Nanos direct, Nanos through_host, int transfers) {
    Nanos taken = 0;
    for (int i = 0; i < transfers; ++i) {
        const bool way = race.next().direct;
        const Nanos time = way ? direct : through_host;
        race.record(way, 1_MiB, race.rate(way) == 0 ? 50 * time : time);
        taken += time;
    }
    return 1 - static_cast<double>(transfers * std::min(direct, through_host)) / static_cast<double>(taken);
}

TEST_CASE("the faster way wins, and trying the other costs little") {
    const Nanos direct = GENERATE(2_us, 80_us, 130_us, 5000_us);
    Race race;
    CHECK(time_lost(race, direct, 100_us, 10'000) < 0.03);
}

TEST_CASE("a way that lost while its link was busy wins once that is over") {
    Race race;
    time_lost(race, 1000_us, 100_us, 100);
    time_lost(race, 10_us, 100_us, 1500);
    CHECK(time_lost(race, 10_us, 100_us, 1000) < 0.03);
}

}  // namespace
}  // namespace flotilla
