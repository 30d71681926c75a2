#include <clang/Lex/Lexer.h>

#include <algorithm>

#include "analysis/frontend/frontend.hpp"
#include "analysis/sources/options.hpp"
#include "analysis/versions/clang.hpp"

namespace flotilla::analysis {
namespace {

void scan_conditionals(const std::string& content, std::set<std::string>& names) {
    const clang::LangOptions language = [] {
        clang::LangOptions options;
        options.LineComment = 1;
        return options;
    }();
    clang::Lexer lexer({}, language, content.data(), content.data(), content.data() + content.size());
    enum class Place : uint8_t { code, after_hash, conditional } place = Place::code;
    clang::Token token{};
    for (lexer.LexFromRawLexer(token); token.isNot(clang::tok::eof); lexer.LexFromRawLexer(token)) {
        const llvm::StringRef word = token.is(clang::tok::raw_identifier) ? token.getRawIdentifier() : "";
        if (token.isAtStartOfLine()) place = token.is(clang::tok::hash) ? Place::after_hash : Place::code;
        else if (place == Place::after_hash)
            place = starts_with(word, "if") || starts_with(word, "elif") ? Place::conditional : Place::code;
        else if (place == Place::conditional && !word.empty() && !token.needsCleaning() && word != "defined" &&
                 word != "__LINE__" && word != "__COUNTER__")
            names.insert(word.str());
    }
}

// Whether it is reached or not. Asking for them all at once saves rounds.
std::set<std::string> names_in_conditionals(const programs::Source& source) {
    std::set<std::string> names;
    scan_conditionals(source.main.content, names);
    for (const programs::SourceText& header : source.headers) scan_conditionals(header.content, names);
    for (const programs::SourceText& file : source.files) scan_conditionals(file.content, names);
    return names;
}

// A macro with parameters is asked for with made-up arguments, which show its body unless that pastes or quotes them.
std::string question_on(const programs::Option& option, bool may_trust) {
    std::string question(option.macro());
    const std::string_view rest = std::string_view(option.word).substr(2 + question.size());
    if (!rest.starts_with('(')) return question;
    const std::string_view parameters = rest.substr(1, rest.find(')') - 1);
    if (rest.find('#') != std::string_view::npos || parameters.find("...") != std::string_view::npos) {
        require(may_trust && option.is_plain(), CL_INVALID_BUILD_OPTIONS,
                "drivers differ in how they read the option {}", option.word);
        return question;
    }
    const bool has_any = parameters.find_first_not_of(' ') != std::string_view::npos;
    question += "(";
    for (ptrdiff_t i = 0; has_any && i <= std::ranges::count(parameters, ','); ++i)
        question += text("{}flotilla_{}", i > 0 ? "," : "", i);
    return question + ")";
}

// One quote can change how all the options after it are read.
std::set<std::string> doubtful_options(const Unit& unit) {
    std::set<std::string> questions;
    const std::vector<programs::Option> own = programs::split_options(unit.source.options);
    const bool are_plain = std::ranges::all_of(own, &programs::Option::is_plain);
    for (const programs::Option& option : own)
        if (!are_plain && !option.macro().empty()) questions.insert(question_on(option, true));
    for (const programs::Option& option : programs::split_options(unit.dialect.added_options))
        if (!option.macro().empty()) questions.insert(question_on(option, false));
    return questions;
}

}  // namespace

std::set<std::string> macros_of_options(const Unit& unit) {
    std::set<std::string> names;
    for (const std::string* options : {&unit.source.options, &unit.dialect.added_options})
        for (const programs::Option& option : programs::split_options(*options))
            if (!option.macro().empty()) names.emplace(option.macro());
    return names;
}

DriverQuestions open_questions(const Unit& unit, const Assumptions& assumed) {
    const DriverAnswers& answers = unit.dialect.answers;
    DriverQuestions questions;
    for (const auto& [record, layout] : assumed.records)
        if (!answers.records.contains(record)) questions.records[record] = static_cast<uint32_t>(layout.size() - 1);

    std::set<std::string> wanted = doubtful_options(unit);
    wanted.insert(assumed.macros.begin(), assumed.macros.end());
    std::set<std::string> hidden = macros_of_options(unit);
    questions.hidden.assign(hidden.begin(), hidden.end());
    if (wanted.empty()) return questions;
    // The driver's macros may be written in terms of those that the program changes.
    wanted.insert(assumed.changed.begin(), assumed.changed.end());
    hidden.insert(answers.hidden.begin(), answers.hidden.end());
    for (const std::string& name : assumed.changed)
        if (const auto answer = answers.macros.find(name);
            answer != answers.macros.end() && answer->second && answer->second != name)
            hidden.insert(name);
    questions.hidden.assign(hidden.begin(), hidden.end());

    const auto answered = [&](const std::string& name) {
        return questions.hidden == answers.hidden && answers.macros.contains(name);
    };
    if (std::ranges::all_of(wanted, answered)) return questions;
    wanted.merge(names_in_conditionals(unit.source));
    for (const auto& [name, expansion] : answers.macros) wanted.insert(name);
    std::ranges::remove_copy_if(wanted, std::back_inserter(questions.macros), answered);
    return questions;
}

}  // namespace flotilla::analysis
