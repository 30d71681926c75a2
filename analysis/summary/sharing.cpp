#include "analysis/summary/sharing.hpp"

#include <algorithm>
#include <bit>

#include "analysis/summary/describe.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::analysis {

SharingText::SharingText(const KernelSummary& kernel, const Notation& notation, std::span<const AccessSite> sites)
    : kernel_(kernel), notation_(notation), sites_(sites), axes_(kernel.outline.nodes.size()) {
    for (NodeId id = 0; id < axes_.size(); ++id) {
        const Node& node = kernel.outline.nodes[id];
        const NodeId operands[] = {node.a, node.b, node.c};
        if (node.op == Op::index) axes_[id] = static_cast<uint8_t>(1U << node.number);
        for (int i = 0; i < operand_count(node.op); ++i) axes_[id] |= axes_[operands[i]];
    }
    for (const AccessSite& site : sites) used_axes_ |= axes_of(site);
}

uint8_t SharingText::axes_of(const AccessSite& site) const {
    uint8_t axes = axes_[site.access->offset];
    for (const NodeId id : site.access->pixel.coordinates) axes |= id != none ? axes_[id] : 0;
    // A guard tells work-items apart only where they store.
    for (const CodeBlock* block : site.blocks)
        if (site.access->effect == Effect::write && axes == 0) axes = axes_[block->condition];
    return axes;
}

std::string SharingText::line_of(const AccessSite& site) const { return describe(kernel_.places[site.access->place]); }

// Empty if nothing speaks against pieces that write different bytes.
std::string SharingText::of_writes(const AccessSite& site) const {
    const Access& access = *site.access;
    const bool scatters = notation_.depends_on(access, Op::unknown);
    if (access.effect == Effect::read || (access.effect == Effect::write && !scatters && axes_of(site) != 0)) return {};
    if (kernel_.arguments[access.argument].kind == ArgumentKind::image)
        return text("Not shared out where pieces may write the same pixels ({}): the launch then runs whole.",
                    line_of(site));
    if (kernel_.arguments[access.argument].idiom.kind == Idiom::Kind::list)
        return text("Shared out: appended ({}). Each piece fills a list of its own, whose entries move at each launch.",
                    line_of(site));
    return text("Shared out: merged where pieces {} the same bytes ({}). What they write there moves at each launch.",
                access.effect == Effect::write ? "may write" : "update", line_of(site));
}

// Empty unless its address depends on data, and an inspector follows those.
std::string SharingText::of_inspection(const AccessSite& site) const {
    if (!kernel_.inspector || !notation_.depends_on(*site.access, Op::unknown)) return {};
    const bool writes = site.access->effect != Effect::read;
    for (const Inspector::Probe& probe : kernel_.inspector->probes) {
        if (probe.argument != site.access->argument || probe.writes != writes) continue;
        std::string arrays;
        for (size_t array = 0; array < kernel_.inspector->index_arrays.size(); ++array)
            if ((probe.arrays >> array & 1) != 0)
                arrays += (arrays.empty() ? ", through " : " and ") +
                          kernel_.arguments[kernel_.inspector->index_arrays[array]].name;
        return text("Shared out: inspected{} ({}). Where that pays, {}; or else it is {}.", arrays, line_of(site),
                    writes ? "only the bytes where pieces meet are merged" : "only what several pieces read moves",
                    writes ? "merged" : "replicated");
    }
    return {};
}

std::string SharingText::of_cut(uint32_t argument, uint8_t axes) const {
    if (axes == 0) return "Shared out: replicated. Each member gets a copy of what is read, whenever that has changed.";
    std::string said = kernel_.arguments[argument].read
                           ? "Shared out: cut. Only what several pieces read moves, whenever that has changed."
                           : "Shared out: cut. Nothing moves until another member reads it.";
    if (const auto others = static_cast<uint8_t>(used_axes_ & ~axes); others != 0)
        said += text(" A cut along dimension {} would leave it {}.", std::bit_width(others) - 1,
                     kernel_.arguments[argument].written ? "merged" : "replicated");
    return said;
}

std::string SharingText::of(uint32_t argument) const {
    const AccessSite* first = nullptr;
    const AccessSite* gather = nullptr;
    uint8_t axes = 0;
    for (const AccessSite& site : sites_) {
        if (site.access->argument != argument) continue;
        if (std::string said = of_writes(site); !said.empty())
            return of_inspection(site).empty() ? said : of_inspection(site);
        if (first == nullptr) first = &site;
        if (gather == nullptr && notation_.depends_on(*site.access, Op::unknown)) gather = &site;
        axes |= axes_of(site);
    }
    if (gather == nullptr) return first != nullptr ? of_cut(argument, axes) : "";
    if (std::string said = of_inspection(*gather); !said.empty()) return said;
    return text(
        "Shared out: replicated, unless the launch's sizes bound the reads that depend on data ({}). Each member "
        "gets all of it, whenever it has changed.",
        line_of(*gather));
}

}  // namespace flotilla::analysis
