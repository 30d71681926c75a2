// What a program's commands mean, worked out on plain arrays one command after another.
#pragma once
#include <functional>
#include <optional>

#include "host/planner/mover.hpp"

namespace flotilla::test {

// Nothing where the content is undefined.
using Cell = std::optional<std::byte>;
using Cells = std::vector<Cell>;

class Model {
public:
    void create(RootId root, Cells content) { roots_[root] = std::move(content); }

    Cells read(const RootBox& region) const {
        Cells cells;
        const Cells& root = roots_.at(region.root);
        for (const Range range : ranges_of(region.box))
            for (uint64_t byte = range.begin; byte < range.end; ++byte) cells.push_back(root[byte]);
        return cells;
    }

    // Repeats `cells` as often as it takes.
    void write(const RootBox& region, const Cells& cells) {
        size_t next = 0;
        Cells& root = roots_.at(region.root);
        for (const Range range : ranges_of(region.box))
            for (uint64_t byte = range.begin; byte < range.end; ++byte) root[byte] = cells[next++ % cells.size()];
    }

private:
    std::map<RootId, Cells> roots_;
};

inline Cells cells_of(ByteView bytes) { return {bytes.begin(), bytes.end()}; }

// The one kernel: each byte that it writes depends on a byte that it reads, and unless it overwrites, on its old value.
struct Mix {
    Range in;  // within each argument
    Range out;
    bool overwrites = false;
    uint8_t salt = 0;

    Cells apply(const Cells& input, Cells output) const {
        for (size_t i = 0; i < output.size(); ++i) {
            const Cell other = input[i % input.size()];
            const Cell old = overwrites ? std::byte{0} : output[i];
            output[i] = other && old ? Cell(std::byte(3 * int(*old) + int(*other) + salt + i)) : std::nullopt;
        }
        return output;
    }
};

}  // namespace flotilla::test
