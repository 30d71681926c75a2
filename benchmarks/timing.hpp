// How every benchmark program times its work and prints its figures.
#pragma once
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

namespace bench {

// An amount of work. BENCHMARK_SHRINK, a power of two up to 64, divides it: enough to see that a benchmark runs.
inline size_t scaled(size_t amount) {
    const char* shrink = std::getenv("BENCHMARK_SHRINK");
    return amount / size_t(std::clamp(shrink != nullptr ? std::atoi(shrink) : 1, 1, 64));
}

inline double seconds_of(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// One warm-up run, then the median of `runs`. `prepare` comes before each, and is not timed.
inline double median_seconds(int runs, const std::function<void()>& work, const std::function<void()>& prepare = {}) {
    std::vector<double> times;
    for (int run = 0; run <= runs; ++run) {
        if (prepare) prepare();
        const double seconds = seconds_of(work);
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
