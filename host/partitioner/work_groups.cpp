#include "host/partitioner/work_groups.hpp"

namespace flotilla::partition {
namespace {

constexpr uint64_t most_items = 256;
constexpr uint64_t wanted_layers = 256;
constexpr int64_t least_row = 256;  // in bytes
// Smaller groups leave a device's lanes idle, which only heavy work-items make up for.
constexpr uint64_t least_light_items = 32;
constexpr double least_operations_in_a_group = 20'000;

// It divides the range, and has at most `items` and no more than `most` along any axis.
Size3 dividing_group(const Size3& global, Size3 most, uint64_t items) {
    Size3 local{};
    for (size_t axis = 0; axis < 3; ++axis) {
        uint64_t& divisor = local[axis] = std::clamp<uint64_t>(std::min(most[axis], items), 1, global[axis]);
        while (global[axis] % divisor != 0) --divisor;
        items /= divisor;
    }
    return local;
}

double items_of(const KernelCall& call) {
    return static_cast<double>(call.global[0]) * static_cast<double>(call.global[1]) *
           static_cast<double>(call.global[2]);
}

}  // namespace

Size3 group_for_queues(const Kernel& kernel, const KernelCall& call) {
    constexpr uint64_t layers_for_each = 32;
    Size3 most = kernel.largest_group;
    const uint32_t last = call.dimensions - 1;
    most[last] = std::min(most[last], call.global[last] / (layers_for_each * kernel.members.size()));
    return dividing_group(call.global, most, std::min(most_items, kernel.group_items));
}

bool has_few_items(const KernelCall& call) {
    return items_of(call) > 1 && items_of(call) < static_cast<double>(wanted_layers * least_light_items);
}

RowsAxis rows_axis_of(const Launch& launch, const Planner& planner) {
    if (launch.kernel().sees_groups) return std::nullopt;
    Launch by_items = launch;
    by_items.whole.call.local = {1, 1, 1};
    Shape shape(by_items, planner, false, Shape::key_of(by_items, planner));
    RowsAxis widest;
    int64_t stride = least_row - 1;
    for (uint32_t axis = shape.dimensions(); axis-- > 0;) {
        if (shape.tracks(axis).empty() || std::abs(shape.tracks(axis).front().stride) <= stride) continue;
        stride = std::abs(shape.tracks(axis).front().stride);
        widest = axis;
    }
    return widest;
}

Size3 group_for_one_device(const Kernel& kernel, const KernelCall& call, RowsAxis rows,
                           const std::function<double()>& operations) {
    Size3 most = kernel.largest_group;
    uint64_t items = std::min(most_items, kernel.group_items);
    const uint32_t outer = std::min(rows.value_or(2), call.dimensions - 1);
    // A CPU has no use for work-items side by side if each has a row of its own.
    const bool needs_lanes = call.dimensions == 1 && !(rows && kernel.members.front().cpu);
    most[outer] =
        std::min(most[outer], std::max(call.global[outer] / wanted_layers, needs_lanes ? least_light_items : 1));
    if (has_few_items(call)) {
        const double enough = least_operations_in_a_group * items_of(call) / std::max(operations(), 1.0);
        const double wanted = std::max({enough, items_of(call) / wanted_layers, 1.0});
        if (wanted < least_light_items) items = std::min(items, static_cast<uint64_t>(wanted));
    }
    return dividing_group(call.global, most, items);
}

}  // namespace flotilla::partition
