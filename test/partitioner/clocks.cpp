// Measured time decides.
#include "dice.hpp"
#include "paper_device.hpp"

namespace flotilla::test {

TEST_CASE("a kernel that is far longer than its summary says is split from its second launch on") {
    PaperDevice device(4);
    device.nanos_per_operation = 1000;
    Grid grid(device, 64, 4);
    CHECK(grid.step().pieces() == 1);
    CHECK(grid.step().pieces() == 4);
}

TEST_CASE("a loop that is slower split than the model thinks is hardly slower than on one member") {
    const auto time_of = [](control::SplitPolicy policy) {
        PaperDevice device(4, {policy});
        device.hidden_cost_of_splitting = 3_ms;
        Grid grid(device, 512, 10);
        const Run last = steady(2000, [&] { return grid.step(); });
        CHECK(last.pieces() == 1);
        return static_cast<double>(device.clock);
    };
    CHECK(time_of(control::SplitPolicy::automatic) < 1.05 * time_of(control::SplitPolicy::never));
}

TEST_CASE("a loop goes back to all members when splitting has come to pay again") {
    PaperDevice device(4);
    device.hidden_cost_of_splitting = 3_ms;
    Grid grid(device, 512, 10);
    REQUIRE(steady(100, [&] { return grid.step(); }).pieces() == 1);
    device.hidden_cost_of_splitting = 0;
    CHECK(steady(3000, [&] { return grid.step(); }).pieces() == 4);
}

TEST_CASE("a verdict on short commands never keeps a far longer one on one member") {
    constexpr double brief = 2_ms, rare = 800_ms;
    for (uint64_t seed = 1; seed <= 50; ++seed) {
        Dice dice(seed);
        partition::Audit audit;
        size_t confinements = 0;
        for (int round = 0; round < 20; ++round) {
            REQUIRE_FALSE(audit.confines(rare));
            audit.record({rare / 10, rare, 20_ms, true}, 1);
            // Completions come in bursts, so some seem to take no time.
            for (uint64_t left = dice.below(12); left > 0; --left) {
                const bool confined = audit.confines(brief);
                confinements += confined ? 1 : 0;
                audit.record({!confined ? 3 * brief : dice.below(4) == 0 ? 0 : brief, brief, 1_ms, !confined}, 1);
            }
        }
        CHECK(confinements > 0);
    }
}

TEST_CASE("a program that never waits is not planned far ahead of a trial on one member") {
    PaperDevice device(4);
    device.hidden_cost_of_splitting = 3_ms;
    Grid grid(device, 512, 10);
    while (!grid.step().limit.starts_with("its loop was measured")) REQUIRE(device.clock < 1000_ms);
    std::vector<TicketRef> unfinished;
    const auto command = std::shared_ptr<Command>(std::make_shared<int>(), nullptr);
    for (bool held = false; !held && unfinished.size() < 1000;) {
        const auto launch = PaperDevice::request(grid.stencil, {grid.in, grid.out}, {512, 512, 1}, {16, 4, 1});
        const Partitioner::Decision decision = device.partitioner.decide(*launch, {device.clock, LaneId{1}});
        held = !decision.ticket;
        if (!held) unfinished.emplace_back(decision.ticket)->command = command;
    }
    CHECK(unfinished.size() <= 16);
}

TEST_CASE("a member that stays slow gets less, and gets it back") {
    PaperDevice device(3);
    Grid grid(device, 1200, 20);
    const auto rows_of_last = [&] { return steady(150, [&] { return grid.step(); }).items[DeviceId{2}] / 1200; };
    CHECK(rows_of_last() == 400);
    device.slowness[2] = 2;
    CHECK(rows_of_last() == 240);
    device.slowness[2] = 1;
    CHECK(rows_of_last() == 400);
}

TEST_CASE("noise and single slow launches move nothing") {
    PaperDevice device(3);
    Grid grid(device, 1200, 20);
    Dice dice(1);
    for (int launch = 0; launch < 500; ++launch) {
        for (double& slowness : device.slowness) slowness = 1 + static_cast<double>(dice.below(50)) / 1000;
        if (launch % 4 == 0 && launch > 0) dice.among(device.slowness) *= 10;
        REQUIRE(grid.step().items[DeviceId{0}] == 1200 * 400);
    }
}

namespace {

// A split launch over the program's own queues.
struct ExplicitSplit : PaperDevice {
    explicit ExplicitSplit(double operations, uint64_t words = 60'000)
        : PaperDevice(3), axpy(kernel(sketches::axpy(operations))), x(blank(words)), y(blank(words)) {}

    std::shared_ptr<Launch> next() const {
        const auto launch = request(axpy, {x, y}, {60'000, 1, 1}, {100, 1, 1});
        launch->target = Launch::Target::queues;
        return launch;
    }
    Shares shares_after(int launches) {
        Run last = steady(launches, [&] { return run(*next()); });
        return {last.items[DeviceId{0}] / 100, last.items[DeviceId{1}] / 100, last.items[DeviceId{2}] / 100};
    }

    SketchRef axpy;
    Array x;
    Array y;
};

}  // namespace

TEST_CASE("an explicit split's wrong first guess is mended by the third launch") {
    ExplicitSplit split(10'000);
    split.slowness = {1, 4, 4};
    CHECK(split.shares_after(2) == Shares{200, 200, 200});
    CHECK(split.shares_after(1) == Shares{400, 100, 100});
}

TEST_CASE("shares change only once the gain pays for the bytes that would move") {
    ExplicitSplit split(100, 200'000'000);
    split.slowness = {1, 2, 2};
    CHECK(split.shares_after(100) == Shares{200, 200, 200});
    CHECK(split.shares_after(300)[0] > 290);
}

TEST_CASE("a slice that leaves out what its kernel surely touches is widened") {
    ExplicitSplit split(1);
    const auto launch = split.next();
    launch->slices = {Slice{.stride = 2}, Slice{Access::overwrite, 0, 2}};
    const Run run = split.run(*launch);
    const std::vector<Accesses>& last = run.plan.division->pieces.back().accesses;
    const Range own{160'000, 240'000};
    CHECK((last[0].may_read.contains(own) && last[1].may_read.contains(own) && last[1].may_write == own));
}

TEST_CASE("a promise that leaves out what its kernel surely touches is widened") {
    ExplicitSplit split(1);
    const auto launch = split.next();
    launch->target = Launch::Target::one_device;
    for (Binding& binding : launch->whole.bindings) {
        binding.accesses = Accesses::of(Range{0, 4}, binding.argument == 0 ? Access::read : Access::overwrite);
        binding.promised = true;
    }
    Region read, written;
    const Run run = split.run(*launch);
    for (const Division::Piece& piece : run.plan.division->pieces) {
        read |= piece.accesses[0].may_read;
        written |= piece.accesses[1].may_write;
    }
    CHECK((read == Range{0, 240'000} && written == read));
}

TEST_CASE("the report gives a reason for a launch that merges, and quotes its line") {
    PaperDevice device(4, {.tally = true});
    device.launch(device.kernel(sketches::count(1000)), {device.uploaded(1 << 20), device.uploaded(1)}, {1 << 20, 1, 1},
                  {64, 1, 1});
    const control::KernelTally tally = device.partitioner.report()->take_kernels().at(0);
    CHECK(tally.merged_launches == 1);
    CHECK(tally.reasons.at(0).text ==
          "line 2: work-groups update the same bytes of buffer1, so the pieces' copies are merged");
    CHECK(tally.reasons.at(0).source == "source of line 2");
}

}  // namespace flotilla::test
