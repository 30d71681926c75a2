// A shared allocation's pages as the application sees them, and what it may do with each. Any thread may use it.
#pragma once
#include <memory>
#include <mutex>

#include "extensions/shared_memory/fault_trap.hpp"
#include "runtime/base/interval_map.hpp"

namespace flotilla::api {

// Each includes those before it.
enum class Right : uint8_t { none, read, write };

// What to do about a fault. Ranges count from the first page, and are whole blocks.
struct FaultPlan {
    Right right = Right::none;  // none if the block is already writable
    Range block;                // that faulted
    Range window;               // to open: more than the block during a scan
    Range ahead;                // that the scan will want next
    Range gap;                  // around the block, with its right: opening all of it takes no new mapping
};

class Pages {
public:
    // Zeroed, with no rights. Throws Error.
    explicit Pages(uint64_t size);

    // The unit of protection.
    static uint64_t block_size();

    std::byte* data() const { return guarded_.get(); }
    uint64_t size() const { return size_; }  // in whole blocks
    // The same pages at other addresses, where they are never protected.
    const std::shared_ptr<std::byte>& unguarded() const { return unguarded_; }

    FaultPlan plan_fault(uint64_t offset);

    // Counts the calls of close().
    uint64_t epoch();
    // Raises the rights of whole blocks, unless the epoch has moved on. Tells whether it did; throws Error.
    bool open(Range range, Right right, uint64_t epoch);
    // Takes all rights away.
    void close();

private:
    struct Run {
        Range range;
        Right right = Right::none;
    };

    Run run_at(uint64_t offset, Range within);

    uint64_t size_;
    std::shared_ptr<std::byte> unguarded_;
    std::shared_ptr<std::byte> guarded_;
    std::optional<Watch> watch_;

    std::mutex mutex_;
    IntervalMap<Right> rights_;
    uint64_t epoch_ = 0;
};

}  // namespace flotilla::api
