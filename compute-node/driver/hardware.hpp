// All that a rank's clients share of its devices. The progress loop owns it.
#pragma once
#include "compute-node/driver/device.hpp"
#include "compute-node/driver/printed_text.hpp"
#include "compute-node/gpu_direct/gpu_links.hpp"
#include "compute-node/programs/program_service.hpp"
#include "runtime/base/log.hpp"
#include "runtime/exec/copy_pool.hpp"
#include "runtime/exec/staging.hpp"

namespace flotilla {

struct Hardware {
    Hardware(std::span<const NativeDevice> natives, const Doorbell& bell, bool share, std::future<SharedRef> begun,
             const GpuDirectOptions& gpu_direct)
        : doorbell(bell),
          share_storage(share),
          first_staging(std::move(begun)),
          copy_pool([&bell] { bell.ring(); }),
          programs(natives) {
        for (const NativeDevice& native : natives) devices.emplace_back(native, reaper, gpu_direct);
        gpu_links.mode = gpu_direct.mode;
        const auto imports = [](Device& device) { return !device.direct() && device.exporter().obstacle().empty(); };
        try {
            if (gpu_direct.near_ranks && std::ranges::any_of(devices, imports))
                gpu_links.imports.emplace(lease_socket(bell.name()));
        } catch (const Error& error) {
            log(LogLevel::error, "this rank takes no memory of other GPUs: {}", error.what());
        }
    }

    // Pinning takes some ten milliseconds, so it is done before the client comes that will need it.
    void prepare_staging() {
        if (spare_staging || std::ranges::none_of(devices, &Device::pins_memory)) return;
        spare_staging = take_staging();
        for (Device& device : devices) device.pin_ahead(spare_staging);
    }
    SharedRef take_staging() {
        if (spare_staging) return std::exchange(spare_staging, nullptr);
        return first_staging.valid() ? first_staging.get() : create_staging();
    }

    // Throws ProtocolError.
    Device& device(DeviceSlot slot) {
        expect(number(slot) < devices.size(), "this rank has no device {}", number(slot));
        return devices[number(slot)];
    }

    const Doorbell& doorbell;
    bool share_storage;  // another process of the machine could use it
    std::deque<Device> devices;
    GpuLinks gpu_links;
    std::future<SharedRef> first_staging;
    SharedRef spare_staging;
    CopyPool copy_pool;
    ProgramService programs;
    PrintedText printed;
    Worker reaper{"flotilla-free"};  // releasing memory can take as long as the device's running kernels
};

}  // namespace flotilla
