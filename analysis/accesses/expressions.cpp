#include "analysis/accesses/expressions.hpp"

#include <algorithm>

#include "analysis/summary/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::analysis {

namespace {

std::string cut_to(unsigned bits, const std::string& value) {
    if (bits == 32 || bits == 64) return text("({})({})", Expressions::type_of(bits), value);
    return text("((uint)({}) & {}U)", value, as_unsigned(UINT64_MAX, bits));
}

// An int, or a long.
std::string with_sign(unsigned bits, const std::string& value) {
    if (bits == 32 || bits == 64) return text("({}){}", bits == 32 ? "int" : "long", value);
    return text("((int)((uint){0} << {1}) >> {1})", value, 32 - bits);
}

const char* c_operator(Op op) {
    switch (op) {
        case Op::add:
            return "+";
        case Op::subtract:
            return "-";
        case Op::multiply:
            return "*";
        case Op::unsigned_divide:
        case Op::signed_divide:
            return "/";
        case Op::unsigned_remainder:
        case Op::signed_remainder:
            return "%";
        case Op::shift_left:
            return "<<";
        case Op::unsigned_shift_right:
        case Op::signed_shift_right:
            return ">>";
        case Op::bit_and:
            return "&";
        case Op::bit_or:
            return "|";
        case Op::bit_xor:
            return "^";
        case Op::equal:
            return "==";
        default:
            return "<";
    }
}

std::string overflow_test(const Node& node, const std::string& a, const std::string& b, const std::string& result) {
    if (node.bits <= 32)
        return text("((long){} {} {} != {})", with_sign(node.bits, a), c_operator(node.op), with_sign(node.bits, b),
                    with_sign(node.bits, result));
    if (node.op == Op::multiply) return text("(mul_hi((long){}, (long){}) != (long){} >> 63)", a, b, result);
    return text("((long)(({0} ^ {2}) & ({1} ^ {3})) < 0)", a, b, result, node.op == Op::add ? result : a);
}

}  // namespace

Expressions::Term Expressions::of(NodeId id) {
    if (const auto found = variables_.find(id); found != variables_.end()) return found->second;
    for (const auto& scope : scopes_)
        if (const auto found = scope.find(id); found != scope.end()) return found->second;
    Term term = compute(id);
    return scopes_.back()[id] = std::move(term);
}

Expressions::Term Expressions::assign(NodeId id) {
    return variables_[id] = {text("value{}", id), text("unknown{}", id)};
}

std::string Expressions::declarations() const {
    std::string all;
    for (const auto& [id, term] : variables_)
        all += text("{} {} = 0; int {} = 1;\n", type_of(graph_.bits(id)), term.value, term.unknown);
    return all;
}

Expressions::Term Expressions::declare(unsigned bits, const std::string& value) {
    Term term{text("v{}", ++names_)};
    code_ += text("const {} {} = {};\n", type_of(bits), term.value, cut_to(bits, value));
    return term;
}

Expressions::Term Expressions::flagged(Term term, std::initializer_list<std::string> reasons) {
    std::string any;
    for (const std::string& reason : reasons)
        if (reason != "0") any += (any.empty() ? "" : " | ") + reason;
    if (any.empty()) return term;
    term.unknown = text("u{}", ++names_);
    code_ += text("const int {} = {};\n", term.unknown, any);
    return term;
}

Expressions::Term Expressions::compute(NodeId id) {
    const Node node = graph_[id];
    const Term unknown{node.bits <= 32 ? "0U" : "0UL", "1"};
    if (node.op == Op::constant) return {text("{}{}", node.number, node.bits <= 32 ? "U" : "UL")};
    if (slice_.is_uniform(id)) return input(id);
    if (node.op == Op::select && (node.bits == 1 || slice_.computes(id))) return choice(node);
    if (!slice_.computes(id)) return unknown;
    if (const Conversion* conversion = slice_.conversion(id)) return converted(id, *conversion);
    if (node.op == Op::unknown) return slice_.meaning(id) != none ? of(slice_.meaning(id)) : unknown;
    if (const std::optional<Term> term = of_work_item(node)) return declare(node.bits, term->value);
    return operand_count(node.op) == 1 ? unary(node) : binary(node);
}

NodeId Expressions::copy_uniform(NodeId id) {
    if (const auto found = uniform_ids_.find(id); found != uniform_ids_.end()) return found->second;
    Node node = graph_[id];
    if (node.op == Op::unknown) return copy_uniform(slice_.meaning(id));
    const std::array operands{&node.a, &node.b, &node.c};
    for (NodeId* operand : std::span(operands).first(static_cast<size_t>(operand_count(node.op))))
        *operand = copy_uniform(*operand);
    std::vector<Node>& nodes = inspector_.uniform.nodes;
    nodes.push_back(node);
    return uniform_ids_[id] = static_cast<NodeId>(nodes.size() - 1);
}

Expressions::Term Expressions::input(NodeId id) {
    std::vector<NodeId>& inputs = inspector_.inputs;
    const NodeId own = copy_uniform(id);
    const auto index = static_cast<size_t>(std::ranges::find(inputs, own) - inputs.begin());
    if (index == inputs.size()) inputs.push_back(own);
    return flagged(declare(graph_.bits(id), text("t.inputs[{}].value", index)),
                   {text("(t.inputs[{}].unknown != 0)", index)});
}

// The inspector counts the work-groups and their items, which spares two divisions.
std::optional<Expressions::Term> Expressions::of_work_item(const Node& node) const {
    if (node.op == Op::index) return Term{text("group{0} * t.scope.group[{0}] + item{0}", node.number)};
    if (node.op == Op::local_size) return Term{text("items{}", node.number)};
    if (node.op != Op::unsigned_divide && node.op != Op::unsigned_remainder) return std::nullopt;
    const Node a = graph_[node.a];
    const Node b = graph_[node.b];
    if (a.op != Op::index || b.op != Op::group_size || a.number != b.number) return std::nullopt;
    return Term{text("{}{}", node.op == Op::unsigned_divide ? "group" : "item", a.number)};
}

// Under a condition that is unknown, it is known only if both arms agree.
Expressions::Term Expressions::choice(const Node& node) {
    Term condition = of(node.a);
    if (node.b == Graph::yes && node.c == Graph::no) return condition;
    const Term then = of(node.b);
    const Term otherwise = of(node.c);
    Term result = declare(node.bits, text("{} ? {} : {}", condition.value, then.value, otherwise.value));
    const std::string chosen = then.unknown == otherwise.unknown
                                   ? then.unknown
                                   : text("({} ? {} : {})", condition.value, then.unknown, otherwise.unknown);
    if (condition.unknown == "0") return flagged(std::move(result), {chosen});
    return flagged(std::move(result), {chosen, text("({} & ({} | {} | ({} != {})))", condition.unknown, then.unknown,
                                                    otherwise.unknown, then.value, otherwise.value)});
}

Expressions::Term Expressions::unary(const Node& node) {
    const Term a = of(node.a);
    const std::string signed_a = with_sign(graph_.bits(node.a), a.value);
    const Term result = declare(node.bits, node.op == Op::sign_extend ? signed_a : a.value);
    std::string open = "0";
    if (may_overflow(node)) open = text("({} != {})", signed_a, with_sign(node.bits, result.value));
    if (node.op == Op::unsigned_24) open = text("({} >> 24 != 0)", a.value);
    if (node.op == Op::signed_24) open = text("({} != {})", signed_a, with_sign(24, a.value));
    return flagged(result, {a.unknown, open});
}

Expressions::Term Expressions::quotient(const Node& node, const Term& a, const Term& b) {
    const unsigned bits = node.bits;
    const bool is_signed = node.op == Op::signed_divide || node.op == Op::signed_remainder;
    const auto read = [&](const Term& term) { return is_signed ? with_sign(bits, term.value) : term.value; };
    const std::string overflows =
        is_signed ? text(" || ({} == -1 && {} == 1UL << {})", read(b), a.value, bits - 1) : "";
    const Term open = declare(32, text("{} == 0{}", b.value, overflows));
    const Term result = declare(bits, text("{} {} ({} ? 1 : {})", read(a), c_operator(node.op), open.value, read(b)));
    return flagged(result, {a.unknown, b.unknown, open.value});
}

Expressions::Term Expressions::binary(const Node& node) {
    const Term a = of(node.a);
    const Term b = of(node.b);
    if (node.op >= Op::unsigned_divide && node.op <= Op::signed_remainder) return quotient(node, a, b);
    const unsigned bits = graph_.bits(node.a);
    const bool is_signed = node.op == Op::signed_less || node.op == Op::signed_shift_right;
    const bool shifts = node.op >= Op::shift_left && node.op <= Op::signed_shift_right;
    const Term result =
        declare(node.bits, text("{} {} {}", is_signed ? with_sign(bits, a.value) : a.value, c_operator(node.op),
                                node.op == Op::signed_less ? with_sign(bits, b.value) : b.value));
    const std::string open = shifts               ? text("({} >= {})", b.value, bits)
                             : may_overflow(node) ? overflow_test(node, a.value, b.value, result.value)
                                                  : "0";
    return flagged(result, {a.unknown, b.unknown, open});
}

}  // namespace flotilla::analysis
