#include "catch.hpp"
#include "host/planner/templates/tree.hpp"
#include "host/session/replay_root.hpp"
#include "paper_cluster.hpp"
#include "runtime/exec/replayer.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::test {

namespace {

// It keeps all that it is given, since it is never polled.
struct IdleRank : Driver, Port {
    explicit IdleRank(NodeId self) : replayer(self, *this, *this, {}) {}

    bool can_follow(const Operation&, StreamId, bool) override { return false; }
    StreamId start(const Operation&, Work) override { return StreamId::none; }
    StreamId load(const Location&, Range, const HostBytes&, Work) override { return StreamId::none; }
    StreamId store(const Location&, Range, const HostBytes&, Work) override { return StreamId::none; }
    Reach reach(const Location&) override { return {}; }
    bool poll() override { return false; }
    void send(NodeId, Message&&, Payload, Lent) override {}
    void hurry() override {}
    bool shares_memory(NodeId) const override { return false; }
    const SharedRef& staging() override { return no_staging; }

    // Each step's operation, and its waits by their places among this rank's steps.
    std::vector<std::pair<Bytes, std::map<size_t, WaitKind>>> steps() const {
        const std::vector<const Step*> all = replayer.executor().oldest(SIZE_MAX);
        std::vector<std::pair<Bytes, std::map<size_t, WaitKind>>> told;
        for (const Step* step : all) {
            Operation operation = step->operation;
            if (auto* sent = std::get_if<op::Send>(&operation))
                sent->receive = StepId{number(sent->receive) - number(step->id)};
            auto& waits = told.emplace_back(wire::encode(operation), std::map<size_t, WaitKind>()).second;
            for (const auto& [other, kind] : step->waits) {
                WaitKind& kinds = waits[static_cast<size_t>(std::ranges::find(all, other, &Step::id) - all.begin())];
                kinds = kinds | kind;
            }
        }
        return told;
    }

    SharedRef no_staging;
    Replayer replayer;
};

// A program with one queue, whose messages are kept until a test hands them on.
class Stencil : public PaperCluster, private Port {
public:
    static constexpr uint64_t slab = 64_KiB, halo = 1_KiB;

    explicit Stencil(uint32_t count = 4, bool replayed = true)
        : PaperCluster(count), ranks(count), replayed_(replayed) {}

    Plan step() {
        task::Split split;
        for (uint32_t rank = 1; rank <= ranks; ++rank) {
            const Range own = Range::sized((rank - 1) * slab, slab);
            const Range seen = intersection(in.whole, {std::max(own.begin, halo) - halo, own.end + halo});
            split.pieces.push_back({device_of(node(rank)), launch(reads(in.range(seen.begin, seen.size())),
                                                                  overwrites(out.range(own.begin, slab)))});
        }
        std::swap(in, out);
        return command(text("step to {}", number(in.root)), std::move(split));
    }
    // Of the latest result, and no part of a loop.
    Plan read() { return plan(node(1), task::Read{{in.root, Box::of(in.whole)}, {4_KiB, in.whole.size()}}); }

    Plan command(const std::string& name, Action&& action, NodeId rank = node(1)) {
        const Likeness likeness{copy_of(name.data(), name.size()), {LaneId{1}}};
        Loops& loops = planner.loops();
        if (replayed_ && loops.repeats(likeness)) {
            Plan made{loops.replay(likeness, {}, {}).value()};
            last_replay = loops.replays().announcements().at(0);
            root_.send(std::move(std::exchange(loops.replays().announcements(), {})[0]));
            return made;
        }
        if (replayed_) loops.prepare(likeness);
        order.likeness = replayed_ ? &likeness : nullptr;
        Plan made = plan(rank, std::move(action));
        order.likeness = nullptr;
        for (const PlannedStep& each : made.steps)
            sent.emplace_back(each.node, msg::Steps{{each.step}, {}, root_.replays_before_steps_of(each.node)});
        return made;
    }

    void finish_step() {
        const Plan made = step();
        if (made.steps.empty()) finish_last_replay({});
        else finish(made);
    }
    void finish_last_replay(const std::vector<Outcome>& outcomes) {
        planner.finish_replay(last_replay.command(), last_replay.replay.first, outcomes);
        finish(last_replay.command().mark(last_replay.replay.first), Ending::done);
    }
    uint64_t replays() { return planner.loops().replays().count(); }
    std::vector<Message> sent_to(NodeId rank) const {
        std::vector<Message> messages;
        for (const auto& [to, message] : sent)
            if (to == rank) messages.push_back(message);
        return messages;
    }

    const uint32_t ranks;
    Buffer in = buffer(ranks * slab);
    Buffer out = buffer(ranks * slab);
    std::vector<std::pair<NodeId, Message>> sent;
    Announcement last_replay;

private:
    void send(NodeId to, Message&& message, Payload, Lent) override { sent.emplace_back(to, std::move(message)); }
    void hurry() override {}
    bool shares_memory(NodeId) const override { return false; }
    const SharedRef& staging() override { return no_staging_; }

    bool replayed_;
    SharedRef no_staging_;
    ReplayRoot root_{*this, {}};
};

auto steps_from(NodeId rank, std::vector<Message> messages) {
    IdleRank idle(rank);
    for (Message& message : messages) REQUIRE(idle.replayer.handle(NodeId::application, message));
    return idle.steps();
}

}  // namespace

TEST_CASE("a rank makes the very steps from its template that planning anew would give it") {
    Stencil looping;
    Stencil afresh(looping.ranks, false);
    for (int launch = 0; launch < 21; ++launch)
        for (Stencil* each : {&looping, &afresh}) each->step();
    for (Stencil* each : {&looping, &afresh}) each->command("sum", Stencil::launch(reads(each->in)));
    // One launch allocates, two rounds show the loop, and one is recorded.
    CHECK(looping.replays() == 21 - 7);
    CHECK(afresh.replays() == 0);
    for (uint32_t rank = 1; rank <= looping.ranks; ++rank)
        CHECK((steps_from(node(rank), looping.sent_to(node(rank))) ==
               steps_from(node(rank), afresh.sent_to(node(rank)))));
}

TEST_CASE("replays and the application's steps may overtake each other on their ways") {
    Stencil stencil;
    for (int loop = 0; loop < 2; ++loop) {
        for (int launch = 0; launch < 15; ++launch) stencil.step();
        stencil.command(text("sum {}", loop), Stencil::launch(reads(stencil.in)));
    }
    std::vector<Message> messages = stencil.sent_to(node(1));
    const auto in_order = steps_from(node(1), messages);
    const bool replays_first = GENERATE(false, true);
    const auto others = std::stable_partition(messages.begin(), messages.end(), [&](const Message& each) {
        return std::holds_alternative<msg::Replay>(each) == replays_first;
    });
    if (replays_first) std::reverse(messages.begin(), others);
    CHECK((steps_from(node(1), messages) == in_order));
}

TEST_CASE("a replay costs the application as many messages on 512 ranks as on 64") {
    Stencil stencil(GENERATE(64, 512));
    for (int launch = 0; launch < 8; ++launch) stencil.finish_step();
    stencil.sent.clear();
    stencil.finish_step();
    CHECK(stencil.sent.size() == 8);
    CHECK(stencil.planner.graph().unfinished() == 0);
}

TEST_CASE("a tree enters each machine once, unless the ranks are few") {
    const auto parents = [](uint32_t machines, uint32_t each) {
        std::vector<Site> sites;
        for (uint32_t rank = 0; rank < machines * each; ++rank) sites.push_back({node(rank), {}, rank / each});
        return parents_of(sites, 8);
    };
    CHECK(std::ranges::count(parents(1, 16), NodeId::application) == 16);
    const std::vector<NodeId> many = parents(100, 12);
    CHECK(std::ranges::count(many, NodeId::application) == 8);
    for (uint32_t rank = 0; rank < many.size(); ++rank) {
        const bool from_outside = many[rank] == NodeId::application || number(many[rank]) / 12 != rank / 12;
        CHECK(from_outside == (rank % 12 == 0));
        CHECK(std::ranges::count(many, node(rank)) <= 16);
    }
}

TEST_CASE("a replayed piece that fails ends the loop, and spoils its own bytes") {
    Stencil stencil;
    for (int launch = 0; launch < 10; ++launch) stencil.finish_step();
    stencil.step();
    REQUIRE(stencil.replays() == 4);
    const StepId last_piece = stencil.last_replay.replay.first + (stencil.last_replay.command().steps.size() - 1);
    stencil.finish_last_replay({{last_piece, CL_OUT_OF_RESOURCES, Ending::failed}});
    CHECK(!stencil.planner.loops().expected());
    CHECK(stencil.read().transfers().size() == stencil.ranks - 1);
}

TEST_CASE("a round is not replayed if it would not find its bytes where the recording did") {
    Stencil program;
    const Buffer x = program.buffer(4);
    const Buffer y = program.buffer(4);
    for (const uint32_t rank : {1, 2, 3}) program.finish(program.run(node(rank), writes(x), writes(y)));
    program.order.lane = LaneId{1};
    // The fill is dealt to another rank in the round that is recorded.
    for (const uint32_t filler : {1, 1, 2, 2}) {
        program.finish(program.command("use", Stencil::launch(reads(x), writes(y)), node(3)));
        program.finish(program.command("fill", task::Fill{x.root, x.whole, Bytes(1)}, node(filler)));
    }
    CHECK(program.replays() == 0);
    for (int round = 0; round < 4; ++round) {
        program.command("use", Stencil::launch(reads(x), writes(y)), node(3));
        program.command("fill", task::Fill{x.root, x.whole, Bytes(1)}, node(2));
    }
    CHECK(program.replays() > 0);
}

TEST_CASE("an outer loop takes over from an inner one that leaves much to be planned anew") {
    const int inner = GENERATE(12, 400);
    Stencil stencil;
    const auto replays_of_a_round = [&] {
        const uint64_t before = stencil.replays();
        for (int launch = 0; launch < inner; ++launch) stencil.step();
        stencil.command("sum", task::Split{{{DeviceId{0}, Stencil::launch(reads(stencil.in))}}});
        return static_cast<int>(stencil.replays() - before);
    };
    for (int round = 0; round < 12; ++round) {
        const int replays = replays_of_a_round();
        if (inner == 400) CHECK((replays >= inner - 8 && replays < inner));
    }
    if (inner == 12) CHECK(replays_of_a_round() == inner + 1);
}

TEST_CASE("a loop that is always left at once is recorded ever more seldom") {
    Stencil stencil;
    for (int launch = 0; launch < 1000; ++launch) {
        stencil.finish_step();
        stencil.planner.residency(stencil.in.root, stencil.in.whole, DeviceId{0});
    }
    CHECK(stencil.replays() < 20);
}

}  // namespace flotilla::test
