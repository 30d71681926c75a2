#include <random>
#include <regex>

#include "catch.hpp"
#include "launcher/map/endgame.hpp"
#include "launcher/reports/json.hpp"
#include "launcher/reports/one_device.hpp"
#include "launcher/reports/summary.hpp"
#include "launcher/reports/timeline.hpp"
#include "runtime/base/bytes.hpp"
#include "runtime/base/text.hpp"

using namespace flotilla;
using namespace flotilla::launcher;

namespace {

void add_move(control::Report& report, int from, int to, uint64_t bytes) {
    const auto time = static_cast<Nanos>(report.spans.size());
    report.spans.push_back({.client = ClientId{1},
                            .id = report.spans.size() + 1,
                            .track = text("rank {} -> rank {}", from, to),
                            .transfer = true,
                            .start = time,
                            .end = time + 1,
                            .bytes = bytes,
                            .buffer = RootId{7},
                            .buffer_size = 1_MiB,
                            .between_nodes = true});
}

bool names_the_buffer(const control::Report& report) { return summarize(report).find("buffer 7") != std::string::npos; }

}  // namespace

TEST_CASE("a buffer bounces only if it crosses a link whole, again and again") {
    control::Report bouncing;
    control::Report broadcast;
    control::Report halo;
    for (int i = 0; i < 6; ++i) add_move(bouncing, 1 + i % 2, 2 - i % 2, 1_MiB);
    for (int i = 0; i < 6; ++i) add_move(broadcast, 1, 2 + i, 1_MiB);
    for (int i = 0; i < 2000; ++i) add_move(halo, 1 + i % 2, 2 - i % 2, 4_KiB);
    CHECK(names_the_buffer(bouncing));
    CHECK(!names_the_buffer(broadcast));
    CHECK(!names_the_buffer(halo));
    CHECK(!names_the_buffer({}));
}

TEST_CASE("Flotilla's own temporaries are not listed as bouncing") {
    control::Report report;
    for (int i = 0; i < 6; ++i) add_move(report, 1 + i % 2, 2 - i % 2, 1_MiB);
    for (control::Span& span : report.spans) span.buffer_size = 0;
    CHECK(!names_the_buffer(report));
}

TEST_CASE("reports tell of each kernel's launches, with the reason that took the most time") {
    control::KernelTally count;
    for (const control::Reason& reason :
         {control::Reason{"line 7:\nan atomic", "atomic_inc(x);", 9}, {"too short", "", 5}})
        count.add({.name = "count", .launches = 1, .most_pieces = 1, .reasons = {reason}});
    const control::Report report{.kernels = {{"blur", 5, 5, 1, 2, 3, 2_MiB}, count}, .loops = {{1, 2, 5, 3, 3, 6}}};
    const std::regex table(
        "\n  blur +5 +5 +1 +3 +2.*MiB\n  count +2 +0 +0 +1 .*\n    line 7:.+an atomic\n +\\| atomic_inc\\(x\\);\n");
    CHECK(std::regex_search(summarize(report), table));
    std::string stats = stats_json(report);
    std::erase_if(stats, [](char letter) { return letter == ' ' || letter == '\n'; });
    CHECK_THAT(stats,
               Catch::Matchers::EndsWith(
                   R"("kernels":[{"name":"blur","launches":5,"split_launches":5,"merged_launches":1,"inspections":2,)"
                   R"("most_pieces":3,"bytes_between_nodes":2097152,"reason":"","plans":[]},{"name":"count",)"
                   R"("launches":2,"split_launches":0,"merged_launches":0,"inspections":0,"most_pieces":1,)"
                   R"("bytes_between_nodes":0,"reason":"line7:\nanatomic","plans":[]}],)"
                   R"("loops":[{"commands":2,"rounds":5,"replayed_rounds":3,"members":3}]})"));
}

TEST_CASE("the verdict gives the speed-up, the loop and the line that limits it, within ten lines") {
    const control::Reason scatter{"line 4: it may write anywhere in out", "out[to[i]] = 1;", 600_ms};
    const control::Report report{
        .kernels = {{.name = "step", .launches = 100, .reasons = {scatter}, .time = 1000_ms, .one_member = 2500_ms}},
        .loops = {{.commands = 2,
                   .rounds = 50,
                   .members = 4,
                   .measured_commands = 100,
                   .time = 900_ms,
                   .one_member = 1800_ms,
                   .in_kernels = 500_ms,
                   .plan = "step in 4 blocks",
                   .limiting_kernel = "step",
                   .limit = scatter}}};
    const std::string verdict = one_device_verdict(report);
    for (const char* const part : {"2.5 times as fast as on one member", "took 90% of the time: 50 rounds on 4 members",
                                   "18.0 ms: 10.0 ms in kernels", "step: line 4", "| out[to[i]] = 1;"}) {
        CAPTURE(verdict, part);
        CHECK(verdict.find(part) != std::string::npos);
    }
    CHECK(std::ranges::count(verdict, '\n') <= 8);
}

TEST_CASE("summed compute units are advised only where they would be quicker, and no work-groups wait for each other") {
    control::Report report{
        .kernels = {{.name = "dot", .time = 100, .short_of_groups = 80}, {.name = "scan", .time = 1}}};
    const auto advises = [&] { return one_device_verdict(report).find("--report-units sum") != std::string::npos; };
    CHECK(advises());
    report.kernels[1].may_wait = true;
    CHECK(!advises());
    report.kernels = {{.name = "dot", .time = 100, .short_of_groups = 1}};
    CHECK(!advises());
}

TEST_CASE("spans in one row never overlap, and busy time counts each moment once") {
    std::mt19937 random(2);
    std::vector<control::Span> spans(60);
    std::vector<bool> busy(1100);
    for (control::Span& span : spans) {
        span.start = static_cast<Nanos>(random() % 1000);
        span.end = span.start + static_cast<Nanos>(1 + random() % 40);
        std::fill(busy.begin() + span.start, busy.begin() + span.end, true);
    }
    const Timeline timeline(spans);
    CHECK(timeline.rows()[0].busy == std::count(busy.begin(), busy.end(), true));
    for (const control::Span& a : spans)
        for (const control::Span& b : spans)
            if (&a != &b && timeline.row_of(a) == timeline.row_of(b)) REQUIRE((a.end <= b.start || b.end <= a.start));
}

TEST_CASE("a program's name stays text in JSON") {
    const std::string json = status_json({.clients = {{.program = "a\"\n\xFF"}}});
    CHECK(json.find("\"a\\\"\\n\xEF\xBF\xBD\"") != std::string::npos);
}

TEST_CASE("a slow device is left idle only when faster ones will finish the batch sooner") {
    std::vector<DeviceRecord> devices{{4, 8, 8000_ms, {500_ms}}, {1, 2, 8000_ms}};
    CHECK(better_left_idle(1, devices, 3));
    CHECK_FALSE(better_left_idle(1, devices, 6));
    CHECK_FALSE(better_left_idle(0, devices, 1));

    SECTION("not behind a job that may never end") { devices[0].running = {6000_ms}; }
    SECTION("not if the jobs run no faster there") { devices[0].time = 32'000_ms; }
    SECTION("not before a job has ended here") { devices[1] = {1}; }
    SECTION("not if the faster device is another batch's") { devices[0].running.clear(); }
    CHECK_FALSE(better_left_idle(1, devices, 1));
}
