#include "host/session/survival/command_log.hpp"

#include <cstring>

namespace flotilla::survival {

size_t hash_of(std::span<const task::Read> parts) {
    constexpr size_t odd = 0x9e3779b97f4a7c15;
    size_t hash = 0;
    for (const auto& [from, box] : parts) {
        for (uint64_t row = 0; row < box.rows * box.slices; ++row) {
            const uint64_t address = box.offset + row / box.rows * box.slice_pitch + row % box.rows * box.row_pitch;
            const std::string_view bytes(reinterpret_cast<const char*>(pointer_to(address)), box.width);
            hash = hash * odd + std::hash<std::string_view>()(bytes);
        }
    }
    return hash;
}

Box packed_at(const std::byte* memory, const Box& box) {
    return {address_of(memory), box.width, box.rows, box.width, box.slices, box.width * box.rows};
}

void CommandLog::add_write(const task::Write& write) {
    std::shared_ptr<std::byte[]> bytes(new std::byte[write.from.size()]);
    std::byte* next = bytes.get();
    write.from.for_each_range([&](Range range) {
        std::memcpy(next, pointer_to(range.begin), range.size());
        next += range.size();
    });
    bytes_ += write.from.size();
    const task::Write again{packed_at(bytes.get(), write.from), write.to};
    add(record::Change{again, std::move(bytes)});
}

std::shared_ptr<const void> CommandLog::drop_before(Position position) {
    auto dropped = std::make_shared<std::vector<Record>>();
    for (; begin_ < position; ++begin_) {
        if (const auto* change = std::get_if<record::Change>(&records_.front()); change != nullptr && change->bytes)
            bytes_ -= std::get<task::Write>(change->action).from.size();
        dropped->push_back(std::move(records_.front()));
        records_.pop_front();
    }
    return dropped;
}

}  // namespace flotilla::survival
