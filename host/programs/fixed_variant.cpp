#include "host/programs/fixed_variant.hpp"

#include <list>

#include "analysis/sources/source.hpp"

namespace flotilla::api {
namespace {

constexpr size_t most_fixed_variants = 32;

// What a variant has compiled in. The size is zero if the source never asks for it.
struct Compiled {
    uint32_t axis = 0;
    uint64_t offset = 0;
    uint64_t size = 0;

    bool operator==(const Compiled&) const = default;
};

struct FixedVariants {
    std::once_flag read;
    bool asks_for_size = false;
    bool asks_for_position = false;
    std::mutex mutex;
    std::list<std::pair<Compiled, std::shared_ptr<OwnProgram>>> latest_first;
};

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
std::string prelude_for(const Compiled& shape, size_t unit, bool partial_groups) {
    const std::string pattern = std::string(position_prelude) + (shape.size > 0 ? size_prelude : "");
    const std::string own = text("flotilla_unit{}_", unit);
    const char* const group_size = partial_groups ? "get_enqueued_local_size" : "get_local_size";
    const char* const declaration = "inline __attribute__((always_inline)) size_t";
    return text(fmt::runtime(pattern), fmt::arg("inline", declaration), fmt::arg("own", own),
                fmt::arg("axis", shape.axis), fmt::arg("offset", shape.offset), fmt::arg("size", shape.size),
                fmt::arg("group_size", group_size));
}

// Pasting can make any name.
bool may_call(const Origin& origin, std::initializer_list<std::string_view> functions) {
    const auto mentioned = [&](std::string_view name) { return origin.may_mention(name); };
    return mentioned("##") || std::any_of(functions.begin(), functions.end(), mentioned);
}

}  // namespace

std::shared_ptr<OwnProgram> fixed_variant(const Build& original, const KernelCall& whole) {
    auto& variants = original.attachments().attachment<FixedVariants>();
    std::call_once(variants.read, [&] {
        variants.asks_for_size = may_call(*original.origin(), {"get_global_size", "get_num_groups"});
        variants.asks_for_position =
            may_call(*original.origin(), {"get_global_offset", "get_group_id", "get_global_linear_id"});
    });
    if (!variants.asks_for_size && !variants.asks_for_position) return nullptr;
    const uint32_t axis = whole.dimensions - 1;
    const Compiled wanted{axis, variants.asks_for_position ? whole.offset[axis] : 0,
                          variants.asks_for_size ? whole.global[axis] : 0};

    const std::lock_guard lock(variants.mutex);
    auto& kept = variants.latest_first;
    auto found = std::ranges::find_if(kept, [&](const auto& each) { return each.first == wanted; });
    if (found == kept.end()) {
        const auto origin = std::make_shared<Origin>(*original.origin());
        for (size_t unit = 0; unit < origin->units.size(); ++unit)
            programs::prepend(origin->units[unit], prelude_for(wanted, unit, original.allows_partial_groups()));
        if (kept.size() == most_fixed_variants) kept.pop_back();
        found = kept.emplace(kept.end(), wanted, std::make_shared<OwnProgram>("the build for a split launch", origin));
    }
    kept.splice(kept.begin(), kept, found);
    return found->second;
}

}  // namespace flotilla::api
