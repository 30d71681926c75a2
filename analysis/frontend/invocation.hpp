// Runs Clang over a unit, in a file system that holds nothing but the unit's own texts.
#pragma once
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>

#include "analysis/frontend/frontend.hpp"

namespace flotilla::analysis {

// The macro that a name in the options defines or undefines, for each -D and -U.
std::vector<std::string> macros_of_options(const std::string& options);

enum class Builtins : uint8_t { declared, left_out };

// Throws Error with the first error. `unknown` gets the names that errors were about.
void run_clang(const Unit& unit, clang::FrontendAction& action, Builtins builtins = Builtins::declared,
               std::set<std::string>* unknown = nullptr);

// Whether this lies in the program's own text, and not in the options or among OpenCL's definitions.
bool is_in_program(const clang::SourceManager& sources, clang::SourceLocation location);

// Such as "line 3" or "line 3 of common.h".
std::string describe(const clang::SourceManager& sources, clang::SourceLocation location);

// The unit with `content` as its only text.
Unit with_content(const Unit& unit, std::string content);

}  // namespace flotilla::analysis
