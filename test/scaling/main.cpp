// Simulated weak scaling: `simulated-scaling [MEMBERS...]`.
#include <cstdio>

#include "solver.hpp"

int main(int argc, char** argv) {
    using flotilla::operator""_us;
    using flotilla::test::TimedSolver;
    std::vector<int> counts;
    for (const char* word : std::span(argv, static_cast<size_t>(argc)).subspan(1)) counts.push_back(std::atoi(word));
    if (counts.empty()) counts = {4, 16, 64, 256, 1024};
    if (std::ranges::min(counts) < 1 || std::ranges::max(counts) > 1024) {
        std::fputs("Usage: simulated-scaling [MEMBERS...], each from 1 to 1024\n", stderr);
        return 2;
    }
    std::puts("members loop          step/us port/us share messages");
    for (const int members : counts) {
        for (size_t index = 0; index < TimedSolver::loop_names.size(); ++index) {
            TimedSolver solver(static_cast<uint32_t>(members), static_cast<uint32_t>(members), 200_us);
            const auto loop = static_cast<TimedSolver::Loop>(index);
            const auto [time, messages] = solver.run(loop, 1200, 200);
            std::printf("%7d %-13s %7.1f %7.1f %5.2f %8.1f\n", members, TimedSolver::loop_names[index], time / 1e3,
                        solver.ported(loop) / 1e3, solver.ported(loop) / time, messages);
            std::fflush(stdout);
        }
    }
}
