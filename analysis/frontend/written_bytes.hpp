// For the recording variant: passes the address of each write to global memory through a macro that marks its bytes.
// A mark says that a byte was written, so it must be exact.
#pragma once
#include <clang/AST/Expr.h>

#include <map>
#include <set>

#include "runtime/base/ranges.hpp"

namespace flotilla::analysis {

class WrittenBytes {
public:
    // `@global(step, first, size, index, p)` gives `p` moved by `index` steps of so many bytes, and marks `size` bytes
    // from `first` bytes after that. `@generic` is the same for the generic address space. They go into `insertions`,
    // by offset.
    WrittenBytes(const clang::ASTContext& tree, std::map<size_t, std::string>& insertions)
        : tree_(tree), insertions_(insertions) {}

    // Each statement is to be shown before those within it. Gives how it writes, if that cannot be marked.
    std::string visit(const clang::Stmt& statement);

    bool uses_generic() const { return uses_generic_; }

private:
    void mark_object(const clang::Expr& place);
    void mark_call(const clang::CallExpr& call);
    void mark_pointer(const clang::Expr& pointer);
    std::vector<Range> strip_lanes(const clang::Expr*& place);
    std::string opening(clang::QualType target, uint64_t step, Range bytes);
    void surround(const clang::Expr& value, const std::string& before, const std::string& after);
    Range bytes_of(clang::QualType type) const;

    const clang::ASTContext& tree_;
    std::map<size_t, std::string>& insertions_;
    std::set<std::tuple<size_t, size_t, std::string>> surrounded_;  // a macro may use its argument twice
    std::vector<Range> enclosing_;  // the latest text that was surrounded, and what encloses it
    std::string obstacle_;
    bool uses_generic_ = false;
};

}  // namespace flotilla::analysis
