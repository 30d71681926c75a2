// Copies and fills ordinary memory off the progress loop, with several threads for one large job. The loop's thread
// owns it and makes every call.
#pragma once
#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "runtime/exec/blocks.hpp"

namespace flotilla {

// Offsets in the pairs count from `from` and `to`. With a pattern, the `to` blocks are filled with it instead.
struct CopyJob {
    const std::byte* from = nullptr;
    std::byte* to = nullptr;
    std::vector<BlockPair> pairs;
    Bytes pattern;
    std::function<void()> done;
};

class CopyPool {
public:
    // `wake` is called on a copying thread when poll() has something to report.
    explicit CopyPool(std::function<void()> wake);
    CopyPool(const CopyPool&) = delete;
    ~CopyPool();

    // A small job is done at once, but is reported by poll() like any other.
    void add(CopyJob&& job);
    // Tells whether anything happened.
    bool poll();
    // The part of poll() that copies nothing.
    void report_done_at_once();
    bool has_reports() const { return !done_at_once_.empty(); }
    bool idle() const { return unreported_ == 0; }

private:
    struct Running {
        CopyJob job;
        uint64_t unclaimed = 0;
        uint32_t copiers = 0;
        size_t pair = 0;       // the first that has unclaimed bytes
        uint64_t claimed = 0;  // of that pair
    };

    bool copy_a_piece(std::unique_lock<std::mutex>& lock);
    void work();

    std::function<void()> wake_;
    size_t thread_count_;
    std::vector<std::thread> threads_;  // started by the first large job
    size_t unreported_ = 0;
    std::vector<std::function<void()>> done_at_once_;

    std::mutex mutex_;
    std::condition_variable more_;
    std::list<Running> running_;
    std::vector<std::function<void()>> done_;
    std::atomic<bool> any_done_ = false;
    bool stopping_ = false;
};

}  // namespace flotilla
