#include "analysis/frontend/handles.hpp"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/SourceMgr.h>

#include "analysis/versions/llvm.hpp"
#include "runtime/base/error.hpp"

namespace flotilla::analysis {
namespace {

// Clang puts each parameter and variable in memory, so whatever has a handle has such an instruction.
bool has_handles([[maybe_unused]] const llvm::Module& module) {
#if LLVM_VERSION_MAJOR >= 17
    for (const llvm::Function& function : module)
        for (const llvm::Instruction& instruction : llvm::instructions(function))
            for (const llvm::Use& operand : instruction.operands())
                if (operand->getType()->isTargetExtTy()) return true;
#endif
    return false;
}

}  // namespace

// LLVM cannot change a type in place, so the module goes through its text. A string there has its quotes escaped.
std::unique_ptr<llvm::Module> with_handles_as_pointers(std::unique_ptr<llvm::Module> module) {
    if (!has_handles(*module)) return module;
    std::string printed;
    llvm::raw_string_ostream(printed) << *module;
    std::string changed;
    for (llvm::StringRef rest = printed; !rest.empty();) {
        const auto [before, handle] = rest.split("target(\"spirv.");
        changed += before;
        if (handle.empty()) break;
        changed += starts_with(handle, "Image") || starts_with(handle, "Pipe") ? "ptr addrspace(1)"
                   : starts_with(handle, "Sampler")                            ? "ptr addrspace(2)"
                                                                               : "ptr";
        rest = handle.split(')').second;
    }
    llvm::SMDiagnostic fault;
    module = llvm::parseAssemblyString(changed, fault, module->getContext());
    require(module != nullptr, CL_BUILD_PROGRAM_FAILURE, "the program casts an image, a sampler or an event");
    return module;
}

}  // namespace flotilla::analysis
