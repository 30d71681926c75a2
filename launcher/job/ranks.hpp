// The ranks that this command started: an mpirun, or rank 0 of a job that the site launched. The keeper owns them.
#pragma once
#include "launcher/job/starter.hpp"
#include "launcher/mpirun/output.hpp"

namespace flotilla::launcher {

// In a job that the site launched, turns every process but the first into a compute rank, and refuses a launch that
// cannot work. Call it before there is a keeper.
void become_compute_rank_if_launched(const ClusterOptions& options);

class Ranks {
public:
    Ranks(Keeper& keeper, const ClusterOptions& options, const std::string& socket);
    Ranks(const Ranks&) = delete;
    // Waits a little for ranks that were asked to stop, and ends the rest: after a loss they may never end by
    // themselves.
    ~Ranks();

    int descriptor() const { return pipe_.get(); }
    void read_output();

    // From now on their output is shown, and not kept to explain a failure.
    void mark_ready();
    void mark_stopping() { stopping_ = true; }

    // One line, once a rank has died or frozen, or all have ended.
    std::optional<std::string> start_failure();

    // What MPI has picked, if the options asked it to say. Empty if it did not.
    std::string transport();

    // Those that have become known since the last call.
    std::vector<RankDeath> take_deaths();

    // Waits a moment to learn whether the host rank, which has closed its connections, died.
    bool host_rank_died();
    // The same, for words on why. Empty if nothing is known.
    std::string cause_of_end();

private:
    void start(Command command, bool read_its_output);
    void wait_for_end(Nanos limit);
    std::string machine_of(uint32_t rank) const;

    Keeper& keeper_;
    std::optional<Starter> starter_;  // none where the site launched the job
    std::unique_ptr<Mpirun> site_mpirun_;
    std::vector<Host> hosts_;
    pid_t process_ = 0;
    Descriptor pipe_;
    MpirunOutput output_;
    bool log_transport_;
    std::string transport_log_;
    Nanos next_look_ = 0;
    size_t deaths_taken_ = 0;
    bool ready_ = false;
    bool stopping_ = false;
};

}  // namespace flotilla::launcher
