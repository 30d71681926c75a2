// Runs the jobs of `flotilla map`, each as a program of its own on some devices. The keeper owns it.
#pragma once
#include "launcher/map/dealer.hpp"
#include "launcher/map/display.hpp"

namespace flotilla::launcher {

class Batch {
public:
    Batch(Keeper& keeper, Cluster& cluster, const MapOptions& options, Journal& journal, const std::vector<Job>& jobs);

    // Ends with the number of failed jobs, or 101 for more than 100, as GNU parallel does. `skipped` is for the
    // summary.
    Exit run(size_t skipped);
    // The traffic and the kernels of all tries that have ended, with --stats.
    control::Report report() const;

private:
    struct Attempt {
        size_t job;
        Seat seat;
        pid_t process;
        Nanos start;
        int last_signal = 0;  // that it got for its time limit
    };
    struct History {
        uint32_t failures = 0;
        uint32_t devices_lost = 0;
    };

    void run_jobs();
    const std::vector<DeviceRecord>& current_records();
    void start(size_t job, Seat seat);
    void enforce_time_limit();
    void collect();
    Exit verdict(Attempt& attempt, Exit exit);
    bool runs_again(const Attempt& attempt, Exit exit);
    void conclude(const Attempt& attempt, Exit exit);
    void let_jobs_end();
    void stop_running_jobs();
    void summarize(size_t skipped);
    bool halted() const { return options_.halt_after != 0 && failed_ >= options_.halt_after; }

    Keeper& keeper_;
    Cluster& cluster_;
    const MapOptions& options_;
    Journal& journal_;
    const std::vector<Job>& jobs_;
    Dealer dealer_;
    Display display_;
    std::list<Attempt> running_;
    std::vector<History> histories_;
    std::vector<DeviceRecord> records_;
    std::map<ClientId, control::Report> reports_;  // by seat
    size_t ended_ = 0;
    size_t failed_ = 0;
    Nanos start_ = now();
};

}  // namespace flotilla::launcher
