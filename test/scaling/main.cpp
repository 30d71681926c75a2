// Simulated weak scaling: `simulated-scaling [--cores MICROSECONDS] [MEMBERS...]`. With the option the members are
// one-core ranks, on which a piece of the stencil takes that long, to hold the simulation against `plain_solver`.
#include <cstdio>

#include "solver.hpp"
#include "timing.hpp"

int main(int argc, char** argv) {
    using flotilla::operator""_us;
    using flotilla::test::Costs;
    using flotilla::test::TimedSolver;
    auto words = std::span(argv, static_cast<size_t>(argc)).subspan(1);
    const bool cores = words.size() > 1 && std::string_view(words[0]) == "--cores";
    const flotilla::Nanos piece = cores ? std::atoi(words[1]) * 1_us : 200_us;
    std::vector<int> counts;
    for (const char* word : words.subspan(cores ? 2 : 0)) counts.push_back(std::atoi(word));
    if (counts.empty()) counts = {4, 16, 64, 256, 1024};
    if (std::ranges::min(counts) < 1 || std::ranges::max(counts) > 1024 || piece <= 0) {
        std::fputs("Usage: simulated-scaling [--cores MICROSECONDS] [MEMBERS...], each from 1 to 1024\n", stderr);
        return 2;
    }
    for (const int members : counts) {
        for (size_t index = 0; index < TimedSolver::loop_names.size(); ++index) {
            TimedSolver solver(static_cast<uint32_t>(members), static_cast<uint32_t>(members), piece,
                               cores ? Costs::of_cores() : Costs());
            const auto loop = static_cast<TimedSolver::Loop>(index);
            const auto [time, messages] = solver.run(loop, 1200, 200);
            const std::string name = TimedSolver::loop_names[index] + ("_on_" + std::to_string(members));
            bench::report(name, time / 1e3, "us");
            bench::report(name + "_messages", messages, "count");
            if (!cores) bench::report(name + "_share", solver.ported(loop) / time, "×port");
        }
    }
}
