#include "runtime/exec/blocks.hpp"

namespace flotilla {

namespace {

class BlockCursor {
public:
    explicit BlockCursor(const std::vector<Block>& blocks) : next_(blocks.begin()), end_(blocks.end()) {}

    bool done() const { return next_ == end_; }

    // The rest of the current row, or all remaining rows when at the start of one.
    Block peek() const {
        const uint64_t row = used_ / next_->width;
        const uint64_t column = used_ % next_->width;
        const uint64_t offset = next_->offset + row * next_->pitch + column;
        return {offset, next_->width - column, column == 0 ? next_->rows - row : 1, next_->pitch};
    }

    void skip(uint64_t size) {
        used_ += size;
        while (!done() && used_ >= next_->size()) used_ -= (next_++)->size();
    }

private:
    std::vector<Block>::const_iterator next_;
    std::vector<Block>::const_iterator end_;
    uint64_t used_ = 0;
};

// How many runs of `width` bytes, evenly spaced, start where `block` does.
Block as_runs_of(Block block, uint64_t width) {
    return block.width == width ? block : Block{block.offset, width, block.width / width, width};
}

}  // namespace

void append_run(std::vector<Block>& blocks, Range run) {
    if (!blocks.empty()) {
        Block& last = blocks.back();
        if (last.rows == 1 && last.end() == run.begin) {
            last.width += run.size();
            return;
        }
        if (last.width == run.size() && run.begin >= last.end()) {
            if (last.rows == 1) last.pitch = run.begin - last.offset;
            if (run.begin == last.offset + last.rows * last.pitch) {
                ++last.rows;
                return;
            }
        }
    }
    blocks.push_back({run.begin, run.size()});
}

std::vector<Block> slice(const std::vector<Block>& blocks, Range part) {
    std::vector<Block> result;
    BlockCursor cursor(blocks);
    cursor.skip(part.begin);
    for (uint64_t left = part.size(); left > 0 && !cursor.done();) {
        Block block = cursor.peek();
        block.width = std::min(block.width, left);
        block.rows = std::min(block.rows, left / block.width);
        result.push_back(block);
        cursor.skip(block.size());
        left -= block.size();
    }
    return result;
}

std::vector<BlockPair> pair_up(const std::vector<Block>& from, const std::vector<Block>& to) {
    std::vector<BlockPair> pairs;
    BlockCursor source(from);
    BlockCursor target(to);
    while (!source.done() && !target.done()) {
        const uint64_t width = std::min(source.peek().width, target.peek().width);
        BlockPair pair{as_runs_of(source.peek(), width), as_runs_of(target.peek(), width)};
        pair.from.rows = pair.to.rows = std::min(pair.from.rows, pair.to.rows);
        pairs.push_back(pair);
        source.skip(pair.from.size());
        target.skip(pair.from.size());
    }
    expect(source.done() && target.done(), "the two ends of a copy differ in size");
    return pairs;
}

std::vector<Block> counterpart(const BlockPair& pair, const Block& part) {
    const Block& from = pair.from;
    const Block& to = pair.to;
    if (from.contiguous() && to.contiguous())
        return {{part.offset - from.offset + to.offset, part.width, part.rows, part.pitch}};
    // The two have the same rows, and a byte keeps its row and its place in that.
    const auto moved = [&](uint64_t byte) {
        return to.offset + (byte - from.offset) / from.pitch * to.pitch + (byte - from.offset) % from.pitch;
    };
    const uint64_t column = (part.offset - from.offset) % from.pitch;
    if (column + part.extent().size() <= from.width) return {{moved(part.offset), part.width, part.rows, part.pitch}};
    if (part.rows > 1 && part.pitch % from.pitch == 0 && column + part.width <= from.width)
        return {{moved(part.offset), part.width, part.rows, part.pitch / from.pitch * to.pitch}};
    std::vector<Block> blocks;
    for (uint64_t row = 0; row < part.rows; ++row) {
        const uint64_t start = part.row(row).begin - from.offset;
        const Range counted = Range::sized(start / from.pitch * from.width + start % from.pitch, part.width);
        for (const Block& block : slice({to}, counted)) blocks.push_back(block);
    }
    return blocks;
}

void check_blocks(const std::vector<Block>& blocks, uint64_t limit) {
    for (const Block& block : blocks) {
        const bool first_row_fits = block.width > 0 && block.offset < limit && block.width <= limit - block.offset;
        const bool rows_fit = block.rows == 1 || (first_row_fits && block.rows > 1 && block.pitch >= block.width &&
                                                  block.rows - 1 <= (limit - block.offset - block.width) / block.pitch);
        expect(first_row_fits && rows_fit, "a step names bytes outside its allocation");
    }
}

}  // namespace flotilla
