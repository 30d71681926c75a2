#include "launcher/map/endgame.hpp"

#include <algorithm>

namespace flotilla::launcher {

bool better_left_idle(size_t device, const std::vector<DeviceRecord>& devices, size_t waiting) {
    DeviceRecord faster;
    DeviceRecord others;
    for (const DeviceRecord& record : devices) {
        DeviceRecord& pooled = record.speed > 1.5 * devices[device].speed ? faster : others;
        pooled.runs += record.runs;
        pooled.time += record.time;
        pooled.running.insert(pooled.running.end(), record.running.begin(), record.running.end());
    }
    if (faster.runs == 0 || others.runs == 0) return false;

    const Nanos there = faster.time / static_cast<Nanos>(faster.runs) + 1;
    // With a margin: a job that turns out large costs more here than a small one gains.
    const Nanos here = others.time / static_cast<Nanos>(others.runs) * 5 / 4;
    size_t finished_sooner = 0;
    for (const Nanos elapsed : faster.running) {
        if (elapsed > here) continue;  // it may never end
        const Nanos free_in = std::max(there - elapsed, there / 4);
        finished_sooner += static_cast<size_t>(std::max<Nanos>(here - free_in, 0) / there);
    }
    return finished_sooner >= waiting;
}

}  // namespace flotilla::launcher
