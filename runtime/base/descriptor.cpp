#include "runtime/base/descriptor.hpp"

#include <filesystem>

namespace flotilla {

std::vector<int> open_descriptors() {
    std::vector<int> open;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
        if (const int descriptor = std::stoi(entry.path().filename()); descriptor > STDERR_FILENO)
            open.push_back(descriptor);
    return open;
}

}  // namespace flotilla
