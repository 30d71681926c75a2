#include "host/session/likeness.hpp"

#include "host/session/command_graph.hpp"
#include "runtime/base/overloaded.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

namespace {

class Key {
public:
    explicit Key(Bytes& bytes) : writer_(bytes) {}

    template <class... Values>
    void add(const Values&... values) {
        (put(values), ...);
    }

    bool add_launch(const task::Launch& launch, bool with_values) {
        const KernelCall& call = launch.call;
        add(call.program, call.kernel, call.dimensions, call.offset, call.global, call.local, call.muted);
        for (const Argument& argument : call.arguments) {
            const auto* value = with_values ? nullptr : std::get_if<arg::Value>(&argument);
            if (value != nullptr) add(static_cast<uint8_t>(argument.index()), value->bytes.size());
            else add(argument);
        }
        for (const auto& [argument, root, view, accesses, promised, hull, stretches] : launch.bindings)
            add(argument, root, view, accesses.may_read, accesses.may_write, accesses.must_write, promised, hull,
                stretches);
        return !launch.indirect;
    }

    bool add_task(const Task& task, uint64_t& address) {
        add(task.device, task.action.index());
        const auto transfer = [&](const RootBox& bytes, Box addresses) {
            address = std::exchange(addresses.offset, 0);
            add(bytes, addresses);
            return true;
        };
        return std::visit(
            Overloaded{
                [](const task::Marker&) { return true; },
                [&](const task::Read& read) { return transfer(read.from, read.to); },
                [&](const task::Write& write) { return transfer(write.to, write.from); },
                [&](const task::Copy& copy) { return add(copy), true; },
                [&](const task::Fill& fill) { return add(fill.root, fill.range, fill.pattern.size()), true; },
                [&](const task::FillImage& fill) { return add(fill), true; },
                [&](const task::Launch& launch) { return add_launch(launch, true); },
                [&](const task::Split& split) {
                    return std::ranges::all_of(split.pieces, [&](const task::Split::Piece& piece) {
                        return add(piece.device), add_launch(piece.launch, true);
                    });
                },
                [](const auto&) { return false; },
            },
            task.action);
    }

private:
    template <class Value>
    void put(const Value& value) {
        writer_.put(value);
    }
    // Whoever replays a command keeps alive what its key points to.
    template <class Value>
    void put(Value* const& pointer) {
        writer_.put(reinterpret_cast<uintptr_t>(pointer));
    }
    void put(const Region& region) {
        writer_.put(region.blocks().size());
        for (const Block& block : region.blocks()) writer_.put(block);
    }

    wire::Writer writer_;
};

bool describe_order(const Command& command, const Loops& loops, Likeness& likeness) {
    const Submission& submission = command.submission;
    likeness.strict = command.strict();
    const auto add_lane = [&](const LaneRef& lane) {
        if (lane->options.in_order) likeness.lanes.push_back(lane->id);
        return lane->options.in_order ||
               (!submission.after_all && !submission.barrier && (!lane->barrier || lane->barrier->complete()));
    };
    if (!add_lane(command.lane) || !std::ranges::all_of(command.other_lanes, add_lane)) return false;
    // An event counts whether it has ended or not, so that timing does not tell two rounds apart.
    for (const uint64_t turn : command.ended_events)
        if (loops.remembers(turn)) likeness.events.push_back(loops.turn() - turn);
    for (const Command::Edge& edge : command.edges)
        if (edge.link == Command::Link::event && edge.before->lane &&
            (edge.pending || loops.remembers(edge.before->turn)))
            likeness.events.push_back(loops.turn() - edge.before->turn);
    std::sort(likeness.events.begin(), likeness.events.end());
    return true;
}

}  // namespace

bool describe_likeness(const Command& command, const Loops& loops, Likeness& likeness) {
    const Submission& submission = command.submission;
    const partition::Ticket* const ticket = command.ticket.get();
    if (command.skipped || !command.lane || command.workspace || submission.lowering) return false;
    likeness.key.clear();
    likeness.lanes.clear();
    likeness.events.clear();
    likeness.address = 0;
    if (!describe_order(command, loops, likeness)) return false;

    Key key(likeness.key);
    key.add(command.lane->id, likeness.lanes, likeness.events, likeness.strict, submission.members);
    if (!submission.launch) return submission.tasks.size() == 1 && key.add_task(submission.tasks[0], likeness.address);
    const partition::Launch& launch = *submission.launch;
    const partition::Plan none;
    const partition::Plan& plan = ticket != nullptr ? ticket->plan : none;
    key.add(&launch.kernel(), launch.target, ticket != nullptr ? ticket->shape.get() : nullptr, plan.division.get(),
            plan.member, plan.layout);
    return (ticket == nullptr || ticket->is_repeatable) && key.add_launch(launch.whole, plan.depends_on_values());
}

}  // namespace flotilla
