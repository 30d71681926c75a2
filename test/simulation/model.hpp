// What a program's commands mean by docs/failures.md, worked out on plain arrays one command after another.
#pragma once
#include <map>
#include <optional>
#include <set>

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

// What happened to the cluster as a whole.
struct Damage {
    bool evictions = false;  // any device may have been full
    bool broken_transfers = false;
    std::set<NodeId> lost;
};

class Model {
public:
    void create(RootId root, const Cells& content) {
        for (const Cell& cell : content) roots_[root].bytes.push_back({cell});
    }

    // How the command ended whose writes come next. One that never started changes nothing. Of one that failed, each
    // byte is either as if it had been done or cannot be read. If it `may_be_misjudged`, one that counts as lost may
    // never have started.
    void begin(Ending ending, bool may_be_misjudged = false) {
        ending_ = ending;
        uncertain_ = may_be_misjudged && spoils(ending);
    }

    Cells read(const RootBox& region) const {
        Cells cells;
        for (const uint64_t byte : offsets_of(region.box)) cells.push_back(roots_.at(region.root).bytes[byte].cell);
        return cells;
    }

    // Repeats `cells` as often as it takes.
    void write(const RootBox& region, const Cells& cells) {
        risk(region);
        if (ending_ == Ending::never_started) return;
        size_t next = 0;
        for (const uint64_t byte : offsets_of(region.box))
            roots_.at(region.root).bytes[byte] = {
                uncertain_ ? Cell() : cells[next++ % cells.size()], ending_ != Ending::done, {}};
    }

    // For bytes that a command may write and does not.
    void risk(const RootBox& region) {
        Root& root = roots_.at(region.root);
        root.had_spoiled_bytes = root.had_spoiled_bytes || spoils(ending_);
        if (ending_ == Ending::never_started) return;
        for (const uint64_t byte : offsets_of(region.box)) {
            root.bytes[byte].keepers.clear();
            if (spoils(ending_)) root.bytes[byte].may_be_spoiled = true;
        }
    }

    // One device's copy goes, which heals nothing.
    void give_up(const RootBox& region) {
        risk(region);
        if (ending_ == Ending::never_started) return;
        for (const uint64_t offset : offsets_of(region.box)) {
            Byte& byte = roots_.at(region.root).bytes[offset];
            byte = {.may_be_spoiled = byte.may_be_spoiled, .keepers = {}};
        }
    }

    // The manual promises that the rank has a copy now.
    void keep(const RootBox& region, NodeId rank) {
        for (const uint64_t byte : offsets_of(region.box)) roots_.at(region.root).bytes[byte].keepers.push_back(rank);
    }

    // They are not what the program thinks, until they are written again.
    void make_stale(const RootBox& region) {
        for (const uint64_t byte : offsets_of(region.box)) roots_.at(region.root).bytes[byte].stale = true;
    }
    bool is_stale(const RootBox& region) const {
        return std::ranges::any_of(offsets_of(region.box),
                                   [&](uint64_t byte) { return roots_.at(region.root).bytes[byte].stale; });
    }

    void evict(RootId root) { roots_.at(root).evicted = true; }

    // A command of several parts that never starts counts as failed until the last of them has ended.
    void doubt(RootId root) { roots_.at(root).had_spoiled_bytes = true; }

    // A transfer that is under way fails whole.
    bool may_fail_in_transit(RootId root) const { return roots_.at(root).had_spoiled_bytes; }

    // Where a launch may write any root.
    bool any_may_be_unreadable(const Damage& damage) const {
        return damage.broken_transfers || !damage.lost.empty() ||
               std::ranges::any_of(roots_, [](const auto& entry) { return entry.second.had_spoiled_bytes; });
    }

    bool may_be_unreadable(const RootBox& region, const Damage& damage) const {
        const Root& root = roots_.at(region.root);
        // Storage is given up on the word of transfers, and of copies on other ranks.
        if ((root.evicted || damage.evictions) && (damage.broken_transfers || !damage.lost.empty())) return true;
        const auto lost = [&](NodeId rank) { return damage.lost.contains(rank); };
        return std::ranges::any_of(offsets_of(region.box), [&](uint64_t offset) {
            const Byte& byte = root.bytes[offset];
            return byte.may_be_spoiled || (!damage.lost.empty() && std::ranges::all_of(byte.keepers, lost));
        });
    }

private:
    struct Byte {
        Cell cell;
        bool may_be_spoiled = false;
        Few<NodeId, 2> keepers{NodeId::application};
        bool stale = false;
    };
    struct Root {
        std::vector<Byte> bytes;
        bool evicted = false;
        bool had_spoiled_bytes = false;
    };

    std::map<RootId, Root> roots_;
    Ending ending_ = Ending::done;
    bool uncertain_ = false;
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
