// What Clang reads before a program, so that it sees that as the driver does.
#pragma once
#include "analysis/client/protocol.hpp"

namespace flotilla::analysis {

enum class Builtins : uint8_t { declared, left_out };

std::string prelude_for(const Unit& unit, Builtins builtins);

// A query such as __has_builtin(x) becomes a macro, whose name is this, the query's and the operand.
inline constexpr std::string_view answer_prefix = "flotilla_answer";

// PoCL renames its built-in functions with macros that add this.
inline constexpr std::string_view renaming_prefix = "_cl_";

bool has_float_literals(const Unit& unit);

}  // namespace flotilla::analysis
