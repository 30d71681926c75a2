#include <algorithm>
#include <set>

#include "analysis/accesses/flow.hpp"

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
            if (std::set<NodeId> seen;
                graph_.defined(value.unknown) == value.unknown && is_from_signed(value.unknown, seen))
                graph_.define(value.unknown, graph_.overflowed(graph_.bits(value.unknown)));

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

    bool contains(uint64_t loop) const {
        while (loop != none && loop != index_) loop = flow_.loops[loop].parent;
        return loop == index_;
    }

    bool varies(NodeId id) {
        const Node node = graph_[id];
        if (node.op == Op::unknown) return contains(graph_.loop_of(id));
        if (node.op == Op::counter) return contains(node.number);
        if (operand_count(node.op) == 0) return false;
        if (const auto found = varies_.find(id); found != varies_.end()) return found->second;
        const int count = operand_count(node.op);
        const bool result = varies(node.a) || (count > 1 && varies(node.b)) || (count > 2 && varies(node.c));
        return varies_[id] = result;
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

    // `id` at the end of a round, if that is the same in each. An inner loop's counter may be.
    std::optional<NodeId> invariant(NodeId id) {
        if (!varies(id)) return id;
        const Node node = graph_[graph_.defined(id)];
        if (++steps_ > longest_search) return std::nullopt;
        if (graph_.defined(id) != id) return invariant(graph_.defined(id));
        if (node.op == Op::counter && node.number != index_) {
            const Loop& inner = flow_.loops[node.number].solved;
            for (const LoopTest& test : inner.tests)
                if (varies(test.start) || varies(test.step) || varies(test.limit)) return std::nullopt;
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
