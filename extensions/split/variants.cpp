#include "extensions/split/variants.hpp"

#include <algorithm>

#include "analysis/sources/source.hpp"
#include "runtime/base/threads.hpp"

namespace flotilla::split {
namespace {

constexpr size_t most_variants = 32;

// A piece is launched at its own offset, so its global ids are right as they are, and so is all of the other axes.
constexpr const char* position_prelude = R"(
{inline} {own}global_offset(uint axis) {{ return axis == {axis} ? (size_t){offset}UL : get_global_offset(axis); }}
{inline} {own}group_id(uint axis) {{
    if (axis != {axis}) return get_group_id(axis);
    return get_group_id({axis}) + (get_global_offset({axis}) - {own}global_offset({axis})) / {group_size}({axis});
}}
#if __OPENCL_C_VERSION__ >= 200
{inline} {own}global_linear_id(void) {{
    size_t id = 0;
    for (uint axis = {axis} + 1; axis-- > 0;)
        id = id * get_global_size(axis) + get_global_id(axis) - {own}global_offset(axis);
    return id;
}}
#undef get_global_linear_id
#define get_global_linear_id {own}global_linear_id
#endif
#undef get_global_offset
#define get_global_offset {own}global_offset
#undef get_group_id
#define get_group_id {own}group_id
)";

constexpr const char* size_prelude = R"(
{inline} {own}global_size(uint axis) {{ return axis == {axis} ? (size_t){size}UL : get_global_size(axis); }}
{inline} {own}num_groups(uint axis) {{
    return axis == {axis} ? ({own}global_size({axis}) - 1) / {group_size}({axis}) + 1 : get_num_groups(axis);
}}
#undef get_global_size
#define get_global_size {own}global_size
#undef get_num_groups
#define get_num_groups {own}num_groups
)";

// Each unit has names of its own, since some drivers give inline functions external linkage.
std::string prelude_for(const Variants::Shape& shape, size_t unit, bool partial_groups) {
    const std::string pattern = std::string(position_prelude) + (shape.size > 0 ? size_prelude : "");
    const std::string own = text("flotilla_unit{}_", unit);
    const char* const group_size = partial_groups ? "get_enqueued_local_size" : "get_local_size";
    const char* const declaration = "inline __attribute__((always_inline)) size_t";
    return text(fmt::runtime(pattern), fmt::arg("inline", declaration), fmt::arg("own", own),
                fmt::arg("axis", shape.axis), fmt::arg("offset", shape.offset), fmt::arg("size", shape.size),
                fmt::arg("group_size", group_size));
}

// Pasting can make any name.
bool may_call(const api::Origin& origin, std::initializer_list<std::string_view> functions) {
    const auto mentioned = [&](std::string_view name) { return origin.may_mention(name); };
    return mentioned("##") || std::any_of(functions.begin(), functions.end(), mentioned);
}

bool can_tell(const api::KernelAnalysis& analysis, uint32_t axis) { return (analysis.asked_axes >> axis & 1) != 0; }

bool runs_rewritten(const api::KernelCode& code) {
    const api::VariantCode* variant = api::variant_if_ready(code);
    return variant != nullptr && variant->failure.empty();
}

bool all_are_served(const std::vector<api::BuildRef>& originals, const Variants::Shape& shape) {
    for (const api::BuildRef& original : originals)
        for (uint32_t kernel = 0; kernel < original->result().kernels.size(); ++kernel)
            if (!is_served({original, kernel}, shape)) return false;
    return true;
}

bool analysis_serves(const std::vector<api::BuildRef>& originals, const Variants::Shape& shape) {
    for (const api::BuildRef& original : originals) original->pieces().analysis().wait();
    if (all_are_served(originals, shape)) return true;
    for (const CommandRef& built : api::request_variants(originals)) api::session().wait(built);
    return all_are_served(originals, shape);
}

std::vector<api::BuildRef> build_for_shape(const std::vector<api::BuildRef>& originals, const Variants::Shape& shape) {
    const api::Build& original = *originals.front();
    const auto origin = std::make_shared<api::Origin>(*original.origin());
    for (size_t unit = 0; unit < origin->units.size(); ++unit)
        programs::prepend(origin->units[unit], prelude_for(shape, unit, original.allows_partial_groups()));
    std::vector<const api::Device*> devices;
    devices.reserve(originals.size());
    for (const api::BuildRef& each : originals) devices.push_back(&each->device());
    return api::build_origin(origin, devices);
}

void build_variants(const std::vector<api::BuildRef>& originals, const Variants::Shape& shape,
                    const std::vector<std::shared_ptr<Variant>>& variants) {
    try {
        if (!analysis_serves(originals, shape)) {
            const std::vector<api::BuildRef> builds = build_for_shape(originals, shape);
            for (size_t i = 0; i < builds.size(); ++i) variants[i]->build = builds[i];
        }
    } catch (const std::exception& failure) {
        for (const std::shared_ptr<Variant>& variant : variants) {
            variant->reason = failure.what();
            variant->failed = true;
        }
    }
    // A failed event would also fail the later commands of the launch's queues, so the launch fails by itself.
    api::session().set_user_event(variants.front()->ready, CL_COMPLETE);
}

}  // namespace

bool PieceCode::runs(const KernelCall& whole, uint32_t axis) const {
    const api::KernelAnalysis* analysis = api::analysis_if_ready(original);
    return analysis != nullptr && (!api::needs_variant(*analysis, whole, 1 << axis) || runs_rewritten(original));
}

KernelCall PieceCode::call_for(const KernelCall& whole, uint32_t axis, const analysis::Groups& groups) const {
    const api::KernelAnalysis* analysis = api::analysis_if_ready(original);
    const bool as_it_is = analysis != nullptr && !api::needs_variant(*analysis, whole, 1 << axis);
    if (!as_it_is && runs_rewritten(original)) return api::variant_piece_call(original, whole, groups);

    KernelCall call = api::piece_call(original, whole, groups);
    if (as_it_is || !variant) return call;
    const std::string& name = original.facts().name;
    require(!variant->failed, CL_INVALID_PROGRAM_EXECUTABLE, "{} cannot be built for a split launch: {}", name,
            variant->reason);
    if (!variant->build) return call;
    // The order of a program's kernels is the driver's choice.
    const std::optional<uint32_t> index = variant->build->find_kernel(name);
    if (!index) fail(CL_INVALID_PROGRAM_EXECUTABLE, "the program's source no longer defines {}", name);
    call.program = variant->build->id();
    call.kernel = *index;
    return call;
}

Variants::Variants(const api::Origin& origin)
    : asks_for_size_(may_call(origin, {"get_global_size", "get_num_groups"})),
      asks_for_position_(may_call(origin, {"get_global_offset", "get_group_id", "get_global_linear_id"})) {}

std::optional<Variants::Shape> Variants::shape_of(const api::NdRange& range) const {
    if (!asks_for_size_ && !asks_for_position_) return std::nullopt;
    const uint32_t axis = range.dimensions - 1;
    return Shape{axis, asks_for_position_ ? range.offset[axis] : 0, asks_for_size_ ? range.global[axis] : 0};
}

VariantRef Variants::find(const Shape& shape) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(variants_.begin(), variants_.end(),
                                    [&](const auto& each) { return each.first == shape && !each.second->failed; });
    if (found == variants_.end()) return nullptr;
    variants_.splice(variants_.begin(), variants_, found);
    return found->second;
}

void Variants::keep(const Shape& shape, VariantRef variant) {
    const std::lock_guard lock(mutex_);
    variants_.emplace_front(shape, std::move(variant));
    if (variants_.size() > most_variants) variants_.pop_back();
}

bool is_served(const api::KernelCode& code, const Variants::Shape& shape) {
    const api::KernelAnalysis* analysis = api::analysis_if_ready(code);
    return analysis != nullptr && (!can_tell(*analysis, shape.axis) || runs_rewritten(code));
}

std::vector<VariantRef> start_variants(const std::vector<api::BuildRef>& originals, const Variants::Shape& shape) {
    const CommandRef ready = api::session().create_user_event();
    std::vector<std::shared_ptr<Variant>> variants(originals.size());
    for (std::shared_ptr<Variant>& variant : variants) {
        variant = std::make_shared<Variant>();
        variant->ready = ready;
    }
    start_thread("flotilla-split", [=] { build_variants(originals, shape, variants); }).detach();
    return {variants.begin(), variants.end()};
}

}  // namespace flotilla::split
