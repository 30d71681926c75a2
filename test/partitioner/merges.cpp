// What a merge sends, and to whom.
#include "dice.hpp"
#include "host/partitioner/zones.hpp"
#include "paper_device.hpp"

namespace flotilla::test {
namespace {

const Options always_split{.policy = control::SplitPolicy::always};
constexpr uint64_t merged_words = 1 << 20;

Run run_twice(PaperDevice& device, const Sketch& sketch, Size3 global = {merged_words, 1, 1},
              Size3 local = {64, 1, 1}) {
    const SketchRef kernel = device.kernel(sketch);
    const std::vector arrays{device.uploaded(merged_words), device.uploaded(merged_words + 64)};
    return steady(2, [&] { return device.launch(kernel, arrays, global, local); });
}

TEST_CASE("a store that a later work-group surely overwrites needs no records, and no byte moves for it") {
    PaperDevice device(4, always_split);
    const Run run =
        run_twice(device, {"ends", 2, {{0}, {1, analysis::Effect::write, 1}, {1, analysis::Effect::write}}});
    REQUIRE(run.pieces() == 4);
    const Merge& merge = run.plan.division->merges.at(0);
    CHECK((merge.parts.empty() && run.plan.division->ledgers.empty()));
    CHECK((!merge.copies[0].in_place && merge.copies[3].in_place));
    CHECK(run.moved == 0);
}

TEST_CASE("pieces that meet at their edges send lists only to their neighbours, for the edges alone") {
    PaperDevice device(8, always_split);
    const Run run = run_twice(device, sketches::scatter(1, 33, analysis::Effect::write, 1));
    const Merge::Part& part = run.plan.division->merges.at(0).parts.at(0);
    uint64_t covered = 0;
    for (const Merge::Zone& zone : part.zones) covered += zone.bytes.size();
    CHECK(covered == 7 * 32 * 4);
    for (const Merge::List& list : part.lists)
        CHECK(std::max(list.writer, list.owner) - std::min(list.writer, list.owner) <= 1);
    CHECK(run.moved < 1_KiB);
}

TEST_CASE("a scatter that may go anywhere leaves each member its share, and moves only its lists") {
    PaperDevice device(4, always_split);
    const auto effect = GENERATE(analysis::Effect::write, analysis::Effect::add, analysis::Effect::unsigned_min);
    const Run run = run_twice(device, sketches::scatter(0, merged_words, effect, 1));
    for (uint64_t i = 0; i < 4; ++i)
        CHECK(run.plan.division->merges.at(0).copies[i].owned == Range::sized(i * merged_words, merged_words));
    CHECK(run.moved == 4 * 3 * list_header_size);
}

TEST_CASE("stores are merged only where the pieces are in the order of their work-groups") {
    PaperDevice device(4, always_split);
    const auto effect = GENERATE(analysis::Effect::write, analysis::Effect::add);
    const Run run = run_twice(device, sketches::scatter(0, merged_words, effect, 1), {1024, 2, 1}, {64, 1, 1});
    CHECK(run.pieces() == (effect == analysis::Effect::add ? 4 : 2));
}

TEST_CASE("the model splits a scatter that has work to share, and leaves one that is all stores") {
    PaperDevice device(4);
    CHECK(run_twice(device, sketches::scatter(0, merged_words, analysis::Effect::write, 1000)).pieces() == 4);
    CHECK(run_twice(device, sketches::scatter(0, merged_words, analysis::Effect::write, 1)).pieces() == 1);
}

TEST_CASE("zones cover all that two members write, once, and name all their writers") {
    for (uint64_t seed = 1; seed <= 300; ++seed) {
        Dice dice(seed);
        std::vector<Region> writes(dice.between(2, 6));
        for (Region& each : writes)
            for (uint64_t left = dice.below(4); left > 0; --left)
                each |=
                    Box{4 * dice.below(4000), 4 * dice.magnitude(4000), dice.magnitude(200), 4 * dice.between(1, 60)};
        const Region contested = contested_bytes(writes);
        Region covered;
        for (const Merge::Zone& zone :
             shared_out(zones_over(contested, writes, 4, 1_MiB), writes, std::vector<uint64_t>(writes.size(), 1))) {
            bool named = zone.has_writer(zone.owner) && zone.bytes.begin % 4 == 0 && !overlap(covered, zone.bytes);
            for (uint32_t i = 0; i < writes.size(); ++i)
                named = named && zone.has_writer(i) == overlap(writes[i], zone.bytes);
            REQUIRE(named);
            covered |= zone.bytes;
        }
        REQUIRE(covered.contains(contested));
    }
}

}  // namespace
}  // namespace flotilla::test
