// Writes a slice's nodes as OpenCL C. Each value has a flag that says whether it is unknown: it comes from other data,
// or OpenCL leaves it open, as it does a quotient by zero. No statement has undefined behaviour, whatever the values.
#pragma once
#include "analysis/accesses/slice.hpp"

namespace flotilla::analysis {

class Expressions {
public:
    // Two names or literals. The value is unsigned, and has no more than its node's bits even if it is unknown.
    struct Term {
        std::string value = "0";
        std::string unknown = "0";

        // Of a condition.
        std::string may_hold() const { return unknown == "0" ? value : "(" + value + " | " + unknown + ")"; }
    };

    // Statements go to `code`, and uniform values become the inspector's inputs.
    Expressions(const Graph& graph, const Slice& slice, Inspector& inspector, std::string& code)
        : graph_(graph), slice_(slice), inspector_(inspector), code_(code) {}

    static const char* type_of(unsigned bits) { return bits <= 32 ? "uint" : "ulong"; }

    Term of(NodeId id);
    // From here on, an unknown is a variable that the caller sets.
    Term assign(NodeId id);
    // For all of those. They outlive their loops, and keep the values of the last round.
    std::string declarations() const;

    // These are in bounds.cpp. What its statements call, and those of a work-item in a loop over its choices.
    std::string functions() const;
    std::string for_each_choice(const std::string& item) const;

    // What is computed between these is forgotten afterwards.
    void open_scope() { scopes_.emplace_back(); }
    void close_scope() { scopes_.pop_back(); }

private:
    Term compute(NodeId id);
    Term input(NodeId id);
    NodeId copy_uniform(NodeId id);
    std::optional<Term> of_work_item(const Node& node) const;
    Term choice(const Node& node);
    Term unary(const Node& node);
    Term binary(const Node& node);
    Term quotient(const Node& node, const Term& a, const Term& b);
    Term converted(NodeId id, const Conversion& conversion);
    std::string bounds_of(const Conversion::Step& step, const std::vector<std::string>& earlier);
    Term declare(unsigned bits, const std::string& value);
    // It is unknown if any of the reasons holds.
    Term flagged(Term term, std::initializer_list<std::string> reasons);

    const Graph& graph_;
    const Slice& slice_;
    Inspector& inspector_;
    std::string& code_;
    std::vector<std::map<NodeId, Term>> scopes_{1};
    std::map<NodeId, Term> variables_;
    std::map<NodeId, NodeId> uniform_ids_;
    uint32_t names_ = 0;
    bool has_reals_ = false;
    std::map<NodeId, size_t> choices_;  // the bit that says which outcome a conversion has
};

}  // namespace flotilla::analysis
