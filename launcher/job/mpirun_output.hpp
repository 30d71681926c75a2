// Sorts what mpirun and its ranks print into what the user should see, and what tells of a rank's death.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/clock.hpp"

namespace flotilla::launcher {

// For reaching every machine and loading every driver.
constexpr Nanos start_up_limit = 120'000_ms;

struct RankDeath {
    uint32_t rank = 0;
    std::string how;
};

class MpirunOutput {
public:
    // With --enable-recovery mpirun says nothing of a dead rank, while the others wait for it in MPI_Init for ever.
    // Only the trace of its state machine tells, which these arguments turn on and this class takes out again.
    static std::vector<std::string> arguments() { return {"--enable-recovery", "--mca", "state_base_verbose", "1"}; }

    // Takes any piece of the output.
    void take(std::string_view bytes);

    // The whole lines since the last call. Once a rank has died or the job is ending, Open MPI's own are left out: they
    // say at length what Flotilla says in one line.
    std::string lines_to_show();
    void expect_end() { ending_ = true; }

    // The lines not yet shown, as one line that says why the job did not start.
    std::string complaint() const;

    const std::vector<RankDeath>& deaths() const { return deaths_; }

private:
    struct Entry {
        std::string line;
        bool from_mpi = false;
    };
    void take_line(const std::string& line);

    std::string partial_;
    std::vector<Entry> entries_;
    std::vector<RankDeath> deaths_;
    bool in_box_ = false;  // between two rows of dashes
    bool ending_ = false;
};

}  // namespace flotilla::launcher
