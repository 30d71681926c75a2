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

struct Stretch {
    uint32_t loop = none;
    uint32_t dominator = none;  // an earlier stretch that always runs before this one
    NodeId condition = Graph::no;
    std::vector<GuardedAccess> accesses;
    Work work;
};

struct Flow {
    Graph graph;
    std::vector<FlowLoop> loops;
    std::vector<Stretch> stretches;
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
