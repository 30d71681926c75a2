// flotilla-analyser: reads a Request from standard input, and writes a Reply to standard output.
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include <algorithm>

#include "analysis/accesses/summarize.hpp"
#include "analysis/client/helper.hpp"
#include "analysis/frontend/frontend.hpp"
#include "analysis/frontend/hoisting.hpp"
#include "analysis/frontend/recording.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::analysis {
namespace {

struct Compiled {
    std::unique_ptr<llvm::Module> module;
    std::string failure;
    DriverQuestions questions;  // while there are any, the rest is a guess
};

Compiled compile_as_driver(const Unit& unit, llvm::LLVMContext& context) {
    Compiled compiled;
    Assumptions assumed;
    try {
        compiled.module = compile(unit, context, &assumed);
    } catch (const Error& error) {
        compiled.failure = error.what();
        // The driver took it, perhaps as a later version of the language.
        if (error.status() == CL_BUILD_PROGRAM_FAILURE) assumed.macros.insert("__OPENCL_C_VERSION__");
    }
    if (!unit.dialect.asks_driver) return compiled;
    try {
        compiled.questions = open_questions(unit, assumed);
    } catch (const Error& error) {
        compiled.failure = error.what();
    }
    for (const auto& [record, layout] : unit.dialect.answers.records)
        if (assumed.records.contains(record) && assumed.records[record] != layout)
            compiled.failure = record == literal_record || record == fp64_literal_record
                                   ? "the driver takes some of the program's literals as floats, and others as doubles"
                                   : "the driver lays out one of the program's structs otherwise than Clang does";
    return compiled;
}

Findings findings_of(const Request& request, std::vector<Compiled>& compiled) {
    for (const Compiled& unit : compiled)
        if (!unit.failure.empty()) return {unit.failure};
    llvm::Module& program = *compiled.at(0).module;
    for (size_t i = 1; i < compiled.size(); ++i)
        if (llvm::Linker::linkModules(program, std::move(compiled[i].module)))
            return {"LLVM cannot link the program's parts"};

    const ProgramSummary summary = summarize(program);
    Findings findings{.summary = encode(summary)};
    const bool records = request.addressing == programs::Addressing::recording ||
                         request.addressing == programs::Addressing::packed_recording;
    try {
        findings.variant = request.addressing == programs::Addressing::hoisted ? hoist_variables(request)
                           : records ? write_recording_variant(request, summary)
                                     : write_variant(request);
    } catch (const Error& error) {
        findings.variant.failure = error.what();
    }
    return findings;
}

template <typename Diagnostic>
void ignore_diagnostic(Diagnostic /*said*/, void* /*data*/) {}

Bytes answer(ByteView input) {
    const auto request = wire::decode<Request>(input);
    llvm::LLVMContext context;
    // Or else an error would end the process.
    context.setDiagnosticHandlerCallBack(ignore_diagnostic);
    std::vector<Compiled> compiled;
    std::vector<DriverQuestions> questions;
    for (const Unit& unit : request.units)
        questions.push_back(compiled.emplace_back(compile_as_driver(unit, context)).questions);
    if (!std::ranges::all_of(questions, &DriverQuestions::empty)) return wire::encode(Reply(questions));
    return wire::encode(Reply(findings_of(request, compiled)));
}

}  // namespace
}  // namespace flotilla::analysis

int main() { return flotilla::analysis::serve_as_helper(flotilla::analysis::answer); }
