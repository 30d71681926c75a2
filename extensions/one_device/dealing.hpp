// Gives uploads, fills, copies and the other commands that run no kernel to members.
#pragma once
#include "extensions/one_device/members.hpp"

namespace flotilla::one_device {

// Bytes stay with the members that have them, since the kernels that put them there will want them again. Bytes that
// nobody has are dealt in even blocks, as most kernels will be cut.
class Dealing : public Lowering {
public:
    // Takes over the submission's tasks or its lowering.
    Dealing(Members& members, Submission& submission)
        : members_(members), tasks_(std::move(submission.tasks)), inner_(std::move(submission.lowering)) {}

    std::vector<Task> lower(Workspace& workspace) override;
    std::string completed(std::span<const KernelTime> kernels) override {
        return inner_ ? inner_->completed(kernels) : std::string();
    }

private:
    Members& members_;
    std::vector<Task> tasks_;
    std::shared_ptr<Lowering> inner_;
};

}  // namespace flotilla::one_device
