#include "analysis/summary/deciders.hpp"

#include <algorithm>
#include <cstring>

#include "analysis/summary/arithmetic.hpp"

namespace flotilla::analysis {

namespace {

// In nodes, since it is worked out for each launch.
constexpr unsigned longest_gist = 12;

// For each node that is a short formula of values and constants, its length. Any other has more than `longest_gist`.
std::vector<unsigned> formula_lengths(const KernelSummary& kernel) {
    std::vector<unsigned> lengths;
    for (const Node& node : kernel.outline.nodes) {
        const int count = operand_count(node.op);
        unsigned length = longest_gist + 1;
        if (node.op == Op::constant ||
            (node.op == Op::argument && kernel.arguments[node.a].kind == ArgumentKind::value))
            length = 1;
        else if (count == 1 || count == 2)
            length = std::min(length, 1 + lengths[node.a] + (count == 2 ? lengths[node.b] : 0));
        lengths.push_back(length);
    }
    return lengths;
}

bool has_few_values(const Node& node) {
    return is_comparison(node.op) || node.op == Op::unsigned_remainder || node.op == Op::signed_remainder ||
           node.op == Op::bit_and;
}

void visit_arguments(const Outline& outline, NodeId id, const std::function<void(uint32_t)>& visit) {
    const Node& node = outline.nodes[id];
    if (node.op == Op::argument) visit(node.a);
    if (operand_count(node.op) > 0) visit_arguments(outline, node.a, visit);
    if (operand_count(node.op) > 1) visit_arguments(outline, node.b, visit);
}

class Gist {
public:
    Gist(const Outline& outline, const std::function<ByteView(uint32_t)>& value_of)
        : outline_(outline), value_of_(value_of) {}

    // Where OpenCL leaves a result open, an evaluation looks at the operands.
    void add(NodeId id) {
        const Node& node = outline_.nodes[id];
        const std::optional<uint64_t> number = value(node);
        words.insert(words.end(), {uint64_t{number.has_value()}, number.value_or(0)});
        if (!number && operand_count(node.op) > 0) add(node.a);
        if (!number && operand_count(node.op) > 1) add(node.b);
    }

    Few<uint64_t, 8> words;

private:
    std::optional<uint64_t> value(const Node& node) const {
        if (node.op == Op::constant) return node.number;
        if (node.op == Op::argument) return bytes_at(value_of_(node.a), node);
        const auto a = value(outline_.nodes[node.a]);
        const auto b = operand_count(node.op) == 2 ? value(outline_.nodes[node.b]) : a;
        return a && b ? fold(node, outline_.nodes[node.a].bits, *a, *b) : std::nullopt;
    }

    const Outline& outline_;
    const std::function<ByteView(uint32_t)>& value_of_;
};

}  // namespace

std::optional<uint64_t> bytes_at(ByteView value, const Node& argument) {
    const size_t size = argument.bits / 8;
    if (value.size() < size || value.size() - size < argument.number) return std::nullopt;
    uint64_t number = 0;
    std::memcpy(&number, value.data() + argument.number, size);
    return number;
}

void find_deciders(KernelSummary& kernel, std::span<const NodeId> roots) {
    Outline& outline = kernel.outline;
    const std::vector<unsigned> lengths = formula_lengths(kernel);
    std::vector<bool> used(outline.nodes.size());
    for (const NodeId root : roots) used[root] = true;
    for (auto id = static_cast<NodeId>(used.size()); id-- > 0;) {
        const Node& node = outline.nodes[id];
        if (!used[id]) continue;
        if (lengths[id] <= longest_gist && has_few_values(node)) {
            outline.gist.push_back(id);
            continue;
        }
        if (node.op == Op::argument) kernel.arguments[node.a].decides = true;
        const NodeId operands[] = {node.a, node.b, node.c};
        for (int i = 0; i < operand_count(node.op); ++i) used[operands[i]] = true;
    }
    std::erase_if(outline.gist, [&](NodeId id) {
        bool tells_more = false;
        visit_arguments(outline, id, [&](uint32_t index) {
            ArgumentSummary& argument = kernel.arguments[index];
            argument.hints = !argument.decides;
            tells_more |= argument.hints;
        });
        return !tells_more;
    });
}

bool has_sound_gist(const KernelSummary& kernel) {
    const std::vector<unsigned> lengths = formula_lengths(kernel);
    return std::ranges::all_of(kernel.outline.gist,
                               [&](NodeId id) { return id < lengths.size() && lengths[id] <= longest_gist; });
}

Few<uint64_t, 8> gist_of(const KernelSummary& kernel, const std::function<ByteView(uint32_t)>& value_of_argument) {
    Gist gist(kernel.outline, value_of_argument);
    for (const NodeId id : kernel.outline.gist) gist.add(id);
    return std::move(gist.words);
}

}  // namespace flotilla::analysis
