#include "host/objects/launch_code.hpp"

#include "host/objects/kernel_facts.hpp"
#include "host/objects/piece.hpp"
#include "host/objects/piece_builds.hpp"
#include "host/programs/fixed_variant.hpp"

namespace flotilla::api {
namespace {

constexpr size_t codes_kept = 16;

struct RecentCodes {
    struct Entry {
        LaunchCode::Devices devices;
        bool analysed = false;
        std::shared_ptr<const LaunchCode> code;
    };
    std::mutex mutex;
    std::vector<Entry> entries;
};

Addressing addressing_of(const partition::Code::Needs& needs) {
    if (needs.layout == partition::Layout::packed)
        return needs.records ? Addressing::packed_recording : Addressing::packed;
    return needs.records ? Addressing::recording : Addressing::shifted;
}

std::shared_ptr<const LaunchCode> make_code(const Kernel& kernel, const LaunchCode::Devices& devices, bool analysed) {
    std::vector<KernelCode> codes;
    partition::Members members;
    if (devices.front()->is_composite()) {
        for (const partition::Member& member : members_of(*devices.front())) {
            const KernelCode* code = kernel.find_code(member.device);
            if (code == nullptr) continue;
            codes.push_back(*code);
            members.push_back(member);
        }
        members.front().adds_speed = true;
        for (const KernelCode& code : codes) note_launch(*code.build);
    } else {
        for (const Device* device : devices)
            members.push_back(member_of(codes.emplace_back(kernel.code_on(*device)).build->device()));
    }
    partition::KernelRef facts = facts_of(codes, std::move(members), analysed);
    return std::make_shared<const LaunchCode>(std::move(codes), std::move(facts));
}

}  // namespace

std::shared_ptr<const LaunchCode> LaunchCode::of(const Kernel& kernel, const Devices& devices, bool analysed) {
    auto& recent = kernel.attachments().attachment<RecentCodes>();
    const std::lock_guard lock(recent.mutex);
    for (const RecentCodes::Entry& entry : recent.entries)
        if (entry.analysed == analysed && entry.devices == devices) return entry.code;
    // There is one for each device that the kernel is launched on alone.
    if (recent.entries.size() >= codes_kept + session().devices().size()) recent.entries.clear();
    return recent.entries.emplace_back(RecentCodes::Entry{devices, analysed, make_code(kernel, devices, analysed)})
        .code;
}

LaunchCode::LaunchCode(std::vector<KernelCode> codes, partition::KernelRef facts)
    : codes_(std::move(codes)), facts_(std::move(facts)) {}

std::shared_ptr<const LaunchCode> LaunchCode::for_pieces_of(const KernelCall& whole) const {
    const auto lacks_variant = [&](const KernelCode& code) {
        const KernelAnalysis& analysis = *analysis_if_ready(code);
        return analysis.variant == nullptr && needs_variant(analysis, whole, 1 << (whole.dimensions - 1));
    };
    if (std::ranges::none_of(codes_, lacks_variant)) return shared_from_this();
    const auto copy = std::make_shared<LaunchCode>(codes_, facts_);
    copy->fixed_.resize(codes_.size());
    for (size_t i = 0; i < codes_.size(); ++i) {
        // Builds of one origin share a variant, so that the compiler runs once for them.
        const auto alike = [&](const KernelCode& code) { return code.build->origin() == codes_[i].build->origin(); };
        if (lacks_variant(codes_[i]))
            copy->fixed_[i] = fixed_variant(*std::ranges::find_if(codes_, alike)->build, whole);
    }
    return copy;
}

std::shared_ptr<OwnProgram> LaunchCode::inspector_program() const {
    return api::inspector_program(*codes_.front().build, codes_.front().index, *facts_->summaries.front()->inspector);
}

bool LaunchCode::takes_variant(uint32_t member, const KernelCall& whole, const Needs& needs) const {
    if (needs.layout != partition::Layout::whole || needs.cyclic || needs.records) return true;
    return (fixed_.empty() || !fixed_[member]) && needs_variant(*analysis_if_ready(codes_[member]), whole, needs.axes);
}

partition::Code::Readiness LaunchCode::readiness(uint32_t member, const KernelCall& whole, const Needs& needs) const {
    const DeviceId device = facts_->members[member].device;
    const auto of_own = [&](const OwnProgram& program, bool of_merger) {
        const OwnProgram::OnDevice* built = program.find(device);
        return built == nullptr ? Readiness{false} : Readiness{true, built->failure, of_merger};
    };
    if (needs.inspects) return of_own(*inspector_program(), false);
    Readiness found;
    if (takes_variant(member, whole, needs)) {
        const VariantCode* variant = variant_if_ready(codes_[member], addressing_of(needs));
        found = variant == nullptr ? Readiness{false} : Readiness{true, variant->failure, needs.records};
        if (needs.regroups && variant != nullptr && variant->requires_group)
            found.failure = "its pieces need smaller work-groups than its reqd_work_group_size";
    } else if (!fixed_.empty() && fixed_[member].value_or(nullptr)) {
        found = of_own(**fixed_[member], false);
    }
    return needs.merges && found.built && found.failure.empty() ? of_own(merging_program(), true) : found;
}

std::function<void()> LaunchCode::builder(const KernelCall& whole, const Needs& needs) const {
    const bool cached = std::ranges::any_of(codes_, [](const KernelCode& code) { return code.build->was_cached(); });
    if (needs.inspects) {
        std::vector<DeviceId> all;
        for (const partition::Member& member : facts_->members) all.push_back(member.device);
        return [program = inspector_program(), all, cached] { program->build_on(all, cached); };
    }
    std::vector<BuildRef> originals;
    std::vector<DeviceId> devices;
    std::map<std::shared_ptr<OwnProgram>, std::vector<DeviceId>> fixed;
    for (uint32_t member = 0; member < codes_.size(); ++member) {
        devices.push_back(facts_->members[member].device);
        if (takes_variant(member, whole, needs)) originals.push_back(codes_[member].build);
        else if (!fixed_.empty() && fixed_[member].value_or(nullptr)) fixed[*fixed_[member]].push_back(devices.back());
    }
    return [=] {
        const std::vector<CommandRef> variants = request_variants(originals, addressing_of(needs));
        if (needs.merges) merging_program().build_on(devices, cached);
        for (const auto& [program, its_devices] : fixed) program->build_on(its_devices, false);
        for (const CommandRef& built : variants) session().wait(built);
    };
}

KernelCall LaunchCode::whole(uint32_t member, KernelCall&& call) const {
    call.program = codes_[member].build->id();
    call.kernel = codes_[member].index;
    return std::move(call);
}

KernelCall LaunchCode::piece(uint32_t member, const KernelCall& whole, const analysis::Groups& groups,
                             const Needs& needs, const Memory& memory) const {
    const KernelCode& code = codes_[member];
    const Addressing addressing = addressing_of(needs);
    if (takes_variant(member, whole, needs)) {
        KernelCall call = needs.records ? with_marking(code, whole, addressing, memory.windows) : whole;
        return needs.layout == partition::Layout::packed
                   ? packed_piece_call(code, std::move(call), groups, memory.packings, addressing)
                   : variant_piece_call(code, std::move(call), groups, memory.shifts, addressing);
    }
    KernelCall call = piece_call(code, whole, groups);
    if (fixed_.empty() || !fixed_[member].value_or(nullptr)) return call;
    // The order of a program's kernels is the driver's choice.
    const Build& variant = *(*fixed_[member])->find(facts_->members[member].device)->build;
    const std::optional<uint32_t> index = variant.find_kernel(facts_->name);
    if (!index) fail(CL_INVALID_PROGRAM_EXECUTABLE, "the program's source no longer defines {}", facts_->name);
    call.program = variant.id();
    call.kernel = *index;
    return call;
}

KernelCall LaunchCode::merger(DeviceId device, std::string_view name) const {
    const Build& build = *merging_program().find(device)->build;
    const std::optional<uint32_t> index = build.find_kernel(name);
    if (!index) fail(CL_INVALID_PROGRAM_EXECUTABLE, "the driver does not find the kernel {}", name);
    return {build.id(), *index};
}

ProgramId LaunchCode::inspector(uint32_t member) const {
    return inspector_program()->find(facts_->members[member].device)->build->id();
}

}  // namespace flotilla::api
