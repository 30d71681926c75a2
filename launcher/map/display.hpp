// What a batch shows: each job's output in one piece, and a progress bar below it.
#pragma once
#include <set>

#include "launcher/map/journal.hpp"
#include "launcher/map/options.hpp"
#include "runtime/base/clock.hpp"

namespace flotilla::launcher {

class Display {
public:
    // `jobs` must outlive it. Jobs are known by their positions in that.
    Display(const MapOptions& options, const std::vector<Job>& jobs, const Path& scratch);

    // Empty files for a job's standard output and standard error.
    std::pair<Descriptor, Descriptor> open_streams(size_t job) const;

    // Shows the job's output now, or in its turn.
    void job_ended(size_t job);

    // Shows the output that was waiting for jobs which will not end now, and takes the bar away.
    void finish();

    void say(const std::string& message);
    void show_progress(size_t ended, size_t failed, size_t running);

private:
    Path folder_of(size_t job) const;
    void show_output(size_t job);
    void clear_bar();

    const MapOptions& options_;
    const std::vector<Job>& jobs_;
    Path folder_;
    bool on_terminal_;
    Nanos start_ = now();
    std::string bar_;  // as it is on the screen
    size_t last_ended_ = 0;
    std::set<size_t> held_;
    size_t next_in_order_ = 0;
};

}  // namespace flotilla::launcher
