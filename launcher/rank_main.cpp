// flotilla-rank, which only the `flotilla` command starts. launcher/job/rank_command.cpp writes its arguments.
#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "launcher/mpi/rank_program.hpp"
#include "launcher/mpi/settings.hpp"
#include "launcher/mpi/site.hpp"
#include "launcher/rank/drivers.hpp"
#include "launcher/rank/link_trial.hpp"
#include "launcher/rank/rank.hpp"
#include "launcher/system/files.hpp"
#include "launcher/system/process.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/version.hpp"
#include "runtime/link/kernel_board.hpp"
#include "runtime/mpi/world.hpp"

namespace flotilla {
namespace {

struct Invocation {
    RankOptions rank;
    launcher::MpiOptions mpi;
    std::vector<uint64_t> board;  // the fields of its name
    // In place of being a rank:
    bool name_mpi = false;
    bool count = false;      // this machine's devices
    bool drivers = false;    // try each that is registered
    bool probe = false;      // count the devices that the loader shows to a program
    std::vector<int> links;  // copy bytes between these pairs of devices, as a program
};

void require_build(const std::string& wanted) {
    require(wanted == build_name(), CL_INVALID_VALUE,
            "{} has Flotilla {}, but the job was started by Flotilla {}: install the same build on every machine",
            launcher::machine_name(), build_name(), wanted);
}

Invocation parse_invocation(int argc, char** argv) {
    Invocation invocation;
    RankOptions& rank = invocation.rank;
    CLI::App app;
    app.set_help_flag();
    // At once, since another build may have other options.
    app.add_option_function<std::string>("--for-version", require_build)->trigger_on_parse();
    app.add_option("--socket", rank.socket);
    app.add_option("--device-type", rank.devices.type);
    app.add_option("--platform", rank.devices.platform);
    app.add_option("--device-memory", rank.devices.memory_cap);
    app.add_option("--cores", rank.devices.cores);
    app.add_option("--timeout-ns", rank.timeout);
    app.add_flag("--launched-by-site", rank.launched_by_site);
    app.add_flag("--guarded", rank.guarded);
    app.add_flag("--network-only", rank.network_only);
    app.add_option("--gpu-direct", rank.gpu_direct);
    app.add_flag("--pool", rank.pool);
    app.add_option("--segments", invocation.mpi.segments);
    app.add_option("--board", invocation.board)->delimiter(',')->expected(3);
    app.add_flag("--mpi", invocation.name_mpi);
    app.add_flag("--count", invocation.count);
    app.add_flag("--drivers", invocation.drivers);
    app.add_flag("--probe", invocation.probe);
    app.add_option("--try-links", invocation.links)->delimiter(',');
    try {
        app.require_option(1, 0)->parse(argc, argv);
    } catch (const CLI::ParseError&) {
        fail(CL_INVALID_VALUE, "flotilla-rank is started by the flotilla command; see flotilla --help");
    }
    invocation.mpi.network_only = rank.network_only;
    return invocation;
}

void open_board(const std::vector<uint64_t>& name) {
    if (name.empty()) return;
    if (SharedRef memory =
            SharedMemory::open({static_cast<uint32_t>(name[0]), static_cast<uint32_t>(name[1]), name[2]}))
        KernelBoard::own().emplace(std::move(memory));
}

void answer(uint32_t process, const std::string& line) {
    launcher::print(text("{}{} {}\n", launcher::answer_mark, process, line));
}

std::string device_count(const DeviceChoice& choice) {
    try {
        return std::to_string(count_devices(choice));
    } catch (const Error& error) {
        return error.what();
    }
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
    // Open MPI prints an error's line in three parts, and other processes' output must not come between them.
    std::setvbuf(stderr, nullptr, _IOLBF, BUFSIZ);
    try {
        Invocation invocation = parse_invocation(argc, argv);
        const auto launch = launcher::site_launch(launcher::own_environment()).value_or(launcher::SiteLaunch());
        if (invocation.name_mpi) {
            std::puts(mpi_library_version().c_str());
        } else if (invocation.probe) {
            print_visible_devices();
        } else if (!invocation.links.empty()) {
            for (size_t i = 0; i + 1 < invocation.links.size(); i += 2)
                answer(static_cast<uint32_t>(i / 2), try_link(invocation.links[i], invocation.links[i + 1]));
        } else if (invocation.count) {
            answer(launch.rank, device_count(invocation.rank.devices));
        } else if (invocation.drivers) {
            for (const std::string& line : try_registered_drivers()) answer(launch.rank, line);
        } else {
            // mpirun and scancel send these to every rank, and they are meant for rank 0 or the program.
            std::signal(SIGUSR1, SIG_IGN);
            std::signal(SIGUSR2, SIG_IGN);
            std::signal(launcher::end_signal, SIG_DFL);  // a shell has its background jobs ignore it
            open_board(invocation.board);
            configure_mpi(invocation.mpi);
            invocation.rank.launched = launch.size;
            if (launch.size > 1 && !launch.one_machine)
                invocation.rank.place = {launch.local_rank, launch.local_size, launch.local_rank == launch.rank};
            return run_rank(invocation.rank, join_mpi_world);
        }
        return 0;
    } catch (const std::exception& error) {
        write_log_line(error.what());
        return 1;
    }
}
