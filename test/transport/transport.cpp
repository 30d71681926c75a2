#include "runtime/transport/transport.hpp"

#include "catch.hpp"
#include "fake_network.hpp"
#include "runtime/link/shared_memory.hpp"

namespace flotilla::test {

namespace {

constexpr Nanos timeout = 1000_ms;
using Texts = std::vector<std::string>;
using RankSet = std::set<uint32_t>;

struct Station : FrameHandler {
    Station(Fabric& fabric, uint32_t rank) : network(fabric, rank), transport(network, {}, timeout) {}

    void say(uint32_t to, const std::string& words, Payload payload = {}) {
        transport.send({ClientId::none, transport.self(), NodeId{to}, payload}, msg::Printed{words},
                       staged(staging, payload));
        transport.flush();
    }

    void deliver(const Frame& frame) override {
        heard[number(frame.envelope.from)].push_back(std::get<msg::Printed>(frame.decode()).text);
    }
    Landing landing(const Envelope& envelope) override { return landing_in(staging, envelope.payload); }
    void drained(const Envelope&) override { ++payloads_gone; }
    void unreachable(NodeId rank, const std::string& how) override {
        suspects.insert(number(rank));
        reasons.push_back(how);
    }
    void answered(NodeId rank) override { suspects.erase(number(rank)); }

    FakeNetwork network;
    Transport transport;
    SharedRef staging = SharedMemory::create_private(4_KiB);
    std::map<uint32_t, Texts> heard;
    RankSet suspects;
    Texts reasons;
    size_t payloads_gone = 0;
    bool frozen = false;
};

struct Stations : std::deque<Station> {
    explicit Stations(uint32_t size, uint64_t seed = 1) : fabric{size, Dice(seed)} {
        for (uint32_t rank = 0; rank < size; ++rank) emplace_back(fabric, rank);
    }

    void run_for(Nanos duration) {
        for (const Nanos end = time + duration; time < end; time += 5_ms) {
            for (Station& station : *this) {
                if (station.frozen) continue;
                station.transport.poll(station, time);
                station.transport.flush();
            }
        }
    }

    Fabric fabric;
    Nanos time = now() + 60'000_ms;
};

}  // namespace

TEST_CASE("frames of any size arrive whole and in order, and nobody is suspected") {
    const uint64_t seed = GENERATE(range(1, 20));
    CAPTURE(seed);
    Stations ranks(3, seed);
    Dice& dice = ranks.fabric.dice;
    std::map<Fabric::Link, Texts> said;
    for (int i = 0; i < 400; ++i) {
        const Fabric::Link link(dice.below(3), dice.below(3));
        const std::string words = std::to_string(i) + std::string(dice.one_in(200) ? 2500_KiB : dice.below(99), 'x');
        ranks[link.first].say(link.second, said[link].emplace_back(words));
        if (dice.one_in(100)) ranks.run_for(20_ms);
    }
    ranks.run_for(3 * timeout);
    for (const auto& [link, words] : said) CHECK((ranks[link.second].heard[link.first] == words));
    for (const Station& station : ranks) CHECK(station.reasons.empty());
}

TEST_CASE("a frame with a payload is delivered once that has landed") {
    Stations ranks(3);
    const uint32_t to = GENERATE(1U, 2U);
    ranks[1].staging->data()[8] = std::byte{42};
    ranks[1].say(to, "cargo", {.size = 4, .from = 8, .to = 100});
    while (ranks[to].heard.empty()) ranks.run_for(5_ms);
    CHECK(ranks[to].staging->data()[100] == std::byte{42});
    ranks.run_for(timeout);
    CHECK(ranks[1].payloads_gone == 1);
}

TEST_CASE("a flood to a frozen rank leaves the sender its buffers, and is not lost if the rank thaws") {
    Stations ranks(3);
    ranks[2].frozen = true;
    for (int i = 0; i < 1000; ++i) ranks[1].say(2, "drop");
    ranks[1].say(0, "still here");
    ranks.run_for(3 * timeout);
    CHECK(ranks[0].heard[1] == Texts{"still here"});
    CHECK(ranks[0].suspects == RankSet{2});
    CHECK(ranks[1].suspects == RankSet{2});

    ranks[2].frozen = false;
    ranks.run_for(timeout);
    CHECK(ranks[2].heard[1].size() == 1000);
    CHECK(ranks[1].suspects.empty());
}

TEST_CASE("compute ranks that have nothing to say to each other send nothing, and suspect nobody") {
    Stations ranks(4);
    for (uint32_t from = 1; from < 4; ++from)
        for (uint32_t to = 1; to < 4; ++to) ranks[from].say(to, "hello");
    ranks.run_for(timeout);
    auto before = ranks.fabric.messages;
    ranks.run_for(5 * timeout);
    for (const auto& [link, count] : ranks.fabric.messages)
        CHECK((count > before[link]) == (link.first == 0 || link.second == 0));
    ranks[1].say(2, "again");
    ranks.run_for(2 * timeout);
    for (const Station& station : ranks) CHECK(station.reasons.empty());
}

TEST_CASE("a link that is cut, in either direction, is noticed by who sends over it") {
    Stations ranks(3);
    ranks.fabric.stalled = {GENERATE(Fabric::Link(1, 2), Fabric::Link(2, 1))};
    ranks[1].say(2, "anybody?");
    ranks.run_for(timeout / 2);
    CHECK(ranks[1].suspects.empty());
    ranks.run_for(timeout);
    CHECK(ranks[1].reasons == Texts{"it has fallen silent"});
    CHECK(ranks[1].suspects == RankSet{2});
    CHECK(ranks[0].suspects.empty());
}

TEST_CASE("a failure in MPI is reported once and at once, and nothing that it touched counts as done") {
    Stations ranks(3, GENERATE(range(1, 9)));
    const auto [near, far] = GENERATE(Fabric::Link(1, 2), Fabric::Link(2, 1));
    const bool at_start = GENERATE(false, true);
    (at_start ? ranks.fabric.failing_calls : ranks.fabric.failing_requests) = {{near, far}};
    ranks[1].say(2, "cargo", {.size = 4});
    ranks[1].say(2, "more");
    ranks.run_for(timeout / 4);
    CHECK(ranks[near].reasons == Texts{at_start ? "the call has failed" : "the request has failed"});
    CHECK(ranks[near].suspects == RankSet{far});
    CHECK(ranks[2].heard.empty());
    if (near == 1) CHECK(ranks[1].payloads_gone == 0);

    ranks[near].say(0, "still here");
    ranks.run_for(2 * timeout);
    CHECK(ranks[0].heard[near] == Texts{"still here"});
    CHECK(ranks[near].reasons.size() == 1);
}

TEST_CASE("a payload that fails on its way is not delivered") {
    Stations ranks(3, GENERATE(range(1, 20)));
    ranks[1].say(2, "cargo", {.size = 4});
    const auto& waiting = ranks.fabric.mailboxes[{2, Network::Channel::payloads}];
    while (!waiting.empty()) ranks.run_for(5_ms);
    const bool landed_at_once = !ranks[2].heard.empty();
    ranks.fabric.failing_requests = {{2, 1}};
    ranks.run_for(timeout / 2);
    CHECK(ranks[2].heard.empty() == !landed_at_once);
}

TEST_CASE("nothing goes to a rank that was given up, and nothing from it is delivered") {
    Stations ranks(3);
    ranks[2].say(1, "too late");
    ranks[1].transport.abandon(NodeId{2});
    ranks[1].say(2, "unheard");
    ranks.run_for(2 * timeout);
    CHECK(ranks[1].heard.empty());
    CHECK(ranks[2].heard.empty());
    CHECK(ranks[1].reasons.empty());
}

}  // namespace flotilla::test
