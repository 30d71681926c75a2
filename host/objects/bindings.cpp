#include "host/objects/bindings.hpp"

#include "host/objects/pointers.hpp"
#include "runtime/base/settings.hpp"

namespace flotilla::api {
namespace {

// Drivers let kernels cast `const` away and write CL_MEM_READ_ONLY buffers, and programs do. The check is there to find
// such kernels.
bool trusts_declarations() {
    static const bool asked = settings::trust_const.enabled();
    return asked || session().checks_access();
}

Binding binding_of(uint32_t index, const Kernel::Parameter& parameter, const Memory& memory, bool trusts_flags) {
    const RootId root = memory.root()->id();
    if (parameter.promise)
        return {index, root, memory.view(), Accesses::of(parameter.promise->range, parameter.promise->access), true};
    const bool declared = parameter.only_read || (trusts_flags && (memory.flags() & CL_MEM_READ_ONLY) != 0);
    const bool is_constant = parameter.only_read && parameter.facts->info->address == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    const bool only_read = is_constant || (declared && (memory.image() || trusts_declarations()));
    return {index, root, memory.view(), Accesses::of(memory.view(), only_read ? Access::read : Access::read_write)};
}

// Null unless it is a memory object.
std::shared_ptr<Memory> checked_argument(const Kernel& kernel, uint32_t index, const Queue& queue) {
    const Kernel::Parameter& parameter = kernel.parameters()[index];
    require(parameter.set, CL_INVALID_KERNEL_ARGS, "argument {} of {} is not set", index, kernel.name());
    if (!std::holds_alternative<arg::Memory>(kernel.values()[index])) return nullptr;
    std::shared_ptr<Memory> memory = parameter.memory.lock();
    require(memory != nullptr, CL_INVALID_KERNEL_ARGS, "argument {} of {} has been released", index, kernel.name());
    if (memory->image()) image_on(queue, memory->handle());
    memory->require_aligned_for(queue.device());
    return memory;
}

}  // namespace

void check_arguments(const Kernel& kernel, const Queue& queue) {
    for (uint32_t index = 0; index < kernel.parameters().size(); ++index) checked_argument(kernel, index, queue);
}

std::vector<Binding> bind_arguments(const Kernel& kernel, const Queue& queue, std::vector<std::shared_ptr<Root>>& roots,
                                    bool trusts_flags) {
    const std::vector<Kernel::Parameter>& parameters = kernel.parameters();
    std::vector<Binding> bindings;
    bindings.reserve(parameters.size());
    roots.reserve(parameters.size());
    for (uint32_t index = 0; index < parameters.size(); ++index) {
        const std::shared_ptr<Memory> memory = checked_argument(kernel, index, queue);
        if (!memory) continue;
        bindings.push_back(binding_of(index, parameters[index], *memory, trusts_flags));
        roots.push_back(memory->root());
    }
    return bindings;
}

bool is_declared_read_only(const Kernel& kernel, uint32_t index) {
    const Kernel::Parameter& parameter = kernel.parameters()[index];
    const std::shared_ptr<Memory> memory = parameter.memory.lock();
    return !parameter.promise && (parameter.only_read || (memory && (memory->flags() & CL_MEM_READ_ONLY) != 0));
}

void correct_declarations(const KernelAnalysis* analysis, const KernelCall& call, const Submission& submission,
                          std::vector<Binding>& bindings) {
    const analysis::KernelSummary* summary = analysis != nullptr ? analysis->summary : nullptr;
    const bool untraced = analysis != nullptr && may_follow_pointers(*analysis);
    for (size_t i = 0; i < bindings.size(); ++i) {
        Binding& binding = bindings[i];
        if (binding.promised || binding.argument >= call.arguments.size() || submission.roots[i]->shape().image ||
            std::get<arg::Memory>(call.arguments[binding.argument]).buffer_image)
            continue;
        // A stored pointer may lead back into a `const` argument's SVM.
        const bool reachable = untraced && submission.roots[i]->shape().address != 0;
        if (!reachable && (session().checks_access() || (untraced && (summary == nullptr || trusts_declarations()))))
            continue;
        const analysis::ArgumentSummary* seen =
            summary != nullptr && !reachable ? &summary->arguments[binding.argument] : nullptr;
        if (seen == nullptr || seen->written) binding.accesses = Accesses::of(binding.view, Access::read_write);
        else binding.accesses = Accesses::of(seen->read ? binding.view : Range(), Access::read);
    }
}

}  // namespace flotilla::api
