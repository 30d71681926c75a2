#include "host/partitioner/site.hpp"

#include <bit>
#include <boost/container_hash/hash.hpp>

namespace flotilla::partition {
namespace {

constexpr size_t shapes_kept = 32;
// Once so many have not come again, the next will not either.
constexpr size_t shapes_kept_if_all_differ = 4;

}  // namespace

// Sizes count to within a factor of two, so that a loop whose launches shrink is still a loop. Which buffers they are
// does not count, so that one which swaps them or makes new ones is too.
uint64_t Site::signature_of(const Launch& launch) {
    size_t hash = boost::hash_value(&launch.kernel());
    const auto add = [&](uint64_t value) { boost::hash_combine(hash, value * 0x9E3779B97F4A7C15); };
    add(number(launch.target));
    if (launch.target != Launch::Target::one_device) return hash;
    const KernelCall& call = launch.whole.call;
    for (uint32_t axis = 0; axis < call.dimensions; ++axis)
        add(call.local[axis] << 8 | std::bit_width(call.global[axis] - 1));
    for (const Binding& binding : launch.whole.bindings) add(std::bit_width(binding.view.size()));
    return hash;
}

const ShapeRef& Site::shape_of(const Launch& launch, const Planner& planner, bool checks_access,
                               const PatternRef& pattern) {
    Shape::Key key = Shape::key_of(launch, planner);
    auto found = std::ranges::find_if(
        shapes, [&](const ShapeRef& shape) { return shape->key() == key && shape->pattern() == pattern; });
    if (found == shapes.end()) {
        // One is spared now and then, so that a long cycle of shapes is found in the end.
        const bool all_differ = new_shapes > 2 * shapes_kept && new_shapes % 1024 > 2 * shapes_kept;
        shapes.resize(std::min(shapes.size(), (all_differ ? shapes_kept_if_all_differ : shapes_kept) - 1));
        found = shapes.insert(shapes.end(),
                              std::make_shared<KnownShape>(launch, planner, checks_access, std::move(key), pattern));
    }
    std::rotate(shapes.begin(), found, found + 1);
    return shapes.front();
}

}  // namespace flotilla::partition
