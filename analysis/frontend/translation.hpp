// For the packed variant: makes each access to global or constant memory go through the table of stretches.
//
// A kernel's pointers are replaced by made-up addresses, a window for each argument, so pointer arithmetic is left as
// it is. Only an access turns one into a real address.
#pragma once
#include <clang/AST/Expr.h>

#include "analysis/frontend/invocation.hpp"
#include "runtime/base/region.hpp"

namespace flotilla::analysis {

// Declares `struct @map` for so many pointers, and the functions whose names begin with `own`.
std::string translation_prelude(const std::string& head, const std::string& own, size_t pointers);

class Translation {
public:
    explicit Translation(const clang::ASTContext& tree) : tree_(tree) {}

    // Each statement is to be shown before those within it. True if it now needs `@map`.
    bool visit(const clang::Stmt& statement);

    const std::map<size_t, std::string>& insertions() const { return insertions_; }  // by offset
    const std::string& obstacle() const { return obstacle_; }

private:
    bool access(const clang::Expr& place);
    bool builtin_call(const clang::CallExpr& call, llvm::StringRef name);
    void wrap(const clang::Expr& first, const clang::Expr& last, const std::string& before, const char* after);

    const clang::ASTContext& tree_;
    std::set<std::tuple<size_t, size_t, std::string>> wrapped_;  // a macro may use its argument twice
    std::set<const clang::Stmt*> translated_first_;              // conversions to the generic address space
    std::vector<Range> around_;                                  // the last text that was wrapped, and what encloses it
    std::map<size_t, std::string> insertions_;
    std::string obstacle_;
};

}  // namespace flotilla::analysis
