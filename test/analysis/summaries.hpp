// Summaries of source text, and launches to evaluate them for.
#pragma once
#include "analysis/client/protocol.hpp"
#include "analysis/summary/evaluate.hpp"
#include "catch.hpp"

namespace flotilla::test {

using namespace analysis;

// It goes through the encoding, so that every test also shows that validation takes what the analysis makes.
ProgramSummary summary_of(const std::string& source, const std::string& options = "", const Dialect& dialect = {});

// Some ints, by their indices.
inline Region ints(uint64_t begin, uint64_t end) { return Range{4 * begin, 4 * end}; }
inline Region tile(uint64_t pitch, Range rows, Range columns) {
    return Box{4 * (rows.begin * pitch + columns.begin), 4 * columns.size(), rows.size(), 4 * pitch};
}

// A program's last kernel with a launch. Buffers have `buffer_ints` ints, unless `size` says otherwise.
class Trial {
public:
    static constexpr uint64_t buffer_ints = 1 << 20;

    // The body of `kernel void k(global int* a, global int* b, int n, int m)`, on line 2, with `i` the global id.
    static Trial of(const std::string& body, const std::string& options = "");
    explicit Trial(const std::string& source, const std::string& options = "", const Dialect& dialect = {});

    template <class T>
    Trial& set(const std::string& name, const T& value) {
        values_[index_of(name)] = copy_of(&value, sizeof value);
        return *this;
    }
    Trial& size(const std::string& name, uint64_t bytes);
    Trial& launch(std::vector<uint64_t> global, std::vector<uint64_t> local, std::vector<uint64_t> offset = {});

    // Of work-groups `x` and `y`. The launch has 1,024 items in groups of 16, unless `launch` says otherwise.
    Footprint footprint(Range x = all, Range y = all) const;
    ArgumentFootprint of_argument(const std::string& name, Range x = all, Range y = all) const {
        return footprint(x, y).arguments[index_of(name)];
    }
    // What they write, which must be known exactly.
    Region overwritten(const std::string& name, Range x = all, Range y = all) const;

    const ArgumentSummary& argument(const std::string& name) const { return kernel.arguments[index_of(name)]; }

    static constexpr Range all{0, UINT64_MAX};
    KernelSummary kernel;

private:
    size_t index_of(const std::string& name) const;

    Launch launch_{.global = {1024, 1, 1}, .local = {16, 1, 1}};
    std::vector<Bytes> values_;
    std::vector<uint64_t> sizes_;
};

std::string shown(const Region& region);

}  // namespace flotilla::test

template <>
struct Catch::StringMaker<flotilla::Region> {
    static std::string convert(const flotilla::Region& region) { return flotilla::test::shown(region); }
};
