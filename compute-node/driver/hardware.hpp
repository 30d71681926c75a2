// All that a rank's clients share of its devices. The progress loop owns it.
#pragma once
#include "compute-node/driver/device.hpp"
#include "compute-node/driver/printed_text.hpp"
#include "compute-node/programs/program_service.hpp"
#include "runtime/exec/copy_pool.hpp"

namespace flotilla {

struct Hardware {
    Hardware(std::span<const NativeDevice> natives, const Doorbell& bell, bool share)
        : doorbell(bell), share_storage(share), copy_pool([&bell] { bell.ring(); }), programs(natives) {
        for (const NativeDevice& native : natives) devices.emplace_back(native, reaper);
    }

    // Throws ProtocolError.
    Device& device(DeviceSlot slot) {
        expect(number(slot) < devices.size(), "this rank has no device {}", number(slot));
        return devices[number(slot)];
    }

    const Doorbell& doorbell;
    bool share_storage;  // another process of the machine could use it
    std::deque<Device> devices;
    CopyPool copy_pool;
    ProgramService programs;
    PrintedText printed;
    Worker reaper{"flotilla-free"};  // releasing memory can take as long as the device's running kernels
};

}  // namespace flotilla
