#include "launcher/reports/table.hpp"

#include <algorithm>

namespace flotilla::launcher {

std::string format_table(const std::vector<Row>& rows, std::string_view indent) {
    std::vector<size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].size());
    }
    std::string table;
    for (const Row& row : rows) {
        table += indent;
        for (size_t column = 0; column < row.size(); ++column) {
            table += printable(row[column]);
            if (column + 1 < row.size()) table.append(widths[column] - row[column].size() + 2, ' ');
        }
        table += '\n';
    }
    return table;
}

std::string printable(std::string_view string) {
    std::string safe(string);
    std::replace_if(
        safe.begin(), safe.end(), [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
    return safe;
}

}  // namespace flotilla::launcher
