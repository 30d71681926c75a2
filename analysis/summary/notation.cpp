#include "analysis/summary/notation.hpp"

#include <algorithm>

#include "analysis/summary/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::analysis {

namespace {

constexpr int longest_formula = 80;  // in nodes

enum Precedence : int { conditional, disjunction, conjunction, bitwise, relation, shift, sum, term, primary };
enum Dependence : uint8_t { on_index = 1, on_unknown = 2 };

std::pair<const char*, Precedence> symbol_of(Op op, bool negated) {
    switch (op) {
        case Op::add:
            return {"+", sum};
        case Op::subtract:
            return {"-", sum};
        case Op::multiply:
            return {"*", term};
        case Op::unsigned_divide:
        case Op::signed_divide:
            return {"/", term};
        case Op::unsigned_remainder:
        case Op::signed_remainder:
            return {"%", term};
        case Op::shift_left:
            return {"<<", shift};
        case Op::unsigned_shift_right:
        case Op::signed_shift_right:
            return {">>", shift};
        case Op::bit_and:
            return {"&", bitwise};
        case Op::bit_or:
            return {"|", bitwise};
        case Op::bit_xor:
            return {"^", bitwise};
        case Op::equal:
            return {negated ? "!=" : "==", relation};
        default:
            return {negated ? ">=" : "<", relation};
    }
}

template <class Formula>
Formula joined(const Formula& a, std::string_view symbol, const Formula& b, int precedence) {
    const auto part = [](const Formula& formula, bool bare) { return bare ? formula.text : "(" + formula.text + ")"; };
    const bool associates = symbol == "+" || symbol == "and" || symbol == "or";
    const bool chains = associates || precedence == sum || precedence == term;
    return {text("{} {} {}", part(a, a.precedence > precedence || (a.precedence == precedence && chains)), symbol,
                 part(b, b.precedence > precedence || (b.precedence == precedence && associates))),
            precedence};
}

}  // namespace

Notation::Notation(const KernelSummary& kernel) : kernel_(kernel), dependence_(kernel.outline.nodes.size()) {
    const Outline& outline = kernel.outline;
    // Twice, since a loop's tests may come after its counter.
    for (int round = 0; round < 2; ++round) {
        for (NodeId id = 0; id < outline.nodes.size(); ++id) {
            const Node& node = outline.nodes[id];
            const int count = operand_count(node.op);
            int found = node.op == Op::index ? on_index : node.op == Op::unknown ? on_unknown : 0;
            if (count > 0) found |= dependence_[node.a] & (count == 3 ? on_index : on_index | on_unknown);
            if (count > 1) found |= dependence_[node.b];
            if (count > 2) found |= dependence_[node.c];
            if (node.op == Op::counter || node.op == Op::rounds) {
                int bounds = on_unknown;  // one test that does not depend on data is enough
                for (const LoopTest& test : outline.loops[node.number].tests) {
                    const int own = dependence_[test.start] | dependence_[test.step] | dependence_[test.limit];
                    bounds = ((bounds | own) & on_index) | (bounds & own & on_unknown);
                }
                found |= bounds;
            }
            if (node.op == Op::unknown && node.a != 0) {
                const Recurrence& own =
                    *std::ranges::find(outline.loops[node.a - 1].systems[node.b], id, &Recurrence::value);
                found = dependence_[own.first] | dependence_[own.next];
            }
            dependence_[id] = static_cast<uint8_t>(found);
        }
    }
}

bool Notation::depends_on(NodeId id, Op leaf) const {
    return (dependence_[id] & (leaf == Op::index ? on_index : on_unknown)) != 0;
}

bool Notation::depends_on(const Access& access, Op leaf) const {
    if (kernel_.arguments[access.argument].kind != ArgumentKind::image) return depends_on(access.offset, leaf);
    if (access.pixel.coordinates[0] == none) return leaf == Op::unknown;
    return std::ranges::any_of(access.pixel.coordinates, [&](NodeId id) { return id != none && depends_on(id, leaf); });
}

const Node& Notation::bare(NodeId id) const {
    while (operand_count(kernel_.outline.nodes[id].op) == 1) id = kernel_.outline.nodes[id].a;
    return kernel_.outline.nodes[id];
}

Notation::Formula Notation::leaf(const Node& node) const {
    const auto of_dimension = [&](const char* name) { return Formula{text("{}({})", name, node.number), primary}; };
    switch (node.op) {
        case Op::constant:
            return {text("{}", as_signed(node.number, node.bits)), primary};
        case Op::argument: {
            const std::string& name = kernel_.arguments[node.a].name;
            if (kernel_.arguments[node.a].kind == ArgumentKind::image)
                return {text("{}({})",
                             node.number == 0   ? "width"
                             : node.number == 4 ? "height"
                                                : "depth",
                             name),
                        primary};
            return {node.number == 0 ? name : text("{}@{}", name, node.number), primary};
        }
        case Op::dimensions:
            return {"work_dim", primary};
        case Op::global_offset:
            return of_dimension("global_offset");
        case Op::global_size:
            return of_dimension("global_size");
        case Op::group_size:
        case Op::local_size:
            return of_dimension("local_size");
        case Op::index:
            return {text("global_id({0}) - global_offset({0})", node.number), sum};
        case Op::counter:
            return {text("k{}", node.number + 1), primary};
        case Op::rounds:
            return {text("rounds(k{})", node.number + 1), primary};
        case Op::unknown:
            return {node.a == 0 ? "?" : text("f(k{})", node.a), primary};
        default:
            return {"?", primary};
    }
}

Notation::Formula Notation::choice(const Node& node, int& budget, bool negated) const {
    for (const bool side : {true, false}) {
        const Node& fixed = bare(side ? node.c : node.b);
        if (node.bits != 1 || fixed.op != Op::constant) continue;
        const NodeId other = side ? node.b : node.c;
        const bool suffices = (fixed.number != 0) != negated;
        const Formula first = formula(node.a, budget, side == suffices);
        if (bare(other).op == Op::constant) return first;
        const Formula second = formula(other, budget, negated);
        return suffices ? joined(first, "or", second, disjunction) : joined(first, "and", second, conjunction);
    }
    const Node& test = bare(node.a);
    const bool orders = test.op == Op::signed_less || test.op == Op::unsigned_less;
    const Formula then = formula(node.b, budget, negated);
    const Formula otherwise = formula(node.c, budget, negated);
    if (orders && std::minmax(test.a, test.b) == std::minmax(node.b, node.c))
        return {text("{}({}, {})", test.a == node.b ? "min" : "max", otherwise.text, then.text), primary};
    return {text("({} ? {} : {})", formula(node.a, budget).text, then.text, otherwise.text), primary};
}

Notation::Formula Notation::real(const Node& node, int& budget) const {
    const Formula first = formula(node.a, budget);
    const auto op = static_cast<RealOp>(node.number);
    constexpr std::array names{"+", "-", "*", "/", "min", "max", "either", "floor", "ceil", "round", "int"};
    if (op >= RealOp::round_down) return {text("{}({})", names[node.number], first.text), primary};
    const Formula second = formula(node.b, budget);
    if (op <= RealOp::divide) return joined(first, names[node.number], second, op <= RealOp::subtract ? sum : term);
    return {text("{}({}, {})", names[node.number], first.text, second.text), primary};
}

Notation::Formula Notation::formula(NodeId id, int& budget, bool negated) const {
    const Node& node = bare(id);
    if (--budget < 0) return {"...", primary};
    if (const Node& outer = kernel_.outline.nodes[id];
        outer.op == Op::real_of && static_cast<RealSource>(outer.number) == RealSource::bits && node.op == Op::constant)
        return {text("{:g}", real_in(node.number, node.bits)), primary};
    if (operand_count(node.op) == 0) return leaf(node);
    if (node.op == Op::real) return real(node, budget);
    if (node.op == Op::select) return choice(node, budget, negated);
    const Node& a = bare(node.a);
    const Node& b = bare(node.b);
    if (a.op == Op::index && a.number == b.number && (b.op == Op::global_offset || b.op == Op::group_size)) {
        if (node.op == Op::add && b.op == Op::global_offset) return {text("global_id({})", a.number), primary};
        if (node.op == Op::unsigned_divide && b.op == Op::group_size) return {text("group_id({})", a.number), primary};
        if (node.op == Op::unsigned_remainder && b.op == Op::group_size)
            return {text("local_id({})", a.number), primary};
    }
    const Formula first = formula(node.a, budget);
    const Formula second = formula(node.b, budget);
    if (node.op == Op::add && b.op == Op::constant && second.text.starts_with('-'))
        return joined(first, "-", {second.text.substr(1), primary}, sum);
    if (is_comparison(node.op) && node.op != Op::equal && !depends_on(node.a, Op::index) && a.op != Op::counter &&
        b.op != Op::constant && operand_count(a.op) == 0)
        return joined(second, negated ? "<=" : ">", first, relation);
    const auto [symbol, precedence] = symbol_of(node.op, negated);
    return joined(first, symbol, second, precedence);
}

std::optional<Notation::Formula> Notation::in_units(NodeId id, int64_t size, int& budget) const {
    const Node& node = bare(id);
    if (--budget < 0) return std::nullopt;
    if (size == 1) return formula(id, budget);
    if (node.op == Op::constant) {
        const int64_t number = as_signed(node.number, node.bits);
        return number % size == 0 ? std::optional(Formula{text("{}", number / size), primary}) : std::nullopt;
    }
    if (node.op != Op::add && node.op != Op::multiply) return std::nullopt;
    if (const auto b = in_units(node.b, size, budget)) {
        if (node.op == Op::multiply)
            return b->text == "1" ? formula(node.a, budget) : joined(formula(node.a, budget), "*", *b, term);
        const auto a = in_units(node.a, size, budget);
        return a ? std::optional(joined(*a, "+", *b, sum)) : std::nullopt;
    }
    const auto a = node.op == Op::multiply ? in_units(node.a, size, budget) : std::nullopt;
    if (!a) return std::nullopt;
    return a->text == "1" ? formula(node.b, budget) : joined(*a, "*", formula(node.b, budget), term);
}

std::string Notation::bytes(const Access& access) const {
    const std::string& name = kernel_.arguments[access.argument].name;
    if (bare(access.offset).op == Op::unknown && bare(access.offset).a == 0) return text("any part of {}", name);
    int budget = 2 * longest_formula;
    const auto index = in_units(access.offset, access.size, budget);
    budget = longest_formula;
    const std::string first =
        index ? text("{}[{}]", name, index->text)
              : text("{} bytes at byte {} of {}", access.size, formula(access.offset, budget).text, name);
    if (access.count == none) return first;
    const std::string count = formula(access.count, budget).text;
    return text("{} elements, {} bytes apart, from {}", count, formula(access.stride, budget).text, first);
}

std::string Notation::pixel(const Access& access) const {
    const std::string& name = kernel_.arguments[access.argument].name;
    std::string coordinates;
    for (const NodeId id : access.pixel.coordinates) {
        int budget = longest_formula;
        if (id != none) coordinates += (coordinates.empty() ? "" : ", ") + formula(id, budget).text;
    }
    return coordinates.empty() ? text("any part of {}", name) : text("{} at ({})", name, coordinates);
}

std::string Notation::condition(NodeId id) const {
    if (bare(id).op == Op::constant && bare(id).number != 0) return "";
    int budget = longest_formula;
    const Formula said = formula(id, budget);
    return said.precedence < conjunction ? "(" + said.text + ")" : said.text;
}

}  // namespace flotilla::analysis
