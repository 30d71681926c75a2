#include "launcher/mpi/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "launcher/mpi/site.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

namespace {

void offer(const char* name, const char* value) { setenv(name, value, 0); }
void impose(const char* name, const char* value) { setenv(name, value, 1); }

void use_tcp(bool one_machine) {
    const Environment given = own_environment();
    if (lookup(given, "OMPI_MCA_pml") != "ucx") impose("OMPI_MCA_pml", "ob1");
    impose("OMPI_MCA_btl", "self,tcp");
    impose("MPIR_CVAR_NOLOCAL", "1");
    impose("I_MPI_FABRICS", "ofi");
    // That one only copies between a GPU and the host.
    impose("UCX_TLS",
           lookup(given, "UCX_TLS").find("cuda_copy") != std::string::npos ? "self,tcp,cuda_copy" : "self,tcp");
    impose("FI_PROVIDER", "tcp");
    if (!one_machine) return;
    if (std::getenv("OMPI_MCA_btl_tcp_if_exclude") == nullptr) offer("OMPI_MCA_btl_tcp_if_include", "lo");
    offer("UCX_NET_DEVICES", "lo");
    offer("FI_TCP_IFACE", "lo");
}

// Probing for fabrics is most of MPI_Init's time, and no fabric helps within one machine.
void use_shared_memory() {
    offer("UCX_TLS", "self,posix,sysv");
    offer("OMPI_MCA_pml", "ob1");
    if (lookup(own_environment(), "OMPI_MCA_pml") == "ob1") offer("OMPI_MCA_btl", "self,vader");
}

// What stands between two marks of a line.
std::string_view between(std::string_view line, std::string_view before, std::string_view after) {
    const size_t found = line.find(before);
    if (found == std::string_view::npos) return {};
    line.remove_prefix(found + before.size());
    const size_t end = line.find(after);
    return end == std::string_view::npos ? std::string_view() : line.substr(0, end);
}

}  // namespace

void configure_mpi(const MpiOptions& options) {
    const auto launch = site_launch(own_environment());
    const bool one_machine = launch && launch->one_machine;
    offer("HWLOC_COMPONENTS", "-opencl");        // or hwloc loads every registered driver
    offer("OMPI_MCA_mpi_yield_when_idle", "0");  // the progress loop decides when to yield
    // libxml2 would bring the system's libstdc++ in ahead of a driver's newer one. hwloc has a parser of its own.
    offer("HWLOC_PLUGINS_BLACKLIST", "hwloc_xml_libxml");
    if (options.network_only) use_tcp(one_machine);
    else if (one_machine) use_shared_memory();
    // With fault tolerance, Open MPI 5 now and then crashes in MPI_Test of a request of UCX's.
    if (wants_fast_layer(own_environment(), false)) impose("OMPI_MCA_mpi_ft_enable", "0");
    // UCX aborts a process that copies from a dead one. Large transfers within a machine do not go through MPI anyway.
    offer("UCX_TLS", "^cma");
    if (access(options.segments.c_str(), W_OK) == 0) {
        const bool version_5 = std::getenv("PRTE_LAUNCHED") != nullptr;
        offer(version_5 ? "OMPI_MCA_btl_sm_backing_directory" : "OMPI_MCA_btl_vader_backing_directory",
              options.segments.c_str());
    }
}

bool wants_fast_layer(const Environment& environment, bool by_default) {
    const std::string layer = lookup(environment, "OMPI_MCA_pml");
    return layer.empty() || layer[0] == '^' ? by_default : layer != "ob1";
}

bool has_fast_card(const Path& classes) {
    return std::ranges::any_of(std::array{"infiniband", "cxi"}, [&](const char* kind) {
        std::error_code absent;
        return std::filesystem::directory_iterator(classes / kind, absent) != std::filesystem::directory_iterator();
    });
}

void ask_for_transport_log(Environment& environment) {
    for (const auto& [name, value] : {std::pair("OMPI_MCA_pml_base_verbose", "10"),
                                      {"OMPI_MCA_btl_base_verbose", "5"},
                                      {"OMPI_MCA_mtl_base_verbose", "10"},
                                      {"UCX_LOG_LEVEL", "info"},
                                      {"UCX_LOG_FILE", "stderr"},
                                      {"MPIR_CVAR_DEBUG_SUMMARY", "1"},
                                      {"I_MPI_DEBUG", "1"}})
        environment[name] = value;
}

std::string transport_in(std::string_view log) {
    std::string layer;
    std::vector<std::string> ways;
    const auto add = [&](std::string_view way) {
        if (!way.empty() && !way.starts_with("self") && std::ranges::count(ways, way) == 0) ways.emplace_back(way);
    };
    for (const std::string& line : split_at(log, "\n")) {
        if (const auto chosen = between(line, "] selected ", " best priority"); !chosen.empty()) layer = chosen;
        add(between(line, "mca: bml: Using ", " btl"));
        if (const auto chosen = between(line, "select: component ", " selected"); layer.empty() && chosen != "ob1")
            add(chosen);
        for (const std::string& lane : split_at(between(line, " tag(", ")"), " ")) {
            add(lane);
            layer = "ucx";
        }
        for (const char* mark : {"libfabric provider: ", "Selected provider: "}) {
            if (line.find(mark) == std::string::npos) continue;
            add(trimmed(between(line + "\n", mark, "\n")));
            layer = "libfabric";
        }
    }
    std::erase(ways, layer);
    return ways.empty() ? layer : text("{} over {}", layer, join(ways, ", "));
}

}  // namespace flotilla::launcher
