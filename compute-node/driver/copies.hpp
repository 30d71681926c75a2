// Blocks of bytes as the driver's copy, read, write and fill commands. Each function enqueues as few as it can, gives
// the last one's event, and throws Error.
#pragma once
#include "compute-node/driver/allocation.hpp"
#include "runtime/exec/blocks.hpp"

namespace flotilla {

// The pairs' `from` blocks are in the allocation and their `to` blocks count from `host`.
void enqueue_read(cl_command_queue queue, const Allocation& from, std::byte* host, const std::vector<BlockPair>& pairs,
                  cl_event* last);
// And the other way round.
void enqueue_write(cl_command_queue queue, const std::byte* host, const Allocation& to,
                   const std::vector<BlockPair>& pairs, cl_event* last);
void enqueue_copy(cl_command_queue queue, const Allocation& from, const Allocation& to,
                  const std::vector<BlockPair>& pairs, cl_event* last);
void enqueue_fill(cl_command_queue queue, const Allocation& to, const op::Fill& fill, cl_event* last);
void enqueue_fill(cl_command_queue queue, const Allocation& to, const op::FillImage& fill, cl_event* last);
void enqueue_clear(cl_command_queue queue, const Allocation& allocation, cl_event* last);

}  // namespace flotilla
