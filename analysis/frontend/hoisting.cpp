#include "analysis/frontend/hoisting.hpp"

#include <clang/AST/ASTContext.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <cstring>

#include "analysis/frontend/function_survey.hpp"

namespace flotilla::analysis {
namespace {

constexpr uint64_t most_variable_bytes = 64_MiB;

struct HoistedUnit {
    struct Use {
        std::string name;
        std::string variable;  // its key
    };
    std::string flat;
    ListEnds lists;
    std::map<size_t, Use> uses;  // by offset
    TextChanges labels;          // which give each variable's definition its key as a section
};

struct HoistedProgram {
    std::vector<HoistedUnit> units;
    std::set<std::string> defined;            // functions
    std::map<std::string, uint64_t> offsets;  // by key
    Bytes content;
    std::string obstacle;
};

class VariableSurvey : public FunctionSurvey {
public:
    explicit VariableSurvey(HoistedProgram& program)
        : FunctionSurvey(program.units.size(), program.units.back().lists, program.obstacle), program_(program) {}

private:
    // The same for all declarations of one variable, in all units. Empty for one that is not to be hoisted.
    std::string key_of(const clang::VarDecl& variable) {
        const clang::QualType element = tree_->getBaseElementType(variable.getType());
        if (!variable.hasGlobalStorage() || element.getAddressSpace() != clang::LangAS::opencl_global ||
            element.isConstQualified())
            return {};
        if (variable.hasExternalFormalLinkage()) return variable.getNameAsString();
        return text("{}.{}", unit_, offset_of(variable.getFirstDecl()->getLocation()));
    }

    void define(const clang::FunctionDecl& /*declaration*/, const std::string& function) override {
        program_.defined.insert(function);
    }

    void declare_variable(const clang::VarDecl& variable) override {
        if (const std::string key = key_of(variable);
            !key.empty() && variable.isThisDeclarationADefinition() != clang::VarDecl::DeclarationOnly)
            program_.units.back().labels.insert(
                {offset_of(variable.getLocation()), {0, text("__attribute__((used, section(\"{}\"))) ", key)}});
    }

    void visit(const clang::Stmt& statement, const std::string& /*function*/, const std::string& /*callee*/) override {
        const auto* use = llvm::dyn_cast<clang::DeclRefExpr>(&statement);
        const auto* variable = use != nullptr ? llvm::dyn_cast<clang::VarDecl>(use->getDecl()) : nullptr;
        if (const std::string key = variable != nullptr ? key_of(*variable) : ""; !key.empty())
            program_.units.back().uses[offset_of(use->getLocation())] = {variable->getNameAsString(), key};
    }

    HoistedProgram& program_;
};

// Into zeros.
void store(const llvm::Constant& value, const llvm::DataLayout& layout, std::byte* to) {
    if (value.isNullValue() || llvm::isa<llvm::UndefValue>(value)) return;
    llvm::Type* type = value.getType();
    if (auto* record = llvm::dyn_cast<llvm::StructType>(type)) {
        for (unsigned i = 0; i < record->getNumElements(); ++i)
            store(*value.getAggregateElement(i), layout, to + layout.getStructLayout(record)->getElementOffset(i));
    } else if (type->isArrayTy() || type->isVectorTy()) {
        const uint64_t stride = layout.getTypeAllocSize(type->getContainedType(0));
        const uint64_t count =
            type->isArrayTy() ? type->getArrayNumElements() : llvm::cast<llvm::FixedVectorType>(type)->getNumElements();
        for (unsigned i = 0; i < count; ++i) store(*value.getAggregateElement(i), layout, to + i * stride);
    } else {
        const auto* real = llvm::dyn_cast<llvm::ConstantFP>(&value);
        require(real != nullptr || llvm::isa<llvm::ConstantInt>(value), CL_BUILD_PROGRAM_FAILURE,
                "a variable's first value is an address");
        const llvm::APInt bits = real != nullptr ? real->getValueAPF().bitcastToAPInt() : value.getUniqueInteger();
        std::memcpy(to, bits.getRawData(), layout.getTypeStoreSize(type));
    }
}

// Clang works the first values out only when it compiles them.
void lay_out(const Unit& labelled, HoistedProgram& program) {
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> module = compile(labelled, context);
    const llvm::DataLayout& layout = module->getDataLayout();
    for (const llvm::GlobalVariable& variable : module->globals()) {
        if (!variable.hasSection() || !variable.hasInitializer() || variable.hasAppendingLinkage()) continue;
        const uint64_t offset = round_up(program.content.size(), layout.getPreferredAlign(&variable).value());
        const uint64_t end = offset + layout.getTypeAllocSize(variable.getValueType());
        require(end <= most_variable_bytes, CL_BUILD_PROGRAM_FAILURE, "they take over {} MiB",
                most_variable_bytes / 1_MiB);
        require(program.offsets.emplace(variable.getSection(), offset).second, CL_BUILD_PROGRAM_FAILURE,
                "a variable is defined twice");
        program.content.resize(end);
        store(*variable.getInitializer(), layout, program.content.data() + offset);
    }
}

std::string hoisted_text(const HoistedProgram& program, const HoistedUnit& unit, const std::string& prefix) {
    TextChanges changes;
    for (const auto& [offset, use] : unit.uses) {
        const auto place = program.offsets.find(use.variable);
        require(place != program.offsets.end(), CL_BUILD_PROGRAM_FAILURE, "{} is not defined", use.name);
        changes.insert(
            {offset, {use.name.size(), text("(*(__typeof__(&{}))(@variables + {}))", use.name, place->second)}});
    }
    for (const auto& [offset, list] : unit.lists)
        if (program.defined.contains(list.function))
            changes.insert(
                {offset,
                 {list.replaced, text("{}{}@variables", list.comma(), list.declares ? "__global char* " : "")}});
    return rewritten(unit.flat, "", changes, prefix);
}

}  // namespace

VariantSource hoist_variables(const Request& request) {
    HoistedProgram program;
    program.units.reserve(request.units.size());
    std::vector<std::string_view> texts;
    for (const Unit& unit : request.units) {
        const HoistedUnit& surveyed = program.units.emplace_back(HoistedUnit{flatten(unit)});
        texts.push_back(surveyed.flat);
        run_consumer(with_content(unit, surveyed.flat), std::make_unique<VariableSurvey>(program));
        require(program.obstacle.empty(), CL_BUILD_PROGRAM_FAILURE, "{}", program.obstacle);
        lay_out(with_content(unit, rewritten(surveyed.flat, "", surveyed.labels, "")), program);
    }
    VariantSource hoisted;
    const std::string prefix = unused_prefix("hoisted", texts);
    for (const HoistedUnit& unit : program.units) hoisted.units.push_back(hoisted_text(program, unit, prefix));
    hoisted.variables = std::move(program.content);
    return hoisted;
}

}  // namespace flotilla::analysis
