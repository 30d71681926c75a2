#include "host/objects/pointers.hpp"

#include "analysis/summary/describe.hpp"
#include "host/objects/piece.hpp"
#include "runtime/base/settings.hpp"

namespace flotilla::api {
namespace {

bool matches_addresses(const Device& device) {
    return std::ranges::all_of(device.members(),
                               [](const Device* member) { return member->facts().matches_addresses; });
}

void require_no_stray_pointer(const KernelCode& code, const Device& device) {
    const KernelAnalysis& analysis = await_analysis(code);
    if (analysis.summary != nullptr && !analysis.summary->stray_pointer) return;
    std::string reason = text("it was not analysed: {}", analysis.no_summary);
    if (analysis.summary != nullptr)
        reason =
            text("{} ({})", why(*analysis.summary->stray_pointer), describe(analysis.summary->stray_pointer->place));
    fail(CL_INVALID_OPERATION,
         "device {} has other addresses than the program, so it takes pointers only as arguments, and {} may follow "
         "or store one in memory: {}",
         number(device.id()), code.facts().name, reason);
}

}  // namespace

PointerSupport pointer_support(const Device& device) {
    static const bool off = settings::svm.is_any_of("off");
    static const bool as_arguments = settings::svm.is_any_of("arguments");
    if (off) return PointerSupport::none;
    if (matches_addresses(device)) return PointerSupport::matched;
    return as_arguments && device.facts().has_native_svm() ? PointerSupport::arguments : PointerSupport::none;
}

void require_pointers(const Device& device) {
    if (has_pointers(device)) return;
    const char* reason =
        "its addresses cannot be the program's; FLOTILLA_SVM=arguments lets kernels take pointers as "
        "arguments";
    if (!device.facts().has_native_svm()) reason = "its driver has none";
    if (settings::svm.is_any_of("off")) reason = "FLOTILLA_SVM is off";
    fail(CL_INVALID_OPERATION, "device {} has no SVM or USM: {}", number(device.id()), reason);
}

// Programs prefer fine-grained buffers, which cost page faults here, so only those get them that would natively.
cl_device_svm_capabilities svm_capabilities(const Device& device) {
    const PointerSupport support = pointer_support(device);
    if (support != PointerSupport::matched)
        return support == PointerSupport::none ? 0 : CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
    return device.facts().native<cl_bitfield>(CL_DEVICE_SVM_CAPABILITIES) &
           (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER);
}

ResidencySetId residency_set(const Context& context, cl_unified_shared_memory_type_intel type, const Device* device) {
    const auto owner = reinterpret_cast<uintptr_t>(&context);
    if (type == CL_MEM_TYPE_DEVICE_INTEL) return {owner, 2 + number(device->id())};
    return {owner, type == CL_MEM_TYPE_HOST_INTEL ? 0U : 1U};
}

std::shared_ptr<const IndirectAccess> indirect_access(const Kernel& kernel, const Device& device,
                                                      Submission& submission) {
    const ExecInfo& info = kernel.exec_info();
    if (info.empty() && !kernel.context().has_allocated_pointers()) return nullptr;
    const KernelCode& code = kernel.code_on(device);
    const PointerSupport support = pointer_support(device);
    const auto has_address = [](const std::shared_ptr<Root>& root) { return root->shape().address != 0; };
    if (support == PointerSupport::none && (!info.empty() || std::ranges::any_of(submission.roots, has_address)))
        require_pointers(device);
    if (support == PointerSupport::arguments) require_no_stray_pointer(code, device);
    if (info.empty() || !may_follow_pointers(await_analysis(code))) return nullptr;

    auto indirect = std::make_shared<IndirectAccess>();
    for (const auto* list : {&info.svm_pointers, &info.usm_pointers}) {
        for (const std::weak_ptr<Memory>& listed : *list) {
            // A program may free one that its kernel no longer follows.
            const std::shared_ptr<Memory> allocation = listed.lock();
            if (!allocation) continue;
            indirect->roots.push_back(allocation->root()->id());
            submission.roots.push_back(allocation->root());
        }
    }
    for (const cl_unified_shared_memory_type_intel type : info.indirect_types)
        indirect->sets.push_back(residency_set(kernel.context(), type, &device));
    submission.sets = indirect->sets;
    return indirect;
}

}  // namespace flotilla::api
