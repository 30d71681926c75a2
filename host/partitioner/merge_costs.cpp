#include "host/partitioner/merge_costs.hpp"

#include <cmath>

namespace flotilla::partition {
namespace {

constexpr double copying_a_byte = 0.2;
constexpr double filling_a_byte = 0.1;
constexpr double recording_a_byte = 1.5;
constexpr double searching_a_byte = 0.005;
// A store seldom has its chunk to itself, and seldom fills it.
constexpr double recorded_for_a_byte = 3;

// Allocating, freeing, and the kernel or the copy that uses it.
constexpr double tasks_for_storage = 3;
constexpr double stages_of_records = 4;

double bytes_in(Range range) { return static_cast<double>(range.size()); }

class MergeEstimate {
public:
    MergeEstimate(size_t members, double link, double activity) : busy_(members), link_(link), activity_(activity) {}

    void add(const Merge& merge) {
        for (size_t at = 0; at < busy_.size(); ++at) {
            const Merge::Copy& copy = merge.copies[at];
            if (copy.in_place) continue;
            busy_[at] += copying_a_byte * static_cast<double>(copy.inputs.size() + copy.outputs.size());
            costs_.tasks +=
                tasks_for_storage + static_cast<double>(copy.inputs.blocks().size() + copy.outputs.blocks().size());
        }
        for (const Merge::Part& part : merge.parts) {
            if (part.way == Merge::Part::Way::records) add_records(merge, part);
            else
                for (const Merge::Zone& zone : part.zones) add_tree(zone);
        }
    }

    MergeCosts total() {
        costs_.longest = std::ranges::max(busy_);
        return costs_;
    }

private:
    void add_tree(const Merge::Zone& zone) {
        const auto writers = static_cast<double>(zone.writers.size());
        const double levels = std::ceil(std::log(writers) / std::log(tree_arity));
        busy_[zone.owner] +=
            levels * std::min<double>(writers, tree_arity) * bytes_in(zone.bytes) * (1 / link_ + copying_a_byte);
        costs_.stages = std::max(costs_.stages, 2 * (levels + 1));
        costs_.tasks += 2 * writers + tasks_for_storage;
    }

    // A member's writes are taken to fall evenly on all that it may write.
    void add_records(const Merge& merge, const Merge::Part& part) {
        for (const Merge::Zone& zone : part.zones) {
            for (const uint32_t writer : zone.writers) {
                const Merge::Copy& copy = merge.copies[writer];
                const double share = std::min(recorded_for_a_byte * activity_ * copy.stored / bytes_in(copy.span), 1.0);
                const double recorded = share * bytes_in(zone.bytes);
                const double each = recording_a_byte + (writer != zone.owner ? 1 / link_ : 0);
                busy_[writer] +=
                    recorded * each +
                    bytes_in(zone.bytes) * (part.identity.value_or(0) != 0 ? filling_a_byte : searching_a_byte);
                busy_[zone.owner] += recorded * copying_a_byte;
            }
        }
        costs_.stages = std::max(costs_.stages, part.join ? 2 * stages_of_records : stages_of_records);
        for (const Merge::List& list : part.lists)
            costs_.tasks += list.writer == list.owner ? 2 * tasks_for_storage : 1;
    }

    std::vector<double> busy_;
    double link_;
    double activity_;
    MergeCosts costs_{.stages = 1};
};

}  // namespace

MergeCosts merge_costs(const Division& division, double link, double activity) {
    if (division.merges.empty()) return {};
    MergeEstimate estimate(division.merges.front().copies.size(), link, activity);
    for (const Merge& merge : division.merges) estimate.add(merge);
    return estimate.total();
}

uint64_t most_merged_bytes(const Merge& merge) {
    uint64_t bytes = 0;
    for (const Merge::Part& part : merge.parts) {
        for (const Merge::List& list : part.lists) bytes += list.received.size();
        for (const Merge::Zone& zone : part.zones)
            if (part.lists.empty()) bytes += (zone.writers.size() - 1) * zone.bytes.size();
    }
    return bytes;
}

}  // namespace flotilla::partition
