#include "host/objects/launch_shape.hpp"

#include <cstring>

namespace flotilla::api {
namespace {

constexpr size_t shapes_kept = 8;

struct RecentShapes {
    std::mutex mutex;
    std::map<uint32_t, std::vector<std::shared_ptr<LaunchShape>>> by_kernel;  // the latest used first
};

uint64_t start_of(const KernelCall& call, const Binding& binding) {
    return binding.argument < call.arguments.size() ? std::get<arg::Memory>(call.arguments[binding.argument]).start : 0;
}

LaunchShape::Key key_of(const analysis::KernelSummary& summary, const task::Launch& launch) {
    const KernelCall& call = launch.call;
    LaunchShape::Key key{call.dimensions};
    for (uint32_t axis = 0; axis < call.dimensions; ++axis)
        key.insert(key.end(), {call.offset[axis], call.global[axis], call.local[axis]});
    for (size_t i = 0; i < summary.arguments.size(); ++i) {
        const auto* value = std::get_if<arg::Value>(&call.arguments[i]);
        if (value == nullptr || !summary.arguments[i].decides) continue;
        key.push_back(value->bytes.size());
        const size_t end = key.size();
        key.resize(end + round_up(value->bytes.size(), 8) / 8);
        std::memcpy(key.data() + end, value->bytes.data(), value->bytes.size());
    }
    // Which arguments share a root counts, but not which root, so that a loop may swap its buffers.
    for (const Binding& binding : launch.bindings) {
        const auto first = std::ranges::find(launch.bindings, binding.root, &Binding::root);
        key.insert(key.end(), {uint64_t{first->argument} << 32 | binding.argument, binding.view.begin, binding.view.end,
                               start_of(call, binding)});
    }
    return key;
}

void close_small_gaps(Accesses& accesses) {
    accesses.may_read = without_small_gaps(accesses.may_read);
    if (accesses.may_write.contiguous()) return;
    accesses.may_write = without_small_gaps(accesses.may_write);
    if (accesses.may_write.contiguous() && !accesses.must_write.contiguous()) accesses.must_write = {};
}

}  // namespace

std::shared_ptr<LaunchShape> LaunchShape::of(const KernelCode& code, const analysis::KernelSummary& summary,
                                             const task::Launch& launch) {
    Key key = key_of(summary, launch);
    auto& recent = code.build->attachments().attachment<RecentShapes>();
    const std::lock_guard lock(recent.mutex);
    auto& shapes = recent.by_kernel[code.index];
    auto found = std::ranges::find_if(shapes, [&](const auto& shape) { return shape->key_ == key; });
    if (found == shapes.end()) {
        if (shapes.size() == shapes_kept) shapes.pop_back();
        found = shapes.insert(shapes.end(), std::make_shared<LaunchShape>(summary, launch, std::move(key)));
    }
    std::rotate(shapes.begin(), found, found + 1);
    return shapes.front();
}

LaunchShape::LaunchShape(const analysis::KernelSummary& summary, const task::Launch& launch, Key key)
    : summary_(summary), key_(std::move(key)), values_(summary.arguments.size()), arguments_(values_.size()) {
    const KernelCall& call = launch.call;
    for (size_t i = 0; i < values_.size(); ++i)
        if (const auto* value = std::get_if<arg::Value>(&call.arguments[i]); value && summary.arguments[i].decides)
            arguments_[i].value = values_[i] = Bytes(value->bytes.begin(), value->bytes.end());
    for (const Binding& binding : launch.bindings) {
        views_.push_back({binding.argument, binding.view});
        if (binding.argument >= arguments_.size()) continue;
        arguments_[binding.argument].size = binding.view.size();
        arguments_[binding.argument].start = start_of(call, binding);
    }
    launch_ = {call.dimensions, call.offset, call.global, call.local, arguments_};
}

analysis::Footprint LaunchShape::footprint(const analysis::Groups& groups) const {
    analysis::Footprint found = analysis::evaluate(summary_, launch_, groups);
    analysis::Footprint bound{.work = found.work};
    bound.arguments.reserve(views_.size());
    for (const auto& [argument, bytes] : views_) {
        analysis::ArgumentFootprint& moved = bound.arguments.emplace_back();
        if (argument < found.arguments.size()) moved = std::move(found.arguments[argument]);
        if (bytes.begin != 0) moved.shift(bytes.begin);
    }
    return bound;
}

const LaunchShape::Whole& LaunchShape::whole() {
    std::call_once(evaluated_, [&] {
        const analysis::Footprint all = footprint({});
        whole_.work = all.work;
        for (const analysis::ArgumentFootprint& argument : all.arguments)
            close_small_gaps(whole_.accesses.emplace_back(accesses_of(argument)));
    });
    return whole_;
}

Accesses accesses_of(const analysis::ArgumentFootprint& footprint) {
    Accesses accesses{footprint.may_read, footprint.may_write, footprint.must_write};
    for (const analysis::AtomicUpdate& update : footprint.atomics) {
        accesses.may_read |= update.bytes;
        accesses.may_write |= update.bytes;
    }
    return accesses;
}

Region without_small_gaps(const Region& region) {
    if (region.empty() || region.contiguous()) return region;
    const Range all = region.hull();
    return region.size() >= all.size() - all.size() / 8 ? Region(all) : region;
}

}  // namespace flotilla::api
