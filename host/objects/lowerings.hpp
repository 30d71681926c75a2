// The lowerings (host/session/lowering.hpp) that apply to ordinary OpenCL commands. Queue::enqueue offers every command
// to each of them. They live in extensions/, and icd/icd.cpp installs them. Any thread may call anything.
#pragma once
#include "host/session/session.hpp"

namespace flotilla::api {

class Memory;

// Addresses that stand for roots: those of shared allocations, SVM and USM. The session cannot use them as they are.
class SharedAllocations {
public:
    virtual ~SharedAllocations() = default;

    // For CL_MEM_USE_HOST_PTR: all of the SVM or USM that they overlap, if any. Throws CL_INVALID_HOST_PTR if that is
    // not fit for it.
    virtual std::shared_ptr<Memory> allocation_under(Range addresses) = 0;
    // Leaves no such address in the command, and has the pages of the roots that it names closed in time.
    virtual void lower_accesses(Submission& submission) = 0;
};

struct Lowerings {
    SharedAllocations* shared_allocations = nullptr;
};

// Set once, before any handle is given out.
inline Lowerings lowerings;

}  // namespace flotilla::api
