#include "host/objects/piece_builds.hpp"

#include "host/objects/kernel_facts.hpp"
#include "host/objects/piece.hpp"
#include "host/partitioner/merge_kernels.hpp"
#include "runtime/base/threads.hpp"

namespace flotilla::api {
namespace {

// A library launches few of its many kernels.
constexpr size_t most_expected_inspectors = 3;

struct Inspectors {
    std::mutex mutex;
    std::map<uint32_t, std::shared_ptr<OwnProgram>> by_kernel;
};

struct Launched {
    std::atomic<bool> once = false;
};

struct Expectation {
    bool variant = false;
    bool merges = false;
    std::vector<std::shared_ptr<OwnProgram>> inspectors;

    void add(const KernelCode& code) {
        const KernelAnalysis& found = await_analysis(code);
        if (why_unsplittable(found)) return;
        const analysis::KernelSummary& summary = *found.summary;
        variant = variant || found.asked_axes != 0;
        if (summary.inspector && !summary.inspector->index_arrays.empty())
            inspectors.push_back(inspector_program(*code.build, code.index, *summary.inspector));
        for (const analysis::CodeBlock& block : summary.outline.blocks)
            for (const analysis::Access& access : block.accesses)
                merges = merges || access.effect > analysis::Effect::write;
    }
};

// What may never be needed is built only if the driver seems to have it in its cache, and no kernel runs yet.
void build_ahead(const std::vector<BuildRef>& builds) {
    Expectation expected;
    for (uint32_t index = 0; index < builds.front()->result().kernels.size(); ++index)
        expected.add({builds.front(), index});
    if (expected.variant)
        for (const CommandRef& built : request_variants(builds)) session().wait(built);
    if (!builds.back()->was_cached() || expected.inspectors.size() > most_expected_inspectors) return;
    std::vector<DeviceId> devices;
    for (const BuildRef& build : builds) devices.push_back(build->device().id());
    const auto build_if_idle = [&](OwnProgram& program) {
        if (!builds.front()->attachments().attachment<Launched>().once) program.build_on(devices, true);
    };
    for (const auto& inspector : expected.inspectors) build_if_idle(*inspector);
    if (expected.merges) build_if_idle(merging_program());
}

}  // namespace

// It is kept for the life of the process, since a context is only a list of devices.
OwnProgram& merging_program() {
    static const auto* const program =
        new auto(OwnProgram::of_source("the build of the kernels that merge", partition::merge_source, ""));
    return **program;
}

std::shared_ptr<OwnProgram> inspector_program(const Build& build, uint32_t kernel,
                                              const analysis::Inspector& inspector) {
    auto& inspectors = build.attachments().attachment<Inspectors>();
    const std::lock_guard lock(inspectors.mutex);
    std::shared_ptr<OwnProgram>& program = inspectors.by_kernel[kernel];
    if (!program)
        program = OwnProgram::of_source("the build of the kernel that inspects indices", inspector.source, "");
    return program;
}

void note_launch(const Build& build) { build.attachments().attachment<Launched>().once = true; }

void expect_pieces(const std::vector<BuildRef>& builds) {
    const auto is_executable = [](const BuildRef& build) { return build->is_executable(); };
    if (builds.empty() || !std::ranges::all_of(builds, is_executable) ||
        session().one_device().split == control::SplitPolicy::never)
        return;
    start_thread("flotilla-split", [builds] { build_ahead(builds); }).detach();
}

}  // namespace flotilla::api
