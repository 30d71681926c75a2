// The program slice that an inspector runs: the accesses that a summary may not hold, and all that they depend on.
#pragma once
#include <set>

#include "analysis/accesses/flow.hpp"
#include "analysis/summary/summary.hpp"

namespace flotilla::analysis {

class Slice {
public:
    // The loops are solved.
    Slice(const Flow& flow, const KernelSummary& kernel);

    // None if there is nothing to inspect, or too much.
    const std::vector<Inspector::Probe>& probes() const { return probes_; }
    const std::vector<uint32_t>& index_arrays() const { return index_arrays_; }
    std::optional<size_t> probe_of(const Access& access) const;
    size_t index_array_of(const Load& load) const;

    // Or else the inspector takes it for unknown: it comes from other data, or from what is not followed.
    bool computes(NodeId id) const {
        const Facts& facts = facts_[id];
        return !facts.opaque && (facts.arrays & ~watched_) == 0 && (facts.loops & skimmed_) == 0;
    }
    // It is the same throughout a launch, and loads nothing.
    bool is_uniform(NodeId id) const { return !facts_[id].opaque && !facts_[id].of_items; }
    bool needs(NodeId id) const { return needed_.contains(id); }
    size_t size() const { return needed_.size(); }
    // For an unknown: the node that it stands for, or else none; and how it comes from floats, or else null.
    NodeId meaning(NodeId id) const;
    const Conversion* conversion(NodeId id) const;
    bool enters(uint32_t loop) const { return loops_[loop].entered; }
    // Or else one round stands for all, since it needs no value that changes from one to the next.
    bool repeats(uint32_t loop) const { return loops_[loop].repeated; }
    // A bit for each of the index arrays that say when it ends.
    uint64_t arrays_of_loop(uint32_t loop) const { return in_index_arrays(loops_[loop].end.arrays); }

private:
    struct Facts {
        bool opaque = false;    // no inspector can compute it
        bool of_items = false;  // it is not uniform
        bool varies = false;    // even among full work-groups
        bool vague = false;     // a summary may not hold it
        uint64_t arrays = 0;    // a bit for each argument that it is loaded from
        uint64_t loops = 0;     // and for each of the first loops that carries something that it needs

        void add(const Facts& more);
        bool operator==(const Facts&) const = default;
    };
    struct LoopFacts {
        Facts end;  // of what bounds its rounds
        bool entered = false;
        bool repeated = false;
    };

    bool settle();
    Facts facts_of(NodeId id) const;
    Facts facts_of_unknown(NodeId id) const;
    Facts end_of(const FlowLoop& loop) const;
    bool can_fail(NodeId condition, std::map<NodeId, bool>& known, Facts& atoms) const;
    void choose_probes();
    uint64_t arrays_of_exits(uint64_t loops, uint32_t inside) const;
    bool mark_needed();
    void enter(uint32_t loop, std::vector<NodeId>& wanted);
    void add_operands(NodeId id, std::vector<NodeId>& wanted);
    uint64_t in_index_arrays(uint64_t arguments) const;

    const Flow& flow_;
    const Graph& graph_;
    const KernelSummary& kernel_;
    std::unordered_map<NodeId, std::pair<const Stretch*, const Load*>> loads_;
    std::unordered_map<NodeId, std::pair<uint32_t, const Carried*>> carried_;
    std::vector<Facts> facts_;
    std::vector<LoopFacts> loops_;
    uint64_t watched_ = 0;
    uint64_t skimmed_ = 0;  // loops whose rounds all have the same addresses, and whose length no index decides
    std::vector<uint32_t> index_arrays_;
    std::vector<Inspector::Probe> probes_;
    std::set<NodeId> needed_;
};

}  // namespace flotilla::analysis
