// Taking text apart, and putting it together.
#pragma once
#include <string>
#include <vector>

namespace flotilla {

std::string_view trimmed(std::string_view string);
std::string lower_case(std::string_view string);
std::vector<std::string> split_at(std::string_view string, std::string_view separators);  // with no empty parts
std::string join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace flotilla
