#include "host/partitioner/split_check.hpp"

#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

task::Read read_into(Bytes& bytes, RootId root, Range view) {
    bytes.resize(view.size());
    return {{root, Box::of(view)}, Box::of(Range::sized(reinterpret_cast<uintptr_t>(bytes.data()), bytes.size()))};
}

}  // namespace

// It takes no footprint from the analysis, which is what it checks: every argument counts as read and written.
std::vector<Task> SplitCheck::surround(std::vector<Task> pieces, Task whole, Workspace& workspace) {
    const DeviceId member = whole.device;
    auto& launch = std::get<task::Launch>(whole.action);
    std::vector<Task> tasks;
    std::vector<Task> reads;
    std::map<RootId, RootId> copies;
    arguments_.reserve(launch.bindings.size());
    for (Binding& binding : launch.bindings) {
        RootId& copy = copies[binding.root];
        if (copy == RootId::none) copy = workspace.temporary_like(binding.root);
        const RootBox original{binding.root, Box::of(binding.view)};
        tasks.push_back({member, task::Copy{original, {copy, original.box}}});
        // Bytes that were never written must be the same for both.
        tasks.push_back({member, task::Copy{{copy, original.box}, original}});
        Results& argument = arguments_.emplace_back(Results{binding.argument});
        if (leeway_.is_list(arguments_.size() - 1))
            tasks.push_back({member, read_into(argument.before, copy, binding.view)});
        reads.push_back({member, read_into(argument.whole, copy, binding.view)});
        reads.push_back({member, read_into(argument.split, binding.root, binding.view)});
        binding = {binding.argument, copy, binding.view, Accesses::of(binding.view, Access::read_write)};
    }
    launch.call.muted = true;
    tasks.push_back(std::move(whole));
    std::ranges::move(pieces, std::back_inserter(tasks));
    std::ranges::move(reads, std::back_inserter(tasks));
    return tasks;
}

std::string SplitCheck::difference(const Kernel& kernel) {
    leeway_.excuse(arguments_);
    for (const Results& argument : arguments_) {
        const auto first = std::ranges::mismatch(argument.whole, argument.split).in1;
        if (first != argument.whole.end())
            return text("{} gives other bytes split than whole: argument {} ({}) differs first at byte {}", kernel.name,
                        argument.argument, kernel.argument_name(argument.argument), first - argument.whole.begin());
    }
    return {};
}

}  // namespace flotilla::partition
