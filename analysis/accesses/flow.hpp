// A kernel's code as the translation from LLVM leaves it: stretches of straight code, in a tree of loops.
#pragma once
#include "analysis/accesses/graph.hpp"

namespace flotilla::analysis {

// A value that one round of a loop hands to the next. Until the loop is solved, the rounds see it as an unknown.
struct Carried {
    NodeId unknown = 0;
    NodeId first = 0;
    NodeId next = 0;
};

// Conditions are relative to the start of a round of the innermost loop around, or of the kernel.
struct FlowLoop {
    uint32_t parent = none;  // which comes earlier
    NodeId entered = Graph::no;
    NodeId repeats = Graph::no;  // within its own round
    std::vector<Carried> carried;
    Loop solved;
    std::vector<Carried>
        recurrent;              // follow no formula, but no data either, so that an evaluation can step through them
    std::vector<NodeId> unset;  // unknowns that only stand for a variable before the first round has set it
};

struct GuardedAccess {
    NodeId condition = Graph::no;
    Access access;
};

// An unknown that is an integer in a buffer, `offset` bytes behind an argument's start.
struct Load {
    NodeId value = 0;
    uint32_t argument = 0;
    NodeId offset = 0;
};

struct Stretch {
    uint32_t loop = none;
    uint32_t dominator = none;  // an earlier stretch that always runs before this one
    NodeId condition = Graph::no;
    std::vector<GuardedAccess> accesses;
    Work work;
    std::vector<Load> loads;
};

// How an unknown integer or condition comes from floating-point arithmetic. The last step gives it.
struct Conversion {
    enum class Kind : uint8_t {
        constant,
        of_bits,  // of the node, as the next two are
        of_signed,
        of_unsigned,
        add,
        subtract,
        multiply,
        divide,
        root,
        round_down,
        round_up,
        select,  // by the node
        to_signed,
        to_unsigned,
        equal,
        differs,
        less,
        at_most,
    };
    struct Step {
        Kind kind = Kind::constant;
        uint32_t a = 0;  // these two are earlier steps
        uint32_t b = 0;
        NodeId node = none;
        double number = 0;
    };
    static constexpr size_t most_steps = 32;

    std::vector<Step> steps;
    bool in_loop = false;
};

struct Flow {
    Graph graph;
    std::vector<FlowLoop> loops;
    std::vector<Stretch> stretches;
    std::map<NodeId, Conversion> conversions;
    std::vector<NodeId> roots;  // those of the outline's nodes that its blocks and loops name, once it is made

    // Whether `loop`, which may be none, is `outer` or lies in it.
    bool lies_in(uint64_t loop, uint32_t outer) const {
        while (loop != none && loop != outer) loop = loops[loop].parent;
        return loop == outer;
    }
};

// Defines carried values in terms of their loop's counter where it can, and finds the loops' tests.
void solve_loops(Flow& flow);

// Takes an outline in which each recurrence is a system of its own.
void join_systems(Outline& outline);

// Keeps what decides the accesses and the work.
Outline make_outline(Flow& flow);

}  // namespace flotilla::analysis
