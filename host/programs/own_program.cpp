#include "host/programs/own_program.hpp"

#include "runtime/base/log.hpp"
#include "runtime/base/threads.hpp"

namespace flotilla::api {

std::shared_ptr<OwnProgram> OwnProgram::of_source(std::string_view name, const std::string& source,
                                                  const std::string& options) {
    programs::Source unit;
    unit.main.content = source;
    // Without -w a CPU's compiler prints a remark on the calling convention of wide vectors.
    unit.options = "-w " + options;
    return std::make_shared<OwnProgram>(name, std::make_shared<Origin>(Origin{{std::move(unit)}}));
}

void OwnProgram::provide(Builds& wanted, bool cached) {
    const std::lock_guard turn(providing_);
    Builds missing;
    for (auto& [device, entry] : wanted) {
        if (const auto kept = builds_.find(device); kept != builds_.end()) {
            entry = kept->second;
            continue;
        }
        missing[device] = entry = std::make_shared<OnDevice>();
        entry->ready = session().create_user_event(name_);
    }
    if (missing.empty()) return;
    start_thread("flotilla-own", [missing, cached, self = shared_from_this()] {
        self->build(missing, cached);
    }).detach();
    const std::lock_guard lock(mutex_);
    builds_.insert(missing.begin(), missing.end());
}

void OwnProgram::build_on(const std::vector<DeviceId>& devices, bool cached) {
    Builds wanted;
    for (const DeviceId device : devices) wanted[device];
    provide(wanted, cached);
    for (const auto& entry : wanted) session().wait(entry.second->ready);
}

const OwnProgram::OnDevice* OwnProgram::find(DeviceId device) const {
    const std::lock_guard lock(mutex_);
    const auto found = builds_.find(device);
    return found != builds_.end() && found->second->ended ? found->second.get() : nullptr;
}

void OwnProgram::build(const Builds& missing, bool cached) {
    std::vector<const Device*> devices;
    for (const auto& entry : missing) devices.push_back(&Platform::instance()->device(entry.first));
    const std::vector<Attempt> attempts = build_on_survivors(origin_, devices, cached);
    for (size_t i = 0; i < devices.size(); ++i) {
        OnDevice& entry = *missing.at(devices[i]->id());
        entry.build = attempts[i].build;
        if (!entry.build) entry.failure = text("{} failed: {}", name_, attempts[i].failure);
        if (!entry.build && (i == 0 || attempts[i - 1].failure != attempts[i].failure))
            log(LogLevel::notice, "{}", entry.failure);
        entry.ended = true;
        session().set_user_event(entry.ready, entry.build ? CL_COMPLETE : CL_OUT_OF_RESOURCES);
    }
}

}  // namespace flotilla::api
