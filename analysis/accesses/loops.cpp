#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "analysis/accesses/flow.hpp"
#include "analysis/summary/arithmetic.hpp"

namespace flotilla::analysis {

namespace {

// Solves one loop, after those within it.
class LoopSolver {
public:
    LoopSolver(Flow& flow, uint32_t index) : flow_(flow), graph_(flow.graph), index_(index) {}

    void run() {
        graph_.set_current_loop(index_);
        FlowLoop& loop = flow_.loops[index_];
        for (const Carried& value : loop.carried) solve(value);
        for (const Carried& value : loop.carried)
            if (!is_solved(value)) solve_irregular(value);
        for (const Carried& value : loop.carried) {
            if (is_solved(value)) continue;
            if (std::set<NodeId> seen; is_from_signed(value.unknown, seen))
                graph_.define(value.unknown, graph_.overflowed(graph_.bits(value.unknown)));
            if (std::set<NodeId> seen; !depends_on_data(value.next, seen))
                loop.recurrent.push_back({graph_.defined(value.unknown), value.first, value.next});
        }

        NodeId tested = Graph::yes;
        for (const NodeId atom : atoms_on_a_path(loop.repeats)) {
            for (const bool outcome : {true, false}) {
                const NodeId literal = graph_.literal(atom, outcome);
                if (loop.solved.tests.size() == most_loop_tests || !graph_.implies(loop.repeats, literal)) continue;
                if (const auto test = as_test(atom, outcome)) {
                    loop.solved.tests.push_back(*test);
                    tested = graph_.both(tested, literal);
                }
            }
        }
        loop.solved.complete = tested == loop.repeats;
    }

private:
    // start + step * counter
    struct Linear {
        NodeId start;
        NodeId step;
    };

    // Shared operands could make a search take exponential time.
    static constexpr int longest_search = 400;
    static constexpr int most_assignments = 4;

    // Of a carried value from one round to the next.
    struct Steps {
        int64_t least = 0;
        int64_t most = 0;
    };

    bool contains(uint64_t loop) const { return flow_.lies_in(loop, index_); }
    bool is_solved(const Carried& value) const { return graph_.defined(value.unknown) != value.unknown; }

    bool varies(NodeId id) {
        const Node node = graph_[id];
        if (node.op == Op::unknown) return contains(graph_.loop_of(id));
        if (node.op == Op::counter) return contains(node.number);
        if (node.op == Op::rounds) return tests_vary(flow_.loops[node.number].solved);
        if (operand_count(node.op) == 0) return false;
        if (const auto found = varies_.find(id); found != varies_.end()) return found->second;
        const int count = operand_count(node.op);
        const bool result = varies(node.a) || (count > 1 && varies(node.b)) || (count > 2 && varies(node.c));
        return varies_[id] = result;
    }

    bool tests_vary(const Loop& inner) {
        return std::ranges::any_of(inner.tests, [&](const LoopTest& test) {
            return varies(test.start) || varies(test.step) || varies(test.limit);
        });
    }

    static bool resizes(const Node& node) { return node.op >= Op::truncate && node.op <= Op::sign_extend; }

    static Overflow overflow_of(const Node& node) { return may_overflow(node) ? Overflow::undefined : Overflow::wraps; }

    // Whether its value may come from signed arithmetic, in this round or an earlier one.
    bool is_from_signed(NodeId given, std::set<NodeId>& seen) const {
        const NodeId id = graph_.defined(given);
        const Node node = graph_[id];
        if (node.bits == 1 || !seen.insert(id).second) return false;
        if (may_overflow(node) || seen.size() > longest_search) return true;
        const auto from = [&](NodeId other) { return is_from_signed(other, seen); };
        const int count = operand_count(node.op);
        if (node.op != Op::unknown)
            return (count > 0 && from(node.a)) || (count > 1 && from(node.b)) || (count > 2 && from(node.c));
        const auto carries = [&](const Carried& value) {
            return value.unknown == id && (from(value.first) || from(value.next));
        };
        return graph_.has_overflowed(id) ||
               (graph_.loop_of(id) != none && std::ranges::any_of(flow_.loops[graph_.loop_of(id)].carried, carries));
    }

    // The value in the round that the counter names. If it may not wrap, it is worked out in 64 bits.
    NodeId after_steps(NodeId first, NodeId step, Overflow overflow) {
        const unsigned bits = graph_.bits(first);
        const unsigned wide = overflow == Overflow::undefined ? 64 : bits;
        if (wide > bits) overflow = Overflow::wraps;
        const NodeId counter = graph_.resize(graph_.leaf(Op::counter, 64, index_), wide, false);
        const NodeId way = graph_.apply(Op::multiply, graph_.resize(step, wide, true), counter, overflow);
        return graph_.narrow(graph_.apply(Op::add, graph_.resize(first, wide, true), way, overflow), bits);
    }

    // Two pointers that swap, say, each with the same offset into its buffer.
    bool swaps_with_its_equal(const Carried& value) const {
        const auto is_partner = [&](const Carried& other) {
            return other.unknown == value.next && other.next == value.unknown && other.first == value.first;
        };
        return graph_[value.next].op == Op::unknown && std::ranges::any_of(flow_.loops[index_].carried, is_partner);
    }

    void solve(const Carried& value) {
        if (swaps_with_its_equal(value)) return graph_.define(value.unknown, value.first);
        const unsigned bits = graph_.bits(value.unknown);
        const Node next = graph_[value.next];
        const bool shifts = next.op == Op::unsigned_shift_right || next.op == Op::signed_shift_right;
        const bool divides = next.op == Op::unsigned_divide || next.op == Op::signed_divide;
        steps_ = 0;
        overflow_ = Overflow::wraps;
        if (const auto step = step_to(value.next, value.unknown)) {
            graph_.define(value.unknown, after_steps(value.first, *step, overflow_));
        } else if ((shifts || divides) && next.a == value.unknown && graph_.number(next.b).value_or(0) - 1 < 31) {
            // It only shrinks, as a reduction's stride does.
            const NodeId any = graph_.unknown(bits);
            const NodeId negative = graph_.apply(Op::signed_less, value.first, graph_.constant(bits, 0));
            const NodeId possible = graph_.either(negative, graph_.apply(Op::unsigned_less, any, value.first));
            graph_.define(value.unknown, graph_.choose(possible, any, value.first));
        }
    }

    // Whether it is computed from something that a round loads, or that is not followed.
    bool depends_on_data(NodeId given, std::set<NodeId>& seen) {
        const NodeId id = graph_.defined(given);
        if (!varies(id) || !seen.insert(id).second) return false;
        if (seen.size() > longest_search) return true;
        const Node node = graph_[id];
        const auto from = [&](NodeId other) { return depends_on_data(other, seen); };
        const int count = operand_count(node.op);
        if (node.op != Op::unknown)
            return (count > 0 && from(node.a)) || (count > 1 && from(node.b)) || (count > 2 && from(node.c));
        const uint32_t own = graph_.loop_of(id);
        for (const Carried& value : flow_.loops[own].carried)
            if (graph_.defined(value.unknown) == id) return from(value.next) || (own != index_ && from(value.first));
        return true;
    }

    // `given` as it was in another round, if the counter alone decides that.
    std::optional<NodeId> in_round(NodeId given, NodeId round, std::map<NodeId, NodeId>& done) {
        const NodeId id = varies(given) ? graph_.defined(given) : given;
        const Node node = graph_[id];
        const bool is_atom = node.bits == 1 && node.op != Op::select && node.op != Op::constant;
        if (!varies(id)) return is_atom ? graph_.literal(id, true) : id;
        if (node.op == Op::counter && node.number == index_) return round;
        if (const auto found = done.find(id); found != done.end()) return found->second;
        if (operand_count(node.op) == 0 || node.op == Op::real_of || node.op == Op::real ||
            done.size() > longest_search)
            return std::nullopt;
        std::array<NodeId, 3> operands{node.a, node.b, node.c};
        for (NodeId& operand : std::span(operands).first(static_cast<size_t>(operand_count(node.op)))) {
            const std::optional<NodeId> then = in_round(operand, round, done);
            if (!then) return std::nullopt;
            operand = *then;
        }
        const auto [a, b, c] = operands;
        if (node.op == Op::select) return done[id] = graph_.choose(a, b, c);
        if (!resizes(node)) return done[id] = graph_.apply(node.op, a, b, overflow_of(node));
        return done[id] = may_overflow(node) ? graph_.narrow(a, node.bits)
                                             : graph_.resize(a, node.bits, node.op == Op::sign_extend);
    }

    // What `id` was in some round in which it was not `carried` itself, as the place of a minimum is.
    std::optional<NodeId> assigned_value(NodeId id, const Carried& value, NodeId round) {
        if (id == value.unknown) return value.first;
        std::map<NodeId, NodeId> done;
        if (const auto plain = in_round(id, round, done)) return plain;
        const Node node = graph_[id];
        if (node.op != Op::select || ++steps_ > most_assignments) return std::nullopt;
        const auto then = assigned_value(node.b, value, round);
        const auto otherwise = then ? assigned_value(node.c, value, round) : std::nullopt;
        return otherwise ? std::optional(graph_.choose(graph_.unknown(1), *then, *otherwise)) : std::nullopt;
    }

    // id - carried, if that is one of some small constants.
    std::optional<Steps> steps_to(NodeId id, NodeId carried) {
        const Node node = graph_[id];
        if (id == carried) return Steps();
        if (++steps_ > longest_search) return std::nullopt;
        if (node.op == Op::constant) {
            const int64_t step = as_signed(node.number, node.bits);
            return carried == none && magnitude(step) <= INT16_MAX ? std::optional(Steps{step, step}) : std::nullopt;
        }
        if (node.op != Op::select && node.op != Op::add) return std::nullopt;
        if (may_overflow(node)) overflow_ = Overflow::undefined;
        const bool chooses = node.op == Op::select;
        const auto a = steps_to(chooses ? node.b : node.a, carried);
        const auto b = chooses ? steps_to(node.c, carried) : steps_to(node.b, none);
        if (!a || !b) return std::nullopt;
        return chooses ? Steps{std::min(a->least, b->least), std::max(a->most, b->most)}
                       : Steps{a->least + b->least, a->most + b->most};
    }

    NodeId any_below(NodeId bound) { return graph_.apply(Op::unsigned_remainder, graph_.unknown(64), bound); }

    NodeId after_some_steps(NodeId first, Steps steps, NodeId counter) {
        const auto times = [&](int64_t step) {
            return graph_.apply(Op::multiply, counter, graph_.constant(64, static_cast<uint64_t>(step)));
        };
        const NodeId choices = graph_.apply(Op::add, times(steps.most - steps.least), graph_.constant(64, 1));
        const NodeId way = graph_.apply(Op::add, times(steps.least), any_below(choices));
        const NodeId sum = graph_.apply(Op::add, graph_.resize(first, 64, true), way, overflow_);
        const unsigned bits = graph_.bits(first);
        return overflow_ == Overflow::undefined ? graph_.narrow(sum, bits) : graph_.resize(sum, bits, false);
    }

    // For a value that has no fixed step.
    void solve_irregular(const Carried& value) {
        const NodeId counter = graph_.leaf(Op::counter, 64, index_);
        const auto after_first_round = [&](NodeId later) {
            const NodeId is_first = graph_.apply(Op::equal, counter, graph_.constant(64, 0));
            graph_.define(value.unknown, graph_.choose(is_first, value.first, later));
        };
        // Each round sets it anew, as it may a flag that is tested after the loop.
        std::map<NodeId, NodeId> done;
        if (const auto last = in_round(value.next, graph_.apply(Op::subtract, counter, graph_.constant(64, 1)), done)) {
            if (graph_[value.first].op == Op::unknown) flow_.loops[index_].unset.push_back(value.first);
            return after_first_round(*last);
        }
        // An evaluation can step through it, which is better than bounds.
        if (std::set<NodeId> seen; !depends_on_data(value.next, seen)) return;
        steps_ = 0;
        if (const auto assigned = assigned_value(value.next, value, any_below(counter)))
            return after_first_round(*assigned);
        steps_ = 0;
        overflow_ = Overflow::wraps;
        if (const auto steps = steps_to(value.next, value.unknown))
            graph_.define(value.unknown, after_some_steps(value.first, *steps, counter));
    }

    // `id` at the end of a round, if that is the same in each. An inner loop's counter may be.
    std::optional<NodeId> invariant(NodeId id) {
        if (!varies(id)) return id;
        const Node node = graph_[graph_.defined(id)];
        if (++steps_ > longest_search) return std::nullopt;
        if (graph_.defined(id) != id) return invariant(graph_.defined(id));
        if (node.op == Op::counter && node.number != index_) {
            const Loop& inner = flow_.loops[node.number].solved;
            if (tests_vary(inner)) return std::nullopt;
            return inner.complete ? std::optional(graph_.leaf(Op::rounds, 64, node.number)) : std::nullopt;
        }
        if (!resizes(node) && (node.op < Op::add || node.op > Op::multiply)) return std::nullopt;
        const auto a = invariant(node.a);
        if (a && resizes(node)) return graph_.resize(*a, node.bits, node.op == Op::sign_extend);
        const auto b = a ? invariant(node.b) : std::nullopt;
        return b ? std::optional(graph_.apply(node.op, *a, *b, overflow_of(node))) : std::nullopt;
    }

    // id - carried, in the width of `carried`, if that is the same in each round.
    std::optional<NodeId> step_to(NodeId id, NodeId carried) {
        const unsigned bits = graph_.bits(carried);
        const Node node = graph_[id];
        if (id == carried) return graph_.constant(bits, 0);
        if (node.bits < bits || !varies(id) || ++steps_ > longest_search) return std::nullopt;
        if (graph_.defined(id) != id) return step_to(graph_.defined(id), carried);
        if (may_overflow(node) && node.bits == bits) overflow_ = Overflow::undefined;
        if (resizes(node)) return step_to(node.a, carried);
        if (node.op == Op::select) {
            const auto then = step_to(node.b, carried);
            const auto otherwise = then ? step_to(node.c, carried) : std::nullopt;
            if (!otherwise || (then != otherwise && varies(node.a))) return std::nullopt;
            return graph_.choose(node.a, *then, *otherwise);
        }
        if (node.op != Op::add && node.op != Op::subtract) return std::nullopt;
        auto fixed = invariant(node.b);
        const NodeId moving = fixed ? node.a : node.b;
        if (!fixed && node.op == Op::add) fixed = invariant(node.a);
        const auto step = fixed ? step_to(moving, carried) : std::nullopt;
        return step ? std::optional(graph_.apply(node.op, *step, graph_.resize(*fixed, bits, false))) : std::nullopt;
    }

    // Modulo 2^bits.
    std::optional<Linear> linear(NodeId id, unsigned bits) {
        const Node node = graph_[id];
        if (node.bits < bits || ++steps_ > longest_search) return std::nullopt;
        if (!varies(id)) return Linear{graph_.resize(id, bits, false), graph_.constant(bits, 0)};
        if (graph_.defined(id) != id) return linear(graph_.defined(id), bits);
        if (node.op == Op::counter && node.number == index_)
            return Linear{graph_.constant(bits, 0), graph_.constant(bits, 1)};
        if (resizes(node)) return linear(node.a, bits);
        if (node.op == Op::shift_left && !varies(node.b)) {
            const NodeId factor = graph_.apply(Op::shift_left, graph_.constant(node.bits, 1), node.b);
            return linear(graph_.apply(Op::multiply, node.a, factor), bits);
        }
        if (node.op < Op::add || node.op > Op::multiply) return std::nullopt;
        auto a = linear(node.a, bits);
        auto b = a ? linear(node.b, bits) : std::nullopt;
        if (!b) return std::nullopt;
        const Overflow overflow = node.bits == bits ? overflow_of(node) : Overflow::wraps;
        const NodeId start = graph_.apply(node.op, a->start, b->start, overflow);
        if (node.op != Op::multiply) return Linear{start, graph_.apply(node.op, a->step, b->step, overflow)};
        if (graph_.number(a->step) == 0) std::swap(a, b);
        if (graph_.number(b->step) != 0) return std::nullopt;
        return Linear{start, graph_.apply(Op::multiply, a->step, b->start, overflow)};
    }

    // Whatever a condition implies is tested on each way to `yes`.
    std::vector<NodeId> atoms_on_a_path(NodeId condition) const {
        std::vector<NodeId> atoms;
        while (condition > Graph::yes) {
            const Node node = graph_[condition];
            atoms.push_back(node.a);
            condition = node.b != Graph::no ? node.b : node.c;
        }
        return atoms;
    }

    std::optional<LoopTest> as_test(NodeId atom, bool outcome) {
        const Node comparison = graph_[atom];
        if (!is_comparison(comparison.op) || varies(comparison.a) == varies(comparison.b)) return std::nullopt;
        if (comparison.op == Op::equal && outcome) return std::nullopt;
        const bool left = varies(comparison.a);
        NodeId moving = left ? comparison.a : comparison.b;
        const Op extension = graph_[moving].op;
        if (extension == Op::zero_extend || extension == Op::sign_extend) moving = graph_[moving].a;
        steps_ = 0;
        const auto line = linear(moving, graph_.bits(moving));
        if (!line) return std::nullopt;
        const Relation relation = comparison.op == Op::equal ? Relation::differs
                                  : left                     ? (outcome ? Relation::less : Relation::at_least)
                                                             : (outcome ? Relation::greater : Relation::at_most);
        return LoopTest{.start = line->start,
                        .step = line->step,
                        .limit = left ? comparison.b : comparison.a,
                        .relation = relation,
                        .compares_signed = comparison.op != Op::unsigned_less,
                        .extends_signed = extension == Op::sign_extend,
                        .comparison = atom,
                        .outcome = outcome};
    }

    Flow& flow_;
    Graph& graph_;
    uint32_t index_;
    std::unordered_map<NodeId, bool> varies_;
    int steps_ = 0;
    Overflow overflow_ = Overflow::wraps;  // in the steps that `step_to` has passed
};

}  // namespace

void solve_loops(Flow& flow) {
    for (auto index = static_cast<uint32_t>(flow.loops.size()); index-- > 0;) LoopSolver(flow, index).run();
}

}  // namespace flotilla::analysis
