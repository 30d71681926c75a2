// Hydra, the mpirun of MPICH and of Intel MPI.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "launcher/mpirun/mpirun.hpp"

namespace flotilla::launcher {

namespace {

class HydraLauncher : public Mpirun {
public:
    explicit HydraLauncher(std::string path) : path_(std::move(path)) {}

    Command command(const Launch& launch) const override {
        Command command = launch.program;
        Environment& environment = command.environment;
        Arguments& arguments = command.arguments = {path_};
        if (launch.outlive_deaths) arguments.emplace_back("-disable-auto-cleanup");
        append(arguments, launch.own_arguments);
        // It refuses an option that is given twice.
        const auto prefer = [&](const Arguments& option) {
            if (std::ranges::count(launch.own_arguments, option[0]) == 0) append(arguments, option);
        };
        std::vector<Host> hosts = launch.hosts;
        if (launch.one_machine()) {
            prefer({"-launcher", "fork"});
        } else {
            prefer({"-wdir", "/"});  // it fails on a machine that lacks the working directory
            for (Host& host : hosts)
                if (host.name == "localhost") host.name = machine_name();
        }
        if (!launch.agent.empty()) {
            prefer({"-launcher", "rsh"});
            prefer({"-launcher-exec", launch.agent});
            prefer({"-genvnone"});  // srun passes them on, but with each node's own CUDA_VISIBLE_DEVICES
            environment.erase("HYDRA_LAUNCHER_EXTRA_ARGS");  // Slurm sets it, for srun
        }
        for (const std::string& name : launch.exported) append(arguments, {"-genv", name, environment.at(name)});
        append(arguments, {"-hosts", host_list(hosts), "-n", std::to_string(total_slots(hosts))});
        append(arguments, launch.program.arguments);
        environment.emplace("I_MPI_PIN", "off");
        environment.emplace("I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "off");
        return command;
    }

    Remark read(std::string_view line) const override {
        if (line.find("execvp error on file") != std::string_view::npos)
            return {Remark::foreign, RankDeath{.how = "could not be started"}};
        for (const char* start :
             {"[", "=", "YOUR APPLICATION TERMINATED", "This typically refers", "Please see the FAQ"})
            if (line.starts_with(start)) return {Remark::own};
        return {line.empty() ? Remark::own : Remark::foreign};
    }

    // It does not look at how its ssh has ended.
    bool waits_in_vain(pid_t launcher) const override { return has_unreaped_failure(launcher); }

    // MPICH names its segments in /dev/shm only until all ranks have mapped them. Their maker holds them till then.
    void clear_failed_start() const override {
        std::error_code ignored;
        for (const auto& entry : std::filesystem::directory_iterator("/dev/shm", ignored)) {
            if (!entry.path().filename().string().starts_with("mpich_shar_tmp")) continue;
            const Descriptor file(open(entry.path().c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
            struct stat facts {};
            if (!file || fstat(file.get(), &facts) != 0 || facts.st_uid != geteuid() || facts.st_mtime < began_)
                continue;
            // Linux grants a lease only if no other process has the file open or mapped.
            if (fcntl(file.get(), F_SETLEASE, F_WRLCK) == 0) unlink(entry.path().c_str());
        }
    }

    const char* network_option() const override { return "--mpirun-arg '-iface eth0' -x UCX_NET_DEVICES=eth0"; }

private:
    std::string path_;
    std::time_t began_ = std::time(nullptr);
};

}  // namespace

std::unique_ptr<Mpirun> hydra_launcher(const std::string& path) { return std::make_unique<HydraLauncher>(path); }

}  // namespace flotilla::launcher
