#include "compute-node/devices/machine_memory.hpp"

#include <unistd.h>

#include <fstream>

namespace flotilla {

uint64_t usable_memory(const std::filesystem::path& membership, const std::filesystem::path& groups) {
    auto least = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    std::ifstream lines(membership);
    for (std::string id, controllers, group;
         std::getline(lines, id, ':') && std::getline(lines, controllers, ':') && std::getline(lines, group);) {
        const bool unified = controllers.empty();
        if (!unified && controllers != "memory") continue;
        std::filesystem::path folder = groups / controllers;
        for (const std::filesystem::path& name : std::filesystem::path("." + group)) {
            folder /= name;
            if (uint64_t limit = 0; std::ifstream(folder / (unified ? "memory.max" : "memory.limit_in_bytes")) >> limit)
                least = std::min(least, limit);
        }
    }
    return least;
}

}  // namespace flotilla
