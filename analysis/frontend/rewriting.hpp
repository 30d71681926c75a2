// What the rewritings of a flattened source share.
#pragma once
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/Expr.h>

#include "analysis/frontend/invocation.hpp"
#include "runtime/base/ranges.hpp"

namespace flotilla::analysis {

// Shows it the unit's tree.
void run_consumer(const Unit& unit, std::unique_ptr<clang::ASTConsumer> consumer);

// Clang declares `__builtin_memcpy` and the like as if the program had.
bool is_programs_own(const clang::ASTContext& tree, const clang::FunctionDecl& function);

// The same for all declarations of one function, in all units.
std::string linked_name_of(const clang::FunctionDecl& declaration, size_t unit);

// Its address would pass for an aligned one.
bool is_in_packed_record(const clang::ASTContext& tree, const clang::Expr* place);

// Where the text from one expression to another lies. Nothing if a macro has made a part of it.
std::optional<Range> text_range_of(const clang::ASTContext& tree, const clang::Expr& first, const clang::Expr& last);

// Behind the brace that opens a function's body.
size_t first_place_for_code(llvm::StringRef flat, size_t brace);

// A beginning for names that none of the texts has.
std::string unused_prefix(std::string_view stem, const std::vector<std::string_view>& texts);
// In place of each `@`.
std::string with_prefix(std::string_view added, const std::string& prefix);

// By offset: how much is replaced, and by what.
using TextChanges = std::multimap<size_t, std::pair<size_t, std::string>>;
// The prelude and the changes get the prefix.
std::string rewritten(const std::string& flat, const std::string& prelude, const TextChanges& changes,
                      const std::string& prefix);

}  // namespace flotilla::analysis
