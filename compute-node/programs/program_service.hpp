// Builds and keeps the programs of a rank's clients. The rank's progress loop owns it and makes every call; builds and
// releases run on threads of the service's own, so no call blocks.
#pragma once
#include <functional>
#include <memory>
#include <span>

#include "compute-node/devices/native_device.hpp"

namespace flotilla {

struct NativeKernel {
    Native<cl_kernel> handle;
    bool may_print = false;
};

class ProgramService {
public:
    // Called once for each question, on any thread.
    using Answer = std::function<void(Bytes answer)>;

    explicit ProgramService(std::span<const NativeDevice> devices);
    ~ProgramService();

    // Takes what Session::ask sent. Throws Error if the question is senseless, which closes the client.
    void ask(ClientId client, DeviceSlot device, ByteView question, Answer answer);

    // Throws Error if the client has no such kernel on that device.
    const NativeKernel& kernel(ClientId client, DeviceSlot device, ProgramId program, uint32_t index);

    // Frees all that a client held. Its builds in progress need not be answered.
    void drop(ClientId client);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace flotilla
