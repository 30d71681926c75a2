// How every benchmark program times its work and prints its figures.
#pragma once
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <string>
#include <vector>

namespace bench {

// An amount of work. BENCHMARK_SHRINK, a power of two up to 64, divides it: enough to see that a benchmark runs.
inline size_t scaled(size_t amount) {
    const char* shrink = std::getenv("BENCHMARK_SHRINK");
    return amount / size_t(std::clamp(shrink != nullptr ? std::atoi(shrink) : 1, 1, 64));
}

inline double seconds_of(const std::function<void()>& work, clockid_t clock = CLOCK_MONOTONIC) {
    timespec start{}, end{};
    clock_gettime(clock, &start);
    work();
    clock_gettime(clock, &end);
    return double(end.tv_sec - start.tv_sec) + double(end.tv_nsec - start.tv_nsec) * 1e-9;
}

inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// One warm-up run, then the median of `runs`. `prepare` comes before each, and is not timed.
inline double median_seconds(int runs, const std::function<void()>& work, const std::function<void()>& prepare = {},
                             clockid_t clock = CLOCK_MONOTONIC) {
    std::vector<double> times;
    for (int run = 0; run <= runs; ++run) {
        if (prepare) prepare();
        const double seconds = seconds_of(work, clock);
        if (run > 0) times.push_back(seconds);
    }
    return median(times);
}

inline void report(const std::string& name, double value, const char* unit) {
    std::printf("%s %.*f %s\n", name.c_str(), value < 1 ? 4 : 2, value, unit);
    std::fflush(stdout);
}

// A line for whoever drives the program: "running" names the workload that a hang or a crash would belong to.
inline void note(const char* what, const std::string& name) {
    std::printf("# %s %s\n", what, name.c_str());
    std::fflush(stdout);
}

}  // namespace bench
