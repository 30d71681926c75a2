#include "analysis/frontend/function_survey.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/TypeLoc.h>

#include <set>

namespace flotilla::analysis {
namespace {

// The expressions of `__typeof__` in the types that a statement spells. Clang does not count them among its children.
std::set<const clang::Stmt*> typeof_operands(const clang::Stmt& statement) {
    std::set<const clang::Stmt*> operands;
    const auto add = [&](const clang::TypeSourceInfo* type) {
        if (type == nullptr) return;
        for (clang::TypeLoc part = type->getTypeLoc(); part; part = part.getNextTypeLoc())
            if (const auto of = part.getAs<clang::TypeOfExprTypeLoc>()) operands.insert(of.getUnderlyingExpr());
    };
    if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(&statement)) {
        for (const clang::Decl* each : declarations->decls()) {
            if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(each)) add(variable->getTypeSourceInfo());
            if (const auto* name = llvm::dyn_cast<clang::TypedefNameDecl>(each)) add(name->getTypeSourceInfo());
        }
    }
    if (const auto* cast = llvm::dyn_cast<clang::ExplicitCastExpr>(&statement)) add(cast->getTypeInfoAsWritten());
    if (const auto* literal = llvm::dyn_cast<clang::CompoundLiteralExpr>(&statement)) add(literal->getTypeSourceInfo());
    if (const auto* size = llvm::dyn_cast<clang::UnaryExprOrTypeTraitExpr>(&statement);
        size != nullptr && size->isArgumentType())
        add(size->getArgumentTypeInfo());
    return operands;
}

}  // namespace

void FunctionSurvey::HandleTranslationUnit(clang::ASTContext& tree) {
    tree_ = &tree;
    for (const clang::Decl* declaration : tree.getTranslationUnitDecl()->decls()) declare(*declaration);
}

size_t FunctionSurvey::offset_of(clang::SourceLocation location) {
    const auto [file, offset] = tree_->getSourceManager().getDecomposedSpellingLoc(location);
    if (file != tree_->getSourceManager().getMainFileID())
        obstacle_ = "a macro of the driver's declares or calls a function";
    return offset;
}

std::string FunctionSurvey::own_name_of(const clang::FunctionDecl* declaration) const {
    const bool is_own = declaration != nullptr && !declaration->isImplicit() &&
                        is_in_program(tree_->getSourceManager(), declaration->getLocation());
    return is_own ? linked_name_of(*declaration, unit_) : "";
}

void FunctionSurvey::declare(const clang::Decl& any) {
    if (const auto* variable = llvm::dyn_cast<clang::VarDecl>(&any)) return declare_variable(*variable);
    const auto* declaration = llvm::dyn_cast<clang::FunctionDecl>(&any);
    const std::string function = own_name_of(declaration);
    if (function.empty()) return;
    const clang::FunctionTypeLoc type = declaration->getFunctionTypeLoc();
    if (!type) return void(obstacle_ = text("{} is declared through a typedef", declaration->getNameAsString()));
    const size_t end = offset_of(type.getRParenLoc());
    const size_t start = declaration->param_empty() ? offset_of(type.getLParenLoc()) + 1 : end;
    lists_[start] = {function, true, declaration->param_empty(), end - start};
    declare_function(*declaration, function);
    if (!declaration->doesThisDeclarationHaveABody()) return;
    define(*declaration, function);
    walk(*declaration->getBody(), function);
}

void FunctionSurvey::walk(const clang::Stmt& body, const std::string& function) {
    for (std::vector<const clang::Stmt*> unseen{&body}; !unseen.empty();) {
        const clang::Stmt* statement = unseen.back();
        unseen.pop_back();
        if (statement == nullptr) continue;
        if (const auto* declarations = llvm::dyn_cast<clang::DeclStmt>(statement))
            for (const clang::Decl* inner : declarations->decls()) declare(*inner);
        const auto* call = llvm::dyn_cast<clang::CallExpr>(statement);
        const std::string callee = call != nullptr ? own_name_of(call->getDirectCallee()) : "";
        if (!callee.empty()) lists_[offset_of(call->getRParenLoc())] = {callee, false, call->getNumArgs() == 0};
        visit(*statement, function, callee);
        std::ranges::copy(typeof_operands(*statement), std::back_inserter(unseen));
        unseen.insert(unseen.end(), statement->child_begin(), statement->child_end());
    }
}

}  // namespace flotilla::analysis
