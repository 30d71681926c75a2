#include <unistd.h>

#include <fstream>

#include "catch.hpp"
#include "compute-node/devices/machine_memory.hpp"

namespace flotilla {

TEST_CASE("a machine's usable memory is the least that the control groups above a process allow") {
    const auto folder = std::filesystem::temp_directory_path() / ("groups-" + std::to_string(getpid()));
    const auto usable_with = [&](const char* file, const char* content) {
        create_directories((folder / file).parent_path());
        std::ofstream(folder / file) << content;
        return usable_memory(folder / "own", folder);
    };
    const uint64_t all = usable_with("own", "0::/job/step\n3:cpu:/other\n");
    CHECK(usable_with("job/step/memory.max", "max\n") == all);
    CHECK(usable_with("job/memory.max", "8192\n") == 8192);
    CHECK(usable_with("memory/batch/memory.limit_in_bytes", "4096\n") == 8192);
    CHECK(usable_with("own", "4:memory:/batch\n") == 4096);
    remove_all(folder);
}

}  // namespace flotilla
