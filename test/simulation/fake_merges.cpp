#include "fake_merges.hpp"

#include <cstring>

#include "host/partitioner/merge.hpp"
#include "host/partitioner/merge_kernels.hpp"

namespace flotilla::test {

namespace {

using partition::chunk_size;
using partition::list_header_size;
using partition::record_size;

template <size_t count>
std::array<uint64_t, count> last_numbers(const KernelCall& call) {
    std::array<uint64_t, count> numbers{};
    for (size_t i = 0; i < count; ++i)
        std::memcpy(&numbers[i], std::get<arg::Value>(call.arguments[call.arguments.size() - count + i]).bytes.data(),
                    8);
    return numbers;
}

std::vector<uint64_t> table_of(const KernelCall& call, size_t argument) {
    const Bytes& bytes = std::get<arg::Table>(call.arguments[argument]).bytes;
    std::vector<uint64_t> words(bytes.size() / 8);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    return words;
}

void combine_values(const KernelCall& call, KernelMemory& memory) {
    const auto [begin, count, height, width, effect, identity] = last_numbers<6>(call);
    for (uint64_t value = 0; value < height * count; ++value) {
        const uint64_t at = begin + value % count * width;
        if (const uint32_t other = memory.word(1, value * width); other != static_cast<uint32_t>(identity))
            memory.set_word(0, at, combined(effect, memory.word(0, at), other));
    }
}

void count_tickets(const KernelCall& call, KernelMemory& memory) {
    const auto [words, members] = last_numbers<2>(call);
    for (uint64_t at = 0; at < 4 * words; at += 4) {
        const uint32_t old = memory.word(0, at);
        uint32_t total = old;
        for (uint64_t own = at + 4 * words; own <= at + 4 * words * members; own += 4 * words) {
            const uint32_t drawn = memory.word(0, own) - old;
            memory.set_word(0, own, total - old);
            total += drawn;
        }
        memory.set_word(0, at, total);
    }
}

void pack_records(const KernelCall& call, KernelMemory& memory) {
    insist(call.trusts_inputs, "records may be packed from a ledger that could not be cleared");
    const auto [origin, marked_begin, marked_end, mark, pages, base, count_at, stride] = last_numbers<8>(call);
    const uint64_t shift = stride != 0 ? stride * memory.word(2, 4 * count_at) : 0;
    const std::vector<uint64_t> zones = table_of(call, 2);
    for (size_t zone = 0; zone < 3 * call.global[1]; zone += 3) {
        const uint64_t list = zones[zone + 2];
        const uint64_t reach = round_down(zones[zone], chunk_size) + call.global[0] * analysis::marks_in_a_page;
        uint64_t record = 0;
        for (uint64_t at = zones[zone]; at < std::min(zones[zone + 1], reach); ++at) {
            const uint64_t bit = mark + at - shift - marked_begin;
            if (at < marked_begin + shift || at >= marked_end + shift ||
                memory.byte(1, pages + 4 * (bit / analysis::marks_in_a_page)) == 0 ||
                (memory.byte(1, bit / 8) >> bit % 8 & 1) == 0)
                continue;
            const auto chunk = static_cast<uint32_t>((at - base) / chunk_size);
            if (record == 0 || memory.word(1, record) != chunk) {
                record = list + list_header_size + 8 * uint64_t{memory.word(1, list)};
                memory.set_word(1, list, memory.word(1, list) + record_size / 8);
                memory.set_word(1, record, chunk);
            }
            memory.set_word(1, record + 4, memory.word(1, record + 4) | 1U << at % chunk_size);
            memory.set_byte(1, record + 8 + at % chunk_size, memory.byte(0, at - shift - origin));
        }
    }
}

void apply_lists(const KernelCall& call, KernelMemory& memory) {
    insist(call.trusts_inputs, "lists may be applied that have not arrived");
    const auto [count, origin, base, width, effect] = last_numbers<5>(call);
    const size_t ledger = std::holds_alternative<arg::Null>(call.arguments[1]) ? 1 : 2;
    const std::vector<uint64_t> lists = table_of(call, 3);
    for (size_t index = 0; index < count; ++index) {
        const size_t from = lists[2 * index] != 0 ? ledger : 1;
        const uint64_t first = lists[2 * index + 1] + list_header_size;
        const uint64_t end = first + 8 * uint64_t{memory.word(from, first - list_header_size)};
        for (uint64_t record = first; record < end; record += record_size) {
            for (uint64_t byte = 0; byte < chunk_size; byte += width) {
                if ((memory.word(from, record + 4) >> byte & 1) == 0) continue;
                const uint64_t at = base + chunk_size * memory.word(from, record) + byte - origin;
                if (width == 1) memory.set_byte(0, at, memory.byte(from, record + 8 + byte));
                else memory.set_word(0, at, combined(effect, memory.word(0, at), memory.word(from, record + 8 + byte)));
            }
        }
    }
}

}  // namespace

uint8_t KernelMemory::byte(size_t memory, uint64_t at) const {
    insist(at < memories_.at(memory).size(), "a kernel touches a byte outside the memory that it was given");
    const auto found = written_.find({memory, at});
    return found != written_.end() ? found->second : std::to_integer<uint8_t>(memories_[memory][at]);
}

uint32_t KernelMemory::word(size_t memory, uint64_t at) const {
    uint32_t value = 0;
    for (uint64_t i = 0; i < sizeof value; ++i) value |= uint32_t{byte(memory, at + i)} << 8 * i;
    return value;
}

void KernelMemory::set_byte(size_t memory, uint64_t at, uint8_t value) {
    byte(memory, at);
    written_[{memory, at}] = value;
}

void KernelMemory::set_word(size_t memory, uint64_t at, uint32_t value) {
    for (uint64_t i = 0; i < sizeof value; ++i) set_byte(memory, at + i, static_cast<uint8_t>(value >> 8 * i));
}

KernelWrite KernelMemory::writes() const {
    KernelWrite all;
    for (const auto& [place, value] : written_) {
        if (all.more.empty() || all.more.back().memory != place.first) all.more.push_back({place.first});
        all.more.back().offsets.push_back(place.second);
        all.more.back().bytes.push_back(std::byte{value});
    }
    return all;
}

void mark_word(KernelMemory& memory, size_t ledger, const analysis::MarkedWindow& window, uint64_t offset) {
    for (uint64_t i = 0; i < sizeof(uint32_t); ++i) {
        const uint64_t within = offset + i - static_cast<uint64_t>(window.begin);
        const uint64_t bit = window.first_mark + within;
        if (within >= window.size) continue;
        memory.set_byte(ledger, bit / 8, static_cast<uint8_t>(memory.byte(ledger, bit / 8) | 1U << bit % 8));
        memory.set_word(ledger, 4 * (window.pages + bit / analysis::marks_in_a_page), 1);
    }
}

uint32_t combined(uint64_t effect, uint32_t old, uint32_t value) {
    if (effect == number(analysis::Effect::write)) return value;
    return effect == number(analysis::Effect::add) ? old + value : std::min(old, value);
}

void run_merge_kernel(std::string_view name, const KernelCall& call, KernelMemory& memory) {
    if (name == partition::combine_kernel) combine_values(call, memory);
    else if (name == partition::count_kernel) count_tickets(call, memory);
    else if (name == partition::pack_kernel) pack_records(call, memory);
    else apply_lists(call, memory);
}

}  // namespace flotilla::test
