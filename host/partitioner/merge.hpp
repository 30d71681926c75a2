// How the writes of several members to the same bytes of one root are put together.
//
// A member that meets another works on a private copy of the root. What it alone writes is copied back. The rest lies
// in *zones*, each of which ends up with one of its writers, the *owner*. Members are counted in the order of their
// work-groups, and of two stores to one byte the later member's stays.
#pragma once
#include "analysis/summary/idiom.hpp"
#include "runtime/base/region.hpp"
#include "runtime/protocol/kernels.hpp"

namespace flotilla::partition {

// A *record* has the written bytes of a *chunk*: the chunk's number, a bit for each of those bytes, and the chunk. A
// *list* is a counted transfer of records.
inline constexpr uint64_t chunk_size = 32;
inline constexpr uint64_t record_size = 8 + chunk_size;
inline constexpr uint64_t list_header_size = 8;

// A level costs a transfer and a kernel, however many copies it takes in.
inline constexpr size_t tree_arity = 16;

// Where one member keeps the marks of all roots (see analysis/summary/marks.hpp), and then the lists that it sends. In
// bytes, and all zero if it records nothing.
struct Ledger {
    uint64_t pages = 0;
    uint64_t lists = 0;
    uint64_t size = 0;
    uint64_t inbox = 0;  // the size of the lists that it receives, which lie elsewhere
};

struct Merge {
    struct Zone {
        Range bytes;
        Few<uint32_t, 4> writers;  // in ascending order
        uint32_t owner = 0;

        bool has_writer(uint32_t copy) const { return std::ranges::binary_search(writers, copy); }
    };
    // All that one writer has for one owner.
    struct List {
        uint32_t writer = 0;
        uint32_t owner = 0;
        Range sent;      // in the writer's ledger
        Range received;  // in the owner's inbox, unless that is the writer
    };
    // For stores that tickets have placed.
    struct Join {
        analysis::Idiom list;
        uint64_t origin = 0;  // the root's byte that the list's argument points to
        uint32_t counter_binding = 0;
        uint64_t counter_byte = 0;
    };
    // Zones that are written in one manner.
    struct Part {
        enum class Way : uint8_t {
            tree,      // small zones are combined whole, up to `tree_arity` at a time
            counters,  // each member counts from the old values, and is told how far those before it have come
            records,   // members mark what they write, and send only that
        };
        Way way = Way::records;
        analysis::Effect effect = analysis::Effect::write;
        uint64_t width = 1;
        std::optional<uint64_t> identity;  // what a private copy's values start from, unless from the root's
        std::vector<Zone> zones;           // in ascending order
        std::vector<List> lists;           // by owner, and then by writer
        std::optional<Join> join;

        Range hull() const { return {zones.front().bytes.begin, zones.back().bytes.end}; }
    };
    // One member's use of the root.
    struct Copy {
        uint32_t member = 0;
        bool in_place = true;  // it meets no other, or its own stores prevail for certain
        Region inputs;
        Region outputs;     // that lie in no zone
        Region owned;       // its zones
        Range span;         // of all that it touches, and of the zones that it writes
        Range marked;       // of those that it records, in whole chunks
        uint64_t mark = 0;  // its ledger's bit for the first of those bytes
        double stored = 0;  // an estimate, in bytes
    };

    uint32_t binding = 0;  // the first that names the root
    std::vector<Copy> copies;
    std::vector<Part> parts;

    // The bytes that a member needs at once after its pieces have run.
    uint64_t room_to_finish(size_t position, const Ledger& ledger, uint64_t alignment) const;
    size_t position_of(uint32_t member) const {
        return static_cast<size_t>(std::ranges::find(copies, member, &Copy::member) - copies.begin());
    }
};

// Gives the copies their marks and the parts their lists. Has a ledger for each member, or none if nothing is recorded.
std::vector<Ledger> lay_out_records(std::vector<Merge>& merges);

// Of a list in one launch: how many entries it has room for, and where those end if its argument points to `origin`.
uint64_t entries_of(const analysis::Capacity& capacity, const KernelCall& call);
uint64_t end_of_entries(const analysis::Idiom& list, uint64_t entries, uint64_t origin);

}  // namespace flotilla::partition
