// A program of Flotilla's own, which is built for a device when a command first needs it there. It is kept for the life
// of the process, since a context is only a list of devices. Any thread may use it.
#pragma once
#include <atomic>

#include "host/programs/build.hpp"

namespace flotilla::api {

class OwnProgram {
public:
    struct OnDevice {
        CommandRef ready;  // a user event
        BuildRef build;    // written once, before `built` is set
        std::atomic<bool> built = false;
    };
    using Builds = std::map<DeviceId, std::shared_ptr<OnDevice>>;

    // `name` lives for ever. Should a build fail, its event ends with `failure`.
    OwnProgram(std::string_view name, const std::string& source, const std::string& options, Status failure);

    // Fills in each device's entry, and starts to build those that are missing. Not under the session's lock.
    void provide(Builds& wanted);

private:
    void build(const Builds& missing);

    std::string_view name_;
    OriginRef origin_;
    Status failure_;
    std::mutex mutex_;
    Builds builds_;
};

}  // namespace flotilla::api
