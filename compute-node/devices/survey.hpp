// Lists the native devices that suit a choice. One thread uses it, while the rank starts.
//
// PoCL fixes its number of threads when its devices are first listed, but that number depends on the deal. So a survey
// has two stages: the first leaves PoCL asleep and takes it for one CPU.
#pragma once
#include <span>

#include "compute-node/devices/acquire.hpp"

namespace flotilla {

struct FoundDevice {
    cl_device_id id{};  // null while it only stands for PoCL
    cl_device_type type = 0;
    std::string identity;
    std::string pci_address;  // such as "0000:3b:00.0", or empty
};

// Makes the identities of one platform's devices differ: a driver lists no device twice, but may give several one
// address, or one UUID.
void tell_apart(std::span<FoundDevice> devices);

class Survey {
public:
    explicit Survey(DeviceChoice choice);

    // Lists PoCL's real devices, if they could be among the chosen. `threads` is 0 for PoCL's own default.
    void wake_pocl(uint32_t threads);

    // Each piece of hardware once, even if several drivers offer it.
    std::vector<FoundDevice> chosen() const;

    // Throws Error, with the reason why `chosen` is empty.
    [[noreturn]] void fail_for_none(const std::string& machine) const;

private:
    void add_devices_of(cl_platform_id platform);

    DeviceChoice choice_;
    std::vector<std::string> platform_names_;  // of all drivers, chosen or not
    std::vector<cl_platform_id> asleep_;
    std::vector<FoundDevice> found_;
};

}  // namespace flotilla
