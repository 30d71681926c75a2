// The integers and conditions of one kernel, as nodes that are shared where they are equal.
//
// A condition is always a binary decision diagram: a constant, or a `select` on an *atom* (a comparison or an unknown)
// between conditions on later atoms. Equal conditions are thus one node, and `(a && b) || (a && !b)` is `a`.
#pragma once
#include <functional>
#include <map>
#include <optional>
#include <unordered_map>

#include "analysis/summary/outline.hpp"

namespace flotilla::analysis {

// Thrown when a kernel takes more nodes or steps than it may.
struct TooComplex {};

enum class Overflow : uint8_t { wraps, undefined };

class Graph {
public:
    static constexpr NodeId no = 0;
    static constexpr NodeId yes = 1;

    Graph();

    // By value, since making a node moves the others.
    Node operator[](NodeId id) const { return nodes_[id]; }
    size_t size() const { return nodes_.size(); }
    unsigned bits(NodeId id) const { return nodes_[id].bits; }
    std::optional<uint64_t> number(NodeId id) const;

    NodeId constant(unsigned bits, uint64_t number);
    NodeId leaf(Op op, unsigned bits, uint64_t number, uint32_t argument = 0);
    // A new one at each call. It may differ in each round of the current loop.
    NodeId unknown(unsigned bits);
    // An unknown that may have overflowed.
    NodeId overflowed(unsigned bits) {
        return intern({Op::unknown, static_cast<uint8_t>(bits), current_loop_, no_wrap, 0, size()});
    }
    bool has_overflowed(NodeId unknown) const { return nodes_[unknown].b == no_wrap; }
    NodeId resize(NodeId value, unsigned bits, bool is_signed);
    // Overflows if the signed value does not fit.
    NodeId narrow(NodeId value, unsigned bits);
    // Comparisons give conditions. Operators with one operand ignore `b`.
    NodeId apply(Op op, NodeId a, NodeId b = no, Overflow overflow = Overflow::wraps);
    // Op::real_of or Op::real, which are never simplified.
    NodeId real(Op op, uint64_t how, NodeId a, NodeId b = no) { return made({op, 64, a, b, 0, how}); }
    NodeId choose(NodeId condition, NodeId then, NodeId otherwise);

    NodeId negate(NodeId a) { return choose(a, no, yes); }
    NodeId both(NodeId a, NodeId b) { return choose(a, b, no); }
    NodeId either(NodeId a, NodeId b) { return choose(a, yes, b); }
    NodeId literal(NodeId atom, bool value) { return branch(atom, value ? yes : no, value ? no : yes); }
    bool implies(NodeId a, NodeId b) { return choose(a, b, yes) == yes; }
    // A condition, often a simpler one, that agrees with `condition` wherever `given` holds.
    NodeId simplify(NodeId condition, NodeId given);
    // Whether the condition holds for some, or for all, values of the atoms that are `forgotten`: the same in each
    // call.
    NodeId forget(NodeId condition, bool for_all, const std::function<bool(NodeId)>& forgotten);

    void set_current_loop(uint32_t loop) { current_loop_ = loop; }
    uint32_t loop_of(NodeId unknown) const { return nodes_[unknown].a; }

    // Says what an unknown stands for. The definition may use later nodes, but not the unknown itself.
    void define(NodeId unknown, NodeId definition) { definitions_[unknown] = definition; }
    NodeId defined(NodeId id) const;
    // The node that an unknown stands for because that is too deep for a summary, or else none.
    NodeId abbreviated(NodeId unknown) const;

private:
    struct NodeHash {
        size_t operator()(const Node& node) const;
    };

    NodeId intern(const Node& node);
    NodeId made(const Node& node);
    NodeId branch(NodeId atom, NodeId then, NodeId otherwise);
    NodeId choose_condition(NodeId condition, NodeId then, NodeId otherwise);
    NodeId apply_to_conditions(Op op, NodeId a, NodeId b);
    std::optional<NodeId> identity(Op op, NodeId a, NodeId b);
    NodeId first_atom(NodeId condition) const { return condition > yes ? nodes_[condition].a : none; }
    NodeId with(NodeId condition, NodeId atom, bool value) const;
    bool is_flag(NodeId id) const;

    std::vector<Node> nodes_;
    std::vector<uint32_t> depths_;
    std::unordered_map<Node, NodeId, NodeHash> ids_;
    std::unordered_map<Node, NodeId, NodeHash> results_;  // of operations on conditions
    std::map<NodeId, NodeId> definitions_;
    std::map<NodeId, NodeId> abbreviations_;
    uint32_t current_loop_ = none;
};

}  // namespace flotilla::analysis
