#include "host/objects/narrowing.hpp"

#include <set>

#include "analysis/summary/describe.hpp"
#include "host/planner/planner.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::api {
namespace {

constexpr uint64_t largest_unnarrowed = 4_KiB;
constexpr uint32_t checked_launches = 16;

struct Checks {
    std::mutex mutex;
    std::map<uint32_t, uint32_t> launches;           // by kernel
    std::set<std::pair<uint32_t, uint32_t>> warned;  // kernels and arguments
};

bool is_narrowed(const analysis::KernelSummary& summary, const Binding& binding) {
    return !binding.promised && binding.view.size() > largest_unnarrowed &&
           binding.argument < summary.arguments.size() &&
           summary.arguments[binding.argument].kind == analysis::ArgumentKind::buffer;
}

}  // namespace

bool can_narrow(const KernelAnalysis& analysis, const task::Launch& launch) {
    if (analysis.summary == nullptr || !analysis.summary->traced || session().checks_access()) return false;
    return std::ranges::any_of(launch.bindings,
                               [&](const Binding& each) { return is_narrowed(*analysis.summary, each); });
}

bool has_arguments(const Planner& planner, DeviceId device, const task::Launch& launch, bool alone) {
    return std::ranges::all_of(launch.bindings, [&](const Binding& binding) {
        const bool writes = !binding.accesses.may_write.empty();
        if (writes && planner.storage().root(binding.root).shape.host_copy) return false;
        return binding.promised || (!writes && binding.accesses.may_read.empty()) ||
               planner.lies_on(binding.root, binding.view, device, writes && !alone);
    });
}

void narrow(task::Launch& launch, LaunchShape& shape) {
    const std::vector<Accesses>& accesses = shape.whole().accesses;
    for (size_t i = 0; i < launch.bindings.size(); ++i)
        if (is_narrowed(shape.summary(), launch.bindings[i])) launch.bindings[i].accesses = accesses[i];
}

std::vector<Task> Narrowing::lower(Workspace& workspace) {
    if (!has_arguments(workspace.planner(), device_, launch_, alone_))
        narrow(launch_, *LaunchShape::of(code_, summary_, launch_));
    std::vector<Task> tasks;
    tasks.push_back({device_, std::move(launch_)});
    return tasks;
}

bool wants_check(const KernelCode& code) {
    auto& checks = code.build->attachments().attachment<Checks>();
    const std::lock_guard lock(checks.mutex);
    uint32_t& launches = checks.launches[code.index];
    return launches < checked_launches && ++launches > 0;
}

// What could not be bounded contradicts nothing: that is what promises are for.
void check_word(const KernelCode& code, const analysis::KernelSummary& summary, const Binding& given,
                const analysis::ArgumentFootprint& seen, std::string_view what) {
    const bool only_read = given.accesses.may_write.empty();
    const Region written = seen.unbounded_write && !only_read ? seen.must_write : seen.may_write;
    const Region stray_writes = written - given.accesses.may_write;
    const Region stray_reads = seen.unbounded_read ? Region() : seen.may_read - given.accesses.inputs();
    if (!summary.traced || (stray_writes.empty() && stray_reads.empty())) return;

    auto& checks = code.build->attachments().attachment<Checks>();
    const std::lock_guard lock(checks.mutex);
    if (!checks.warned.emplace(code.index, given.argument).second) return;
    const auto first = [&](const Region& region) { return region.hull().begin - given.view.begin; };
    const std::string finding =
        !stray_writes.empty() ? text("{} may write byte {}, which that does not allow", analysis::describe(*seen.write),
                                     first(stray_writes))
                              : text("it may read byte {}, whose content that does not bring", first(stray_reads));
    log(LogLevel::notice, "{} contradicts the {} for its argument {} ({}): {}. The {} holds, so results may be wrong.",
        summary.name, what, given.argument, summary.arguments[given.argument].name, finding, what);
}

void check_promises(const KernelCode& code, const KernelAnalysis& analysis, const task::Launch& launch) {
    if (analysis.summary == nullptr || std::ranges::none_of(launch.bindings, &Binding::promised) || !wants_check(code))
        return;
    const analysis::Footprint seen = LaunchShape::of(code, *analysis.summary, launch)->footprint({});
    for (size_t i = 0; i < launch.bindings.size(); ++i)
        if (launch.bindings[i].promised && launch.bindings[i].argument < analysis.summary->arguments.size())
            check_word(code, *analysis.summary, launch.bindings[i], seen.arguments[i], "promise");
}

}  // namespace flotilla::api
