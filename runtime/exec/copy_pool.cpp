#include "runtime/exec/copy_pool.hpp"

#include <sched.h>

#include <cstring>

#include "runtime/base/threads.hpp"

namespace flotilla {

namespace {

// A multiple of every pattern's size.
constexpr uint64_t piece_size = 256_KiB;
constexpr uint64_t copied_at_once = 128_KiB;
constexpr size_t most_copiers = 6;

void fill_run(std::byte* to, uint64_t size, const Bytes& pattern) {
    uint64_t filled = std::min<uint64_t>(size, pattern.size());
    std::memcpy(to, pattern.data(), filled);
    for (; filled < size; filled *= 2) std::memcpy(to + filled, to, std::min(filled, size - filled));
}

// Does the bytes of a pair whose count lies in `part`.
void copy_part(const CopyJob& job, const BlockPair& pair, Range part) {
    const uint64_t width = pair.to.width;
    uint64_t column = part.begin % width;
    for (uint64_t row = part.begin / width, left = part.size(); left > 0; ++row, column = 0) {
        const uint64_t size = std::min(width - column, left);
        // Addresses are summed as numbers, since a base of null stands for the whole address space.
        const auto at = [&](const std::byte* base, const Block& block) {
            return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(base) + block.offset + row * block.pitch +
                                                column);
        };
        if (job.pattern.empty()) std::memmove(at(job.to, pair.to), at(job.from, pair.from), size);
        else fill_run(at(job.to, pair.to), size, job.pattern);
        left -= size;
    }
}

}  // namespace

CopyPool::CopyPool(std::function<void()> wake) : wake_(std::move(wake)) {
    // On one core a thread would only take turns with the loop, which can as well copy a piece on each round.
    const size_t cores = usable_cores();
    thread_count_ = cores == 1 ? 0 : std::min(cores, most_copiers);
}

CopyPool::~CopyPool() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    more_.notify_all();
    for (std::thread& thread : threads_) thread.join();
}

void CopyPool::add(CopyJob&& job) {
    uint64_t size = 0;
    for (const BlockPair& pair : job.pairs) size += pair.to.size();
    if (size <= copied_at_once) {
        for (const BlockPair& pair : job.pairs) copy_part(job, pair, {0, pair.to.size()});
        done_at_once_.push_back(std::move(job.done));
    } else {
        while (threads_.size() < thread_count_) threads_.push_back(start_thread("flotilla-copy", [this] { work(); }));
        const std::lock_guard lock(mutex_);
        running_.push_back({std::move(job), size});
        more_.notify_all();
    }
    ++unreported_;
}

bool CopyPool::copy_a_piece(std::unique_lock<std::mutex>& lock) {
    // The job that is nearest its end goes first, so that a small one never waits for a huge one.
    auto running = running_.end();
    for (auto other = running_.begin(); other != running_.end(); ++other)
        if (other->unclaimed > 0 && (running == running_.end() || other->unclaimed < running->unclaimed))
            running = other;
    if (running == running_.end()) return false;

    const BlockPair& pair = running->job.pairs[running->pair];
    const Range part = Range::sized(running->claimed, std::min(piece_size, pair.to.size() - running->claimed));
    running->unclaimed -= part.size();
    running->claimed = part.end == pair.to.size() ? 0 : part.end;
    if (running->claimed == 0) ++running->pair;
    ++running->copiers;
    lock.unlock();
    copy_part(running->job, pair, part);
    lock.lock();
    if (--running->copiers == 0 && running->unclaimed == 0) {
        done_.push_back(std::move(running->job.done));
        running_.erase(running);
        any_done_ = true;
        wake_();
    }
    return true;
}

void CopyPool::work() {
    std::unique_lock lock(mutex_);
    while (!stopping_)
        if (!copy_a_piece(lock)) more_.wait(lock);
}

bool CopyPool::poll() {
    if (idle()) return false;
    bool active = false;
    std::vector<std::function<void()>> done = std::exchange(done_at_once_, {});
    if (thread_count_ == 0 || any_done_) {
        std::unique_lock lock(mutex_);
        if (thread_count_ == 0) active = copy_a_piece(lock);
        std::move(done_.begin(), done_.end(), std::back_inserter(done));
        done_.clear();
        any_done_ = false;
    }
    unreported_ -= done.size();
    for (const auto& report : done) report();
    return active || !done.empty();
}

}  // namespace flotilla
