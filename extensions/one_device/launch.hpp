// A launch on the one device, from when it is enqueued until it has completed.
#pragma once
#include "extensions/one_device/chooser.hpp"
#include "extensions/one_device/members.hpp"
#include "extensions/one_device/split_check.hpp"

namespace flotilla::one_device {

// What the launches of one kernel share. It does not change, but for the chooser's state.
struct KernelOnMembers {
    std::vector<split::PieceCode> codes;  // the participants: those members that the program was built for
    split::Weights speeds;                // zero for those that add none
    std::shared_ptr<Chooser> chooser;

    DeviceId member(size_t participant) const { return codes[participant].original.build->device().id(); }
};

// It runs whole unless it is given a plan, or pieces and an outlook to choose one by.
class Launch : public Lowering {
public:
    // `analysis` is null if it has not ended.
    Launch(Members& members, std::shared_ptr<const KernelOnMembers> kernel, const api::KernelAnalysis* analysis,
           task::Launch whole)
        : members_(members), kernel_(std::move(kernel)), analysis_(analysis), whole_(std::move(whole)) {}

    const task::Launch& whole() const { return whole_; }

    std::string why_whole;
    bool stays_home = false;  // it runs on the first member, where the program's variables are
    std::optional<split::Pieces> pieces;
    std::optional<split::Plan> plan;
    std::optional<Chooser::Outlook> outlook;

    std::vector<Task> lower(Workspace& workspace) override;
    std::string completed(std::span<const KernelTime> kernels) override;

private:
    size_t usual_participant(const Planner& planner) const;
    // Narrows the launch, unless the usual member has all that it needs or is to get it.
    size_t best_participant(const Planner& planner);
    bool gathers(const Planner& planner);
    double traffic_of_whole(const Planner& planner, bool steady);
    void choose(const Planner& planner);
    task::Launch whole_on(size_t participant, task::Launch launch) const;
    std::vector<Task> split_tasks(const split::Plan& chosen, Workspace& workspace);

    Members& members_;
    std::shared_ptr<const KernelOnMembers> kernel_;
    const api::KernelAnalysis* analysis_;
    task::Launch whole_;
    std::optional<size_t> best_participant_;
    Chooser::Way way_ = Chooser::whole;
    double guess_ = 0;
    std::optional<SplitCheck> check_;
};

}  // namespace flotilla::one_device
