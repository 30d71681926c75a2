// Sorts what mpirun and its ranks print into what the user should see, and what tells how a rank is.
#pragma once
#include "launcher/mpirun/mpirun.hpp"
#include "launcher/mpirun/start_up_watch.hpp"

namespace flotilla::launcher {

// For reaching every machine and loading every driver.
constexpr Nanos start_up_limit = 120'000_ms;

class MpirunOutput {
public:
    MpirunOutput(const Mpirun& mpirun, Nanos timeout) : mpirun_(mpirun), watch_(timeout) {}

    // Takes any piece of the output.
    void take(std::string_view bytes);

    // The whole lines since the last call. Once a rank has died or the job is ending, MPI's own are left out: they say
    // at length what Flotilla says in one line. A dying rank's sockets close before its death is reported, so they are
    // also held back for a while, or until the end.
    std::string lines_to_show(Nanos time);
    void expect_end() { ending_ = true; }

    // The lines not yet shown, as one line that says why the job did not start.
    std::string complaint() const;

    const std::vector<RankDeath>& deaths() const { return deaths_; }
    std::optional<uint32_t> frozen_rank() { return watch_.frozen_rank(now()); }
    bool lost_a_machine() const { return lost_a_machine_; }

private:
    // The likelier a line is to name the cause of a failure, the earlier its source.
    enum class Source { flotilla, other, box, rule, mpi };
    struct Entry {
        std::string line;
        Source source{};
        Nanos due = 0;  // when to show it, if it is MPI's own
        bool after_end = false;
    };
    void take_line(const std::string& line);

    const Mpirun& mpirun_;
    StartUpWatch watch_;
    std::string partial_;
    std::vector<Entry> entries_;
    std::vector<RankDeath> deaths_;
    bool in_box_ = false;
    bool ending_ = false;
    bool lost_a_machine_ = false;
};

}  // namespace flotilla::launcher
