#include "analysis/sources/options.hpp"

#include <algorithm>
#include <cctype>

namespace flotilla::programs {
namespace {

constexpr std::string_view spaces = " \t\r\n\v\f";

// Adds the next word of `text` to `word`, and gives where that ends.
size_t read_word(std::string_view text, size_t at, std::string& word) {
    char quote = 0;
    bool keeps_quotes = false;  // as in -DLETTER='a'
    const size_t begin = std::min(text.find_first_not_of(spaces, at), text.size());
    for (at = begin; at < text.size() && (quote != 0 || spaces.find(text[at]) == std::string_view::npos); ++at) {
        const char letter = text[at];
        const char next = at + 1 < text.size() ? text[at + 1] : '\0';
        // An apostrophe within a word may be part of a folder's name.
        const bool may_open =
            (at == begin || word.ends_with('=') || word == "-D") && text.find('\'', at + 1) != std::string_view::npos;
        if (letter == '\\' && quote != '\'' && (next == '"' || next == (quote == 0 ? ' ' : '\\'))) {
            word += text[++at];
        } else if (quote == 0 && (letter == '"' || (letter == '\'' && may_open))) {
            quote = letter;
            keeps_quotes = letter == '\'' && word.ends_with('=');
            if (keeps_quotes) word += letter;
        } else if (quote != 0 && letter == quote) {
            quote = 0;
            if (keeps_quotes) word += letter;
        } else {
            word += letter;
        }
    }
    return at;
}

}  // namespace

std::string_view Option::macro() const {
    if (!word.starts_with("-D") && !word.starts_with("-U")) return {};
    const auto is_in_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    return {word.begin() + 2, std::find_if_not(word.begin() + 2, word.end(), is_in_name)};
}

std::vector<Option> split_options(std::string_view options) {
    std::vector<Option> all;
    while (options.find_first_not_of(spaces) != std::string_view::npos) {
        std::string word;
        size_t end = read_word(options, 0, word);
        if (word == "-D" || word == "-U" || word == "-I") end = read_word(options, end, word);
        all.push_back({options.substr(0, end), std::move(word)});
        options.remove_prefix(end);
    }
    return all;
}

std::string quoted_option(std::string_view word) {
    std::string quoted = "\"";
    for (const char letter : word) {
        if (letter == '"' || letter == '\\') quoted += '\\';
        quoted += letter;
    }
    return quoted + '"';
}

}  // namespace flotilla::programs
