// The lowerings (host/session/lowering.hpp) that apply to ordinary OpenCL commands. Queue::enqueue offers every command
// to each of them. They live in extensions/, and icd/icd.cpp installs them. Any thread may call anything.
#pragma once
#include "host/session/session.hpp"

namespace flotilla::api {

class Kernel;
class Memory;
class Queue;
struct Events;
struct NdRange;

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

// Gives the commands of a device that has members to those.
class OneDevice {
public:
    virtual ~OneDevice() = default;

    // For a new kernel: starts to build what its pieces will need.
    virtual void expect(const Kernel& kernel) = 0;
    // The launch has been checked, and the submission has its name and its roots.
    virtual void enqueue_launch(cl_command_type type, Queue& queue, const Kernel& kernel, NdRange range,
                                std::vector<Binding> bindings, Submission&& submission, const Events& events) = 0;
    // For any command but a launch.
    virtual void deal(const Queue& queue, Submission& submission) = 0;
};

struct Lowerings {
    SharedAllocations* shared_allocations = nullptr;
    OneDevice* one_device = nullptr;
};

// Set once, before any handle is given out.
inline Lowerings lowerings;

}  // namespace flotilla::api
