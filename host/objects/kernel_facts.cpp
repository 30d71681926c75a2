#include "host/objects/kernel_facts.hpp"

#include <set>

#include "analysis/summary/describe.hpp"
#include "host/objects/piece.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::api {
namespace {

constexpr size_t longest_quote = 160;

struct KnownFacts {
    std::mutex mutex;
    std::map<std::vector<uint64_t>, partition::KernelRef> by_key;
};

// Null unless the place can mean only one text.
const std::string* text_of(const Origin& origin, const std::string& file) {
    if (file.empty()) return origin.units.size() == 1 ? &origin.units.front().main.content : nullptr;
    const std::string* found = nullptr;
    for (const programs::Source& unit : origin.units) {
        for (const auto* texts : {&unit.headers, &unit.files}) {
            for (const programs::SourceText& each : *texts) {
                if (each.name != file && !each.name.ends_with("/" + file)) continue;
                if (found != nullptr && *found != each.content) return nullptr;
                found = &each.content;
            }
        }
    }
    return found;
}

std::string line_of(const Origin& origin, const analysis::Place& place) {
    const std::string* source = text_of(origin, place.file);
    if (source == nullptr || source->find("#line") != std::string::npos) return {};
    std::string_view rest = *source;
    for (uint32_t line = 1; line < place.line && !rest.empty(); ++line)
        rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
    const std::string_view line = trimmed(rest.substr(0, rest.find('\n')));
    return line.size() <= longest_quote ? std::string(line) : text("{} ...", line.substr(0, longest_quote));
}

bool may_wait(const analysis::KernelSummary& summary) {
    using enum analysis::ObstacleKind;
    const std::optional<analysis::Obstacle>& obstacle = summary.obstacle;
    return obstacle && (obstacle->kind == atomic || obstacle->kind == volatile_access || obstacle->kind == fence);
}

void add_analyses(partition::Kernel& kernel, const std::vector<KernelCode>& codes) {
    kernel.shiftable = true;
    const analysis::KernelSummary* copied = nullptr;
    for (const KernelCode& code : codes) {
        const KernelAnalysis& found = await_analysis(code);
        const analysis::KernelSummary* summary = found.summary;
        if (!kernel.obstacle) kernel.obstacle = why_unsplittable(found);
        // A variant would have program-scope variables of its own.
        kernel.shiftable = kernel.shiftable && summary != nullptr && summary->shiftable && found.takes_shifts() &&
                           !(summary->obstacle && summary->obstacle->kind == analysis::ObstacleKind::program_variable);
        if (summary == nullptr) continue;
        kernel.erratic = kernel.erratic || !std::ranges::all_of(summary->outline.loops, &analysis::Loop::complete);
        kernel.may_wait = kernel.may_wait || (kernel.erratic && may_wait(*summary));
        for (size_t i = kernel.argument_names.size(); i < summary->arguments.size(); ++i)
            kernel.argument_names.push_back(summary->arguments[i].name);
        if (!summary->traced) continue;
        if (copied != nullptr && !kernel.obstacle &&
            !std::ranges::equal(copied->arguments, summary->arguments, {}, &analysis::ArgumentSummary::idiom,
                                &analysis::ArgumentSummary::idiom))
            kernel.obstacle = partition::limit_of("the members' drivers compile its source differently");
        // The partitioner may outlive the build.
        const bool is_new = std::exchange(copied, summary) != summary;
        kernel.summaries.push_back(is_new ? std::make_shared<analysis::KernelSummary>(*summary)
                                          : kernel.summaries.back());
    }
    if (kernel.summaries.size() < codes.size()) kernel.summaries.clear();
    kernel.shiftable = kernel.shiftable && !kernel.summaries.empty();
    const auto inspects_alike = [&](const auto& summary) {
        const auto& first = kernel.summaries.front();
        return summary->inspector &&
               (summary == first || wire::encode(summary->inspector) == wire::encode(first->inspector));
    };
    kernel.inspectable =
        !kernel.obstacle && !kernel.summaries.empty() && std::ranges::all_of(kernel.summaries, inspects_alike);
    kernel.sees_groups =
        kernel.obstacle || std::ranges::any_of(kernel.summaries, &analysis::KernelSummary::sees_groups);
    kernel.regroupable =
        !kernel.sees_groups && (kernel.members.front().cpu || codes.front().facts().required_group[0] == 0);
}

partition::Kernel make_facts(const std::vector<KernelCode>& codes, partition::Members members, bool analysed) {
    const Build& first = *codes.front().build;
    partition::Kernel kernel{.name = codes.front().facts().name,
                             .members = std::move(members),
                             .largest_group = {UINT64_MAX, UINT64_MAX, UINT64_MAX},
                             .group_items = UINT64_MAX};
    for (const KernelCode& code : codes) {
        kernel.group_items = std::min(kernel.group_items, code.facts().group_size);
        for (size_t axis = 0; axis < 3; ++axis)
            kernel.largest_group[axis] =
                std::min(kernel.largest_group[axis], code.build->device().launch_limits().group[axis]);
    }
    if (analysed) add_analyses(kernel, codes);
    else kernel.obstacle = partition::limit_of("it was launched before its analysis had ended");
    // Variables that the driver does not know of may not be there at all, so such a program outlives its member.
    kernel.may_have_variables = kernel.members.size() > 1 && first.variables(analysed) != Variables::none;
    kernel.has_variables = kernel.may_have_variables && first.result().global_variable_size > 0;
    kernel.quote = [origin = std::weak_ptr(first.origin())](const analysis::Place& place) {
        const OriginRef source = origin.lock();
        return source ? line_of(*source, place) : std::string();
    };
    return kernel;
}

}  // namespace

partition::Member member_of(const Device& device) {
    const DeviceFacts& facts = device.facts();
    return {device.id(), facts.is_cpu(), std::max(facts.compute_units(), 1U),
            facts.native<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE)};
}

const partition::Members& members_of(const Device& one_device) {
    static const auto* const members = [&] {
        std::map<std::string, size_t> machines;
        std::vector<Device*> devices = one_device.members();
        for (const Device* device : devices) machines.emplace(device->facts().machine, machines.size());
        std::ranges::stable_sort(devices, {}, [&](const Device* device) { return machines[device->facts().machine]; });
        auto* made = new partition::Members;
        std::set<std::pair<std::string, std::string>> seen;
        for (const Device* device : devices) {
            const DeviceFacts& facts = device->facts();
            const bool is_new = seen.emplace(facts.machine, facts.hardware.identity).second;
            made->push_back(member_of(*device));
            made->back().adds_speed =
                facts.is_cpu() || is_new || session().one_device().split == control::SplitPolicy::always;
        }
        return made;
    }();
    return *members;
}

partition::KernelRef facts_of(const std::vector<KernelCode>& codes, partition::Members members, bool analysed) {
    std::vector<uint64_t> key{codes.front().index, uint64_t{analysed}};
    for (const KernelCode& code : codes)
        key.insert(key.end(), {number(code.build->id()), number(code.build->device().id())});
    auto& known = codes.front().build->attachments().attachment<KnownFacts>();
    const std::lock_guard lock(known.mutex);
    partition::KernelRef& facts = known.by_key[key];
    if (!facts) facts = std::make_shared<const partition::Kernel>(make_facts(codes, std::move(members), analysed));
    return facts;
}

partition::LimitRef why_unsplittable(const KernelAnalysis& analysis) {
    if (analysis.summary == nullptr) return partition::limit_of(analysis.no_summary);
    const std::optional<analysis::Obstacle>& obstacle = analysis.summary->obstacle;
    if (const auto& sum = analysis.summary->float_sum; !obstacle && sum && !session().one_device().merge_float_atomics)
        return partition::limit_of(text("{}; {}", analysis::why_float_sums_run_whole, analysis::remedy_for_float_sums),
                                   &*sum);
    if (!obstacle) return nullptr;
    return partition::limit_of(text("{}; {}", analysis::why(*obstacle), analysis::remedy(*obstacle)), &obstacle->place);
}

}  // namespace flotilla::api
