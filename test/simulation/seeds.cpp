// SEEDS sets how many seeds each case runs, and FIRST_SEED the first of them.
#include <cstdlib>

#include "catch.hpp"
#include "whole_program.hpp"

namespace flotilla::test {

namespace {

constexpr uint64_t default_seeds = 500;

const int quiet = setenv("FLOTILLA_LOG", "off", 0);

uint64_t from_environment(const char* name, uint64_t fallback) {
    const char* value = std::getenv(name);
    return value != nullptr ? std::stoull(value) : fallback;
}

void run_seed(uint64_t seed, Hardships hardships) {
    INFO("FIRST_SEED=" << seed);
    REQUIRE_NOTHROW(RandomProgram(seed, hardships).run());
}

void run_seeds(Hardships hardships) {
    const uint64_t first = from_environment("FIRST_SEED", 1);
    const uint64_t end = first + from_environment("SEEDS", default_seeds);
    for (uint64_t seed = first; seed < end; ++seed) run_seed(seed, hardships);
}

}  // namespace

TEST_CASE("every byte is right in whatever order steps run") { run_seeds({}); }

TEST_CASE("every byte is right when devices are too small") { run_seeds({.tight_memory = true}); }

TEST_CASE("failed work gives errors and never wrong bytes") { run_seeds({.failing_work = true, .refused_work = true}); }

TEST_CASE("a command that never starts leaves every byte as it was") { run_seeds({.refused_work = true}); }

TEST_CASE("on full devices, a command that never starts loses nothing") {
    run_seeds({.tight_memory = true, .refused_work = true});
}

TEST_CASE("lost ranks take only the bytes that had no other copy") { run_seeds({.dying_ranks = true}); }

TEST_CASE("launches with indirect access find every byte, under each hardship") {
    Hardships hardships =
        GENERATE(Hardships{}, Hardships{.tight_memory = true}, Hardships{.refused_work = true},
                 Hardships{.failing_work = true}, Hardships{.dying_ranks = true}, Hardships{true, true, true, true});
    hardships.pointers = true;
    run_seeds(hardships);
}

TEST_CASE("loops that are replayed give every byte, under each hardship") {
    Hardships hardships = GENERATE(Hardships{}, Hardships{.tight_memory = true}, Hardships{.refused_work = true},
                                   Hardships{.failing_work = true}, Hardships{.dying_ranks = true},
                                   Hardships{true, true, true, true, true});
    hardships.loops = true;
    const ReplayCoverage& seen = SimulatedCluster::replay_coverage = {};
    run_seeds(hardships);
    CAPTURE(seen.replays, seen.passed_on, seen.rerouted, seen.failed_steps, seen.gathered_parts);
    if (from_environment("SEEDS", default_seeds) < default_seeds) return;
    CHECK(seen.replays > default_seeds);
    if (hardships.tight_memory) return;
    CHECK((seen.passed_on > 0 && seen.gathered_parts > 0));
    if (hardships.dying_ranks) CHECK(seen.rerouted > 0);
    if (hardships.failing_work || hardships.refused_work) CHECK(seen.failed_steps > 0);
}

TEST_CASE("whole programs on the one device give its bytes or an error, under each hardship") {
    const Hardships hardships = GENERATE(Hardships{}, Hardships{.tight_memory = true}, Hardships{.refused_work = true},
                                         Hardships{.failing_work = true}, Hardships{.dying_ranks = true});
    Coverage seen;
    const ReplayCoverage& replayed = SimulatedCluster::replay_coverage = {};
    const uint64_t first = from_environment("FIRST_SEED", 1);
    const uint64_t count = (from_environment("SEEDS", default_seeds) + 4) / 5;
    for (uint64_t seed = first; seed < first + count; ++seed) {
        INFO("FIRST_SEED=" << seed);
        REQUIRE_NOTHROW(WholeProgram(seed, hardships, seen).run());
    }
    CAPTURE(seen.pieces, seen.cyclic_pieces, seen.tiles, seen.shifted_pieces, seen.merges.size(),
            seen.recorded_updates);
    CHECK((seen.words_checked > 0 && seen.pieces > 0));
    if (count < 100) return;
    CHECK((seen.inspections > 0 && replayed.replays > 0));
    if (!hardships.tight_memory) CHECK(replayed.merges > 0);
    if (hardships == Hardships{}) CHECK(seen.edges > 0);
    if (hardships.tight_memory) CHECK(seen.shifted_pieces > 0);
    else CHECK((seen.merges.size() == merge_kernels.size() && seen.recorded_updates > 0));
    if (!hardships.tight_memory && !hardships.dying_ranks) CHECK((seen.cyclic_pieces > 0 && seen.tiles > 0));
}

TEST_CASE("with --survive, whole programs outlive each single loss, and never give a wrong byte") {
    Hardships hardships =
        GENERATE(Hardships{}, Hardships{.dying_ranks = true}, Hardships{.tight_memory = true, .dying_ranks = true},
                 Hardships{.failing_work = true, .dying_ranks = true, .refused_work = true});
    hardships.survives = true;
    Coverage seen;
    const uint64_t first = from_environment("FIRST_SEED", 1);
    const uint64_t count = (from_environment("SEEDS", default_seeds) + 4) / 5;
    for (uint64_t seed = first; seed < first + count; ++seed) {
        INFO("FIRST_SEED=" << seed << ", tight " << hardships.tight_memory << ", failing " << hardships.failing_work);
        REQUIRE_NOTHROW(WholeProgram(seed, hardships, seen).run());
    }
    CAPTURE(seen.recoveries, seen.losses_in_a_pause, seen.programs_given_up);
    CHECK(seen.words_checked > 0);
    if (count < 100) return;
    if (hardships.dying_ranks) CHECK((seen.recoveries > count / 4 && seen.losses_in_a_pause > count / 10));
    // Two losses at once are allowed to end a program, but must stay the exception.
    if (!hardships.tight_memory && !hardships.failing_work) CHECK(seen.programs_given_up <= count / 5);
}

TEST_CASE("a root is spoiled with an indirect launch, and not held where it never arrived") {
    run_seed(660, {.failing_work = true, .pointers = true});
    run_seed(528, {.refused_work = true, .pointers = true});
}

TEST_CASE("a read beside a kernel whose input is lost gives no wrong byte") {
    run_seed(1734, {.dying_ranks = true, .pointers = true});
}

TEST_CASE("a map that fails behind a failed read drops no bytes") {
    run_seed(2897, {.failing_work = true, .refused_work = true});
    run_seed(637, {true, true, true, true});
}

TEST_CASE("an eviction keeps the bytes of a command that has yet to count as never started") {
    run_seed(1955, {.tight_memory = true, .refused_work = true});
}

TEST_CASE("a read does not fail with a later command that was to write its bytes") {
    run_seed(63, {.tight_memory = true, .pointers = true});
}

TEST_CASE("a command between a map and an unmap that is skipped harms no other byte") {
    run_seed(16523, {.refused_work = true, .pointers = true});
}

TEST_CASE("all hardships at once give errors and never wrong bytes") { run_seeds({true, true, true, true}); }

}  // namespace flotilla::test
