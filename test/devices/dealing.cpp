#include "compute-node/devices/dealing.hpp"

#include <numeric>
#include <random>
#include <set>

#include "catch.hpp"
#include "compute-node/devices/survey.hpp"

namespace flotilla {
namespace {

using Names = std::vector<std::string>;
using Table = std::vector<Names>;

const Sighting cpu{"cpu", true};
Sighting gpu(const std::string& name, Cores near = {}) { return {name, false, std::move(near)}; }

Cores cores(uint32_t first, uint32_t count) {
    Cores list(count);
    std::iota(list.begin(), list.end(), first);
    return list;
}

// A host rank that sees nothing, and compute ranks that all see the same.
std::vector<RankView> job(size_t compute_ranks, const Cores& given, const std::vector<Sighting>& seen) {
    std::vector<RankView> views(compute_ranks + 1, {"a", given, seen});
    views[0].devices.clear();
    return views;
}

Table dealt(const std::vector<RankView>& views) {
    Table table;
    for (const Assignment& assignment : deal(views, {})) {
        Names& names = table.emplace_back();
        for (const uint32_t position : assignment.devices)
            names.push_back(views[table.size() - 1].devices[position].identity);
    }
    return table;
}

TEST_CASE("before MPI starts, a rank knows the cores that the deal will give it") {
    const std::vector gpus{gpu("a", cores(0, 8)), gpu("b", cores(0, 8)), gpu("c", cores(8, 8)), gpu("d", cores(8, 8))};
    const uint32_t ranks = GENERATE(2, 4);
    const std::vector<RankView> views = job(ranks, cores(0, 16), gpus);
    const std::vector<Assignment> dealt = deal(views, {});
    for (uint32_t rank = 1; rank <= ranks; ++rank) {
        CHECK(dealt[rank].cores.size() == 8);
        CHECK(likely_cores(views[rank], {rank, ranks + 1, true}) == dealt[rank].cores);
        CHECK(likely_cores(views[rank], {rank - 1, ranks, false}) == dealt[rank].cores);
    }
    CHECK(likely_cores({"a", cores(0, 16), {cpu}}, {1, 4, false}).empty());
}

TEST_CASE("each GPU goes to one rank, and neighbours stay together") {
    const std::vector<Sighting> seen{gpu("0"), gpu("1"), gpu("2"), gpu("3")};
    CHECK(dealt(job(4, cores(0, 8), seen)) == Table{{}, {"0"}, {"1"}, {"2"}, {"3"}});
    CHECK(dealt(job(2, cores(0, 8), seen)) == Table{{}, {"0", "1"}, {"2", "3"}});
    CHECK(dealt(job(3, cores(0, 8), seen)) == Table{{}, {"0", "1"}, {"2"}, {"3"}});
}

TEST_CASE("ranks that outnumber the GPUs share them evenly") {
    const auto views = job(4, cores(0, 8), {gpu("0"), gpu("1")});
    CHECK(dealt(views) == Table{{}, {"0"}, {"1"}, {"0"}, {"1"}});
    const std::vector<Assignment> assignments = deal(views, {});
    CHECK(assignments[1].gpu_sharers == 2);
    CHECK_FALSE(assignments[1].joined);
    CHECK(assignments[3].joined);
}

TEST_CASE("a CPU is shared before a GPU is") {
    CHECK(dealt(job(3, cores(0, 8), {cpu, gpu("0")})) == Table{{}, {"0"}, {"cpu"}, {"cpu"}});
}

TEST_CASE("ranks split a CPU's cores, evenly or as asked") {
    const auto views = job(3, cores(0, 8), {cpu});
    const std::vector<Assignment> even = deal(views, {});
    CHECK(even[1].cores == cores(0, 2));
    CHECK(even[2].cores == cores(2, 3));
    CHECK(even[3].cores == cores(5, 3));
    CHECK(even[3].threads == 3);

    const std::vector<Assignment> asked = deal(views, {4, 1, 1});
    CHECK(asked[1].cores == cores(0, 4));
    CHECK(asked[2].cores == cores(5, 1));
    CHECK(asked[3].cores == cores(6, 1));
}

TEST_CASE("more ranks than cores get a thread each, and are not bound to one core") {
    const std::vector<Assignment> assignments = deal(job(5, cores(0, 2), {cpu}), {});
    for (size_t rank = 1; rank <= 5; ++rank) {
        CHECK(assignments[rank].threads == 1);
        CHECK(assignments[rank].cores == cores(0, 2));
    }
}

TEST_CASE("a rank gets the GPU beside its cores, and is bound beside its GPU") {
    const std::vector<Sighting> seen{gpu("far", cores(4, 4)), gpu("near", cores(0, 4))};
    CHECK(dealt({{"a"}, {"a", cores(0, 4), seen}, {"a", cores(4, 4), seen}}) == Table{{}, {"near"}, {"far"}});
    CHECK(deal(job(2, cores(0, 8), seen), {})[1].cores == cores(4, 4));
}

TEST_CASE("rank 0 computes only with what no other rank sees, or alone") {
    const Cores all = cores(0, 4);
    CHECK(dealt({{"a", all, {gpu("0")}}, {"a", all, {gpu("1")}}}) == Table{{"0"}, {"1"}});
    CHECK(dealt({{"a", all, {gpu("0")}}, {"a", all, {gpu("0")}}}) == Table{{}, {"0"}});
    CHECK(dealt({{"a", all, {cpu}}, {"b", all, {cpu}}}) == Table{{}, {"cpu"}});
    CHECK(dealt({{"a", all, {cpu}}}) == Table{{"cpu"}});
}

TEST_CASE("machines are dealt apart, though their devices have the same names") {
    const std::vector<Sighting> seen{gpu("0"), gpu("1")};
    CHECK(dealt({{"a"}, {"a", cores(0, 2), seen}, {"b", cores(0, 2), seen}}) == Table{{}, {"0", "1"}, {"0", "1"}});
}

TEST_CASE("whatever ranks see, no GPU stands idle and no rank that sees one goes without") {
    std::mt19937 random(1);
    for (int round = 0; round < 300; ++round) {
        std::vector<RankView> views(2 + random() % 5, {"a", cores(0, 4)});
        std::set<std::string> idle;
        for (RankView& view : views)
            for (const char* name : {"0", "1", "2", "3"})
                if (random() % 3 == 0) view.devices.push_back(gpu(*idle.insert(name).first));

        const Table table = dealt(views);
        for (size_t rank = 0; rank < views.size(); ++rank) {
            for (const std::string& name : table[rank]) idle.erase(name);
            if (rank > 0) REQUIRE(table[rank].empty() == views[rank].devices.empty());
        }
        REQUIRE(idle.empty());
    }
}

TEST_CASE("devices that their driver gives one address are dealt as the several that they are") {
    std::vector<FoundDevice> listed(4, {nullptr, CL_DEVICE_TYPE_GPU, "0000:01:00.0"});
    tell_apart(listed);
    RankView view{"machine", cores(0, 8)};
    for (const FoundDevice& device : listed) view.devices.push_back(gpu(device.identity));
    const std::vector<Assignment> assignments = deal(std::vector(5, view), {});
    for (uint32_t rank = 1; rank <= 4; ++rank) {
        CHECK(assignments[rank].devices == std::vector{rank - 1});
        CHECK(assignments[rank].gpu_sharers == 1);
    }
}

}  // namespace
}  // namespace flotilla
