#include "launcher/rank/drivers.hpp"

#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "launcher/system/failure.hpp"
#include "launcher/system/files.hpp"
#include "launcher/system/process.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla {

namespace {

using launcher::Path;

std::string load_driver(const std::string& library) {
    void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (handle == nullptr) return text("FAIL {} does not load: {}", library, dlerror());
    const auto find = reinterpret_cast<void* (*)(const char*)>(dlsym(handle, "clGetExtensionFunctionAddress"));
    const auto list = reinterpret_cast<clIcdGetPlatformIDsKHR_fn>(find ? find("clIcdGetPlatformIDsKHR") : nullptr);
    if (list == nullptr) return text("FAIL {} is no OpenCL driver: it lacks clIcdGetPlatformIDsKHR", library);
    cl_uint platforms = 0;
    const cl_int status = list(0, nullptr, &platforms);
    if (status == CL_SUCCESS && platforms > 0) return text("ok {}", library);
    if (status == CL_SUCCESS || status == CL_PLATFORM_NOT_FOUND_KHR)
        return text("ok {}, which loads but finds no hardware of its own", library);
    return text("FAIL {} loads, but listing its platforms returns {}", library, status);
}

std::string load_driver_apart(const std::string& library) {
    Pipe result = make_pipe();
    const auto child = static_cast<pid_t>(check_system(fork(), "start a process"));
    if (child == 0) {
        launcher::write_all(result.out.get(), load_driver(library), "a pipe");
        _exit(0);
    }
    result.out = {};
    std::string line = launcher::read_all(result.in.get(), "a pipe");
    int status = 0;
    waitpid(child, &status, 0);
    if (!line.empty()) return line;
    return text("FAIL loading {} ends the process with {}", library,
                launcher::Exit::from_wait_status(status).describe());
}

std::string try_registration(const Path& file) {
    try {
        const std::string content = launcher::read_file(file);
        // As the loaders read it: a carriage return is part of the name.
        const std::string library = content.substr(0, content.find('\n'));
        if (trimmed(library).empty()) return text("FAIL {} names no library", file.string());
        return text("{} ({})", load_driver_apart(library), file.string());
    } catch (const Error& error) {
        return text("FAIL {}", error.what());
    }
}

// A loader from conda reads its own environment's folder, and not the system's.
Path loaders_own_folder() {
    Dl_info loader{};
    if (dladdr(dlsym(RTLD_DEFAULT, "clGetPlatformIDs"), &loader) != 0) {
        const Path beside = (Path(loader.dli_fname).parent_path() / "../etc/OpenCL/vendors").lexically_normal();
        if (std::error_code absent; is_directory(beside, absent)) return beside;
    }
    return "/etc/OpenCL/vendors";
}

}  // namespace

std::vector<std::string> try_registered_drivers() {
    const launcher::Environment environment = launcher::own_environment();
    std::vector<std::string> lines;
    for (const std::string& library : split_at(launcher::lookup(environment, "OCL_ICD_FILENAMES"), ":"))
        lines.push_back(load_driver_apart(library));

    const std::string chosen = launcher::lookup(environment, "OCL_ICD_VENDORS");
    const Path usual = loaders_own_folder();
    const Path vendors = chosen.empty() ? usual : Path(chosen);
    std::vector<Path> files;
    std::error_code not_a_folder;
    // The first is conda's link to the system's folder.
    for (const Path& folder : {vendors / "ocl-icd-system", vendors})
        for (const auto& entry : std::filesystem::directory_iterator(folder, not_a_folder))
            if (entry.path().extension() == ".icd" && entry.path().stem() != "flotilla") files.push_back(entry.path());
    std::ranges::sort(files);
    // ocl-icd takes one file or one library too.
    if (not_a_folder && vendors.extension() == ".icd")
        files.push_back(exists(usual / vendors) ? usual / vendors : vendors);
    else if (not_a_folder && !chosen.empty()) lines.push_back(load_driver_apart(chosen));
    for (const Path& file : files) lines.push_back(try_registration(file));
    if (lines.empty()) lines.push_back(text("FAIL {} registers no OpenCL driver", vendors.string()));
    return lines;
}

}  // namespace flotilla
