// The one platform and its devices. They never change and are never destroyed, so any thread may use them.
#pragma once
#include <deque>
#include <vector>

#include "host/objects/handle.hpp"
#include "host/session/session.hpp"

namespace flotilla::api {

// The facts that every launch is checked against, kept where they take no search.
struct LaunchLimits {
    Size3 group{};
    uint64_t largest_index = 0;  // that the device's size_t holds
    uint64_t local_memory = 0;
    bool partial_groups = false;
};

class Device : public _cl_device_id {
public:
    Device(DeviceId id, const DeviceFacts& facts);
    // The one device. It has the id of its first member.
    Device(std::vector<Device*> members, const DeviceFacts& facts, uint64_t memory);
    Device(const Device&) = delete;

    cl_device_id handle() const { return const_cast<Device*>(this); }
    DeviceId id() const { return id_; }
    const DeviceFacts& facts() const { return facts_; }
    bool supports_images() const { return facts_.native<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE; }
    bool takes_il() const { return !native_text(CL_DEVICE_IL_VERSION).empty(); }
    const LaunchLimits& launch_limits() const { return launch_limits_; }

    // The ranks' devices that it stands for. A rank's device is its own only member.
    const std::vector<Device*>& members() const { return members_; }
    std::vector<DeviceId> member_ids() const;
    // The first that is not lost, or else the first.
    Device& available_member() const;
    bool is_composite() const { return members_.front() != this; }
    bool is_available() const;  // while any member is
    // For the one device, that is its members' summed memory, whatever it reports.
    uint64_t largest_buffer() const { return largest_buffer_; }

    // Empty where the driver gave no answer.
    std::string native_text(cl_device_info query) const;

private:
    DeviceId id_;
    const DeviceFacts& facts_;
    LaunchLimits launch_limits_;
    std::vector<Device*> members_{this};
    uint64_t largest_buffer_ = facts_.max_allocation;
};

class Platform : public _cl_platform_id {
public:
    // Null when there is no host rank to reach.
    static Platform* instance();

    cl_platform_id handle() const { return const_cast<Platform*>(this); }
    Session& session() const { return session_; }
    // A rank's device, which the application does not see if there is the one device.
    Device& device(DeviceId id) { return devices_[number(id)]; }

    const std::vector<Device*>& shown_devices() const { return shown_; }
    // In rank order; the default device is the first. Throws CL_INVALID_DEVICE_TYPE, or CL_DEVICE_NOT_FOUND for none.
    std::vector<Device*> devices_of_type(cl_device_type type);

private:
    explicit Platform(Session& session);
    void show_as_one();

    Session& session_;
    std::deque<Device> devices_;  // the one device comes last
    DeviceFacts one_facts_;
    std::vector<Device*> shown_;
};

// For calls that may leave the platform null.
Platform& platform_or_default(cl_platform_id handle);

// There is one whenever there is a valid handle.
inline Session& session() { return Platform::instance()->session(); }

}  // namespace flotilla::api
