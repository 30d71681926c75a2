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
    std::map<std::string, std::vector<uint64_t>> records;  // as in DriverAnswers
};

// An unoptimised module for SPIR, with line tables, argument names and the bodies of inline functions.
std::unique_ptr<llvm::Module> compile(const Unit& unit, llvm::LLVMContext& context, Assumptions* assumed = nullptr);

// Every name in any conditional, whether it is reached or not. Asking for them all at once saves rounds.
std::set<std::string> names_in_conditionals(const programs::Source& source);

// The unit as one text, without the program's own macros, conditionals and includes. The driver's macros are left in.
std::string flatten(const Unit& unit);

VariantSource write_variant(const Request& request);

}  // namespace flotilla::analysis
