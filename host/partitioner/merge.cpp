#include "host/partitioner/merge.hpp"

#include <map>

#include "analysis/summary/arithmetic.hpp"
#include "analysis/summary/marks.hpp"

namespace flotilla::partition {
namespace {

bool is_recorded(const Merge::Part& part) { return part.way == Merge::Part::Way::records; }

Range chunks_of(const Merge::Zone& zone) {
    return {round_down(zone.bytes.begin, chunk_size), round_up(zone.bytes.end, chunk_size)};
}

void lay_out_marks(Merge& merge, std::vector<Ledger>& ledgers) {
    for (const Merge::Part& part : merge.parts) {
        for (const Merge::Zone& zone : part.zones) {
            const Range chunks = chunks_of(zone);
            for (const uint32_t writer : zone.writers)
                if (Range& marked = merge.copies[writer].marked; is_recorded(part))
                    marked = marked.empty() ? chunks : hull(marked, chunks);
        }
    }
    for (size_t i = 0; i < ledgers.size(); ++i) {
        Merge::Copy& copy = merge.copies[i];
        if (copy.marked.empty()) continue;
        copy.mark = round_up(8 * ledgers[i].pages, analysis::marks_in_a_page);
        ledgers[i].pages = (copy.mark + copy.marked.size()) / 8;
    }
}

void lay_out_lists(Merge::Part& part, std::vector<Ledger>& ledgers) {
    std::map<std::pair<uint32_t, uint32_t>, uint64_t> chunks;  // by owner and writer
    for (const Merge::Zone& zone : part.zones)
        for (const uint32_t writer : zone.writers) chunks[{zone.owner, writer}] += chunks_of(zone).size() / chunk_size;
    for (const auto& [ends, count] : chunks) {
        const auto take = [size = list_header_size + count * record_size](uint64_t& end) {
            return Range::sized(std::exchange(end, end + size), size);
        };
        const auto [owner, writer] = ends;
        part.lists.push_back(
            {writer, owner, take(ledgers[writer].size), owner != writer ? take(ledgers[owner].inbox) : Range()});
    }
}

}  // namespace

uint64_t Merge::room_to_finish(size_t position, const Ledger& ledger, uint64_t alignment) const {
    const auto room_for = [&](Range bytes) {
        return bytes.end - round_down(bytes.begin, std::max(alignment, chunk_size));
    };
    uint64_t most = ledger.size + ledger.inbox + room_for(copies[position].owned.hull());
    for (const Part& part : parts)
        for (const Zone& zone : part.zones)
            if (!is_recorded(part))
                most = std::max(most, (part.way == Part::Way::tree ? std::min(zone.writers.size(), tree_arity)
                                                                   : zone.writers.size() + 1) *
                                          room_for(zone.bytes));
    return most;
}

std::vector<Ledger> lay_out_records(std::vector<Merge>& merges) {
    if (std::ranges::none_of(merges, [](const Merge& merge) { return std::ranges::any_of(merge.parts, is_recorded); }))
        return {};
    std::vector<Ledger> ledgers(merges.front().copies.size());
    for (Merge& merge : merges) lay_out_marks(merge, ledgers);
    for (Ledger& ledger : ledgers) {
        const uint64_t pages = round_up(8 * ledger.pages, analysis::marks_in_a_page) / analysis::marks_in_a_page;
        ledger.size = ledger.lists = round_up(ledger.pages + sizeof(uint32_t) * pages, list_header_size);
    }
    for (Merge& merge : merges)
        for (Merge::Part& part : merge.parts)
            if (is_recorded(part)) lay_out_lists(part, ledgers);
    return ledgers;
}

uint64_t entries_of(const analysis::Capacity& capacity, const KernelCall& call) {
    const auto* given =
        capacity.argument != analysis::none ? std::get_if<arg::Value>(&call.arguments[capacity.argument]) : nullptr;
    return capacity.entries(given != nullptr ? given->view() : ByteView());
}

uint64_t end_of_entries(const analysis::Idiom& list, uint64_t entries, uint64_t origin) {
    const analysis::Wide end = analysis::Wide{entries} * list.width + list.capacity->first + origin;
    return static_cast<uint64_t>(std::clamp<analysis::Wide>(end, 0, INT64_MAX));
}

}  // namespace flotilla::partition
