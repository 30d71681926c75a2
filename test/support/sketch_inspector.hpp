// What a sketch's inspector does with its table: see analysis/summary/inspector_call.hpp.
#pragma once
#include "analysis/summary/inspector_call.hpp"
#include "sketch.hpp"

namespace flotilla::test {

// Gives the words of its results. `load(byte)` gives the word that lies so far into its window.
std::vector<uint32_t> inspect_sketch(const Sketch& sketch, const KernelCall& call, size_t words, const auto& load) {
    using namespace analysis::inspection;
    struct {
        Scope scope;
        analysis::inspection::Window window;
        std::array<Target, 2> targets;
    } table;
    const Bytes& given = std::get<arg::Table>(call.arguments[0]).bytes;
    std::memcpy(static_cast<void*>(&table), given.data(), sizeof table);
    std::vector<analysis::inspection::Interval> intervals(table.window.intervals.size());
    for (size_t i = 0; i < intervals.size(); ++i)
        std::memcpy(static_cast<void*>(&intervals[i]), &given[sizeof table + i * sizeof intervals[i]],
                    sizeof intervals[i]);
    const Results results{1, table.targets.size()};
    std::vector<uint32_t> found(words);
    const auto report = [&](uint64_t at, uint64_t word) {
        found.at(at) = std::max(found.at(at), ~static_cast<uint32_t>(4 * word));
        found.at(at + 1) = std::max(found.at(at + 1), static_cast<uint32_t>(4 * word + 4));
    };
    for (uint64_t own = 0; own < call.global[0] / call.local[0] / table.scope.parts; ++own) {
        const auto note = [&](size_t probe, uint64_t word) {
            const Target& target = table.targets[probe];
            if (4 * word >= target.buffer.size) return;
            report(results.hull(own, probe), word);
            const uint64_t bit = (4 * word >> target.grain) - target.grains.begin;
            if (bit < target.grains.size()) found.at(target.map + bit / 32) |= 1U << bit % 32;
        };
        const auto index_at = [&](uint64_t word) -> uint32_t {
            note(0, word);
            for (const auto& [bytes, shift] : intervals)
                if (bytes.contains(Range::sized(4 * word, 4))) return load(4 * word - shift);
            report(Results::missed(0), word);
            return no_neighbour;
        };
        const Range layers = table.scope.blocks.layers_of(Range::sized(table.scope.first_block + own, 1));
        for (uint64_t x = layers.begin * table.scope.local[0]; x < layers.end * table.scope.local[0]; ++x)
            if (const std::optional<uint64_t> word = sketch.indirection->follow(x, index_at)) note(1, *word);
    }
    return found;
}

}  // namespace flotilla::test
