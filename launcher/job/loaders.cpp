#include "launcher/job/loaders.hpp"

#include <array>

#include "launcher/system/failure.hpp"
#include "runtime/base/settings.hpp"

namespace flotilla::launcher {

namespace {

constexpr std::array loader_variables{"OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OCL_ICD_DEFAULT_PLATFORM"};

// Where a variable's value waits while the program runs. Empty stands for unset.
std::string saved_name(const char* variable) { return text("FLOTILLA_NATIVE_{}", variable); }

}  // namespace

void show_flotilla(Environment& environment, const Path& scratch) {
    if (!exists(icd_library())) refuse("{} is missing: install Flotilla again", icd_library().string());
    const Path vendors = scratch / "vendors";
    create_directory(vendors);
    write_all(create_file(vendors / "flotilla.icd").get(), icd_library().string() + "\n", vendors);

    for (const char* variable : loader_variables) {
        environment.emplace(saved_name(variable), lookup(environment, variable));
        environment.erase(variable);
    }
    // A folder is the only form that both loaders take, and older Khronos loaders add no slash of their own.
    environment["OCL_ICD_VENDORS"] = vendors.string() + "/";

    std::string& modules = environment["PYTHONPATH"];
    modules += (modules.empty() ? "" : ":") + python_folder().string();
}

void show_native_drivers(Environment& environment) {
    for (const char* variable : loader_variables) {
        const auto saved = environment.extract(saved_name(variable));
        if (!saved) continue;
        if (saved.mapped().empty()) environment.erase(variable);
        else environment[variable] = saved.mapped();
    }
    environment.erase(settings::socket.name);
    environment.erase(settings::job.name);
}

}  // namespace flotilla::launcher
