#include <clang/Lex/Pragma.h>
#include <clang/Lex/Preprocessor.h>

#include "analysis/frontend/invocation.hpp"

namespace flotilla::analysis {
namespace {

// Passes a pragma on for the driver.
class PragmaCopier : public clang::PragmaHandler {
public:
    PragmaCopier(std::string& out, std::string space) : out_(out), space_(std::move(space)) {}

    void HandlePragma(clang::Preprocessor& preprocessor, clang::PragmaIntroducer introducer,
                      clang::Token& token) override {
        if (token.is(clang::tok::eod) || !is_in_program(preprocessor.getSourceManager(), introducer.Loc)) return;
        const std::string first = preprocessor.getSpelling(token);
        const bool takes_macros = first != "OPENCL" && first != "STDC";
        out_ += "\n#pragma " + space_;
        while (token.isNot(clang::tok::eod)) {
            out_ += " " + preprocessor.getSpelling(token);
            if (takes_macros) preprocessor.Lex(token);
            else preprocessor.LexUnexpandedToken(token);
        }
        out_ += "\n";
    }

private:
    std::string& out_;
    std::string space_;
};

// A name that the program undefines may be one of the driver's macros, and be used for something else.
class UndefCopier : public clang::PPCallbacks {
public:
    UndefCopier(std::string& out, const clang::SourceManager& sources) : out_(out), sources_(sources) {}

    void MacroUndefined(const clang::Token& token, const clang::MacroDefinition& /*macro*/,
                        const clang::MacroDirective* /*undef*/) override {
        const llvm::StringRef name = token.getIdentifierInfo()->getName();
        if (is_in_program(sources_, token.getLocation())) out_ += text("\n#undef {}\n", name.str());
    }

private:
    std::string& out_;
    const clang::SourceManager& sources_;
};

class PrintAction : public clang::PreprocessorFrontendAction {
public:
    explicit PrintAction(bool with_undefs) : with_undefs_(with_undefs) {}

    std::string printed;

private:
    void ExecuteAction() override {
        clang::Preprocessor& preprocessor = getCompilerInstance().getPreprocessor();
        const clang::SourceManager& sources = preprocessor.getSourceManager();
        for (const char* space : {"", "clang", "GCC"})
            preprocessor.AddPragmaHandler(space, std::make_unique<PragmaCopier>(printed, space).release());
        if (with_undefs_) preprocessor.addPPCallbacks(std::make_unique<UndefCopier>(printed, sources));
        preprocessor.EnterMainSourceFile();
        clang::Token token{};
        for (preprocessor.Lex(token); token.isNot(clang::tok::eof); preprocessor.Lex(token)) {
            if (token.isAnnotation() || !is_in_program(sources, token.getLocation())) continue;
            // A name may differ from its text, which still has PoCL's renaming.
            printed += token.is(clang::tok::identifier) ? token.getIdentifierInfo()->getName().str()
                                                        : preprocessor.getSpelling(token);
            printed += token.isOneOf(clang::tok::semi, clang::tok::l_brace, clang::tok::r_brace) ? '\n' : ' ';
        }
    }

    bool with_undefs_;
};

std::string preprocess(const Unit& unit, Builtins builtins) {
    PrintAction action(builtins == Builtins::left_out);
    run_clang(unit, action, builtins);
    return std::move(action.printed);
}

}  // namespace

std::string flatten(const Unit& unit) {
    // The driver still gets the options, whose macros must not be expanded a second time.
    std::string flat;
    for (const std::string& name : macros_of_options(unit)) flat += text("#undef {}\n", name);
    flat += preprocess(unit, Builtins::left_out);
    // Pasting one of OpenCL's macros into a name, say, gives something else when it is expanded later.
    require(preprocess(with_content(unit, flat), Builtins::declared) == preprocess(unit, Builtins::declared),
            CL_BUILD_PROGRAM_FAILURE, "the program's macros cannot be expanded apart from OpenCL's own");
    return flat;
}

}  // namespace flotilla::analysis
