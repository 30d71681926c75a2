#include "analysis/frontend/samplers.hpp"

#include <clang/AST/Expr.h>
#include <clang/Basic/SourceManager.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstrTypes.h>

namespace flotilla::analysis {

bool has_numbered_sampler(const clang::ASTContext& tree, const DriverAnswers& answers) {
    for (const auto& [name, expansion] : answers.macros)
        for (const char* family : {"CLK_ADDRESS_", "CLK_NORMALIZED_", "CLK_FILTER_"})
            if (name.starts_with(family)) return true;

    std::vector<std::pair<const clang::Stmt*, bool>> unseen;  // with whether it is a part of a sampler's value
    for (const clang::Decl* declaration : tree.getTranslationUnitDecl()->decls()) {
        const auto* variable = llvm::dyn_cast<clang::VarDecl>(declaration);
        unseen.emplace_back(variable != nullptr ? variable->getInit() : declaration->getBody(), false);
    }
    const clang::SourceManager& sources = tree.getSourceManager();
    while (!unseen.empty()) {
        const auto [statement, in_sampler] = unseen.back();
        unseen.pop_back();
        if (statement == nullptr) continue;
        if (in_sampler && statement->children().empty() &&
            !sources.isInSystemHeader(sources.getSpellingLoc(statement->getBeginLoc())))
            return true;
        if (const auto* block = llvm::dyn_cast<clang::BlockExpr>(statement))
            unseen.emplace_back(block->getBody(), false);
        const auto* cast = llvm::dyn_cast<clang::CastExpr>(statement);
        const bool makes_sampler = cast != nullptr && cast->getCastKind() == clang::CK_IntToOCLSampler;
        for (const clang::Stmt* child : statement->children()) unseen.emplace_back(child, in_sampler || makes_sampler);
    }
    return false;
}

void forget_samplers(llvm::Module& module) {
    llvm::Function* maker = module.getFunction("__translate_sampler_initializer");
    if (maker == nullptr) return;
    for (llvm::User* user : maker->users())
        if (auto* call = llvm::dyn_cast<llvm::CallBase>(user); call != nullptr && call->arg_size() == 1)
            call->setArgOperand(0, llvm::UndefValue::get(call->getArgOperand(0)->getType()));
}

}  // namespace flotilla::analysis
