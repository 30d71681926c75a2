// Addresses that the application can use and the session cannot, since a page fault stands behind them.
#pragma once
#include <atomic>

#include "host/session/session.hpp"

namespace flotilla::api {

// Any thread may call anything.
class GuardedMemory {
public:
    virtual ~GuardedMemory() = default;

    virtual bool overlaps(Range addresses) = 0;
    // Sees every command before it is submitted, and leaves no guarded address in it.
    virtual void adapt(Submission& submission) = 0;
};

// Null in a program that has never made a shared allocation.
inline std::atomic<GuardedMemory*> guarded_memory = nullptr;

}  // namespace flotilla::api
