// Works out which file an `#include MACRO` may name. Only the driver knows which conditions hold, so every definition
// of a macro is tried.
#pragma once
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace flotilla::programs {

class Macros {
public:
    struct Token {
        std::string text;
        bool spaced = false;  // from the one before

        bool operator==(const Token&) const = default;
    };
    using Tokens = std::vector<Token>;
    struct Definition {
        std::optional<std::vector<std::string>> parameters;
        Tokens body;

        bool operator==(const Definition&) const = default;
    };

    // What follows -D.
    void add_option(std::string_view definition);
    // Every #define in a file.
    void add_directives(std::string_view content);

    // Each name with its quotes or angle brackets. The work is bounded, so a tangle of macros may give only some.
    std::set<std::string> header_names(std::string_view operand) const;

private:
    void add(const Tokens& directive);

    std::map<std::string, std::vector<Definition>> definitions_;
};

// The rest of the directive that `text` starts in, with its continued lines.
std::string_view rest_of_directive(std::string_view text);

}  // namespace flotilla::programs
