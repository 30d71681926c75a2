#include <algorithm>

#include "launcher/commands/commands.hpp"
#include "launcher/input/lines.hpp"
#include "launcher/input/quantities.hpp"
#include "launcher/job/cluster.hpp"
#include "launcher/job/loaders.hpp"
#include "launcher/job/site.hpp"
#include "launcher/reports/overview.hpp"
#include "launcher/reports/table.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/bytes.hpp"

namespace flotilla::launcher {

namespace {

std::string check_installation() {
    for (const Path& part : {rank_program(), icd_library()})
        if (!exists(part)) refuse("{} is missing", part.string());
    return rank_program().parent_path();
}

std::string check_mpirun(Keeper& keeper) {
    const Captured answer = keeper.capture({.arguments = {"mpirun", "--version"}}, start_up_limit);
    std::string first = answer.output.substr(0, answer.output.find('\n'));
    if (first.find("Open MPI") == std::string::npos && first.find("OpenRTE") == std::string::npos)
        refuse("the mpirun on PATH is not Open MPI's: it says '{}'", first);
    return first;
}

std::string check_drivers() {
    Environment environment = own_environment();
    show_native_drivers(environment);
    std::vector<std::string> drivers = split(lookup(environment, "OCL_ICD_FILENAMES"), ":");
    const std::string chosen = lookup(environment, "OCL_ICD_VENDORS");
    const Path vendors = chosen.empty() ? "/etc/OpenCL/vendors" : chosen;
    std::error_code not_a_folder;
    for (const auto& entry : std::filesystem::directory_iterator(vendors, not_a_folder))
        if (entry.path().extension() == ".icd" && entry.path().stem() != "flotilla")
            drivers.emplace_back(trimmed(read_file(entry.path())));
    if (not_a_folder && !chosen.empty()) drivers.push_back(chosen);  // ocl-icd takes a file or a library too
    if (drivers.empty()) refuse("{} registers no OpenCL driver", vendors.string());
    return join(drivers, ", ");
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

std::string check_links(Cluster& cluster) {
    const std::vector<control::LinkSpeed> links = cluster.ask(control::MeasureLinks{}).links;
    std::vector<Row> rows{{"RANKS", "OVER", "ROUND TRIP", "BANDWIDTH"}};
    std::vector<std::string> silent;
    for (const control::LinkSpeed& link : links) {
        const std::string pair = text("{} and {}", number(link.from), number(link.to));
        if (link.round_trip == 0) silent.push_back(pair);
        rows.push_back({pair, link.shared_memory ? "shared memory" : "network", format_duration(link.round_trip),
                        text("{:.2f} GB/s", link.bytes_per_second / 1e9)});
    }
    if (!silent.empty()) refuse("there is no answer between ranks {}", join(silent, ", "));
    return counted(links.size(), "pair") + (links.empty() ? "" : "\n" + std::string(trimmed(format_table(rows))));
}

class Examination {
public:
    // `test` says what it found, or throws what is wrong.
    bool check(std::string_view subject, const std::function<std::string()>& test, std::string_view remedy) {
        try {
            print(text("ok    {}: {}\n", subject, join(split(test(), "\n"), "\n        ")));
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
    const bool starts_ranks = options.pool.empty() && !site_launch(own_environment());
    if (starts_ranks) {
        can_start &= examination.check(
            "MPI", [&] { return check_mpirun(keeper); },
            "install Open MPI 4.1 (openmpi-bin) or load its module, first on PATH");
        examination.check("shared memory", check_shared_memory,
                          "free or enlarge /dev/shm (docker run --shm-size), or use --network-only");
        if (options.hostfile.empty() && slurm_allocation(own_environment()).empty())
            examination.check("drivers", check_drivers,
                              "install your GPU's OpenCL driver, or pocl-opencl-icd for the CPU");
    }
    std::optional<Cluster> cluster;
    const auto start = [&] { return check_devices(cluster.emplace(keeper, options)); };
    if (can_start)
        examination.check(
            "ranks", start,
            options.pool.empty()
                ? "each machine needs a device that `clinfo -l` shows, Open MPI, Flotilla at the same path "
                  "and ssh without a password; FLOTILLA_LOG=debug shows all that mpirun says"
                : "start the pool again with flotilla serve");
    if (cluster) {
        examination.check(
            "ICD loader", [&] { return check_loader(keeper, *cluster); },
            "libOpenCL.so.1 must be ocl-icd or the Khronos loader; FLOTILLA_LOG=debug tells more");
        examination.check(
            "links", [&] { return check_links(*cluster); },
            "open the firewall between the machines, or name the network that joins them with "
            "--mpirun-arg '--mca btl_tcp_if_include eth0'");
    }
    return examination.conclude();
}

}  // namespace

void doctor_command(const ClusterOptions& cluster) {
    become_compute_rank_if_launched(cluster);
    Keeper::run([&](Keeper& keeper) { return examine(keeper, cluster); });
}

}  // namespace flotilla::launcher
