// A byte queue in shared memory, with one writing and one reading process. Neither trusts the other's counter.
#pragma once
#include <atomic>
#include <cstring>

#include "runtime/protocol/frames.hpp"

namespace flotilla {

struct Ring {
    static constexpr uint64_t capacity = 256_KiB;

    alignas(128) std::atomic<uint64_t> written;
    alignas(128) std::atomic<uint64_t> consumed;
    alignas(128) std::atomic<uint32_t> reader_sleeps;
    alignas(128) std::array<std::byte, capacity> bytes;

    // The writer's own copy of the counters, since every look at the shared ones is a cache miss.
    struct Position {
        uint64_t written = 0;
        uint64_t consumed = 0;
    };

    // Gives how many bytes fitted.
    size_t write(ByteView data, Position& known) {
        const uint64_t head = known.written;
        if (head - known.consumed + data.size() > capacity) known.consumed = consumed.load(std::memory_order_acquire);
        const uint64_t held = std::min(head - known.consumed, capacity);
        const size_t size = std::min(data.size(), capacity - held);
        const size_t before_wrap = std::min(size, capacity - head % capacity);
        std::memcpy(&bytes[head % capacity], data.data(), before_wrap);
        std::memcpy(bytes.data(), data.data() + before_wrap, size - before_wrap);
        written.store(known.written += size, std::memory_order_release);
        return size;
    }

    // Gives how many bytes there were.
    size_t read(FrameBuffer& into) {
        const uint64_t tail = consumed.load(std::memory_order_relaxed);
        const uint64_t size = written.load() - tail;
        if (size == 0) return 0;
        expect(size <= capacity, "the ring claims to hold {} bytes", size);
        const size_t before_wrap = std::min(size, capacity - tail % capacity);
        into.append({&bytes[tail % capacity], before_wrap});
        into.append({bytes.data(), size - before_wrap});
        consumed.store(tail + size, std::memory_order_release);
        return size;
    }
};

}  // namespace flotilla
