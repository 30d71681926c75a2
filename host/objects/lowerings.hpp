// The lowerings (host/session/lowering.hpp) that apply to ordinary OpenCL commands. Queue::enqueue offers every command
// to each of them. They live in extensions/, and icd/icd.cpp installs them. Any thread may call anything.
#pragma once
#include "host/session/session.hpp"

namespace flotilla::api {

// Addresses that the application can use and the session cannot, since a page fault stands behind them.
class SharedAllocations {
public:
    virtual ~SharedAllocations() = default;

    virtual bool overlaps(Range addresses) = 0;
    // Leaves no such address in the command, and has the pages of the roots that it names closed in time.
    virtual void lower_accesses(Submission& submission) = 0;
};

struct Lowerings {
    SharedAllocations* shared_allocations = nullptr;
};

// Set once, before any handle is given out.
inline Lowerings lowerings;

}  // namespace flotilla::api
