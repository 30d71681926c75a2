#include <numeric>
#include <random>

#include "catch.hpp"
#include "launcher/input/hostfile.hpp"
#include "launcher/input/quantities.hpp"
#include "launcher/map/journal.hpp"
#include "runtime/base/bytes.hpp"
#include "runtime/base/error.hpp"

using namespace flotilla;
using namespace flotilla::launcher;

namespace {

template <class Parse>
std::string refusal_of(Parse parse, std::string_view content) {
    try {
        parse(content, "f");
    } catch (const Error& error) {
        return error.what();
    }
    return "nothing was refused";
}

JournalEntry ended(uint32_t sequence, const std::string& command, Exit exit = {}) {
    return {{sequence, command}, "a", 1, 1700000000.25, 0.5, exit};
}

}  // namespace

TEST_CASE("a hostfile means the same however it is typed") {
    const std::string content =
        GENERATE("a slots=2\nb\n", "a slots=2\r\nb\r\n", "a slots=2\rb",
                 "\xEF\xBB\xBF"
                 "a slots=2\nb",
                 "a:2\nb", "a 2\nb", "a,2\nb,", "# ours\n\n  a\tSLOTS = 2  # big\nb \n\n", "a\nb\nA\n",
                 "a slots=1\nb\na slots=1", "a slots=2 max_slots=8\nb", "a max-slots=2\nb", "a\xC2\xA0slots=2\nb");
    INFO(content);
    CHECK(parse_hostfile(content, "f") == std::vector<Host>{{"a", 2}, {"b", 0}});
}

TEST_CASE("a wrong hostfile gets its line and the cause") {
    const auto why = [](std::string_view content) { return refusal_of(parse_hostfile, content); };
    CHECK(why("a\r\n\r\nb slots=two") == "f:3: 'two' is not a number of slots from 1 to 65536");
    CHECK(why("a slots=0").starts_with("f:1: '0' is not a number"));
    CHECK(why("a slots=") == "f:1: 'slots' has no number");
    CHECK(why("a slots=2 slots=3") == "f:1: 'slots' is given twice");
    CHECK(why("a slots=4 max_slots=2") == "f:1: slots=4 is more than max_slots=2");
    CHECK(why("a, b").starts_with("f:1: 'b' is not understood"));
    CHECK(why("slots=2") == "f:1: the host's name is missing");
    CHECK(why("n[1-4]").starts_with("f:1: 'n[1-4]' is a range"));
    CHECK(why("me@a").starts_with("f:1: 'me@a' names a user"));
    CHECK(why("-v").starts_with("f:1: '-v' is not a host name"));
    CHECK(why("# none\n") == "f names no host");
    CHECK(why("\xFF\xFE"
              "a") == "f is UTF-16 text: save it as UTF-8");
}

TEST_CASE("ranks spread over the hosts, and exceed no slots while any are free") {
    CHECK(deal_ranks({{"a", 16}, {"b", 16}}, 2) == std::vector<uint32_t>{1, 1});
    CHECK(deal_ranks({{"a", 1}, {"b", 0}}, 4) == std::vector<uint32_t>{1, 3});
    std::mt19937 random(1);
    for (int round = 0; round < 200; ++round) {
        std::vector<Host> hosts(1 + random() % 5);
        uint32_t slots = 0;
        for (Host& host : hosts) slots += host.slots = static_cast<uint32_t>(1 + random() % 4);
        const auto ranks = static_cast<uint32_t>(1 + random() % 24);
        const auto dealt = deal_ranks(hosts, ranks);
        REQUIRE(std::accumulate(dealt.begin(), dealt.end(), 0U) == ranks);
        for (size_t i = 0; i < hosts.size(); ++i)
            REQUIRE((ranks <= slots ? dealt[i] <= hosts[i].slots : dealt[i] >= hosts[i].slots));
    }
}

TEST_CASE("sizes and times take the usual units") {
    for (const char* size : {"64M", "64m", "64 MiB", "64MB", "65536k", "0.0625G", "67108864"})
        CHECK(parse_size(size) == 64_MiB);
    for (const char* wrong : {"", "M", "0", "-1M", "1,5G", "8Q", "nan", "inf", "1e3", "99999999999T"})
        CHECK_THROWS_AS(parse_size(wrong), Error);
    for (const char* time : {"1.5", "1.5s", "1500ms", "0.025m"}) CHECK(parse_duration(time) == 1500_ms);
    CHECK_THROWS_AS(parse_duration("soon"), Error);
    for (const char* speed : {"25G", "25 GB/s", "25g", "200Gbit/s", "200Gbps", "25000M"})
        CHECK(parse_speed(speed) == 25);
    for (const char* wrong : {"", "25", "0G", "200Gb/s", "200 Gb", "fast"}) CHECK_THROWS_AS(parse_speed(wrong), Error);
    CHECK(format_size(1536) == "1.5 KiB");
}

TEST_CASE("a jobs file has one command a line") {
    CHECK(parse_jobs("\xEF\xBB\xBF"
                     "a 'x  y' # z\r\n\r\n# no job\r\n  b\\\\",
                     "f") == std::vector<Job>{{1, "a 'x  y' # z"}, {2, "b\\\\"}});
    CHECK(refusal_of(parse_jobs, "a\nb \\\n c").starts_with("f:2: the line ends in a backslash"));
    CHECK(refusal_of(parse_jobs, std::string(200000, 'x')).starts_with("f:1: the command is longer"));
}

TEST_CASE("a journal that is cut anywhere keeps exactly its whole entries") {
    const std::string first = journal_header() + format_entry(ended(1, "a\tb"));
    const std::string whole = first + format_entry(ended(2, "c", {.signal = 9}));
    for (size_t size = 0; size <= whole.size(); ++size)
        REQUIRE(parse_journal(whole.substr(0, size), "f").size() ==
                size_t{size >= first.size()} + size_t{size == whole.size()});
    const auto entries = parse_journal(whole, "f");
    CHECK(entries[0].job == Job{1, "a\tb"});
    CHECK(format_entry(entries[1]) == "2\ta\t1\t1700000000.250\t0.500\t0\t9\tc\n");
}

TEST_CASE("another file, version or a damaged line is not taken for a journal") {
    CHECK(refusal_of(parse_journal, "my notes\n").starts_with("f is not a journal"));
    CHECK(refusal_of(parse_journal, "# Flotilla journal, version 2\n").starts_with("f is a journal of version 2"));
    CHECK(refusal_of(parse_journal, journal_header() + "1\ta\tx\n").starts_with("f:3: the line is damaged"));
}

TEST_CASE("resuming goes by the commands, so the jobs file may be edited") {
    const std::vector<JournalEntry> journal{ended(1, "a"), ended(2, "b", {.code = 1}), ended(4, "twice")};
    CHECK(jobs_left({{1, "a"}, {2, "b"}, {3, "twice"}, {4, "twice"}}, journal) ==
          std::vector<Job>{{2, "b"}, {3, "twice"}});
    CHECK(jobs_left({{1, "new"}, {2, "a"}, {3, "twice"}}, journal) == std::vector<Job>{{5, "new"}});
    CHECK(jobs_left({{1, "b"}, {2, "a"}, {3, "new"}, {4, "newer"}}, journal) ==
          std::vector<Job>{{5, "b"}, {3, "new"}, {6, "newer"}});
}
