#include "host/programs/piece_support.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <cstring>

#include "host/programs/build.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/threads.hpp"

namespace flotilla::api {
namespace {

// Findings may come from a file, and Clang may have read another program than the driver did.
bool describes(const analysis::KernelSummary& summary, const programs::KernelFacts& kernel) {
    const auto alike = [](const analysis::ArgumentSummary& found, const programs::ArgumentFacts& built) {
        if (built.kind == programs::ArgumentKind::image) return found.kind == analysis::ArgumentKind::image;
        return (found.kind == analysis::ArgumentKind::buffer) == (built.kind == programs::ArgumentKind::buffer);
    };
    return std::ranges::equal(summary.arguments, kernel.arguments, alike);
}

std::vector<uint32_t> buffer_arguments(const programs::KernelFacts& kernel, bool with_ledger) {
    std::vector<uint32_t> buffers;
    for (uint32_t i = 0; i < kernel.arguments.size(); ++i)
        if (kernel.arguments[i].kind == programs::ArgumentKind::buffer) buffers.push_back(i);
    if (with_ledger) buffers.push_back(static_cast<uint32_t>(kernel.arguments.size()));
    return buffers;
}

KernelAnalysis analysis_of(const programs::KernelFacts& kernel, const Analysis::Result& result) {
    const analysis::Findings& findings = result.findings;
    const auto without = [](const std::string& reason) { return KernelAnalysis{nullptr, reason, nullptr, reason}; };
    if (!findings.failure.empty()) return without(findings.failure);
    const analysis::KernelSummary* summary = result.summary.find(kernel.name);
    if (summary == nullptr || !describes(*summary, kernel))
        return without("Clang and the driver do not agree on the kernel's arguments");

    KernelAnalysis found{summary};
    const auto variant = std::ranges::find(findings.variant.kernels, kernel.name, &analysis::VariantKernel::name);
    if (variant == findings.variant.kernels.end() ||
        variant->pointers != buffer_arguments(kernel, variant->marking_arguments > 0)) {
        found.no_variant = "the program cannot be rewritten for splitting: " + findings.variant.failure;
        return found;
    }
    found.asked_axes = variant->asked_axes;
    if (variant->hidden == analysis::Hidden::no_room) found.no_variant = "the kernel has no room for another argument";
    else if (!variant->unmarked.empty())
        found.no_variant = variant->unmarked + ", which cannot be recorded for a merge";
    else found.variant = &*variant;
    return found;
}

// Intel's compilers choose a size of sub-groups for each kernel that they build, unless it requires one.
std::string sub_group_options(const Build& original, const analysis::VariantSource& variant) {
    const auto& info = original.device().facts().info;
    const auto listed = info.find(CL_DEVICE_SUB_GROUP_SIZES_INTEL);
    if (listed == info.end() || listed->second.size() < sizeof(size_t)) return {};
    std::vector<size_t> sizes(listed->second.size() / sizeof(size_t));
    std::memcpy(sizes.data(), listed->second.data(), sizes.size() * sizeof(size_t));
    std::string options;
    for (const analysis::VariantKernel& kernel : variant.kernels) {
        const std::optional<uint32_t> index = original.find_kernel(kernel.name);
        const uint64_t size = index ? original.result().kernels[*index].sub_group_size : 0;
        if (!kernel.sub_group_macro.empty() && std::ranges::count(sizes, size) > 0)
            options += text(" -D{}={}", kernel.sub_group_macro, size);
    }
    return options;
}

// Where a driver does not tell the size, its preferred multiple is the width that it compiled for.
bool have_same_sub_groups(const programs::KernelFacts& a, const programs::KernelFacts& b) {
    return a.sub_group_size == b.sub_group_size && (a.sub_group_size != 0 || a.group_multiple == b.group_multiple);
}

OriginRef variant_origin(const Build& build, const analysis::Findings& findings) {
    const Origin& original = *build.origin();
    const std::vector<std::string>& texts = findings.variant.units;
    if (texts.size() != original.units.size() || texts.empty()) return nullptr;
    const auto origin = std::make_shared<Origin>();
    origin->compiled_apart = original.compiled_apart;
    origin->link_options = original.link_options;
    for (size_t i = 0; i < texts.size(); ++i) {
        programs::Source& unit = origin->units.emplace_back();
        unit.main.content = texts[i];
        // The user has had the warnings, and without macros there may be new ones.
        unit.options = original.units[i].options + " -w" + sub_group_options(build, findings.variant);
    }
    return origin;
}

VariantCode variant_code(const programs::KernelFacts& kernel, const KernelAnalysis& analysis, const Build& variant) {
    const std::optional<uint32_t> index = variant.find_kernel(kernel.name);
    const size_t hidden = analysis.takes_shifts()                               ? 1 + analysis.variant->pointers.size()
                          : analysis.variant->hidden == analysis::Hidden::table ? 3
                                                                                : 1;
    if (!index || variant.result().kernels[*index].arguments.size() !=
                      kernel.arguments.size() + analysis.variant->marking_arguments + hidden)
        return {
            .failure =
                "the driver does not find the kernel in the copy of the program that Flotilla rewrote for splitting"};
    if (variant.result().kernels[*index].largest_group < kernel.largest_group)
        return {.failure = "rewritten for splitting, the kernel would take only smaller work-groups"};
    if (!analysis.variant->sub_group_macro.empty() && !have_same_sub_groups(kernel, variant.result().kernels[*index]))
        return {.failure =
                    "the driver gives the kernel's pieces another size of sub-groups: require one in the kernel"};
    return {variant.id(), *index, {}, variant.result().kernels[*index].required_group[0] != 0};
}

}  // namespace

bool PieceSupport::take_result() {
    const Analysis::Result* result = analysis_->if_ready();
    if (result == nullptr) return false;
    std::call_once(analysing_, [&] {
        for (const programs::KernelFacts& kernel : build_.result().kernels)
            kernels_.push_back(analysis_of(kernel, *result));
        analysed_.store(true, std::memory_order_release);
    });
    return true;
}

std::vector<CommandRef> PieceSupport::request_variants(const std::vector<BuildRef>& builds, Addressing addressing) {
    static std::mutex requests;
    std::vector<CommandRef> events;
    const std::lock_guard lock(requests);
    for (const BuildRef& build : builds) {
        PieceSupport& support = build->pieces(addressing);
        if (support.built_) continue;
        if (!support.requested_) {
            // Builds that are made together share their work.
            const CommandRef done = session().create_user_event();
            std::vector<BuildRef> alike;
            for (const BuildRef& other : builds) {
                if (other->pieces(addressing).analysis_ != support.analysis_ || other->pieces(addressing).requested_)
                    continue;
                other->pieces(addressing).requested_ = done;
                alike.push_back(other);
            }
            start_thread("flotilla-split", [alike, done, addressing] {
                build_variants(alike, addressing);
                // A failed event would also fail the later commands of the launch's queues.
                session().set_user_event(done, CL_COMPLETE);
            }).detach();
        }
        if (std::ranges::count(events, support.requested_) == 0) events.push_back(support.requested_);
    }
    return events;
}

void PieceSupport::build_variants(const std::vector<BuildRef>& originals, Addressing addressing) {
    Analysis& analysis = originals.front()->pieces(addressing).analysis();
    analysis.start(originals.front()->device());
    const Analysis::Result& result = analysis.wait();
    std::vector<const Device*> devices;
    for (const BuildRef& original : originals) devices.push_back(&original->device());
    const OriginRef origin = variant_origin(*originals.front(), result.findings);
    const std::vector<Attempt> attempts = origin ? build_on_survivors(origin, devices, originals.back()->was_cached())
                                                 : std::vector(devices.size(), Attempt{nullptr, "there is none"});
    for (size_t i = 0; i < attempts.size(); ++i) {
        const auto& [variant, failure] = attempts[i];
        if (!variant) log(LogLevel::debug, "a program's variant for pieces is not built: {}", failure);
        originals[i]->pieces(addressing).take_variant(variant, failure);
    }
}

void PieceSupport::take_variant(BuildRef variant, const std::string& failure) {
    variant_ = std::move(variant);
    take_result();
    for (size_t i = 0; i < kernels_.size(); ++i) {
        if (kernels_[i].variant == nullptr) variants_.push_back({.failure = kernels_[i].no_variant});
        else if (!variant_)
            variants_.push_back(
                {.failure = "the driver does not build the copy of the program that Flotilla rewrote for splitting: " +
                            failure});
        else variants_.push_back(variant_code(build_.result().kernels[i], kernels_[i], *variant_));
    }
    built_.store(true, std::memory_order_release);
}

}  // namespace flotilla::api
