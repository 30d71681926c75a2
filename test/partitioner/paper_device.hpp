// The one device on paper: the real partitioner and planner, whose steps end at once and take the time that a test
// says.
#pragma once
#include "catch.hpp"
#include "host/partitioner/partitioner.hpp"
#include "host/planner/planner.hpp"
#include "sketch_inspector.hpp"

namespace flotilla::test {

using namespace partition;

struct Array {
    RootId root{};
    uint64_t size = 0;
};

// What one command did.
struct Run {
    Plan plan;
    std::string limit;
    uint64_t moved = 0;  // between members
    std::vector<Task> tasks;
    std::map<DeviceId, uint64_t> items;
    Nanos time = 0;

    size_t pieces() const { return plan.pieces(); }
    const Cut& cut() const { return plan.division->cut; }
};

class PaperDevice {
public:
    explicit PaperDevice(uint32_t count, const Options& options = {}, uint64_t capacity = 1024_GiB)
        : planner(shapes(count, capacity), {}), partitioner(planner, options) {
        for (uint32_t i = 0; i < count; ++i) members.push_back({.device = DeviceId{i}, .largest_group = 256});
        slowness.assign(count, 1);
    }

    SketchRef kernel(Sketch sketch) const { return std::make_shared<SketchCode>(std::move(sketch), members); }
    Array blank(uint64_t words) {
        return {planner.storage().create_root({.size = 4 * words, .blocks = static_cast<uint32_t>(members.size())}),
                4 * words};
    }
    Array uploaded(uint64_t words) {
        const Array made = blank(words);
        command(task::Write{Box::of(Range::sized(4096, made.size)), {made.root, Box::of({0, made.size})}});
        return made;
    }

    Run launch(const SketchRef& code, const std::vector<Array>& arrays, Size3 global, Size3 local,
               uint64_t scalar = 0) {
        return run(*request(code, arrays, global, local, scalar));
    }
    static std::shared_ptr<Launch> request(const SketchRef& code, const std::vector<Array>& arrays, Size3 global,
                                           Size3 local, uint64_t scalar = 0) {
        std::vector<std::pair<RootId, uint64_t>> buffers;
        for (const Array& array : arrays) buffers.emplace_back(array.root, array.size);
        return code->launch(code, buffers, global, local, scalar);
    }

    Run run(Launch& launch) {
        Partitioner::Decision decision;
        while (!decision.ticket) {
            decision = partitioner.decide(launch, {clock});
            if (decision.build) decision.build();
            if (decision.inspector_build) decision.inspector_build();
            if (decision.pass) run_pass(*decision.pass, static_cast<const SketchCode&>(*launch.code).sketch);
        }
        Ticket& ticket = *decision.ticket;
        Workspace workspace(planner);
        Run done{ticket.plan, ticket.limit ? ticket.limit->text : ""};
        done.tasks = partitioner.tasks_of(launch, &ticket, workspace);
        std::vector<KernelTime> times;
        const double operations = static_cast<const SketchCode&>(*launch.code).sketch.operations;
        for (size_t piece = 0; piece < done.pieces(); ++piece) {
            const uint32_t member = done.plan.member_of(piece);
            const Size3& local = ticket.shape->local();
            const uint64_t groups =
                done.plan.is_whole() ? ticket.shape->groups() : done.plan.division->pieces[piece].groups;
            const uint64_t items = groups * local[0] * local[1];
            done.items[members[member].device] += items;
            const double busy = 5_us + static_cast<double>(items) * operations * nanos_per_operation * slowness[member];
            times.push_back({members[member].device, StepId{piece + 1}, clock, static_cast<Nanos>(busy)});
            done.time = std::max(done.time, times.back().busy);
        }
        if (done.pieces() > 1) done.time += hidden_cost_of_splitting;
        ticket.planning = 3_us * static_cast<Nanos>(done.pieces());
        carry_out(done, &ticket, ticket.timed ? times : std::vector<KernelTime>());
        return done;
    }

    Run command(Action action) {
        Run done{.tasks = {{members.front().device, std::move(action)}}};
        const TicketRef ticket = partitioner.deal(done.tasks, members, clock);
        carry_out(done, ticket.get(), {});
        return done;
    }

    void lose(uint32_t member) { planner.lose(NodeId{member + 1}); }

    Planner planner;
    Partitioner partitioner;
    Members members;
    Nanos clock = 0;
    double nanos_per_operation = 0.35;
    std::vector<double> slowness;
    Nanos hidden_cost_of_splitting = 0;
    std::function<uint32_t(uint64_t word)> indices;  // what any index array holds
    uint64_t passes = 0;

private:
    static std::vector<DeviceShape> shapes(uint32_t count, uint64_t capacity) {
        std::vector<DeviceShape> all;
        for (uint32_t rank = 1; rank <= count; ++rank)
            all.push_back({{NodeId{rank}, DeviceSlot{0}}, capacity, capacity, 128});
        return all;
    }

    // Its reads come last, one for each piece.
    void run_pass(Ticket& ticket, const Sketch& sketch) {
        Workspace workspace(planner);
        Run done{.tasks = Partitioner::tasks_of_pass(ticket, workspace)};
        const auto& pieces = std::get<task::Split>(done.tasks[done.tasks.size() / 2].action).pieces;
        for (size_t piece = 0; piece < pieces.size(); ++piece) {
            const task::Launch& launch = pieces[piece].launch;
            const Box& to = std::get<task::Read>(done.tasks[pieces.size() + 1 + piece].action).to;
            const auto load = [&](uint64_t byte) { return indices((launch.bindings[1].view.begin + byte) / 4); };
            std::ranges::copy(inspect_sketch(sketch, launch.call, to.size() / 4, load),
                              reinterpret_cast<uint32_t*>(to.offset));
        }
        ++passes;
        partitioner.confirm(ticket);
        carry_out(done, &ticket, {});
    }

    void carry_out(Run& done, Ticket* ticket, const std::vector<KernelTime>& times) {
        planner.check(done.tasks);
        planner.plan(std::vector(done.tasks), {});
        for (const PlannedStep& each : std::exchange(planner.graph().output(), {})) {
            const auto* send = std::get_if<op::Send>(&each.step.operation);
            if (send != nullptr && each.node != NodeId::application && send->to != NodeId::application)
                done.moved += send->counted ? list_header_size : send->from.size();
            planner.finish(each.step.id, Ending::done, CL_SUCCESS);
        }
        clock += done.time += 10_us + static_cast<Nanos>(done.moved / 8);
        if (ticket == nullptr) return;
        ticket->planned = true;
        ticket->bytes_between_nodes = done.moved;
        partitioner.completed(*ticket, true, times, clock);
    }
};

// A grid of `side` rows and columns with its ghosts, and a second one to step into.
struct Grid {
    Grid(PaperDevice& on, uint64_t rows, double operations)
        : device(on),
          side(rows),
          stencil(device.kernel(sketches::stencil(static_cast<int64_t>(side), operations))),
          in(device.uploaded(side * (side + 2))),
          out(device.uploaded(side * (side + 2))) {}

    Run step() {
        Run done = device.launch(stencil, {in, out}, {side, side, 1}, {16, 4, 1});
        std::swap(in, out);
        return done;
    }

    PaperDevice& device;
    uint64_t side;
    SketchRef stencil;
    Array in;
    Array out;
};

// What the last of so many rounds gives.
auto steady(int rounds, const auto& round) {
    for (; rounds > 1; --rounds) round();
    return round();
}

}  // namespace flotilla::test
