// The planner's part that passes the small inputs of a loop's kernels through the memory of ranks. A rank forwards
// bytes from there at the cost of a message, where each way to or from a GPU costs a call of its driver and a wait.
#include "host/planner/planner.hpp"

namespace flotilla {

namespace {

constexpr size_t arity = 8;

}  // namespace

// A CPU device's bytes are in its rank's memory already, so only the tree gains anything there.
bool Planner::is_worth_relaying(const Operand& bytes, DeviceId device, size_t ranks) const {
    const size_t least = storage_.device(device).page != 0 ? 4 * arity : arity / 2;
    return ranks > least && !bytes.temporary && !storage_.root(bytes.root).shape.indivisible() && loops_.recurs();
}

// If its parts lie on many ranks, a tree brings them to the memory of the device's.
void Planner::gather(const Operand& input, DeviceId device) {
    if (storage_.device_count() <= arity / 2) return;
    std::vector<Directory::Source> sources;
    for (const Block& block : input.region.blocks())
        input.directory->find_sources(block, input.holder->site, input.holder, nullptr, sources);
    std::erase_if(sources, [&](const Directory::Source& source) {
        return source.holder == nullptr || source.holder->site.node == NodeId::application ||
               source.holder->site.node == input.holder->site.node;
    });
    if (!is_worth_relaying(input, device, sources.size())) return;
    std::map<NodeId, Operand> by_rank;
    for (const Directory::Source& source : sources)
        by_rank.try_emplace(source.holder->site.node, input.at(source.holder).with({}))
            .first->second.region.append(source.block);
    const auto is_large = [](const auto& part) { return part.second.region.size() > Mover::small_transfer; };
    if (!is_worth_relaying(input, device, by_rank.size()) || std::ranges::any_of(by_rank, is_large)) return;

    RootState& root = storage_.root(input.root);
    const auto join = [&](std::span<const Operand> parts, DeviceId at) {
        Operand all = input.with({});
        for (const Operand& part : parts)
            for (const Block& block : part.region.blocks()) all.region.append(block);
        all.holder = &storage_.relay_holder(root, at, all.region.hull());
        for (const Operand& part : parts) mover_.fetch(part.at(all.holder), part.holder);
        return all;
    };
    std::vector<Operand> level;
    level.reserve(by_rank.size());
    for (auto& [rank, part] : by_rank) level.push_back(std::move(part));
    while (level.size() > 2 * arity) {
        std::vector<Operand> above;
        for (size_t first = 0; first < level.size(); first += arity)
            above.push_back(join(std::span(level).subspan(first, std::min(arity, level.size() - first)),
                                 *device_at(level[first].holder->site.node, DeviceSlot::memory)));
        level = std::move(above);
    }
    join(level, device);
}

// For an input that all the kernels share. False if it is to go from device to device.
bool Planner::spread(std::span<const Kernel> kernels, size_t input) {
    const Operand& bytes = kernels.front().inputs[input];
    if (storage_.device(kernels.front().device).page != 0 || bytes.region.empty() ||
        bytes.region.size() > Mover::small_transfer ||
        !is_worth_relaying(bytes, kernels.front().device, kernels.size()))
        return false;
    // Bytes that lie on many ranks are gathered first.
    gather(bytes, kernels.front().device);
    RootState& root = storage_.root(bytes.root);
    std::vector<Holder*> memories;
    for (const Kernel& kernel : kernels) {
        if (bytes.directory->missing(bytes.region, *kernel.inputs[input].holder).empty()) continue;
        Holder* const parent = memories.empty() ? nullptr : memories[(memories.size() - 1) / arity];
        mover_.fetch(bytes.at(memories.emplace_back(&storage_.relay_holder(root, kernel.device, bytes.region.hull()))),
                     parent);
    }
    return true;
}

}  // namespace flotilla
