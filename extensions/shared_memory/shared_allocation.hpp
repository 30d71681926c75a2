// A root whose mirror the application uses through protected pages. Any thread may use it.
//
// The directory always knows what the application may have done: a readable block is valid in the mirror, and a
// writable one is valid nowhere else. So a command that names the root need only close the pages when it is planned,
// and the planner then moves exactly the blocks that were opened for writing.
#pragma once
#include "extensions/shared_memory/pages.hpp"
#include "host/objects/memory.hpp"

namespace flotilla::api {

class SharedAllocation {
public:
    SharedAllocation(Context& context, uint64_t size);

    Context& context() const { return *context_; }
    const std::shared_ptr<Root>& root() const { return root_; }
    void* pointer() const { return pages_.data(); }
    Range addresses() const { return Range::sized(reinterpret_cast<uintptr_t>(pointer()), root_->shape().size); }

    // A buffer of the bytes from `offset` on, which lives at least as long as this.
    Memory& view(uint64_t offset);

    // Gives the bytes that it opened. Throws Error if they cannot be had.
    Range serve_fault(uint64_t offset);
    void touch(Range range, Access access);

    // Call it under the session's lock, as a command that names the root is planned.
    void close() { pages_.close(); }

private:
    void open(Range blocks, Access access, Range ahead = {});
    RootBox region(Range blocks) const;
    CommandRef submit(Action&& action, std::function<bool()> if_planning = {});

    std::shared_ptr<Context> context_;
    Pages pages_;
    std::shared_ptr<Root> root_;
    LaneRef lane_;

    std::mutex views_mutex_;
    std::map<uint64_t, std::shared_ptr<Memory>> views_;
};

}  // namespace flotilla::api
