// All that has been planned since a checkpoint, in the order of planning, with the bytes that came from the program and
// a hash of those that went to it. Running it again from the checkpoint gives the same memory.
#pragma once
#include <deque>

#include "host/session/session.hpp"

namespace flotilla::survival {

// Counts records from the start of the session.
using Position = uint64_t;

namespace record {

struct Creation {
    RootId root{};
};

struct Release {
    RootId root{};
};

struct Launch {
    std::shared_ptr<const partition::Launch> launch;
    std::string_view name;
    bool side_effects = false;
    bool prints = false;
};

// A copy, a fill, or a write from `bytes`.
struct Change {
    Action action;
    std::shared_ptr<std::byte[]> bytes;
};

// A read, a map, or a delivery to a host copy.
struct Reading {
    std::vector<task::Read> parts;
    bool maps = false;
    CommandRef command;          // until it has completed
    std::optional<size_t> hash;  // once the program may have seen the bytes
};

// Sets a checkpoint apart from whatever has no record of its own.
struct Checkpoint {};

}  // namespace record

using Record = std::variant<record::Creation, record::Release, record::Launch, record::Change, record::Reading,
                            record::Checkpoint>;

// Of the bytes that the reads have left in the application's memory.
size_t hash_of(std::span<const task::Read> parts);

// A box of the same rows with no gaps, at that memory.
Box packed_at(const std::byte* memory, const Box& box);

class CommandLog {
public:
    // Past either, a checkpoint is due.
    static constexpr uint64_t most_bytes = 256_MiB;
    static constexpr uint64_t most_records = 65536;

    Position begin() const { return begin_; }
    Position end() const { return begin_ + records_.size(); }
    // Null if it has been dropped.
    Record* at(Position position) { return position < begin_ ? nullptr : &records_[position - begin_]; }

    void add(Record&& record) { records_.push_back(std::move(record)); }
    // Copies the bytes now.
    void add_write(const task::Write& write);
    // What it gives must be destroyed without the session's lock.
    std::shared_ptr<const void> drop_before(Position position);

    bool exceeds(uint64_t times) const { return bytes_ > times * most_bytes || records_.size() > times * most_records; }

private:
    std::deque<Record> records_;
    Position begin_ = 0;
    uint64_t bytes_ = 0;
};

}  // namespace flotilla::survival
