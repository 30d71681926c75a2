// A kernel's builds on the devices of a launch, as the partitioner asks for them.
#pragma once
#include "host/objects/kernel.hpp"
#include "host/programs/own_program.hpp"

namespace flotilla::api {

class LaunchCode : public partition::Code, public std::enable_shared_from_this<LaunchCode> {
public:
    using Devices = Few<const Device*, 1>;

    // For the one device, on those of its members that the program was built for. With `analysed` it waits for the
    // analyses. Not under the session's lock.
    static std::shared_ptr<const LaunchCode> of(const Kernel& kernel, const Devices& devices, bool analysed);
    LaunchCode(std::vector<KernelCode> codes, partition::KernelRef facts);

    // The same, for an explicit split launch: with a fixed variant for each member that the analysis gives none for.
    std::shared_ptr<const LaunchCode> for_pieces_of(const KernelCall& whole) const;

    const std::vector<KernelCode>& codes() const { return codes_; }
    const partition::KernelRef& kernel() const override { return facts_; }
    Readiness readiness(uint32_t member, const KernelCall& whole, const Needs& needs) const override;
    std::function<void()> builder(const KernelCall& whole, const Needs& needs) const override;
    KernelCall whole(uint32_t member, KernelCall&& call) const override;
    KernelCall piece(uint32_t member, const KernelCall& whole, const analysis::Groups& groups, const Needs& needs,
                     const Memory& memory) const override;
    KernelCall merger(DeviceId device, std::string_view name) const override;
    ProgramId inspector(uint32_t member) const override;

private:
    std::shared_ptr<OwnProgram> inspector_program() const;
    bool takes_variant(uint32_t member, const KernelCall& whole, const Needs& needs) const;

    std::vector<KernelCode> codes_;
    partition::KernelRef facts_;
    // Empty, or for each member that the analysis has no variant for, the one that stands in. That is null where the
    // program serves as it is.
    std::vector<std::optional<std::shared_ptr<OwnProgram>>> fixed_;
};

}  // namespace flotilla::api
