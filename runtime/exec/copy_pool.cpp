#include "runtime/exec/copy_pool.hpp"

#include <sched.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <cstring>

#include "runtime/base/threads.hpp"

namespace flotilla {

namespace {

// A multiple of every pattern's size.
constexpr uint64_t piece_size = 256_KiB;
constexpr uint64_t copied_at_once = 128_KiB;
constexpr size_t most_copiers = 8;
constexpr uint64_t least_uncached = 1_MiB;

// Ordinary stores read each line before they write it. The C library avoids that only for far larger sizes than a
// piece.
void copy_past_cache(std::byte* to, const std::byte* from, uint64_t size) {
    uint64_t done = 0;
#ifdef __SSE2__
    constexpr uint64_t line = 64;
    done = std::min(size, -reinterpret_cast<uintptr_t>(to) % line);
    std::memcpy(to, from, done);
    for (; done + line <= size; done += line)
        for (uint64_t word = done; word < done + line; word += sizeof(__m128i))
            _mm_stream_si128(reinterpret_cast<__m128i*>(to + word),
                             _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + word)));
    _mm_sfence();
#endif
    std::memcpy(to + done, from + done, size - done);
}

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
        std::byte* to = at(job.to, pair.to);
        if (!job.pattern.empty()) fill_run(to, size, job.pattern);
        else if (width >= least_uncached) copy_past_cache(to, at(job.from, pair.from), size);
        else std::memmove(to, at(job.from, pair.from), size);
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
        std::unique_lock lock(mutex_);
        running_.push_back({std::move(job), size});
        lock.unlock();
        more_.notify_one();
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
    const bool more_left = running->unclaimed > 0;
    lock.unlock();
    // Waking a thread takes microseconds, which the loop has better use for, so each copier wakes the next.
    if (more_left) more_.notify_one();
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

void CopyPool::report_done_at_once() {
    if (done_at_once_.empty()) return;
    unreported_ -= done_at_once_.size();
    for (const auto& report : std::exchange(done_at_once_, {})) report();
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
