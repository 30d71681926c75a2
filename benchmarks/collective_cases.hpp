// The collectives that are timed both in MPI and in Flotilla, so that the two do the same work.
#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "timing.hpp"

namespace bench {

enum class Collective { broadcast, all_gather, all_to_all, all_reduce };

struct CollectiveCase {
    Collective kind;
    const char* name;
};

constexpr std::array<CollectiveCase, 4> collective_cases{{{Collective::broadcast, "broadcast"},
                                                          {Collective::all_gather, "all_gather"},
                                                          {Collective::all_to_all, "all_to_all"},
                                                          {Collective::all_reduce, "all_reduce"}}};
constexpr int collective_runs = 3;

// Every participant ends with 64 MiB, rounded down to a whole block for each.
struct CollectiveData {
    size_t participants;
    size_t block = scaled(16 << 20) / participants, words = block * participants;

    static uint32_t word(size_t participant, size_t index) { return uint32_t(index * 3 + participant); }

    std::vector<uint32_t> input(size_t participant) const {
        std::vector<uint32_t> values(words);
        for (size_t i = 0; i < words; ++i) values[i] = word(participant, i);
        return values;
    }

    bool is_right(Collective kind, size_t participant, const std::vector<uint32_t>& output) const {
        for (size_t i = 0; i < words; i += 61)
            if (output[i] != expected(kind, participant, i)) return false;
        return true;
    }

private:
    uint32_t expected(Collective kind, size_t participant, size_t i) const {
        if (kind == Collective::broadcast) return word(0, i);
        if (kind == Collective::all_gather) return word(i / block, i % block);
        if (kind == Collective::all_to_all) return word(i / block, participant * block + i % block);
        return uint32_t(participants * word(0, i) + participants * (participants - 1) / 2);
    }
};

}  // namespace bench
