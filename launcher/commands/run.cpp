#include <sched.h>

#include <cstdio>

#include "launcher/commands/commands.hpp"
#include "launcher/commands/recorder.hpp"
#include "launcher/input/quantities.hpp"
#include "launcher/job/cluster.hpp"
#include "launcher/mpi/site.hpp"
#include "launcher/reports/one_device.hpp"
#include "launcher/reports/overview.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

namespace {

// One program, from its start to its report.
class ProgramRun {
public:
    ProgramRun(Keeper& keeper, const ClusterOptions& cluster, const RunOptions& options)
        : keeper_(keeper),
          options_(options),
          own_ranks_(cluster.pool.empty()),
          cluster_(std::in_place, keeper, cluster) {}

    Exit run(const std::optional<cpu_set_t>& cores) {
        const Recorder recorder(options_);
        const ClientId job = open_job(recorder);
        if (cores) sched_setaffinity(0, sizeof *cores, &*cores);
        program_ = keeper_.start({.arguments = options_.program,
                                  .environment = cluster_->program_environment(job),
                                  .foreground = true,
                                  .keep_descriptors = !own_ranks_ || !site_launch(own_environment())});
        const Exit exit = supervise();
        const bool written = !recorder.wants_report() || recorder.write([&] { return report(); });
        const bool clean = !(options_.strict_access || options_.one_device.check_split) || passed_checks();
        return (written && clean) || !exit.succeeded() ? exit : Exit{.code = exit_failed};
    }

private:
    const control::Report& report() {
        if (!report_ && !cluster_) refuse("the host rank has gone");
        if (!report_) report_ = cluster_->ask(control::GetReport{});
        return *report_;
    }

    bool passed_checks() {
        const char* const checks = !options_.one_device.check_split ? "--check-access"
                                   : options_.check_access          ? "--check-access or --check-split"
                                                                    : "--check-split";
        try {
            const control::Violations& found = report().violations;
            if (options_.one_device.check_split) write_log_line(checked_splits(report().kernels));
            if (found.count > 0)
                write_log_line(text("{} found {}; of the first kernel: {}", checks, counted(found.count, "violation"),
                                    found.first));
            return found.count == 0;
        } catch (const Error& error) {
            write_log_line(text("{} has no verdict: {}", checks, error.what()));
            return false;
        }
    }

    ClientId open_job(const Recorder& recorder) {
        cluster_->send(control::OpenJob{.devices = options_.devices,
                                        .memory = options_.memory,
                                        .trace = recorder.wants_spans(),
                                        .check_access = options_.check_access,
                                        .stop_on_close = own_ranks_,
                                        .tally = recorder.wants_report() || options_.one_device.check_split,
                                        .one_device = options_.one_device});
        bool told = options_.memory == 0;
        for (const Nanos start = now();; keeper_.check_signals()) {
            if (const auto reply = cluster_->wait()) return std::get<control::JobOpened>(*reply).job;
            if (now() - start > 1000_ms && !std::exchange(told, true))
                log(LogLevel::notice, "waiting for {} of free device memory", format_size(options_.memory));
        }
    }

    Exit supervise() {
        try {
            while (!keeper_.exit_of(program_)) {
                watch_host_rank();
                for (const Signal& signal : keeper_.take_signals()) pass_on(signal);
            }
        } catch (const Interrupted&) {
            keeper_.signal(program_, SIGKILL);
            throw;
        }
        // A dying host rank closes its sockets one by one, so the program may have lost it and ended before we hear.
        try {
            if (cluster_) cluster_->ask(control::GetOverview{});
        } catch (const Error& error) {
            give_up_host_rank(error);
        }
        return *keeper_.exit_of(program_);
    }

    void watch_host_rank() {
        if (!cluster_) return keeper_.sleep({}, 60'000_ms);
        try {
            if (std::exchange(asked_why_, false)) cluster_->send(control::GetOverview{.list_waiting = true});
            if (const auto reply = cluster_->wait())
                std::fputs(describe_status(std::get<control::Overview>(*reply)).c_str(), stderr);
        } catch (const Error& error) {
            give_up_host_rank(error);
        }
    }

    // The program's calls fail from now on, and what it does about that is its own affair.
    void give_up_host_rank(const Error& error) {
        log(LogLevel::notice, "{}", error.what());
        cluster_.reset();
    }

    void pass_on(const Signal& signal) {
        asked_why_ |= signal.number == SIGUSR1;
        // Asking why a program waits must not kill it.
        if (signal.reached_program || (signal.number == SIGUSR1 && !catches_signal(program_, SIGUSR1))) return;
        keeper_.signal(program_, signal.number);
        if (signal.asks_to_end()) keeper_.signal(program_, SIGCONT);
    }

    Keeper& keeper_;
    const RunOptions& options_;
    bool own_ranks_;
    std::optional<Cluster> cluster_;  // none once the host rank has gone
    std::optional<control::Report> report_;
    pid_t program_ = 0;
    bool asked_why_ = false;
};

// mpirun binds rank 0 to a core or a socket, but the program should have all that mpirun itself has.
std::optional<cpu_set_t> cores_before_binding() {
    const auto launch = site_launch(own_environment());
    cpu_set_t cores;
    if (launch && launch->mpirun && sched_getaffinity(getppid(), sizeof cores, &cores) == 0) return cores;
    return {};
}

}  // namespace

void run_command(ClusterOptions cluster, const RunOptions& options) {
    cluster.measure_speeds = options.devices != 0;
    cluster.must_outlive_ranks = options.one_device.surviving.enabled;
    become_compute_rank_if_launched(cluster);
    if (options.one_device.surviving.enabled && cluster.pool.empty() && site_launch(own_environment()))
        log(LogLevel::notice,
            "--survive cannot keep this launcher from ending the job with a lost rank; let flotilla start the ranks");
    const auto cores = cluster.pool.empty() ? cores_before_binding() : std::nullopt;
    Keeper::run([&](Keeper& keeper) { return ProgramRun(keeper, cluster, options).run(cores); });
}

}  // namespace flotilla::launcher
