// A name that reaches the parser needs no question: if the program does not declare it, an error names it. What is left
// are the names that the preprocessor uses up, in conditionals and in the arguments of macros.
#include "analysis/frontend/driver_watch.hpp"

#include <clang/Lex/MacroArgs.h>
#include <clang/Lex/Preprocessor.h>

#include "analysis/frontend/invocation.hpp"
#include "analysis/versions/clang.hpp"

namespace flotilla::analysis {
namespace {

// Whether the macro pastes, quotes or drops this parameter.
bool uses_up(const clang::MacroInfo& macro, const clang::IdentifierInfo* parameter) {
    const llvm::ArrayRef<clang::Token> body = macro.tokens();
    const auto is = [&](size_t at, clang::tok::TokenKind kind) { return at < body.size() && body[at].is(kind); };
    bool kept = false;
    for (size_t at = 0; at < body.size(); ++at) {
        if (body[at].getIdentifierInfo() != parameter) continue;
        if (is(at - 1, clang::tok::hash) || is(at - 1, clang::tok::hashhash) || is(at + 1, clang::tok::hashhash))
            return true;
        kept = true;
    }
    return !kept;
}

bool is_unsuffixed_fraction(llvm::StringRef number) {
    const char* marks = number.take_front(2).equals_insensitive("0x") ? "pP" : ".eE";
    return number.find_first_of(marks) != llvm::StringRef::npos && !llvm::isAlpha(number.back());
}

class DriverWatch : public clang::PPCallbacks {
public:
    DriverWatch(clang::Preprocessor& preprocessor, const Unit& unit, Assumptions& assumed)
        : preprocessor_(preprocessor),
          sources_(preprocessor.getSourceManager()),
          answers_(unit.dialect.answers),
          assumed_(assumed),
          literal_size_(has_float_literals(unit) ? 4 : 8) {
        // No callback tells of an undefined name that counts as zero.
        preprocessor.setPreprocessToken(true);
        preprocessor.setTokenWatcher([this](const clang::Token& token) {
            if (preprocessor_.isParsingIfOrElifDirective()) note(token);
            // Only those that leave the preprocessor are counted. The token is its caller's own.
            if (std::exchange(tokens_, preprocessor_.getTokenCount()) != preprocessor_.getTokenCount())
                pass_on(const_cast<clang::Token&>(token));
        });
    }

    using Location = clang::SourceLocation;
    using Definition = clang::MacroDefinition;
    using PPCallbacks::Elifdef, PPCallbacks::Elifndef;
    void Ifdef(Location /*at*/, const clang::Token& name, const Definition& /*macro*/) override { note(name); }
    void Ifndef(Location /*at*/, const clang::Token& name, const Definition& /*macro*/) override { note(name); }
    void Elifdef(Location /*at*/, const clang::Token& name, const Definition& /*macro*/) override { note(name); }
    void Elifndef(Location /*at*/, const clang::Token& name, const Definition& /*macro*/) override { note(name); }

    void MacroDefined(const clang::Token& name, const clang::MacroDirective* directive) override {
        const clang::MacroDirective* earlier = directive->getPrevious();
        const clang::MacroInfo* before = earlier != nullptr && earlier->isDefined() ? earlier->getMacroInfo() : nullptr;
        note_change(name, before);
        // A driver may read its header before the options or after them.
        if (before != nullptr && is_option(*before) && !is_own(directive->getMacroInfo()))
            assumed_.macros.insert(name.getIdentifierInfo()->getName().str());
    }

    void MacroUndefined(const clang::Token& name, const Definition& macro,
                        const clang::MacroDirective* /*undef*/) override {
        note_change(name, macro.getMacroInfo());
    }

    void MacroExpands(const clang::Token& name, const Definition& definition, clang::SourceRange /*range*/,
                      const clang::MacroArgs* arguments) override {
        if (!is_in_program(sources_, name.getLocation())) return;
        const clang::MacroInfo& macro = *definition.getMacroInfo();
        const llvm::StringRef word = name.getIdentifierInfo()->getName();
        // OpenCL fixes the values in its header, but for these, and not those that a compiler predefines.
        if (preprocessor_.isParsingIfOrElifDirective() || starts_with(word, "FP_ILOGB") ||
            sources_.isWrittenInBuiltinFile(macro.getDefinitionLoc()))
            note(name);
        if (is_compiler_query(word) && !is_own(&macro)) return note_query(name, arguments);
        if (macro.isObjectLike() && !is_own(&macro) && !is_option(macro))
            for (const clang::Token& token : macro.tokens()) origins_.try_emplace(token.getLocation(), word);
        for (unsigned i = 0; arguments != nullptr && i < macro.getNumParams(); ++i) {
            if (!uses_up(macro, macro.params()[i])) continue;
            for (const clang::Token* token = arguments->getUnexpArgument(i); token->isNot(clang::tok::eof); ++token)
                note_used_up(*token);
        }
    }

    void HasInclude(Location at, llvm::StringRef name, bool angled, MaybeFile file,
                    clang::SrcMgr::CharacteristicKind /*kind*/) override {
        if (file) return;
        const std::string question =
            text("{}({}{}{})", include_query, angled ? '<' : '"', name.str(), angled ? '>' : '"');
        assumed_.macros.insert(question);
        const auto answer = answers_.macros.find(question);
        // Only a file whose name is written out comes with the source.
        if (at.isMacroID()) obstruct(at, "gives __has_include a name that comes from a macro");
        else if (answer != answers_.macros.end() && answer->second == "1")
            obstruct(at, text("asks for {}, which only the driver has", name.str()));
    }

    void PragmaOpenCLExtension(Location at, const clang::IdentifierInfo* name, Location /*state_at*/,
                               unsigned state) override {
        if (is_in_program(sources_, at) && (name->isStr("cl_khr_fp64") || name->isStr("all")))
            has_fp64_pragma_ = state == 1;
    }

private:
    bool is_own(const clang::MacroInfo* macro) const {
        return macro != nullptr && is_in_program(sources_, macro->getDefinitionLoc());
    }
    bool is_option(const clang::MacroInfo& macro) const {
        return sources_.isWrittenInCommandLineFile(macro.getDefinitionLoc());
    }

    void obstruct(Location at, const std::string& deed) {
        if (assumed_.obstacle.empty()) assumed_.obstacle = text("{} {}", describe(sources_, at), deed);
    }

    void note(const clang::Token& token) {
        if (token.isAnnotation() || token.is(clang::tok::raw_identifier)) return;
        const clang::IdentifierInfo* name = token.getIdentifierInfo();
        if (name == nullptr || name->isStr("defined") || starts_with(name->getName(), answer_prefix) ||
            !is_in_program(sources_, token.getLocation()))
            return;
        const clang::MacroInfo* macro = preprocessor_.getMacroInfo(name);
        if (!is_own(macro) && (macro == nullptr || !macro->isBuiltinMacro() || is_compiler_query(name->getName())))
            assumed_.macros.insert(name->getName().str());
    }

    // It was open to expansion only if it came through an argument of another macro.
    void note_used_up(const clang::Token& token) {
        const Location at = token.getLocation();
        if (!at.isMacroID() || !sources_.isMacroArgExpansion(at)) return;
        const auto origin = origins_.find(sources_.getSpellingLoc(at));
        if (origin != origins_.end() && !starts_with(origin->second, answer_prefix))
            assumed_.macros.insert(origin->second.str());
        else if (token.is(clang::tok::identifier)) note(token);
    }

    void note_change(const clang::Token& token, const clang::MacroInfo* before) {
        const llvm::StringRef name = token.getIdentifierInfo()->getName();
        const bool is_reserved = starts_with(name, "_") || name.take_front(3).equals_insensitive("cl_");
        if (is_in_program(sources_, token.getLocation()) && !is_own(before) && (before != nullptr || is_reserved))
            assumed_.changed.insert(name.str());
    }

    void note_query(const clang::Token& token, const clang::MacroArgs* arguments) {
        const std::string query = token.getIdentifierInfo()->getName().str();
        if (query == include_query) return;
        const clang::Token* operand = arguments != nullptr ? arguments->getUnexpArgument(0) : nullptr;
        const clang::IdentifierInfo* name = operand != nullptr ? operand->getIdentifierInfo() : nullptr;
        // Compilers differ in whether they expand the operand.
        const clang::MacroInfo* macro = name != nullptr ? preprocessor_.getMacroInfo(name) : nullptr;
        if (name == nullptr || operand[1].isNot(clang::tok::eof) || is_own(macro) ||
            (macro != nullptr && is_option(*macro)))
            return obstruct(token.getLocation(), text("uses {} in a way that cannot be put to the driver", query));
        assumed_.macros.insert(text("{}({})", query, name->getName().str()));
    }

    void pass_on(clang::Token& token) {
        if (token.is(clang::tok::numeric_constant)) {
            llvm::SmallString<32> buffer;
            if (is_unsuffixed_fraction(preprocessor_.getSpelling(token, buffer)) &&
                is_in_program(sources_, token.getLocation()))
                assumed_.records[has_fp64_pragma_ ? fp64_literal_record : literal_record] = {literal_size_, 0};
        } else if (token.is(clang::tok::identifier)) {
            const llvm::StringRef name = token.getIdentifierInfo()->getName();
            if (!starts_with(name, renaming_prefix)) return;
            const std::string plain = name.substr(renaming_prefix.size()).str();
            const auto answer = answers_.macros.find(plain);
            if (answer == answers_.macros.end()) assumed_.macros.insert(plain);
            else if (answer->second == name.str()) token.setIdentifierInfo(preprocessor_.getIdentifierInfo(plain));
        }
    }

    clang::Preprocessor& preprocessor_;
    const clang::SourceManager& sources_;
    const DriverAnswers& answers_;
    Assumptions& assumed_;
    uint64_t literal_size_;
    std::map<Location, llvm::StringRef> origins_;  // of the tokens in the bodies of the compiler's macros
    unsigned tokens_ = 0;
    bool has_fp64_pragma_ = false;
};

}  // namespace

void watch_for_driver(clang::Preprocessor& preprocessor, const Unit& unit, Assumptions& assumed) {
    preprocessor.addPPCallbacks(std::make_unique<DriverWatch>(preprocessor, unit, assumed));
}

}  // namespace flotilla::analysis
