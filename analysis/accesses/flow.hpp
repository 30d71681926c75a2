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
};

// Defines the carried values that change by a fixed step in terms of their loop's counter, and finds the loops' tests.
void solve_loops(Flow& flow);

// Keeps what decides the accesses and the work.
Outline make_outline(Flow& flow);

}  // namespace flotilla::analysis
