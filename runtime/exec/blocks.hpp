// Arithmetic on lists of strided blocks.
#pragma once
#include "runtime/protocol/messages.hpp"

namespace flotilla {

inline bool is_one_run(const std::vector<Block>& blocks) { return blocks.size() == 1 && blocks[0].rows == 1; }

// Adds a run of bytes, as one more row of the last block where it can be.
void append_run(std::vector<Block>& blocks, Range run);

// The bytes of `blocks` whose count from the first lies in `part`.
std::vector<Block> slice(const std::vector<Block>& blocks, Range part);

// Blocks of equal width and rows.
struct BlockPair {
    Block from;
    Block to;
};
// Cuts two lists of the same size into pairs.
std::vector<BlockPair> pair_up(const std::vector<Block>& from, const std::vector<Block>& to);

// Where in `pair.to` the bytes go that `part` names of `pair.from`, in the same order.
std::vector<Block> counterpart(const BlockPair& pair, const Block& part);

// Throws ProtocolError unless every block has bytes, has rows that do not overlap, and lies below `limit`.
void check_blocks(const std::vector<Block>& blocks, uint64_t limit);

}  // namespace flotilla
