// A rank's part in running steps, for all clients. Every rank has one; the host rank's usually has no device. The
// progress loop owns it, and calls it without the transport's lock.
#pragma once
#include <future>
#include <memory>
#include <span>

#include "compute-node/devices/native_device.hpp"
#include "compute-node/gpu_direct/exporter.hpp"
#include "compute-node/node/mailbox.hpp"

namespace flotilla {

class ComputeNode {
public:
    struct Options {
        bool network_only = false;
        GpuDirectOptions gpu_direct;
        LinkRates links;
    };

    // `first_staging` is from begin_staging(), or is empty.
    ComputeNode(std::span<const NativeDevice> devices, Mailbox& mailbox, const Doorbell& doorbell,
                const Options& options, std::future<SharedRef> first_staging);
    ComputeNode(const ComputeNode&) = delete;
    ~ComputeNode();

    // Tells whether anything happened.
    bool poll();

    // Whether a CPU device is likely to need this rank's cores for a good while.
    bool needs_cores() const;

    // Has whatever can ring the doorbell do so. False if something can only be found out by polling.
    bool arm();

    // For any other thread, before it calls MPI.
    void enter_thread() const;

    // Set once the job has ended, or this rank has been given up.
    std::optional<msg::Shutdown> shutdown() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace flotilla
