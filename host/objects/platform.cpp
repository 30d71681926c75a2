#include "host/objects/platform.hpp"

#include <algorithm>
#include <set>

#include "analysis/client/analyse.hpp"
#include "host/objects/one_device.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::api {

Device::Device(DeviceId id, const DeviceFacts& facts)
    : id_(id),
      facts_(facts),
      launch_limits_{facts.native<Size3>(CL_DEVICE_MAX_WORK_ITEM_SIZES),
                     facts.native<cl_uint>(CL_DEVICE_ADDRESS_BITS) == 32 ? UINT32_MAX : UINT64_MAX,
                     facts.native<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE),
                     facts.native<cl_bool>(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT) != CL_FALSE ||
                         native_text(CL_DEVICE_VERSION).starts_with("OpenCL 2")} {}

Device::Device(std::vector<Device*> members, const DeviceFacts& facts, uint64_t memory)
    : Device(members.at(0)->id(), facts) {
    members_ = std::move(members);
    largest_buffer_ = memory;
}

bool Device::is_available() const {
    return std::ranges::any_of(members_, [](const Device* member) { return session().available(member->id()); });
}

std::vector<DeviceId> Device::member_ids() const {
    std::vector<DeviceId> ids;
    ids.reserve(members_.size());
    for (const Device* member : members_) ids.push_back(member->id());
    return ids;
}

Device& Device::available_member() const {
    for (Device* member : members_)
        if (session().available(member->id())) return *member;
    return *members_.front();
}

std::string Device::native_text(cl_device_info query) const {
    const auto found = facts_.info.find(query);
    if (found == facts_.info.end() || found->second.empty()) return {};
    const auto* start = reinterpret_cast<const char*>(found->second.data());
    return {start, strnlen(start, found->second.size())};
}

Platform* Platform::instance() {
    static Platform* const platform = []() -> Platform* {
        Session* connected = Session::instance();
        return connected != nullptr ? new Platform(*connected) : nullptr;
    }();
    return platform;
}

Platform::Platform(Session& session) : session_(session) {
    for (const DeviceFacts& facts : session.devices())
        shown_.push_back(&devices_.emplace_back(DeviceId{static_cast<uint32_t>(devices_.size())}, facts));
    if (session.one_device().enabled && !devices_.empty()) show_as_one();
}

void Platform::show_as_one() {
    Composition one = compose(session_.devices(), session_.one_device());
    one_facts_ = std::move(one.facts);
    std::vector<Device*> members;
    members.reserve(one.members.size());
    for (const DeviceId member : one.members) members.push_back(&device(member));
    shown_ = {&devices_.emplace_back(members, one_facts_, one.memory)};

    std::set<std::string> others;
    for (const DeviceFacts& facts : session_.devices())
        if (facts.kind != one_facts_.kind) others.insert(facts.kind);
    if (!others.empty())
        log(LogLevel::notice,
            "the one device is {} x {}, and leaves out these, whose results might differ in their rounding: {}",
            members.size(), one_facts_.kind, join({others.begin(), others.end()}, "; "));
    if (const std::string missing = analysis::why_no_analysis(); !missing.empty() && settings::analysis.enabled())
        log(LogLevel::notice, "the one device splits no launch, since {}", missing);
}

std::vector<Device*> Platform::devices_of_type(cl_device_type type) {
    constexpr cl_device_type known = CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU |
                                     CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM;
    require(type == CL_DEVICE_TYPE_ALL || (type != 0 && (type & ~known) == 0), CL_INVALID_DEVICE_TYPE,
            "{:#x} is not a device type", type);
    std::vector<Device*> found;
    for (Device* device : shown_) {
        cl_device_type types = device->facts().type & ~cl_device_type{CL_DEVICE_TYPE_DEFAULT};
        if (device == shown_.front()) types |= CL_DEVICE_TYPE_DEFAULT;
        if ((types & type) != 0) found.push_back(device);
    }
    require(!found.empty(), CL_DEVICE_NOT_FOUND, "no device has the type {:#x}", type);
    return found;
}

Platform& platform_or_default(cl_platform_id handle) {
    return object(handle != nullptr ? handle : static_cast<cl_platform_id>(Platform::instance()));
}

}  // namespace flotilla::api
