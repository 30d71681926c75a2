// flotilla-rank, which only the `flotilla` command starts. launcher/job/rank_command.cpp writes its arguments.
#include <getopt.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "launcher/rank/rank.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/version.hpp"

namespace flotilla {
namespace {

struct Invocation {
    RankOptions rank;
    std::string segments;  // a folder for MPI's shared memory, which exists only on the launcher's machine
    std::string count_as;  // set to count this machine's devices and print the number after this label
    bool probe = false;    // count the devices that the loader shows to a program
};

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

void require_version(const std::string& wanted) {
    std::array<char, 256> machine{};
    gethostname(machine.data(), machine.size() - 1);
    require(wanted == version(), CL_INVALID_VALUE,
            "{} has Flotilla {}, but the job was started by Flotilla {}: install the same version on every machine",
            machine.data(), version(), wanted);
}

Invocation parse_invocation(int argc, char** argv) {
    const std::array<option, 14> known{{{"for-version", required_argument, nullptr, 'v'},
                                        {"socket", required_argument, nullptr, 's'},
                                        {"device-type", required_argument, nullptr, 't'},
                                        {"platform", required_argument, nullptr, 'p'},
                                        {"device-memory", required_argument, nullptr, 'm'},
                                        {"cores", required_argument, nullptr, 'c'},
                                        {"timeout-ns", required_argument, nullptr, 'T'},
                                        {"segments", required_argument, nullptr, 'S'},
                                        {"count", required_argument, nullptr, 'C'},
                                        {"launched-by-site", no_argument, nullptr, 'l'},
                                        {"network-only", no_argument, nullptr, 'n'},
                                        {"pool", no_argument, nullptr, 'P'},
                                        {"probe", no_argument, nullptr, 'r'}}};
    Invocation invocation;
    RankOptions& rank = invocation.rank;
    for (int key = 0; (key = getopt_long(argc, argv, "", known.data(), nullptr)) != -1;) {
        if (key == 'v') require_version(optarg);
        else if (key == 's') rank.socket = optarg;
        else if (key == 't') rank.devices.type = optarg;
        else if (key == 'p') rank.devices.platform = optarg;
        else if (key == 'm') rank.devices.memory_cap = std::stoull(optarg);
        else if (key == 'c') rank.devices.cores.push_back(static_cast<uint32_t>(std::stoul(optarg)));
        else if (key == 'T') rank.timeout = std::stoll(optarg);
        else if (key == 'S') invocation.segments = optarg;
        else if (key == 'C') invocation.count_as = optarg;
        else if (key == 'l') rank.launched_by_site = true;
        else if (key == 'n') rank.network_only = true;
        else if (key == 'P') rank.pool = true;
        else if (key == 'r') invocation.probe = true;
        else fail(CL_INVALID_VALUE, "flotilla-rank is started by the flotilla command; see flotilla --help");
    }
    require(argc > 1, CL_INVALID_VALUE, "flotilla-rank is started by the flotilla command; see flotilla --help");
    return invocation;
}

bool on_one_machine() {
    const std::string size = variable("OMPI_COMM_WORLD_SIZE");
    return size.empty() ? variable("SLURM_STEP_NUM_NODES") == "1" : size == variable("OMPI_COMM_WORLD_LOCAL_SIZE");
}

// MPI_Init reads these. What the user has set stays, unless --network-only contradicts it.
void configure_mpi(const Invocation& invocation) {
    setenv("HWLOC_COMPONENTS", "-opencl", 0);  // or hwloc loads every registered driver
    if (invocation.rank.network_only) {
        setenv("OMPI_MCA_pml", "ob1", 1);
        setenv("OMPI_MCA_btl", "self,tcp", 1);
        if (on_one_machine() && variable("OMPI_MCA_btl_tcp_if_exclude").empty())
            setenv("OMPI_MCA_btl_tcp_if_include", "lo", 0);
    } else if (on_one_machine() && variable("OMPI_MCA_pml").empty()) {
        // Probing for fabrics is most of MPI_Init's time, and no fabric helps within one machine.
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", "self,vader", 0);
    }
    if (access(invocation.segments.c_str(), W_OK) == 0)
        setenv("OMPI_MCA_btl_vader_backing_directory", invocation.segments.c_str(), 0);
}

void print_device_count(const Invocation& invocation) {
    std::string answer;
    try {
        answer = std::to_string(count_devices(invocation.rank.devices));
    } catch (const Error& error) {
        answer = text("0 {}", error.what());
    }
    std::puts(text("flotilla-devices {} {}", invocation.count_as, answer).c_str());
}

void print_visible_devices() {
    cl_platform_id platform{};
    cl_uint count = 0;
    check_driver(clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
    check_driver(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count), "clGetDeviceIDs");
    std::array<char, 256> name{};
    check_driver(clGetPlatformInfo(platform, CL_PLATFORM_NAME, name.size(), name.data(), nullptr), "clGetPlatformInfo");
    std::puts(text("{} {}", name.data(), count).c_str());
}

}  // namespace
}  // namespace flotilla

int main(int argc, char** argv) {
    using namespace flotilla;
    try {
        const Invocation invocation = parse_invocation(argc, argv);
        if (invocation.probe) {
            print_visible_devices();
        } else if (!invocation.count_as.empty()) {
            print_device_count(invocation);
        } else {
            // mpirun and scancel send these to every rank, and they are meant for rank 0 or the program.
            std::signal(SIGUSR1, SIG_IGN);
            std::signal(SIGUSR2, SIG_IGN);
            configure_mpi(invocation);
            return run_rank(invocation.rank);
        }
        return 0;
    } catch (const std::exception& error) {
        write_log_line(error.what());
        return 1;
    }
}
