#include "runtime/link/kernel_board.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/base/strings.hpp"

namespace flotilla {

std::optional<KernelBoard>& KernelBoard::own() {
    static auto* const board = new std::optional<KernelBoard>;
    return *board;
}

void KernelBoard::post(uint32_t queue, std::string_view first, std::string_view second) const {
    const auto write = [](Name& place, std::string_view kernel) {
        place[kernel.copy(place.data(), place.size() - 1)] = '\0';
    };
    auto& line = lines()[queue % lines().size()];
    write(line[0], first);
    write(line[1], second);
}

std::string KernelBoard::describe() const {
    std::vector<std::string> kernels;
    for (const auto& line : lines()) {
        for (const Name& place : line) {
            std::string kernel(place.data(), strnlen(place.data(), place.size()));
            if (!kernel.empty() && std::ranges::count(kernels, kernel) == 0) kernels.push_back(std::move(kernel));
        }
    }
    return kernels.empty() ? "" : " in kernel " + join(kernels, " or ");
}

}  // namespace flotilla
