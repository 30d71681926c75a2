#include <algorithm>

#include "launcher/commands/commands.hpp"
#include "launcher/commands/link_check.hpp"
#include "launcher/input/quantities.hpp"
#include "launcher/job/cluster.hpp"
#include "launcher/mpi/site.hpp"
#include "launcher/reports/overview.hpp"
#include "launcher/reports/table.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/bytes.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

std::string check_installation() {
    for (const Path& part : {rank_program(), icd_library()})
        if (!exists(part)) refuse("{} is missing", part.string());
    return rank_program().parent_path();
}

std::string check_mpi(Keeper& keeper, const ClusterOptions& options) {
    if (site_launch(own_environment())) return loaded_mpi(keeper).name;
    const std::string path = chosen_mpirun(options);
    const MpiIdentity library = check_launcher(keeper, path, options.mpi);
    std::string found = text("{}, started by {}", library.name, path);
    try {
        if (const auto other = identify_launcher(keeper, "mpirun"); other && !other->launches(library))
            found +=
                text("\nThe mpirun on PATH belongs to {}. Flotilla does not use it, and must not be started by it.",
                     other->name);
    } catch (const CannotExecute&) {  // none is needed there
    }
    return found;
}

// A machine answers with a line for each driver, which begins with "ok" or "FAIL".
std::string check_drivers(const Starter& starter) {
    std::vector<std::string> found;
    std::vector<std::string> faults;
    const auto answers = starter.ask_each_host("--drivers", "list the drivers");
    for (size_t i = 0; i < answers.size(); ++i) {
        const std::string& host = starter.hosts()[i].name;
        for (const std::string& line : answers[i]) {
            const std::string what = printable(line.substr(line.find(' ') + 1));
            (line.starts_with("ok ") ? found : faults)
                .push_back(answers.size() == 1 && host == "localhost" ? what : text("on {}, {}", host, what));
        }
    }
    if (!faults.empty()) refuse("{}", join(faults, "; "));
    return join(found, "\n");
}

std::string check_shared_memory() {
    const uint64_t available = std::filesystem::space("/dev/shm").available;
    if (available < 32_MiB) refuse("/dev/shm has only {} free", format_size(available));
    return text("/dev/shm has {} free", format_size(available));
}

std::string check_devices(const Cluster& cluster) {
    for (const control::DeviceState& device : cluster.devices())
        if (!device.available) refuse("rank {} on {} is lost", number(device.rank), device.machine);
    return counted(cluster.devices().size(), "device") + "\n" +
           std::string(trimmed(describe_devices(cluster.devices())));
}

std::string check_loader(Keeper& keeper, Cluster& cluster) {
    const Captured seen = keeper.capture(
        {.arguments = {rank_program(), "--probe"}, .environment = cluster.program_environment(ClientId::none)},
        start_up_limit);
    if (seen.output.find(text("Flotilla {}\n", cluster.devices().size())) == std::string::npos)
        refuse("a program does not see Flotilla's devices, and ends with {}: {}", seen.exit.describe(),
               printable(trimmed(seen.output)));
    return "a program sees the Flotilla platform and all its devices";
}

std::string name_transport(const Cluster& cluster) {
    const std::string transport = cluster.transport();
    return transport.empty() ? "MPI does not say which it has picked" : "MPI has picked " + transport;
}

class Examination {
public:
    // `test` says what it found, or throws what is wrong.
    bool check(std::string_view subject, const std::function<std::string()>& test, std::string_view remedy) {
        try {
            print(text("ok    {}: {}\n", subject, join(split_at(test(), "\n"), "\n        ")));
            return true;
        } catch (const std::runtime_error& error) {
            print(text("FAIL  {}: {}\n      To mend it: {}\n", subject, error.what(), remedy));
            ++problems_;
            return false;
        }
    }

    Exit conclude() const {
        print(problems_ == 0 ? "All is well.\n" : text("Found {}.\n", counted(problems_, "problem")));
        return {.code = problems_ == 0 ? 0 : 1};
    }

private:
    uint32_t problems_ = 0;
};

Exit examine(Keeper& keeper, const ClusterOptions& options) {
    Examination examination;
    bool can_start = examination.check("installation", check_installation,
                                       "install Flotilla again, and keep bin/ and lib/flotilla/ side by side");
    if (can_start && options.pool.empty())
        can_start = examination.check(
            "MPI", [&] { return check_mpi(keeper, options); },
            text("install {} or load its module, and name its launcher with --mpirun if that is not {}",
                 options.mpi.library.name, options.mpi.mpirun.empty() ? "on PATH" : options.mpi.mpirun));
    if (can_start && options.pool.empty() && !site_launch(own_environment())) {
        examination.check("shared memory", check_shared_memory,
                          "free or enlarge /dev/shm (docker run --shm-size), or use --network-only");
        examination.check(
            "drivers", [&] { return check_drivers(Starter(keeper, options)); },
            "install your GPU's OpenCL driver, or PoCL for the CPU (pocl-opencl-icd with apt, pocl-cpu with conda); "
            "install what a driver lacks, or remove "
            "its .icd file");
    }
    std::optional<Cluster> cluster;
    const auto start = [&] { return check_devices(cluster.emplace(keeper, options)); };
    if (can_start)
        examination.check(
            "ranks", start,
            options.pool.empty()
                ? "each machine needs a device that `clinfo -l` shows, the same MPI, Flotilla at the same path "
                  "and ssh without a password; FLOTILLA_LOG=debug shows all that mpirun says"
                : "start the pool again with flotilla serve");
    if (cluster) {
        examination.check(
            "ICD loader", [&] { return check_loader(keeper, *cluster); },
            "libOpenCL.so.1 must be ocl-icd or the Khronos loader; FLOTILLA_LOG=debug tells more");
        examination.check(
            "links", [&] { return check_links(keeper, *cluster); },
            text("open the firewall between the machines, or name the network that joins them with {}",
                 launcher_of(options.mpi.library, {})->network_option()));
        if (options.pool.empty())
            examination.check(
                "transport", [&] { return name_transport(*cluster); }, "");
    }
    return examination.conclude();
}

}  // namespace

void doctor_command(ClusterOptions cluster) {
    become_compute_rank_if_launched(cluster);
    cluster.log_transport = true;
    Keeper::run([&](Keeper& keeper) { return examine(keeper, cluster); });
}

}  // namespace flotilla::launcher
