#include "analysis/summary/grid_stride.hpp"

#include "analysis/summary/values.hpp"

namespace flotilla::analysis {

namespace {

// A counter may pass its limit by about as much again.
constexpr Wide largest_stride_limit = (1 << 30) - (1 << 16);

// Visits each block with how many loops it lies in.
void for_each_block(const Outline& outline, const auto& visit) {
    std::vector<uint32_t> ends;
    for (uint32_t index = 0; index < outline.blocks.size(); ++index) {
        while (!ends.empty() && ends.back() <= index) ends.pop_back();
        visit(outline.blocks[index], ends.size());
        ends.push_back(outline.blocks[index].end);
    }
}

std::optional<Wide> stride_limit(const Outline& outline, const Launch& launch) {
    Domain domain;
    const std::array<Form, 3> indices{Form::unknown(), Form::unknown(), Form::unknown()};
    Values values(outline, launch, indices, domain);
    Wide most = launch.global[0];
    for_each_block(outline, [&](const CodeBlock& block, size_t depth) {
        if (depth != 1) return;
        const Loop& loop = outline.loops[block.loop];
        const Form limit = loop.complete && loop.tests.size() == 1
                               ? values.integer(loop.tests[0].limit, loop.tests[0].compares_signed)
                               : Form::unknown();
        most = std::max(most, limit.is_constant() ? limit.constant() : largest_stride_limit);
    });
    return most < largest_stride_limit ? std::optional(most) : std::nullopt;
}

}  // namespace

// Each element is taken for the first round of a work-item of its own.
std::optional<GridStride> grid_stride_of(const KernelSummary& kernel, const Launch& launch) {
    const Outline& outline = kernel.outline;
    const std::optional<Wide> limit = stride_limit(outline, launch);
    if (!limit || *limit <= launch.offset[0]) return std::nullopt;
    GridStride found{static_cast<uint64_t>(*limit - launch.offset[0])};
    Domain domain;
    const std::array<Form, 3> indices{domain.variable({0, found.elements - 1}, Domain::Kind::counted), 0, 0};
    Values values(outline, launch, indices, domain);
    for_each_block(outline, [&](const CodeBlock& block, size_t depth) {
        if (depth == 1) values.set_counter(block.loop, 0);
    });
    for_each_block(outline, [&](const CodeBlock& block, size_t depth) {
        for (const Access& access : block.accesses) {
            const bool plain =
                depth <= 1 && access.count == none && kernel.arguments[access.argument].kind == ArgumentKind::buffer;
            const Form offset = plain ? values.integer(access.offset, true) : Form::unknown();
            GridStride::Touch& touch =
                found.touches.emplace_back(GridStride::Touch{access.argument, access.effect != Effect::read});
            touch.anywhere = domain.is_opaque(offset) || !Domain::widest.contains(domain.range(offset));
            if (touch.anywhere) continue;
            touch.first = static_cast<int64_t>(offset.constant() + launch.arguments[access.argument].start);
            touch.size = access.size;
            touch.pitch = offset.size() == 0 ? 0 : offset.factor(0);
        }
    });
    return values.interrupted() ? std::nullopt : std::optional(std::move(found));
}

}  // namespace flotilla::analysis
