// Runs Clang over a unit, in a file system that holds nothing but the unit's own texts.
#pragma once
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>

#include "analysis/frontend/frontend.hpp"
#include "analysis/frontend/prelude.hpp"

namespace flotilla::analysis {

// Throws Error with the first error. The names that errors were about count as assumed macros.
void run_clang(const Unit& unit, clang::FrontendAction& action, Builtins builtins = Builtins::declared,
               Assumptions* assumed = nullptr);

// Whether this lies in the program's own text, and not in the options or among OpenCL's definitions.
bool is_in_program(const clang::SourceManager& sources, clang::SourceLocation location);

// Such as "line 3" or "line 3 of common.h".
std::string describe(const clang::SourceManager& sources, clang::SourceLocation location);

// The unit with its flattened text.
Unit with_content(const Unit& unit, std::string content);

}  // namespace flotilla::analysis
