// A program that Flotilla builds for its own use, on a device when a command first needs it there. Any thread may use
// it, and under the session's lock only what says so.
#pragma once
#include <atomic>

#include "host/programs/build.hpp"

namespace flotilla::api {

class OwnProgram : public std::enable_shared_from_this<OwnProgram> {
public:
    struct OnDevice {
        CommandRef ready;  // a user event
        BuildRef build;    // this or the failure is written once, before `ended` is set
        std::string failure;
        std::atomic<bool> ended = false;
    };
    using Builds = std::map<DeviceId, std::shared_ptr<OnDevice>>;

    // `name` lives for ever.
    OwnProgram(std::string_view name, OriginRef origin) : name_(name), origin_(std::move(origin)) {}
    static std::shared_ptr<OwnProgram> of_source(std::string_view name, const std::string& source,
                                                 const std::string& options);

    // Fills in each device's entry, and starts to build those that are missing. Should that fail, their events do.
    // See build_origin for `cached`.
    void provide(Builds& wanted, bool cached = false);
    // The same, and waits for them.
    void build_on(const std::vector<DeviceId>& devices, bool cached);
    // Null until a build on the device has ended. It may be called under the session's lock.
    const OnDevice* find(DeviceId device) const;

private:
    void build(const Builds& missing, bool cached);

    const std::string_view name_;
    const OriginRef origin_;
    std::mutex providing_;
    mutable std::mutex mutex_;  // nobody calls the session with it
    Builds builds_;
};

}  // namespace flotilla::api
