#pragma once
#include <string>
#include <vector>

namespace flotilla::launcher {

using Row = std::vector<std::string>;

// Aligned columns, with control characters made harmless.
std::string format_table(const std::vector<Row>& rows, std::string_view indent = "");

// Text of another's making, safe to put on one line of a terminal.
std::string printable(std::string_view string);

}  // namespace flotilla::launcher
