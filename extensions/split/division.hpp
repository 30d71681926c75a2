// A launch cut into pieces: what each touches, and whether their writes can be put together again. It is pure.
#pragma once
#include "analysis/summary/evaluate.hpp"
#include "extensions/lowering/shares.hpp"
#include "host/planner/tasks.hpp"

namespace flotilla::split {

// Which layers of work-groups each participant runs. Its pieces are planned in this order.
struct Cut {
    struct Piece {
        uint32_t participant = 0;
        Range layers;

        bool operator==(const Piece&) const = default;
    };
    uint32_t axis = 0;
    std::vector<Piece> pieces;

    // Each share is one run of layers, and is cut into `rounds` pieces.
    static Cut of(uint32_t axis, const Shares& shares, uint64_t rounds = 1);
    analysis::Groups groups(size_t piece) const;
    bool operator==(const Cut&) const = default;
};

// Bytes that several pieces may write. Each device gets a copy of its own, and the copies are merged afterwards.
struct Merge {
    // Each row is a whole number of values of `width` bytes.
    struct Values {
        Block bytes;
        uint64_t width = 0;
    };
    struct Part {
        Range bytes;
        analysis::Effect effect{};  // `write` takes each value that differs from what it was
        uint64_t width = 0;
        std::vector<Values> wider;  // among its bytes
    };
    uint32_t binding = 0;  // the first that names the root
    std::vector<Part> parts;

    Range hull() const;
};

struct Division {
    struct Piece {
        std::vector<Accesses> accesses;  // for each binding
        analysis::Work work;
    };
    Cut cut;
    std::vector<Piece> pieces;
    std::vector<bool> apart;  // for each binding: the hulls of the pieces' writes to its root share no byte
    std::vector<Merge> merges;
    std::string overlap;    // which line makes the writes overlap, if they may
    bool mergeable = true;  // or else the pieces cannot run
    bool may_tear = false;  // that is only since a merge could mix the bytes of different stores

    const Merge* merge_of(RootId root, const std::vector<Binding>& bindings) const;
};
using DivisionRef = std::shared_ptr<const Division>;

// What is known of one binding besides its bytes.
struct ArgumentFacts {
    std::string_view name;
    bool sliced = false;  // the program's word is that no two pieces write the same byte
};

// `footprints` has an entry for each piece, whose arguments are the bindings.
Division divide(Cut cut, const std::vector<analysis::Footprint>& footprints, const std::vector<Binding>& bindings,
                const std::vector<ArgumentFacts>& facts);

}  // namespace flotilla::split
