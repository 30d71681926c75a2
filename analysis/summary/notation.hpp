// An outline's nodes as formulas for people, without the changes of width.
#pragma once
#include "analysis/summary/summary.hpp"

namespace flotilla::analysis {

class Notation {
public:
    explicit Notation(const KernelSummary& kernel);

    // "a[global_id(0) * n + k1]", counted in units of the access where its address allows that.
    std::string bytes(const Access& access) const;

    // "src at (global_id(0), k1 + 0.5)"
    std::string pixel(const Access& access) const;

    // Empty if it always holds.
    std::string condition(NodeId id) const;

    // `leaf` is Op::index or Op::unknown. The choices that a `select` makes do not count as unknown.
    bool depends_on(NodeId id, Op leaf) const;
    // The same for where an access is.
    bool depends_on(const Access& access, Op leaf) const;

private:
    struct Formula {
        std::string text;
        int precedence;
    };

    const Node& bare(NodeId id) const;
    Formula formula(NodeId id, int& budget, bool negated = false) const;
    Formula leaf(const Node& node) const;
    Formula real(const Node& node, int& budget) const;
    Formula choice(const Node& node, int& budget, bool negated) const;
    std::optional<Formula> in_units(NodeId id, int64_t size, int& budget) const;

    const KernelSummary& kernel_;
    std::vector<uint8_t> dependence_;
};

}  // namespace flotilla::analysis
