// Clang's view of a program. Each function throws Error with a sentence on what prevents it. This header needs none of
// Clang's, which are slow to compile.
#pragma once
#include <memory>
#include <set>

#include "analysis/client/protocol.hpp"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace flotilla::analysis {

// What a compilation took for granted of the driver. It is filled in even if the compilation fails.
struct Assumptions {
    std::set<std::string> macros;
    std::set<std::string> changed;                         // macros, perhaps the driver's, that the program redefines
    std::map<std::string, std::vector<uint64_t>> records;  // as in DriverAnswers
    std::string obstacle;                                  // what no question can settle
};

// An unoptimised module for SPIR, with line tables, argument names and the bodies of inline functions.
std::unique_ptr<llvm::Module> compile(const Unit& unit, llvm::LLVMContext& context, Assumptions* assumed = nullptr);

// What the driver has still to be asked before such a compilation counts.
DriverQuestions open_questions(const Unit& unit, const Assumptions& assumed);

// Those that -D and -U name.
std::set<std::string> macros_of_options(const Unit& unit);

// The unit as one text, without the program's own macros, conditionals and includes. The driver's macros are left in.
std::string flatten(const Unit& unit);

VariantSource write_variant(const Request& request);

}  // namespace flotilla::analysis
