#include "analysis/accesses/summarize.hpp"

#include <llvm/IR/Module.h>

#include "analysis/accesses/effects.hpp"
#include "analysis/accesses/grid_strides.hpp"
#include "analysis/accesses/idioms.hpp"
#include "analysis/accesses/images.hpp"
#include "analysis/accesses/inspectors.hpp"
#include "analysis/accesses/prepare.hpp"
#include "analysis/accesses/spir.hpp"
#include "analysis/accesses/translate.hpp"
#include "analysis/summary/deciders.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::analysis {

namespace {

llvm::StringRef argument_note(const llvm::Argument& argument, const char* kind) {
    const llvm::MDNode* notes = argument.getParent()->getMetadata(kind);
    if (notes == nullptr || argument.getArgNo() >= notes->getNumOperands()) return {};
    const auto* note = llvm::dyn_cast<llvm::MDString>(notes->getOperand(argument.getArgNo()));
    return note != nullptr ? note->getString() : llvm::StringRef();
}

// All that the kernel's declaration tells.
KernelSummary declaration_of(const llvm::Function& function) {
    KernelSummary kernel{.name = function.getName().str(), .place = place_of(function), .shiftable = true};
    for (const llvm::Argument& argument : function.args()) {
        ArgumentSummary& made = kernel.arguments.emplace_back();
        made.name = argument_note(argument, "kernel_arg_name");
        if (made.name.empty()) made.name = text("argument{}", argument.getArgNo());
        // Images, pipes and samplers are pointers too.
        const llvm::StringRef access = argument_note(argument, "kernel_arg_access_qual");
        const llvm::Type* type = argument.getType();
        const unsigned space = type->isPointerTy() ? type->getPointerAddressSpace() : 0;
        if (argument_note(argument, "kernel_arg_type_qual").contains("pipe")) {
            if (!kernel.obstacle) kernel.obstacle = {ObstacleKind::pipe, kernel.place, made.name};
        } else if (!access.empty() && access != "none") {
            made.kind = ArgumentKind::image;
            made.image = image_type_named(type_name_of(argument));
        } else if (type_name_of(argument) == "sampler_t") {
            made.kind = ArgumentKind::sampler;
        } else if (!type->isPointerTy() || argument.hasByValAttr()) {
            made.kind = ArgumentKind::value;
        } else if (space == global_space || space == constant_space) {
            made.kind = ArgumentKind::buffer;
        }
    }
    return kernel;
}

KernelSummary unproved(KernelSummary kernel) {
    kernel.stray_pointer = kernel.obstacle = {ObstacleKind::too_large, kernel.place};
    kernel.shiftable = kernel.traced = false;
    kernel.places = {kernel.place};
    kernel.outline.nodes = {{.op = Op::constant, .bits = 1, .number = 1}, {Op::unknown, 64}};
    CodeBlock all{.condition = 0, .end = 1, .work = {.operations = Preparation::largest_kernel}};
    for (uint32_t index = 0; index < kernel.arguments.size(); ++index) {
        ArgumentSummary& argument = kernel.arguments[index];
        if (argument.kind != ArgumentKind::buffer) continue;
        argument.read = argument.written = true;
        for (const Effect effect : {Effect::read, Effect::write})
            all.accesses.push_back({.argument = index, .effect = effect, .offset = 1, .size = 1});
    }
    kernel.outline.blocks = {all};
    return kernel;
}

// Local memory and structures that are passed by value are loaded from too.
void find_tables(KernelSummary& kernel) {
    for (Node& node : kernel.outline.nodes) {
        if (node.op != Op::unknown || node.c == 0) continue;
        ArgumentSummary& argument = kernel.arguments[node.c - 1];
        argument.looked_up = argument.kind == ArgumentKind::buffer;
        if (!argument.looked_up) node.c = 0;
    }
}

KernelSummary summarize_kernel(llvm::Function& function, Preparation& preparation) {
    KernelSummary declared = declaration_of(function);
    if (!preparation.prepare(function)) return unproved(declared);
    find_idioms(function, declared);
    for (const Branches branches : {Branches::followed, Branches::ignored}) {
        try {
            KernelSummary kernel = declared;
            Flow flow = translate(function, branches, kernel);
            solve_loops(flow);
            kernel.outline = make_outline(flow);
            find_deciders(kernel, flow.roots);
            find_tables(kernel);
            kernel.inspector = make_inspector(flow, kernel);
            kernel.strides_by_grid = branches == Branches::followed && strides_by_grid(function);
            return kernel;
        } catch (const TooComplex&) {
            continue;
        }
    }
    return unproved(declared);
}

}  // namespace

ProgramSummary summarize(llvm::Module& module) {
    const auto variable = llvm::find_if(module.globals(), [](const llvm::GlobalVariable& global) {
        return global.getAddressSpace() == global_space && !global.isConstant() && !global.use_empty();
    });
    ProgramSummary program{.has_program_variables = variable != module.global_end()};
    Preparation preparation;
    size_t in_inspectors = 0;
    for (llvm::Function& function : module) {
        if (function.isDeclaration() || function.getCallingConv() != llvm::CallingConv::SPIR_KERNEL) continue;
        KernelSummary& kernel = program.kernels.emplace_back(summarize_kernel(function, preparation));
        if (kernel.inspector && (in_inspectors += kernel.inspector->source.size()) > largest_summary / 4)
            kernel.inspector.reset();
        if (program.has_program_variables)
            kernel.obstacle = {ObstacleKind::program_variable, kernel.place, variable->getName().str()};
    }
    return program;
}

}  // namespace flotilla::analysis
