// A set of bytes within one object, as strided blocks that share no byte. All operations are exact. Their cost follows
// the number of blocks, but for blocks whose pitches have no small common multiple, where it follows the rows.
#pragma once
#include <span>
#include <vector>

#include "runtime/base/block.hpp"
#include "runtime/base/few.hpp"

namespace flotilla {

class Region {
public:
    Region() = default;
    Region(Range range) {
        if (!range.empty()) only_ = Block::of(range);
    }
    // Its rows and slices may overlap. If they do not, the blocks count its bytes in the order that the box does.
    Region(const Box& box);
    // The union of blocks that may overlap each other.
    static Region union_of(std::span<const Block> blocks);

    // In no particular order. A block of several rows has gaps between them.
    std::span<const Block> blocks() const { return only_.width > 0 ? std::span(&only_, 1) : several_; }
    bool empty() const { return only_.width == 0 && several_.empty(); }
    bool contiguous() const { return only_.width > 0 && only_.rows == 1; }
    uint64_t size() const;
    Range hull() const;
    bool contains(const Region& other) const;
    // A negative offset wraps, as it should.
    Region shifted(uint64_t offset) const;

    // Adds bytes that it does not have yet, and keeps them in the order that they came in.
    void append(Block block);
    void append(Range range) { append(Block::of(range)); }

    Region& operator|=(const Region& other) { return *this = *this | other; }
    friend Region operator|(const Region& a, const Region& b);
    friend Region operator&(const Region& a, const Region& b);
    friend Region operator-(const Region& a, const Region& b);
    friend bool operator==(const Region& a, const Region& b);

private:
    bool has_blocks_of(const Region& other) const { return only_ == other.only_ && several_ == other.several_; }
    void add(Block block);

    // Planning copies regions all the time, and nearly all are one block. So that case is plain data.
    Block only_;  // of no width unless it is the only one
    std::vector<Block> several_;
};

bool overlap(const Region& a, const Region& b);

}  // namespace flotilla
