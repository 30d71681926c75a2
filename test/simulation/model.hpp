// What a program's commands mean by docs/failures.md, worked out on plain arrays one command after another.
#pragma once
#include <map>
#include <optional>

#include "host/planner/tasks.hpp"
#include "runtime/protocol/failure.hpp"

namespace flotilla::test {

// Nothing where the content is undefined.
using Cell = std::optional<std::byte>;
using Cells = std::vector<Cell>;

inline std::vector<uint64_t> offsets_of(const Box& box) {
    std::vector<uint64_t> offsets;
    box.for_each_range([&](Range range) {
        for (uint64_t byte = range.begin; byte < range.end; ++byte) offsets.push_back(byte);
    });
    return offsets;
}

class Model {
public:
    void create(RootId root, const Cells& content) { roots_[root] = {content, std::vector<bool>(content.size())}; }

    // How the command ended whose writes come next. One that never started changes nothing. Of one that failed, each
    // byte is either as if it had been done or cannot be read.
    void begin(Ending ending) { ending_ = ending; }

    Cells read(const RootBox& region) const {
        Cells cells;
        for (const uint64_t byte : offsets_of(region.box)) cells.push_back(roots_.at(region.root).cells[byte]);
        return cells;
    }

    // Repeats `cells` as often as it takes.
    void write(const RootBox& region, const Cells& cells) {
        if (ending_ == Ending::never_started) return;
        size_t next = 0;
        Content& root = roots_.at(region.root);
        for (const uint64_t byte : offsets_of(region.box)) {
            root.cells[byte] = cells[next++ % cells.size()];
            root.may_be_spoiled[byte] = ending_ != Ending::done;
        }
    }

    // For bytes that a command may write and does not.
    void risk(const RootBox& region) {
        for (const uint64_t byte : offsets_of(region.box))
            if (spoils(ending_)) roots_.at(region.root).may_be_spoiled[byte] = true;
    }

    // Storage was given up on the word of commands under way, which is the one way to lose bytes with no spoiling.
    void evict(RootId root) { roots_.at(root).evicted = true; }

    bool may_be_unreadable(const RootBox& region) const {
        const Content& root = roots_.at(region.root);
        const std::vector<uint64_t> offsets = offsets_of(region.box);
        return root.evicted || std::ranges::any_of(offsets, [&](uint64_t byte) { return root.may_be_spoiled[byte]; });
    }

private:
    struct Content {
        Cells cells;
        std::vector<bool> may_be_spoiled;
        bool evicted = false;
    };

    std::map<RootId, Content> roots_;
    Ending ending_ = Ending::done;
};

inline Cells cells_of(ByteView bytes) { return {bytes.begin(), bytes.end()}; }

// The one kernel: each byte that it writes depends on a byte that it reads, and unless it overwrites, on its old value.
struct Mix {
    Box in;  // within each argument
    Box out;
    bool overwrites = false;
    bool refused = false;  // by the driver, as a work-group that is too large is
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
