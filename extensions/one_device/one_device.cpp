// The one device's part at enqueue: it waits for what a launch needs, and settles all that must not wait for its turn.
#include "extensions/common/extensions.hpp"
#include "extensions/one_device/dealing.hpp"
#include "extensions/one_device/launch.hpp"
#include "extensions/one_device/notices.hpp"
#include "extensions/split/fitting.hpp"
#include "extensions/split/history.hpp"
#include "extensions/split/slices.hpp"
#include "host/objects/narrowing.hpp"
#include "host/objects/pointers.hpp"
#include "host/session/command_graph.hpp"
#include "runtime/base/threads.hpp"

namespace flotilla::one_device {
namespace {

using control::SplitPolicy;

// A launch of one work-group with less than this gains nothing from the analysis, and does not wait for it.
constexpr uint64_t least_analysed_bytes = 1_MiB;
// Shorter launches do not start a build.
constexpr double least_time_for_builds = 200_us;

// A program may make a new kernel object for each launch, so this stays with the build.
struct KernelState {
    Chooser chooser;
    std::atomic<bool> has_looked_ahead = false;
    std::atomic<bool> warned = false;
    std::mutex mutex;
    std::weak_ptr<Command> last;  // of the launches that may gain
    std::weak_ptr<Lane> last_lane;
};

struct BuildState {
    std::mutex mutex;
    std::map<uint32_t, std::shared_ptr<KernelState>> kernels;
    std::atomic<bool> expected = false;
};

struct KernelAttachment {
    std::once_flag made;
    std::shared_ptr<const KernelOnMembers> on_members;
    std::shared_ptr<KernelState> state;
    std::once_flag explained;
    std::string why_unsplittable;
};

const api::Device& device_of(const api::Kernel& kernel) { return *kernel.context().devices().front(); }

// It depends on neither the cut nor the number of members, so neither do the program's results.
Size3 choose_group(const api::KernelCode& code, const api::NdRange& range) {
    Size3 most = code.build->device().launch_limits().group;
    const uint32_t last = range.dimensions - 1;
    most[last] = std::min(most[last], std::max<uint64_t>(range.global[last] / 256, last == 0 ? 32 : 1));
    return split::dividing_group(range, most, std::min<uint64_t>(256, code.facts().group_size));
}

// The cut that merges least and has the most pieces.
split::Plan widest_plan(const split::Pieces& pieces, const split::Weights& weights) {
    const auto rank = [](const split::Division& division) {
        return std::tuple(division.mergeable, division.merges.empty(), division.pieces.size());
    };
    split::DivisionRef best;
    for (uint32_t axis = pieces.whole().call.dimensions; axis-- > 0;) {
        if (pieces.layers(axis) < 2) continue;
        split::Shares shares = split::apportion_by_position(pieces.layers(axis), weights);
        const split::DivisionRef division = pieces.divide(split::Cut::of(axis, shares));
        if (!best || rank(*division) > rank(*best)) best = division;
        if (rank(*best) == std::tuple(true, true, weights.size())) break;
    }
    return {best};
}

// One launch while it is enqueued.
class Enqueueing {
public:
    Enqueueing(Members& members, api::Queue& queue, const api::Kernel& kernel, KernelAttachment& attachment,
               Submission& submission)
        : members_(members),
          queue_(queue),
          kernel_(kernel),
          attachment_(attachment),
          on_members_(*attachment.on_members),
          state_(*attachment.state),
          code_(on_members_.codes.front().original),
          submission_(submission) {}

    void prepare(api::NdRange range, std::vector<Binding> bindings) {
        if (range.local[0] == 0) range.local = choose_group(code_, range);
        for (size_t axis = 0; axis < 3; ++axis) groups_ *= (range.global[axis] - 1) / range.local[axis] + 1;
        uint64_t bytes = 0;
        for (const Binding& binding : bindings) bytes += binding.view.size();
        const DeviceFacts& member = code_.build->device().facts();
        // Such a launch runs whole, and the planner tells whether all that it may reach fits.
        std::shared_ptr<const IndirectAccess> indirect = api::indirect_access(kernel_, queue_.device(), submission_);
        const bool fits = indirect || split::fits_whole(bindings, member);
        const bool tight =
            !indirect && (!fits || (bytes > member.capacity / 16 && api::session().crowded(on_members_.member(0))));
        analysis_ = api::analysis_if_ready(code_);
        if (analysis_ == nullptr &&
            (tight || (members_.are_several() && (groups_ > 1 || bytes >= least_analysed_bytes))))
            analysis_ = &api::await_analysis(code_);
        const bool stays_home = code_.build->variables(false) != api::Variables::none;

        task::Launch whole{api::kernel_call(kernel_, code_, range), std::move(bindings), std::move(indirect)};
        api::correct_declarations(analysis_, whole.call, submission_, whole.bindings);
        submission_.side_effects = api::has_side_effects(analysis_);
        if (analysis_ != nullptr) api::check_promises(code_, *analysis_, whole);
        submission_.lowering = launch_ =
            std::make_shared<Launch>(members_, attachment_.on_members, analysis_, std::move(whole));
        // Variables that the driver does not know of may not be there at all, so such a program outlives its member.
        launch_->stays_home = stays_home && (code_.build->result().global_variable_size > 0 ||
                                             api::session().available(on_members_.member(0)));
        launch_->why_whole = why_whole();

        if (tight && make_fit()) return;
        if (!fits)
            refuse_too_large(*launch_->pieces, kernel_, *analysis_,
                             groups_ > 1 ? launch_->why_whole : attachment_.why_unsplittable);
        if (!launch_->why_whole.empty()) return;
        if (!members_.are_several()) launch_->why_whole = "the members share one device, so splitting gains nothing";
        else if (api::session().one_device().split == SplitPolicy::always) split_always();
        else split_if_it_pays();
    }

    void enqueued(const CommandRef& command) {
        if (!launch_->outlook || !launch_->outlook->may_gain) return;
        const std::lock_guard lock(state_.mutex);
        state_.last = command;
        state_.last_lane = queue_.lane();
    }

private:
    // Empty if it may be split.
    std::string why_whole() {
        if (analysis_ != nullptr) {
            std::call_once(attachment_.explained,
                           [&] { attachment_.why_unsplittable = split::why_unsplittable(*analysis_); });
            const analysis::KernelSummary* summary = analysis_->summary;
            if (summary != nullptr && may_spin(*summary, groups_, queue_.device()) && !state_.warned.exchange(true))
                warn_of_spinning(*summary, groups_, queue_.device());
        }
        if (api::session().one_device().split == SplitPolicy::never) return "--split never";
        if (groups_ == 1) return "one work-group";
        if (launch_->whole().indirect) return "it may follow stored pointers into other allocations";
        return analysis_ != nullptr ? attachment_.why_unsplittable : std::string();
    }

    split::Pieces& pieces() {
        if (!launch_->pieces) launch_->pieces.emplace(on_members_.codes, launch_->whole(), submission_.roots);
        return *launch_->pieces;
    }

    split::Weights without_lost(split::Weights weights) const {
        if (!api::session().has_lost_ranks()) return weights;
        for (size_t i = 0; i < weights.size(); ++i)
            if (!api::session().available(on_members_.member(i))) weights[i] = 0;
        require(std::ranges::max(weights) > 0, status_lost, "every member of the device is lost");
        return weights;
    }

    void follow(split::Plan plan) {
        submission_.waits = pieces().prepare(plan);
        launch_->plan = std::move(plan);
    }

    // Where memory is short, it decides the cut.
    bool make_fit() {
        split::Weights weights;
        for (const split::PieceCode& code : on_members_.codes)
            weights.push_back(static_cast<double>(code.original.build->device().facts().capacity));
        weights = without_lost(std::move(weights));
        uint8_t axes = 0;
        for (uint32_t axis = 0; axis < 3 && launch_->why_whole.empty(); ++axis)
            if (pieces().layers(axis) > 1) axes |= 1U << axis;
        if (axes == 0) keep_only_holder(weights);
        std::optional<split::Plan> plan = split::fit(pieces(), weights, axes);
        if (plan) follow(*plan);
        return plan.has_value();
    }

    void keep_only_holder(split::Weights& weights) {
        if (!pieces().is_shiftable()) return;
        const auto shape = api::LaunchShape::of(code_, *analysis_->summary, launch_->whole());
        std::vector<uint64_t> held(weights.size());
        for (size_t binding = 0; binding < submission_.roots.size(); ++binding) {
            const Region inputs = shape->whole().accesses[binding].inputs();
            for (size_t i = 0; i < weights.size() && !inputs.empty(); ++i) {
                const DeviceId member = on_members_.member(i);
                held[i] += api::session().residency(*submission_.roots[binding], inputs.hull(), {&member, 1});
            }
        }
        for (size_t i = 0; i < weights.size(); ++i)
            if (weights[i] > 0) ++held[i];
        const auto best = std::ranges::max_element(held) - held.begin();
        std::fill(weights.begin(), weights.begin() + best, 0);
    }

    void split_always() {
        const split::Plan plan = widest_plan(pieces(), without_lost(split::Weights(on_members_.codes.size(), 1)));
        if (plan.division->mergeable) follow(plan);
        else launch_->why_whole = plan.division->overlap;
    }

    void split_if_it_pays() {
        const task::Launch& whole = launch_->whole();
        const Size3& global = whole.call.global;
        const Chooser::Outlook& outlook = launch_->outlook.emplace(
            state_.chooser.expect(global[0] * global[1] * global[2], is_erratic(*analysis_->summary), [&] {
                const analysis::Work& work = api::LaunchShape::of(code_, *analysis_->summary, whole)->whole().work;
                return compute_time(work, groups_, code_.build->device().facts());
            }));
        submission_.timed = submission_.observed = outlook.timed;
        if (!outlook.may_gain) return void(launch_->why_whole = too_short);
        pieces();

        if (outlook.time >= least_time_for_builds || state_.chooser.wants_merger()) {
            if (!state_.has_looked_ahead.exchange(true)) {
                const split::DivisionRef widest = widest_plan(pieces(), on_members_.speeds).division;
                if (widest->mergeable && !widest->merges.empty()) state_.chooser.want_merger();
            }
            std::vector<CommandRef> builds = pieces().prepare_any_cut(state_.chooser.wants_merger());
            if (!builds.empty() && state_.chooser.is_worth_waiting(outlook)) submission_.waits = std::move(builds);
        }
        std::unique_lock lock(state_.mutex);
        const CommandRef last = state_.last.lock();
        const bool same_queue = state_.last_lane.lock() == queue_.lane();
        lock.unlock();
        const auto shape = api::LaunchShape::of(code_, *analysis_->summary, whole);
        const auto& accesses = shape->whole().accesses;
        state_.chooser.sweep().note(whole.bindings, {accesses.data(), accesses.size()}, last && !last->complete());
        // Else a program that enqueues its whole loop at once would keep the first guess.
        if (outlook.learns && same_queue && queue_.in_order()) submission_.lowered_after = last;
    }

    Members& members_;
    api::Queue& queue_;
    const api::Kernel& kernel_;
    KernelAttachment& attachment_;
    const KernelOnMembers& on_members_;
    KernelState& state_;
    const api::KernelCode& code_;
    Submission& submission_;
    const api::KernelAnalysis* analysis_ = nullptr;
    uint64_t groups_ = 1;
    std::shared_ptr<Launch> launch_;
};

class OneDevice : public api::OneDevice {
public:
    void expect(const api::Kernel& kernel) override {
        const api::BuildRef& build = kernel.first_code().build;
        if (!members(device_of(kernel)).are_several() ||
            build->attachments().attachment<BuildState>().expected.exchange(true))
            return;
        std::vector<api::BuildRef> builds;
        for (const split::PieceCode& code : attachment_of(kernel).on_members->codes)
            builds.push_back(code.original.build);
        start_thread("flotilla-split", [builds] {
            for (uint32_t index = 0; index < builds.front()->result().kernels.size(); ++index) {
                const api::KernelAnalysis& analysis = api::await_analysis({builds.front(), index});
                if (analysis.asked_axes != 0 && !api::has_side_effects(&analysis))
                    return void(api::request_variants(builds));
            }
        }).detach();
    }

    void enqueue_launch(cl_command_type type, api::Queue& queue, const api::Kernel& kernel, api::NdRange range,
                        std::vector<Binding> bindings, Submission&& submission, const api::Events& events) override {
        Enqueueing launch(members(queue.device()), queue, kernel, attachment_of(kernel), submission);
        launch.prepare(range, std::move(bindings));
        launch.enqueued(queue.enqueue(type, std::move(submission), events));
    }

    void deal(const api::Queue& queue, Submission& submission) override {
        submission.lowering = std::make_shared<Dealing>(members(queue.device()), submission);
    }

private:
    Members& members(const api::Device& device) {
        std::call_once(known_, [&] { members_ = std::make_unique<Members>(device); });
        return *members_;
    }

    KernelAttachment& attachment_of(const api::Kernel& kernel) {
        auto& attachment = kernel.attachments().attachment<KernelAttachment>();
        std::call_once(attachment.made, [&] {
            auto made = std::make_shared<KernelOnMembers>();
            const Members& all = members(device_of(kernel));
            for (const DeviceId member : all.all()) {
                const api::KernelCode* code = kernel.find_code(member);
                if (code == nullptr) continue;
                made->codes.push_back({*code});
                const bool adds = all.adds_speed(member) || made->speeds.empty();
                made->speeds.push_back(adds ? split::nominal_speed(code->build->device().facts()) : 0);
            }
            const api::KernelCode& first = made->codes.front().original;
            auto& build = first.build->attachments().attachment<BuildState>();
            const std::lock_guard lock(build.mutex);
            std::shared_ptr<KernelState>& state = build.kernels[first.index];
            if (!state) state = std::make_shared<KernelState>();
            made->chooser = {state, &state->chooser};
            attachment.state = state;
            attachment.on_members = std::move(made);
        });
        return attachment;
    }

    std::once_flag known_;
    std::unique_ptr<Members> members_;
};

}  // namespace
}  // namespace flotilla::one_device

flotilla::api::OneDevice& flotilla::api::one_device_lowering() {
    static auto* const lowering = new one_device::OneDevice;
    return *lowering;
}
