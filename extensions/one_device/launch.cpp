#include "extensions/one_device/launch.hpp"

#include "extensions/split/fitting.hpp"
#include "host/objects/narrowing.hpp"

namespace flotilla::one_device {

size_t Launch::usual_participant(const Planner& planner) const {
    const DeviceId usual = members_.usual(planner);
    std::optional<size_t> first;
    for (size_t i = 0; i < kernel_->codes.size(); ++i) {
        if (kernel_->member(i) == usual) return i;
        if (!first && planner.available(kernel_->member(i))) first = i;
    }
    return first.value_or(0);
}

size_t Launch::best_participant(const Planner& planner) {
    if (best_participant_) return *best_participant_;
    // Changing the member would take all USM along.
    if (whole_.indirect && !whole_.indirect->sets.empty() && !stays_home) {
        size_t& first = best_participant_.emplace(0);
        while (first + 1 < kernel_->codes.size() && !planner.available(kernel_->member(first))) ++first;
        return first;
    }
    size_t& best = best_participant_.emplace(stays_home ? 0 : usual_participant(planner));
    if (api::has_arguments(planner, kernel_->member(best), whole_, !members_.are_several())) return best;
    if (analysis_ != nullptr && api::can_narrow(*analysis_, whole_) && !gathers(planner))
        api::narrow(whole_, *api::LaunchShape::of(kernel_->codes.front().original, *analysis_->summary, whole_));
    if (stays_home) return best;

    std::map<DeviceId, uint64_t> held;
    for (const Binding& binding : whole_.bindings)
        planner.visit_copies(binding.root, binding.accesses.may_read | binding.accesses.may_write,
                             [&](const Block& part, std::optional<DeviceId> member) {
                                 if (member) held[*member] += part.size();
                             });
    // Where all have about as much, changing the member gains nothing.
    uint64_t most = held[kernel_->member(best)] / 8 * 9;
    for (size_t i = 0; i < kernel_->codes.size(); ++i) {
        const auto found = held.find(kernel_->member(i));
        if (found == held.end() || found->second <= most || !planner.available(found->first)) continue;
        most = found->second;
        best = i;
    }
    return best;
}

// Short launches follow their bytes from member to member until that has cost as much as gathering them would. So it
// never costs more than twice what foresight would.
bool Launch::gathers(const Planner& planner) {
    if (!outlook || outlook->may_gain) return false;
    const auto machine = [&](DeviceId member) { return planner.storage().device(member).site.machine; };
    const double speed = planner.meter().speed(machine(members_.all().front()) != machine(members_.all().back()));
    if (++members_.scattered_launches < launches_worth_gathering(whole_.bindings, speed)) return false;
    members_.scattered_launches = 0;
    return true;
}

double Launch::traffic_of_whole(const Planner& planner, bool steady) {
    const DeviceId member = kernel_->member(best_participant(planner));
    Traffic traffic(planner);
    for (const Binding& binding : whole_.bindings) {
        traffic.read(member, binding.root, binding.accesses.inputs(), false);
        if (steady) traffic.write(member, binding.root, binding.accesses.may_write);
    }
    return traffic.time();
}

void Launch::choose(const Planner& planner) {
    Chooser::Options options{*pieces, kernel_->speeds, [&](bool steady) { return traffic_of_whole(planner, steady); }};
    size_t left = 0;
    for (size_t i = 0; i < options.speeds.size(); ++i) {
        if (!planner.available(kernel_->member(i))) options.speeds[i] = 0;
        if (options.speeds[i] > 0) ++left;
    }
    if (left < 2) return void(why_whole = "only one member is left");
    Chooser::Decision decision = kernel_->chooser->decide(options, *outlook, planner);
    if (decision.division) plan = {std::move(decision.division)};
    why_whole = std::move(decision.why_whole);
    way_ = decision.way;
    guess_ = decision.guess;
}

task::Launch Launch::whole_on(size_t participant, task::Launch launch) const {
    const api::KernelCode& code = kernel_->codes[participant].original;
    launch.call.program = code.build->id();
    launch.call.kernel = code.index;
    return launch;
}

std::vector<Task> Launch::split_tasks(const split::Plan& chosen, Workspace& workspace) {
    std::vector<Task> tasks = pieces->tasks(chosen, workspace);
    if (!api::session().one_device().check_split || workspace.pieces < 2) return tasks;
    const size_t participant = usual_participant(workspace.planner());
    if (!split::fits_whole(whole_.bindings, pieces->device(participant).facts())) return tasks;
    return check_.emplace().surround(std::move(tasks), whole_on(participant, pieces->whole()),
                                     kernel_->member(participant), workspace);
}

std::vector<Task> Launch::lower(Workspace& workspace) {
    const Planner& planner = workspace.planner();
    if (outlook) guess_ = outlook->guess;
    if (plan) {
        const auto is_lost = [&](const split::Cut::Piece& piece) {
            return !planner.available(kernel_->member(piece.participant));
        };
        std::string lack =
            std::ranges::any_of(plan->division->cut.pieces, is_lost) ? "a member was lost" : pieces->lacks(*plan);
        if (!lack.empty()) {
            require(split::fits_whole(whole_.bindings, pieces->device(0).facts()), CL_MEM_OBJECT_ALLOCATION_FAILURE,
                    "its arguments do not fit one member, and it cannot run in pieces: {}", lack);
            why_whole = std::move(lack);
            plan.reset();
        }
    } else if (pieces && outlook) {
        choose(planner);
    }
    if (!plan || plan->division->pieces.size() == 1) workspace.why_whole = why_whole;
    if (plan) {
        members_.scattered_launches = 0;
        return split_tasks(*plan, workspace);
    }

    const size_t participant = best_participant(planner);
    members_.use(kernel_->member(participant));
    std::vector<Task> tasks;
    tasks.push_back({kernel_->member(participant), whole_on(participant, std::move(whole_))});
    return tasks;
}

std::string Launch::completed(std::span<const KernelTime> kernels) {
    if (check_) return check_->difference(*analysis_->summary);
    if (outlook && outlook->timed && !kernels.empty())
        kernel_->chooser->record(way_, guess_, std::ranges::max(kernels, {}, &KernelTime::busy).busy);
    return {};
}

}  // namespace flotilla::one_device
