#include "analysis/sources/macros.hpp"

#include <algorithm>
#include <deque>
#include <utility>

namespace flotilla::programs {
namespace {

using Token = Macros::Token;
using Tokens = Macros::Tokens;
using Definitions = std::map<std::string, std::vector<Macros::Definition>>;

constexpr size_t most_readings = 256;
constexpr size_t most_expanded_bytes = 16'384;  // in one reading
constexpr size_t deepest_expansion = 64;

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

size_t token_size(std::string_view text) {
    if (text.starts_with("##")) return 2;
    if (text.starts_with("...")) return 3;
    if (text.front() == '"') return std::min(text.find('"', 1), text.size() - 1) + 1;
    return std::max<size_t>(1, std::find_if_not(text.begin(), text.end(), is_word_letter) - text.begin());
}

Tokens tokens_of(std::string_view text) {
    Tokens tokens;
    for (bool spaced = false; !text.empty() && !text.starts_with("//");) {
        const bool comment = text.starts_with("/*");
        const size_t size = comment ? std::min(text.find("*/", 2), text.size() - 2) + 2 : token_size(text);
        if (comment || std::isspace(static_cast<unsigned char>(text.front())) != 0) spaced = true;
        else if (text.front() != '\\')
            tokens.push_back({std::string(text.substr(0, size)), std::exchange(spaced, false)});
        text.remove_prefix(size);
    }
    return tokens;
}

std::string spelling_of(const Tokens& tokens) {
    std::string spelling;
    for (const Token& token : tokens) spelling += (token.spaced && !spelling.empty() ? " " : "") + token.text;
    return spelling;
}

// Expands tokens under one choice of definitions after another.
class Expander {
public:
    explicit Expander(const Definitions& definitions) : definitions_(definitions) {}

    Tokens expand(const Tokens& input, size_t depth = 0) {
        Tokens output;
        for (std::deque<Token> rest(input.begin(), input.end()); !rest.empty() && spend(rest.front().text.size());) {
            const Token name = std::move(rest.front());
            rest.pop_front();
            const Macros::Definition* macro = depth < deepest_expansion ? chosen(name.text) : nullptr;
            const auto opens = [&] { return !rest.empty() && rest.front().text == "("; };
            if (macro == nullptr || (macro->parameters && !opens())) {
                output.push_back(name);
                continue;
            }
            const Tokens body =
                substitute(*macro, macro->parameters ? take_arguments(*macro, rest) : Arguments(), depth);
            active_.insert(name.text);
            Tokens result = expand(body, depth + 1);
            active_.erase(name.text);
            if (result.empty()) continue;
            result.front().spaced = name.spaced;
            // It may end in the name of a macro whose arguments follow.
            if (opens() && result.back().text != name.text) {
                rest.push_front(result.back());
                result.pop_back();
            }
            output.insert(output.end(), result.begin(), result.end());
        }
        return output;
    }

    // False when all choices have been made.
    bool next_reading() {
        spent_ = 0;
        for (; !choices_.empty(); choices_.pop_back())
            if (++choices_.back().second <= definitions_.at(choices_.back().first).size()) return true;
        return false;
    }

private:
    using Arguments = std::map<std::string, Tokens>;

    bool spend(size_t bytes) { return (spent_ += bytes + 1) < most_expanded_bytes; }

    // The last choice for a name leaves it undefined.
    const Macros::Definition* chosen(const std::string& name) {
        const auto found = definitions_.find(name);
        if (found == definitions_.end() || active_.contains(name)) return nullptr;
        auto choice =
            std::find_if(choices_.begin(), choices_.end(), [&](const auto& each) { return each.first == name; });
        if (choice == choices_.end()) choice = choices_.insert(choice, {name, 0});
        return choice->second < found->second.size() ? &found->second[choice->second] : nullptr;
    }

    static Arguments take_arguments(const Macros::Definition& macro, std::deque<Token>& rest) {
        const std::vector<std::string>& names = *macro.parameters;
        Arguments arguments;
        for (const std::string& name : names) arguments[name] = {};
        size_t position = 0;
        for (int open = 0; !rest.empty();) {
            const Token token = std::move(rest.front());
            rest.pop_front();
            if (token.text == "(" && open++ == 0) continue;
            if (token.text == ")" && --open == 0) break;
            if (token.text == "," && open == 1 && position + 1 < names.size()) ++position;
            else if (!names.empty()) arguments[names[position]].push_back(token);
        }
        return arguments;
    }

    Tokens substitute(const Macros::Definition& macro, const Arguments& arguments, size_t depth) {
        const Tokens& body = macro.body;
        const auto is = [&](size_t at, std::string_view text) { return at < body.size() && body[at].text == text; };
        Tokens result;
        for (size_t at = 0; at < body.size(); ++at) {
            if (is(at, "#") || is(at, "##")) continue;
            const bool quoted = is(at - 1, "#"), pasted = is(at - 1, "##");
            const auto argument = arguments.find(body[at].text);
            Tokens part = argument == arguments.end() ? Tokens{body[at]} : argument->second;
            if (!spend(spelling_of(part).size())) break;
            if (quoted) part = {{'"' + spelling_of(part) + '"'}};
            else if (argument != arguments.end() && !pasted && !is(at + 1, "##")) part = expand(part, depth + 1);
            if (part.empty()) continue;
            part.front().spaced = body[at].spaced;
            const bool joins = pasted && !result.empty();
            if (joins) result.back().text += part.front().text;
            result.insert(result.end(), part.begin() + (joins ? 1 : 0), part.end());
        }
        return result;
    }

    const Definitions& definitions_;
    std::vector<std::pair<std::string, size_t>> choices_;  // in the order in which the names were met
    std::set<std::string> active_;
    size_t spent_ = 0;
};

}  // namespace

void Macros::add(const Tokens& directive) {
    if (directive.empty()) return;
    Definition definition;
    auto next = directive.begin() + 1;
    if (next != directive.end() && next->text == "(" && !next->spaced) {
        auto& parameters = definition.parameters.emplace();
        while (++next != directive.end() && next->text != ")")
            if (next->text != ",") parameters.push_back(next->text == "..." ? "__VA_ARGS__" : next->text);
        if (next != directive.end()) ++next;
    }
    definition.body.assign(next, directive.end());
    std::vector<Definition>& known = definitions_[directive.front().text];
    if (known.size() < most_readings && std::ranges::count(known, definition) == 0)
        known.push_back(std::move(definition));
}

// Drivers differ in whether they take quotes off.
void Macros::add_option(std::string_view definition) {
    std::string typed(definition);
    std::erase(typed, '\\');
    if (const size_t equals = typed.find('='); equals != std::string::npos) typed[equals] = ' ';
    else typed += " 1";
    add(tokens_of(typed));
    std::erase(typed, '"');
    add(tokens_of(typed));
}

void Macros::add_directives(std::string_view content) {
    constexpr std::string_view word = "define";
    for (size_t at = 1; (at = content.find(word, at)) != std::string_view::npos; at += word.size()) {
        const size_t before = content.find_last_not_of(" \t", at - 1);
        if (before == std::string_view::npos || content[before] != '#') continue;
        const std::string_view directive = rest_of_directive(content.substr(at + word.size()));
        add(tokens_of(directive));
        at += directive.size();
    }
}

std::set<std::string> Macros::header_names(std::string_view operand) const {
    const Tokens tokens = tokens_of(operand);
    Expander expander(definitions_);
    std::set<std::string> names;
    size_t readings = 0;
    do {
        const std::string name = spelling_of(expander.expand(tokens));
        const bool enclosed =
            (name.starts_with('"') && name.ends_with('"')) || (name.starts_with('<') && name.ends_with('>'));
        if (enclosed && name.size() > 2) names.insert(name);
    } while (++readings < most_readings && expander.next_reading());
    return names;
}

std::string_view rest_of_directive(std::string_view text) {
    for (size_t end = 0; (end = text.find('\n', end)) != std::string_view::npos; ++end) {
        const std::string_view line = text.substr(0, end);
        if (!line.ends_with('\\') && !line.ends_with("\\\r")) return line;
    }
    return text;
}

}  // namespace flotilla::programs
