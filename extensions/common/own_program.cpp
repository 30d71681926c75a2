#include "extensions/common/own_program.hpp"

#include "runtime/base/log.hpp"
#include "runtime/base/threads.hpp"

namespace flotilla::api {

OwnProgram::OwnProgram(std::string_view name, const std::string& source, const std::string& options, Status failure)
    : name_(name), failure_(failure) {
    programs::Source unit;
    unit.main.content = source;
    // Without -w a CPU's compiler prints a remark on the calling convention of wide vectors.
    unit.options = "-w " + options;
    origin_ = std::make_shared<Origin>(Origin{{std::move(unit)}});
}

void OwnProgram::provide(Builds& wanted) {
    const std::lock_guard lock(mutex_);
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
    start_thread("flotilla-own", [=, this] { build(missing); }).detach();
    builds_.insert(missing.begin(), missing.end());
}

void OwnProgram::build(const Builds& missing) {
    std::vector<const Device*> devices;
    for (const auto& entry : missing) devices.push_back(&Platform::instance()->device(entry.first));
    Status status = CL_SUCCESS;
    try {
        for (BuildRef& made : build_origin(origin_, devices)) {
            OnDevice& entry = *missing.at(made->device().id());
            entry.build = made;
            entry.built = true;
        }
    } catch (const std::exception& error) {
        log(LogLevel::notice, "{} failed: {}", name_, error.what());
        status = failure_;
        // The next command may leave out the device that was at fault.
        const std::lock_guard lock(mutex_);
        for (const auto& entry : missing) builds_.erase(entry.first);
    }
    for (const auto& entry : missing) session().set_user_event(entry.second->ready, status);
}

}  // namespace flotilla::api
