// Gathers what a source needs from the application's file system, so that any rank can compile it.
#pragma once
#include <string_view>

#include "runtime/protocol/programs.hpp"

namespace flotilla::programs {

// Takes the -I options out, makes their folders absolute, and reads every file that it may include.
Source gather_source(std::string main, std::string_view options, std::vector<SourceText> headers);

// False only if the compiler cannot come across `name`: it is in no text or option, and no include is out of sight.
bool may_mention(const Source& source, std::string_view name);

// Puts `prelude` before the main text, whose lines keep their numbers.
void prepend(Source& source, std::string_view prelude);

}  // namespace flotilla::programs
