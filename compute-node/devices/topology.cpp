#include "compute-node/devices/topology.hpp"

#include <hwloc.h>
#include <hwloc/linux.h>

#include "runtime/base/error.hpp"
#include "runtime/base/log.hpp"

namespace flotilla {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap bitmap_of(const Cores& cores) {
    Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
    for (const uint32_t core : cores) hwloc_bitmap_set(bitmap.get(), core);
    return bitmap;
}

}  // namespace

Topology::Topology() {
    hwloc_topology_t made = nullptr;
    check_system(hwloc_topology_init(&made), "start hwloc");
    topology_.reset(made, hwloc_topology_destroy);
    // The first would load every OpenCL driver, and the second visits every core, given or not.
    for (const char* component : {"opencl", "x86"})
        hwloc_topology_set_components(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
    hwloc_topology_set_cache_types_filter(made, HWLOC_TYPE_FILTER_KEEP_NONE);
    check_system(hwloc_topology_load(made), "read the machine's topology");

    const Bitmap allowed = bitmap_of({});
    check_system(hwloc_get_cpubind(made, allowed.get(), HWLOC_CPUBIND_THREAD), "read the rank's cores");
    hwloc_obj_t core = nullptr;
    while ((core = hwloc_get_next_obj_by_type(made, HWLOC_OBJ_PU, core)) != nullptr)
        if (hwloc_bitmap_isset(allowed.get(), core->os_index) != 0) given_.push_back(core->os_index);
    bound_ = given_;
}

Cores Topology::near(const std::string& pci_address) const {
    // Asking for the one device is far quicker than letting hwloc scan the bus.
    const std::string path = text("/sys/bus/pci/devices/{}/local_cpus", pci_address);
    const Bitmap local = bitmap_of({});
    if (pci_address.empty() || hwloc_linux_read_path_as_cpumask(path.c_str(), local.get()) != 0) return {};
    Cores cores = given_;
    std::erase_if(cores, [&](uint32_t core) { return hwloc_bitmap_isset(local.get(), core) == 0; });
    return cores;
}

void Topology::bind(const Cores& cores) {
    if (cores == bound_) return;
    if (hwloc_set_cpubind(topology_.get(), bitmap_of(cores).get(), HWLOC_CPUBIND_PROCESS) == 0) bound_ = cores;
    else log(LogLevel::notice, "the system refused to bind a rank to cores {}", describe_cores(cores));
}

std::string describe_cores(const Cores& cores) {
    const Bitmap bitmap = bitmap_of(cores);
    std::string list(static_cast<size_t>(hwloc_bitmap_list_snprintf(nullptr, 0, bitmap.get())), '\0');
    hwloc_bitmap_list_snprintf(list.data(), list.size() + 1, bitmap.get());
    return list;
}

}  // namespace flotilla
