#include "extensions/collectives/collective.hpp"

#include <bit>
#include <tuple>

#include "host/api/geometry.hpp"
#include "host/api/properties.hpp"

namespace flotilla::api {
namespace {

// What a queue's reductions receive into, kept from one to the next. The planner orders the commands that share it.
class Scratch {
public:
    std::shared_ptr<Root> root(size_t member, uint64_t size) {
        const std::lock_guard lock(mutex_);
        std::shared_ptr<Root>& kept = roots_[{member, size}];
        if (!kept) kept = std::make_shared<Root>(session(), RootShape{size}, MirrorOptions{});
        return kept;
    }

private:
    std::mutex mutex_;
    std::map<std::pair<size_t, uint64_t>, std::shared_ptr<Root>> roots_;
};

}  // namespace

Collective::Collective(cl_uint count, const cl_command_queue* queues, const cl_properties* properties)
    : group_(count, queues) {
    read_no_properties(properties, CL_INVALID_PROPERTY);
    collectives::Tuning& tuning = team_.tuning;
    for (size_t i = 0; i < size(); ++i) {
        const Device& device = group_[i].device();
        team_.members.push_back({device.id(), device.facts().rank, device.facts().alignment});
        // Scratch storage takes no more than a sixteenth of a small device.
        const uint64_t affordable = std::bit_floor(device.facts().capacity / (16 * collectives::Tuning::scratch_slots));
        tuning.segment = std::clamp(affordable, tuning.small, tuning.segment);
    }
}

collectives::At Collective::take(const cl_buffer_at_flotilla* list, size_t index, size_t member, const Extent& extent) {
    require(list != nullptr, CL_INVALID_VALUE, "the list of {} is null",
            extent.role == Extent::source ? "sources" : "destinations");
    const Memory& buffer = buffer_on(group_[member], list[index].buffer);
    const Range range = buffer.range(list[index].offset, checked_product(extent.block_size, extent.blocks));
    const uint64_t element_size = combiner_ ? combiner_->element_size() : 1;
    require(range.begin % element_size == 0, CL_INVALID_VALUE,
            "the offset {} is not a multiple of an element's {} bytes", list[index].offset, element_size);

    const RootId root = buffer.root()->id();
    roots_.try_emplace(root, buffer.root());
    for (uint64_t i = 0; i < extent.blocks && !range.empty(); ++i)
        blocks_.push_back({root, Range::sized(range.begin + i * extent.block_size, extent.block_size),
                           extent.label + i * extent.label_step, extent.role == Extent::destination});
    return {root, range.begin};
}

std::vector<collectives::At> Collective::take_each(const cl_buffer_at_flotilla* list, Extent extent,
                                                   uint64_t label_step) {
    std::vector<collectives::At> each;
    for (size_t i = 0; i < size(); ++i, extent.label += label_step) each.push_back(take(list, i, i, extent));
    return each;
}

std::optional<NodeId> Collective::home_of(collectives::At at, uint64_t size) const {
    std::optional<NodeId> home;
    uint64_t most = 0;
    for (const collectives::Member& member : team_.members) {
        if (most == size) break;
        const uint64_t held =
            session().residency(*roots_.at(at.root), Range::sized(at.offset, size), {&member.device, 1});
        if (held <= most) continue;
        most = held;
        home = member.rank;
    }
    return home;
}

collectives::Reduction Collective::reduce_with(cl_uint type, cl_uint operation) {
    combiner_.emplace(type, operation);
    for (size_t i = 0; i < size(); ++i) combiner_->require_support(group_[i].device());
    lend_scratch();
    return {combiner_->element_size(), [this](DeviceId device, const collectives::Combination& combination) {
                return combiner_->call(device, combination);
            }};
}

void Collective::lend_scratch() {
    auto& scratch = group_[0].attachment<Scratch>();
    for (size_t i = 0; i < size(); ++i) {
        std::shared_ptr<Root> root = scratch.root(i, team_.tuning.scratch_size());
        team_.members[i].scratch = root->id();
        roots_[team_.members[i].scratch] = std::move(root);
    }
}

void Collective::refuse_overlaps() {
    const auto identity = [](const Block& block) {
        return std::tuple(block.root, block.range.begin, block.range.end, block.label);
    };
    // Of identical blocks a written one comes first, and stands for the rest.
    std::sort(blocks_.begin(), blocks_.end(), [&](const Block& a, const Block& b) {
        return std::pair(identity(a), !a.written) < std::pair(identity(b), !b.written);
    });
    const Block* previous = nullptr;
    uint64_t used_up_to = 0;
    uint64_t written_up_to = 0;
    for (const Block& block : blocks_) {
        if (previous != nullptr && identity(*previous) == identity(block)) continue;
        if (previous != nullptr && previous->root != block.root) used_up_to = written_up_to = 0;
        require(block.range.begin >= (block.written ? used_up_to : written_up_to), CL_MEM_COPY_OVERLAP,
                "a destination overlaps a source or another destination at byte {}, and is not in place",
                block.range.begin);
        used_up_to = std::max(used_up_to, block.range.end);
        if (block.written) written_up_to = block.range.end;
        previous = &block;
    }
}

void Collective::enqueue(cl_command_type type, std::string_view name, std::vector<Task>&& tasks, const Events& events) {
    refuse_overlaps();
    Submission submission{.tasks = std::move(tasks), .name = name};
    if (submission.tasks.empty()) submission.tasks.push_back({team_.members[0].device, task::Marker{}});
    if (combiner_) combiner_->supply_kernel(submission);
    for (const auto& [id, root] : roots_) submission.roots.push_back(root);
    group_.enqueue(type, std::move(submission), events);
}

}  // namespace flotilla::api
