#include "launcher/map/batch.hpp"

#include <cstdio>

#include "launcher/input/quantities.hpp"
#include "launcher/reports/overview.hpp"
#include "launcher/reports/table.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

namespace {

constexpr Nanos time_to_end = 2000_ms;

}  // namespace

Batch::Batch(Keeper& keeper, Cluster& cluster, const MapOptions& options, Journal& journal,
             const std::vector<Job>& jobs)
    : keeper_(keeper),
      cluster_(cluster),
      options_(options),
      journal_(journal),
      jobs_(jobs),
      dealer_(cluster, options, jobs.size()),
      display_(options, jobs, keeper.scratch()),
      histories_(jobs.size()) {
    for (const control::DeviceState& device : cluster.devices()) records_.push_back({device.speed});
}

Exit Batch::run(size_t skipped) {
    const auto wind_up = [&] {
        stop_running_jobs();
        display_.finish();
        summarize(skipped);
    };
    try {
        run_jobs();
    } catch (const Interrupted& interrupted) {
        if (interrupted.signal == SIGTERM) let_jobs_end();
        wind_up();
        throw;
    } catch (...) {
        wind_up();
        throw;
    }
    wind_up();
    return {.code = static_cast<int>(std::min<size_t>(failed_, 101))};
}

void Batch::run_jobs() {
    for (;;) {
        collect();
        enforce_time_limit();
        if (halted()) dealer_.drop_waiting_jobs();
        while (auto dealt = dealer_.deal(current_records())) start(dealt->first, std::move(dealt->second));
        display_.show_progress(ended_, failed_, running_.size());
        if ((running_.empty() && dealer_.empty()) || (halted() && options_.halt_now)) return;
        cluster_.wait({dealer_.descriptor()});
        if (keeper_.check_signals())
            display_.say("status\n" + describe_status(cluster_.ask(control::GetOverview{.list_waiting = true})));
    }
}

const std::vector<DeviceRecord>& Batch::current_records() {
    for (DeviceRecord& record : records_) record.running.clear();
    for (const Attempt& attempt : running_)
        for (const DeviceId device : attempt.seat.devices)
            records_[number(device)].running.push_back(now() - attempt.start);
    return records_;
}

void Batch::start(size_t job, Seat seat) {
    Environment environment = cluster_.program_environment(seat.job);
    environment["PARALLEL_SEQ"] = std::to_string(jobs_[job].sequence);
    const std::string shell = lookup(environment, "SHELL");
    const auto streams = display_.open_streams(job);
    const pid_t process = keeper_.start({.arguments = {shell.empty() ? "/bin/sh" : shell, "-c", jobs_[job].command},
                                         .environment = environment,
                                         .output = streams.first.get(),
                                         .errors = streams.second.get()});
    running_.push_back({job, std::move(seat), process, now()});
}

void Batch::enforce_time_limit() {
    for (Attempt& attempt : running_) {
        const Nanos overdue = now() - attempt.start - options_.time_limit;
        if (options_.time_limit == 0 || overdue < 0 || keeper_.exit_of(attempt.process)) continue;
        const int signal = overdue < time_to_end ? SIGTERM : SIGKILL;
        if (std::exchange(attempt.last_signal, signal) != signal) kill(-attempt.process, signal);
    }
}

void Batch::collect() {
    for (auto attempt = running_.begin(); attempt != running_.end();) {
        auto exit = keeper_.exit_of(attempt->process);
        if (!exit) {
            (attempt++)->seat.connection.poll();
            continue;
        }
        for (const DeviceId device : attempt->seat.devices) {
            DeviceRecord& record = records_.at(number(device));
            ++record.runs;
            record.time += now() - attempt->start;
        }
        exit = verdict(*attempt, *exit);
        if (!exit->succeeded() && runs_again(*attempt, *exit)) dealer_.add(attempt->job);
        else conclude(*attempt, *exit);
        dealer_.give_back(std::move(attempt->seat));
        running_.erase(attempt);
        attempt = running_.begin();  // others may have ended while we asked the host rank
    }
}

// A job may fail whatever its own status says.
Exit Batch::verdict(Attempt& attempt, Exit exit) {
    const uint32_t sequence = jobs_[attempt.job].sequence;
    if (attempt.last_signal != 0) {
        display_.say(text("job {} has run past its limit of {}", sequence, format_duration(options_.time_limit)));
        exit = {.signal = attempt.last_signal};
    }
    if (options_.stats.empty() && !options_.one_device.check_split) return exit;
    const control::Report& report = reports_[attempt.seat.job] = attempt.seat.connection.ask(control::GetReport{});
    if (report.violations.count == 0 || !exit.succeeded()) return exit;
    display_.say(text("--check-split found a difference in job {}: {}", sequence, report.violations.first));
    return {.code = exit_failed};
}

control::Report Batch::report() const {
    control::Report sum;
    std::map<std::string, control::KernelTally> kernels;
    for (const auto& [seat, report] : reports_) {
        sum.bytes_spilled += report.bytes_spilled;
        sum.ranks.resize(report.ranks.size());
        for (size_t rank = 0; rank < sum.ranks.size(); ++rank) sum.ranks[rank].add(report.ranks[rank]);
        for (const control::KernelTally& kernel : report.kernels) kernels[kernel.name].add(kernel);
        sum.loops.insert(sum.loops.end(), report.loops.begin(), report.loops.end());
    }
    for (const auto& [name, kernel] : kernels) sum.kernels.push_back(kernel);
    return sum;
}

bool Batch::runs_again(const Attempt& attempt, Exit exit) {
    const uint32_t sequence = jobs_[attempt.job].sequence;
    History& history = histories_[attempt.job];
    const control::Overview overview = cluster_.ask(control::GetOverview{});
    for (const DeviceId device : attempt.seat.devices) {
        if (overview.devices.at(number(device)).available) continue;
        dealer_.device_lost(device);
        // A job whose kernel crashes its device would take them all, one after another.
        const bool again = ++history.devices_lost < 2 && !halted();
        display_.say(text("job {} lost device {}{}", sequence, number(device),
                          again ? ", and runs again elsewhere" : ", and is given up"));
        return again;
    }
    if (++history.failures >= options_.tries || halted()) return false;
    display_.say(text("job {} ended with {}; starting try {} of {}", sequence, exit.describe(), history.failures + 1,
                      options_.tries));
    return true;
}

void Batch::conclude(const Attempt& attempt, Exit exit) {
    const Job& job = jobs_[attempt.job];
    const uint32_t device = number(attempt.seat.first());
    const double seconds = static_cast<double>(now() - attempt.start) / 1e9;
    const double clock = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
    display_.job_ended(attempt.job);
    journal_.record({job, cluster_.devices().at(device).machine, device, clock - seconds, seconds, exit});
    ++ended_;
    if (exit.succeeded()) return;
    ++failed_;
    display_.say(text("job {} failed with {}: {}", job.sequence, exit.describe(), printable(job.command)));
}

// They may want their devices to save their state. However they end, they have not finished. Another signal ends the
// wait.
void Batch::let_jobs_end() {
    for (const Attempt& attempt : running_) kill(-attempt.process, SIGTERM);
    try {
        while (true) {
            std::erase_if(running_, [](const Attempt& attempt) { return kill(-attempt.process, 0) != 0; });
            if (running_.empty()) return;
            cluster_.wait();
            for (Attempt& attempt : running_) attempt.seat.connection.poll();
            keeper_.check_signals();
        }
    } catch (const Interrupted&) {
    } catch (const Error&) {  // the host rank has gone
    }
}

// Before the ranks go, so that no job takes their going for a failure of its own.
void Batch::stop_running_jobs() {
    for (const Attempt& attempt : running_)
        if (!keeper_.exit_of(attempt.process)) kill(-attempt.process, SIGTERM);
    running_.clear();
}

void Batch::summarize(size_t skipped) {
    std::string line = text("{} succeeded, {} failed", counted(ended_ - failed_, "job"), failed_);
    if (ended_ < jobs_.size()) line += text(", {} did not finish", jobs_.size() - ended_);
    if (skipped > 0) line += text(", {} had succeeded before", skipped);
    display_.say(text("{}, in {}", line, format_duration(now() - start_)));
    if (ended_ == 0 || !logs(LogLevel::notice)) return;
    std::vector<Row> rows{{"DEVICE", "MACHINE", "RUNS", "TIME", "NAME"}};
    for (size_t id = 0; id < records_.size(); ++id) {
        const control::DeviceState& device = cluster_.devices()[id];
        rows.push_back({std::to_string(id), device.machine, std::to_string(records_[id].runs),
                        format_duration(records_[id].time), device.name});
    }
    std::fputs(format_table(rows, "  ").c_str(), stderr);
}

}  // namespace flotilla::launcher
