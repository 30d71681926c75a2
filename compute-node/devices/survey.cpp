#include "compute-node/devices/survey.hpp"

#include <CL/cl_ext.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "compute-node/devices/query.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/protocol/programs.hpp"

namespace flotilla {
namespace {

constexpr cl_device_info pci_bus_nv = 0x4008;
constexpr cl_device_info pci_slot_nv = 0x4009;
constexpr cl_device_info pci_domain_nv = 0x400A;

// What CL_DEVICE_TOPOLOGY_AMD gives. Later headers lack the constant.
struct AmdTopology {
    static constexpr cl_uint pcie = 1;
    cl_uint type;
    std::array<cl_uchar, 17> unused;
    cl_uchar bus, device, function;
};

// AMD's driver leaves the domain out, which is all that the four GPUs of an MI300A machine differ in. Empty unless
// the rest singles one of AMD's devices out.
std::string with_pci_domain(const std::string& rest) {
    std::vector<std::string> matches;
    std::error_code failed;
    for (const auto& entry : std::filesystem::directory_iterator("/sys/bus/pci/devices", failed)) {
        std::string vendor;
        if (entry.path().string().ends_with(rest)) std::ifstream(entry.path() / "vendor") >> vendor;
        if (vendor == "0x1002") matches.push_back(entry.path().filename());
    }
    return matches.size() == 1 ? matches.front() : std::string();
}

// For a device that its driver knows only by its place in a list, which these variables change from rank to rank.
std::string visible_devices() {
    std::string lists;
    for (const char* name : {"ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"})
        if (const char* list = std::getenv(name)) lists += text(" {}={}", name, list);
    return lists;
}

std::string pci_address_of(cl_device_id device, const std::string& extensions) {
    const auto address = [](cl_uint domain, cl_uint bus, cl_uint slot, cl_uint function) {
        return text("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, slot, function);
    };
    if (extensions.find("cl_khr_pci_bus_info") != std::string::npos) {
        const auto at = query_value<cl_device_pci_bus_info_khr>(clGetDeviceInfo, device, CL_DEVICE_PCI_BUS_INFO_KHR);
        return address(at.pci_domain, at.pci_bus, at.pci_device, at.pci_function);
    }
    if (extensions.find("cl_nv_device_attribute_query") != std::string::npos) {
        const auto part = [&](cl_device_info query) { return query_value<cl_uint>(clGetDeviceInfo, device, query); };
        return address(part(pci_domain_nv), part(pci_bus_nv), part(pci_slot_nv) >> 3, part(pci_slot_nv) & 7);
    }
    if (extensions.find("cl_amd_device_attribute_query") != std::string::npos) {
        const auto at = query_value<AmdTopology>(clGetDeviceInfo, device, CL_DEVICE_TOPOLOGY_AMD);
        if (at.type == AmdTopology::pcie) return with_pci_domain(address(0, at.bus, at.device, at.function).substr(4));
    }
    return {};
}

std::string uuid_of(cl_device_id device, const std::string& extensions) {
    using Uuid = std::array<cl_uchar, CL_UUID_SIZE_KHR>;
    if (extensions.find("cl_khr_device_uuid") == std::string::npos) return {};
    const auto uuid = query_value<Uuid>(clGetDeviceInfo, device, CL_DEVICE_UUID_KHR);
    return uuid == Uuid{} ? std::string() : std::string(uuid.begin(), uuid.end());
}

// Every driver's first CPU device is the same processor.
std::string cpu_identity(size_t position) { return text("cpu {}", position); }

bool contains_in_any_case(const std::string& whole, const std::string& part) {
    return strcasestr(whole.c_str(), part.c_str()) != nullptr;
}

void configure_pocl(uint32_t threads) {
    // PoCL 3 reads the first, and later versions the second. A value that the user gave either one holds for both.
    const std::array names{"POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT"};
    std::string count = threads == 0 ? "" : std::to_string(threads);
    for (const char* name : names)
        if (const char* set = std::getenv(name)) count = set;
    for (const char* name : names)
        if (!count.empty()) setenv(name, count.c_str(), 0);

    // A compute rank leaves its working directory later on.
    if (const char* cache = std::getenv("POCL_CACHE_DIR"); cache != nullptr && *cache != '\0')
        setenv("POCL_CACHE_DIR", std::filesystem::absolute(cache).c_str(), 1);
}

// Threads that are started meanwhile will not take a core from the thread that wakes them. A kernel's worker would
// otherwise hold the rank's loop up for a time slice, with the bytes that other ranks wait for still unsent.
class PoliteThreads {
public:
    PoliteThreads() { switch_policy(SCHED_OTHER, SCHED_BATCH); }
    PoliteThreads(const PoliteThreads&) = delete;
    ~PoliteThreads() { switch_policy(SCHED_BATCH, before_); }

private:
    static void switch_policy(int from, int to) {
        const sched_param none{};
        if (sched_getscheduler(0) == from) sched_setscheduler(0, to, &none);
    }

    int before_ = sched_getscheduler(0);
};

}  // namespace

void tell_apart(std::span<FoundDevice> devices) {
    std::map<std::string, uint32_t> earlier;
    for (FoundDevice& device : devices)
        if (const uint32_t twins = earlier[device.identity]++; twins > 0) device.identity += text(" #{}", twins);
}

Survey::Survey(DeviceChoice choice) : choice_(std::move(choice)) {
    setenv("OCL_ICD_PLATFORM_SORT", "none", 1);  // to sort them, ocl-icd would list every platform's devices
    unsetenv(settings::socket.name);             // or an installed Flotilla would connect to an enclosing job
    for (cl_platform_id platform : query_list<cl_platform_id>(clGetPlatformIDs)) {
        const std::string name = query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
        if (name == "Flotilla") continue;
        platform_names_.push_back(name);
        const bool pocl = name == programs::pocl_platform;
        if (!contains_in_any_case(name, choice_.platform) && !(pocl && contains_in_any_case("PoCL", choice_.platform)))
            continue;
        if (pocl) asleep_.push_back(platform);
        else add_devices_of(platform);
    }
}

void Survey::add_devices_of(cl_platform_id platform) {
    const auto earlier = static_cast<ptrdiff_t>(found_.size());
    size_t cpus = 0;
    std::vector<FoundDevice> listed;
    for (cl_device_id id : query_list<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
        if (query_value<cl_bool>(clGetDeviceInfo, id, CL_DEVICE_AVAILABLE) == CL_FALSE) continue;
        FoundDevice device{id, query_value<cl_device_type>(clGetDeviceInfo, id, CL_DEVICE_TYPE)};
        if ((device.type & CL_DEVICE_TYPE_CPU) != 0) {
            device.identity = cpu_identity(cpus++);
        } else {
            // The UUID comes first, because the partitions of one GPU share its address.
            const std::string extensions = query_text(clGetDeviceInfo, id, CL_DEVICE_EXTENSIONS);
            device.pci_address = pci_address_of(id, extensions);
            device.identity = uuid_of(id, extensions);
            if (device.identity.empty()) device.identity = device.pci_address;
            if (device.identity.empty())
                device.identity = query_text(clGetDeviceInfo, id, CL_DEVICE_NAME) + visible_devices();
        }
        listed.push_back(std::move(device));
    }
    tell_apart(listed);
    for (const FoundDevice& device : listed) {
        const auto same_hardware = [&](const FoundDevice& other) {
            return other.identity == device.identity ||
                   (!device.pci_address.empty() && other.pci_address == device.pci_address);
        };
        if (std::none_of(found_.begin(), found_.begin() + earlier, same_hardware)) found_.push_back(device);
    }
}

void Survey::wake_pocl(uint32_t threads) {
    const bool has_gpu = std::any_of(found_.begin(), found_.end(),
                                     [](const FoundDevice& device) { return (device.type & CL_DEVICE_TYPE_GPU) != 0; });
    if (has_gpu && (choice_.type.empty() || choice_.type == "gpu")) asleep_.clear();
    if (!asleep_.empty()) configure_pocl(threads);
    const PoliteThreads polite;
    for (cl_platform_id platform : std::exchange(asleep_, {})) add_devices_of(platform);
}

std::vector<FoundDevice> Survey::chosen() const {
    std::vector<FoundDevice> all = found_;
    const auto is_first_cpu = [](const FoundDevice& device) { return device.identity == cpu_identity(0); };
    if (!asleep_.empty() && std::none_of(all.begin(), all.end(), is_first_cpu))
        all.push_back({nullptr, CL_DEVICE_TYPE_CPU, cpu_identity(0)});

    std::vector<cl_device_type> preferences{CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_ALL};
    if (choice_.type == "gpu") preferences = {CL_DEVICE_TYPE_GPU};
    else if (choice_.type == "cpu") preferences = {CL_DEVICE_TYPE_CPU};
    else if (choice_.type == "all") preferences = {CL_DEVICE_TYPE_ALL};

    std::vector<FoundDevice> devices;
    for (const cl_device_type type : preferences) {
        std::copy_if(all.begin(), all.end(), std::back_inserter(devices),
                     [&](const FoundDevice& device) { return (device.type & type) != 0; });
        if (!devices.empty()) break;
    }
    return devices;
}

void Survey::fail_for_none(const std::string& machine) const {
    require(!platform_names_.empty(), CL_DEVICE_NOT_FOUND,
            "{} has no OpenCL driver; install its GPU's, or pocl-opencl-icd (in conda, pocl-cpu) to use its CPU",
            machine);
    std::string names;
    for (const std::string& name : platform_names_) names += text("{}\"{}\"", names.empty() ? "" : ", ", name);
    fail(CL_DEVICE_NOT_FOUND, "{} has no OpenCL device{}{}; its platforms are {}", machine,
         choice_.type.empty() || choice_.type == "all" ? "" : text(" of type {}", choice_.type),
         choice_.platform.empty() ? "" : text(" on a platform named like \"{}\"", choice_.platform), names);
}

}  // namespace flotilla
