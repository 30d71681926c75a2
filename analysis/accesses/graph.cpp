#include "analysis/accesses/graph.hpp"

#include <boost/container_hash/hash.hpp>

#include "analysis/summary/arithmetic.hpp"

namespace flotilla::analysis {

namespace {

constexpr size_t most_nodes = 1'000'000;
constexpr size_t most_results = 300'000;
constexpr uint32_t most_condition_depth = 2'000;

// No address is computed in more steps than this, but hashes are.
constexpr uint32_t deepest_node = 64;

}  // namespace

size_t Graph::NodeHash::operator()(const Node& node) const {
    return boost::hash_value(std::tie(node.op, node.bits, node.a, node.b, node.c, node.number));
}

Graph::Graph() {
    constant(1, 0);
    constant(1, 1);
}

NodeId Graph::intern(const Node& node) {
    const auto [entry, is_new] = ids_.try_emplace(node, static_cast<NodeId>(nodes_.size()));
    if (!is_new) return entry->second;
    const NodeId operands[] = {node.a, node.b, node.c};
    uint32_t depth = 0;
    for (int i = 0; i < operand_count(node.op); ++i) depth = std::max(depth, depths_[operands[i]] + 1);
    if (nodes_.size() == most_nodes || depth > most_condition_depth) throw TooComplex();
    nodes_.push_back(node);
    depths_.push_back(depth);
    return entry->second;
}

NodeId Graph::made(const Node& node) {
    const NodeId id = intern(node);
    if (depths_[id] <= deepest_node) return is_comparison(node.op) ? literal(id, true) : id;
    const NodeId brief = may_overflow(node) ? overflowed(node.bits) : unknown(node.bits);
    abbreviations_[node.bits == 1 ? nodes_[brief].a : brief] = id;
    return brief;
}

NodeId Graph::abbreviated(NodeId unknown) const {
    const auto found = abbreviations_.find(unknown);
    return found == abbreviations_.end() ? none : found->second;
}

std::optional<uint64_t> Graph::number(NodeId id) const {
    return nodes_[id].op == Op::constant ? std::optional(nodes_[id].number) : std::nullopt;
}

NodeId Graph::defined(NodeId id) const {
    const auto found = definitions_.find(id);
    return found == definitions_.end() ? id : defined(found->second);
}

NodeId Graph::constant(unsigned bits, uint64_t number) { return leaf(Op::constant, bits, as_unsigned(number, bits)); }

NodeId Graph::leaf(Op op, unsigned bits, uint64_t number, uint32_t argument) {
    return intern({op, static_cast<uint8_t>(bits), argument, 0, 0, number});
}

NodeId Graph::unknown(unsigned bits) {
    const NodeId id = leaf(Op::unknown, bits, nodes_.size(), current_loop_);
    return bits == 1 ? literal(id, true) : id;
}

// A choice between two constants, such as a condition that was stored in an int.
bool Graph::is_flag(NodeId id) const {
    const Node& node = nodes_[id];
    return node.op == Op::select && number(node.b) && number(node.c);
}

NodeId Graph::resize(NodeId value, unsigned wanted, bool is_signed) {
    const Node node = nodes_[value];
    if (node.bits == wanted) return value;
    if (node.bits == 1) return choose(value, constant(wanted, is_signed ? UINT64_MAX : 1), constant(wanted, 0));
    if (wanted == 1) return apply(Op::equal, apply(Op::bit_and, value, constant(node.bits, 1)), constant(node.bits, 1));
    if (is_flag(value)) return choose(node.a, resize(node.b, wanted, is_signed), resize(node.c, wanted, is_signed));
    const Op op = wanted < node.bits ? Op::truncate : is_signed ? Op::sign_extend : Op::zero_extend;
    const Node resized{op, static_cast<uint8_t>(wanted), value};
    if (node.op == Op::constant) return constant(wanted, *fold(resized, node.bits, node.number, 0));
    const bool extended = node.op == Op::zero_extend || node.op == Op::sign_extend;
    if (op == Op::truncate && extended) return resize(node.a, wanted, node.op == Op::sign_extend);
    return made(resized);
}

NodeId Graph::narrow(NodeId value, unsigned wanted) {
    const Node node = nodes_[value];
    if (node.bits == wanted || (node.op == Op::sign_extend && bits(node.a) == wanted))
        return resize(value, wanted, true);
    return made({Op::truncate, static_cast<uint8_t>(wanted), value, 0, 0, no_wrap});
}

std::optional<NodeId> Graph::identity(Op op, NodeId a, NodeId b) {
    const uint64_t ones = as_unsigned(UINT64_MAX, bits(a));
    if (op == Op::subtract && a == b) return constant(bits(a), 0);
    if (is_comparison(op) && a == b) return op == Op::equal ? yes : no;
    if (op == Op::bit_xor && number(b) == ones) return apply(Op::subtract, b, a);
    if (number(b) == 1 && (op == Op::multiply || op == Op::unsigned_divide || op == Op::signed_divide)) return a;
    if (number(b) != 0) return std::nullopt;
    if (op == Op::multiply || op == Op::bit_and) return b;
    const bool neutral = op == Op::add || op == Op::subtract || (op >= Op::shift_left && op <= Op::bit_xor);
    return neutral ? std::optional(a) : std::nullopt;
}

NodeId Graph::apply_to_conditions(Op op, NodeId a, NodeId b) {
    switch (op) {
        case Op::bit_and:
            return both(a, b);
        case Op::bit_or:
            return either(a, b);
        case Op::bit_xor:
            return choose(a, negate(b), b);
        case Op::equal:
            return choose(a, b, negate(b));
        default:
            return unknown(1);
    }
}

NodeId Graph::apply(Op op, NodeId a, NodeId b, Overflow overflow) {
    if (bits(a) == 1) return apply_to_conditions(op, a, b);
    const bool commutes = op == Op::add || op == Op::multiply || (op >= Op::bit_and && op <= Op::equal);
    if (commutes && number(a)) std::swap(a, b);
    const Node node{op, static_cast<uint8_t>(is_comparison(op) ? 1 : bits(a)), a, b,
                    0,  overflow == Overflow::undefined ? no_wrap : 0};
    if (number(a) && number(b)) {
        const auto result = fold(node, bits(a), *number(a), *number(b));
        return result ? constant(node.bits, *result) : may_overflow(node) ? overflowed(node.bits) : unknown(node.bits);
    }
    if (operand_count(op) == 1) return made(node);
    if (const auto simple = identity(op, a, b)) return *simple;
    if (const Node flag = nodes_[a]; is_flag(a) && (number(b) || is_flag(b)))
        return choose(flag.a, apply(op, flag.b, b, overflow), apply(op, flag.c, b, overflow));
    if (const Node flag = nodes_[b]; is_flag(b) && number(a))
        return choose(flag.a, apply(op, a, flag.b, overflow), apply(op, a, flag.c, overflow));
    return made(node);
}

NodeId Graph::choose(NodeId condition, NodeId then, NodeId otherwise) {
    if (condition == yes || then == otherwise) return then;
    if (condition == no) return otherwise;
    if (bits(then) == 1) return choose_condition(condition, then, otherwise);
    // A choice among flags with the same two values is such a flag.
    for (const NodeId arm : {then, otherwise}) {
        const Node flag = nodes_[arm];
        const auto is_first = [&](NodeId id) -> std::optional<NodeId> {
            const Node node = nodes_[id];
            if (id == flag.b || id == flag.c) return id == flag.b ? yes : no;
            if (node.op != Op::select || std::minmax(node.b, node.c) != std::minmax(flag.b, flag.c))
                return std::nullopt;
            return node.b == flag.b ? node.a : negate(node.a);
        };
        if (is_flag(arm) && is_first(then) && is_first(otherwise))
            return choose(choose(condition, *is_first(then), *is_first(otherwise)), flag.b, flag.c);
    }
    return made({Op::select, static_cast<uint8_t>(bits(then)), condition, then, otherwise});
}

NodeId Graph::branch(NodeId atom, NodeId then, NodeId otherwise) {
    return then == otherwise ? then : intern({Op::select, 1, atom, then, otherwise});
}

// `atom` comes no later than the condition's first.
NodeId Graph::with(NodeId condition, NodeId atom, bool value) const {
    return first_atom(condition) != atom ? condition : value ? nodes_[condition].b : nodes_[condition].c;
}

NodeId Graph::choose_condition(NodeId condition, NodeId then, NodeId otherwise) {
    if (then == yes && otherwise == no) return condition;
    const Node key{Op::select, 1, condition, then, otherwise};
    if (const auto found = results_.find(key); found != results_.end()) return found->second;
    if (results_.size() >= most_results) throw TooComplex();
    const NodeId atom = std::min({first_atom(condition), first_atom(then), first_atom(otherwise)});
    const auto side = [&](bool value) {
        return choose(with(condition, atom, value), with(then, atom, value), with(otherwise, atom, value));
    };
    const NodeId if_true = side(true);
    const NodeId result = branch(atom, if_true, side(false));
    return results_[key] = result;
}

// Coudert and Madre's `restrict`.
NodeId Graph::simplify(NodeId condition, NodeId given) {
    if (given <= yes || condition <= yes) return condition;
    const Node key{Op::bit_and, 1, condition, given};
    if (const auto found = results_.find(key); found != results_.end()) return found->second;
    if (results_.size() >= most_results) throw TooComplex();
    const NodeId atom = std::min(first_atom(condition), first_atom(given));
    const auto side = [&](bool value) { return simplify(with(condition, atom, value), with(given, atom, value)); };
    NodeId result = no;
    if (with(given, atom, false) == no) {
        result = side(true);
    } else if (with(given, atom, true) == no) {
        result = side(false);
    } else if (first_atom(condition) != atom) {
        result = simplify(condition, either(with(given, atom, true), with(given, atom, false)));
    } else {
        const NodeId if_true = side(true);
        result = branch(atom, if_true, side(false));
    }
    return results_[key] = result;
}

NodeId Graph::forget(NodeId condition, bool for_all, const std::function<bool(NodeId)>& forgotten) {
    if (condition <= yes) return condition;
    const Node key{Op::unknown, 1, condition, for_all};
    if (const auto found = results_.find(key); found != results_.end()) return found->second;
    const Node node = nodes_[condition];
    const NodeId then = forget(node.b, for_all, forgotten);
    const NodeId otherwise = forget(node.c, for_all, forgotten);
    const NodeId result = !forgotten(node.a) ? branch(node.a, then, otherwise)
                          : for_all          ? both(then, otherwise)
                                             : either(then, otherwise);
    return results_[key] = result;
}

}  // namespace flotilla::analysis
