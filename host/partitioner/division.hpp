// A launch cut into pieces: what each touches, and whether their writes can be put together again. It is pure.
#pragma once
#include "host/partitioner/cut.hpp"
#include "host/partitioner/merge.hpp"

namespace flotilla::partition {

// A bit for each argument whose footprints may be rounded to one range for each access. Ranges cost far less to plan
// than rows do, which counts where no launch is like the one before.
using Rounding = uint64_t;
inline constexpr Rounding exactly = 0;
inline constexpr Rounding roughly = ~exactly;

struct Division {
    struct Piece {
        std::vector<Accesses> accesses;  // for each binding
        analysis::Work work;
        uint64_t groups = 0;
    };
    Cut cut;
    std::vector<Piece> pieces;
    std::vector<Merge> merges;
    std::vector<Ledger> ledgers;  // empty unless a merge needs records
    LimitRef overlap;             // which line makes the writes overlap, if they may
    bool mergeable = true;        // or else the pieces cannot run
    bool runs_whole = false;      // then even if the program has asked for a split
    LimitRef replication;         // which line makes every piece need all of a large argument, if any
    Rounding rounding = exactly;
    bool rounded = false;          // that has made a difference to a whole launch
    uint64_t further_blocks = 0;   // of its regions, beyond one each
    uint64_t strided_rows = 0;     // of those blocks that have several
    uint64_t interleaved_row = 0;  // if the pieces take turns within the rows of their largest footprint: its width

    // Adds to those two counts.
    void count_blocks(const Accesses& accesses);
    const Merge* merge_of(RootId root, const std::vector<Binding>& bindings) const;
};
using DivisionRef = std::shared_ptr<const Division>;

// Why its pieces gain less than they could, if they do.
inline LimitRef limit_of_split(const Division& division) {
    return division.merges.empty() ? division.replication
                                   : continued(*division.overlap, "so the pieces' copies are merged");
}

// What is known of one binding besides its bytes.
struct ArgumentFacts {
    std::string_view name;
    bool sliced = false;     // the program's word is that no two pieces write the same byte
    bool inspected = false;  // the gaps in what it reads are worth keeping
    bool declared = false;   // the footprints are the program's word, and not the analysis's
    analysis::Idiom idiom;
    uint64_t origin = 0;  // the root's byte that the argument points to
};

// `footprints` has an entry for each piece, whose arguments are the bindings.
Division divide(Cut cut, const std::vector<analysis::Footprint>& footprints, const std::vector<Binding>& bindings,
                const std::vector<ArgumentFacts>& facts, const Size3& layers);

// An atomic reads and writes.
Accesses accesses_of(const analysis::ArgumentFootprint& footprint);
// Its hull, if that is little more: one range is cheaper to track and to move than many rows.
Region without_small_gaps(const Region& region);
// To the hull of both.
void widen(Range& range, const Region& more);
bool any_overlap(std::vector<Range> ranges);

}  // namespace flotilla::partition
