#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/RecordLayout.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <llvm/IR/Module.h>

#include "analysis/frontend/handles.hpp"
#include "analysis/frontend/invocation.hpp"
#include "analysis/frontend/samplers.hpp"

namespace flotilla::analysis {
namespace {

// Writes records out again without the program's names, so that a driver can lay them out without building the program.
class RecordWriter {
public:
    explicit RecordWriter(const clang::ASTContext& tree) : tree_(tree) {}

    std::string spelling(const clang::RecordDecl& record) const {
        std::string written = record.isUnion() ? "union {" : "struct {";
        const auto* pack = record.getAttr<clang::MaxFieldAlignmentAttr>();
        for (const clang::FieldDecl* member : record.fields()) {
            written += declaration(member->getType(), text("m{}", member->getFieldIndex()));
            const unsigned alignment = tree_.getTypeAlign(member->getType());
            if (pack != nullptr) written += attributes(true, std::min(pack->getAlignment(), alignment));
            else if (alignment != tree_.getTypeAlign(member->getType().getCanonicalType()))
                written += attributes(true, alignment);
            written += attributes(member->hasAttr<clang::PackedAttr>(), member->getMaxAlignment()) + ";";
        }
        return written + "}" + attributes(record.hasAttr<clang::PackedAttr>(), record.getMaxAlignment());
    }

    std::vector<uint64_t> layout(const clang::RecordDecl& record) const {
        const clang::ASTRecordLayout& laid_out = tree_.getASTRecordLayout(&record);
        std::vector<uint64_t> numbers{static_cast<uint64_t>(laid_out.getSize().getQuantity())};
        for (unsigned i = 0; i < laid_out.getFieldCount(); ++i) numbers.push_back(laid_out.getFieldOffset(i) / 8);
        return numbers;
    }

    // Numbers of one size leave a compiler no choice.
    bool is_plain(const clang::RecordDecl& record) const {
        std::set<uint64_t> sizes;
        for (const clang::FieldDecl* member : record.fields()) {
            const clang::QualType element = tree_.getBaseElementType(member->getType());
            if (member->hasAttrs() || !element->isBuiltinType() || element->isBooleanType()) return false;
            sizes.insert({tree_.getTypeSize(element), tree_.getTypeAlign(member->getType())});
        }
        return sizes.size() <= 1 && !record.hasAttrs();
    }

private:
    static std::string attributes(bool packed, unsigned alignment_bits) {
        return (packed ? " __attribute__((packed))" : "") +
               (alignment_bits > 0 ? text(" __attribute__((aligned({})))", alignment_bits / 8) : "");
    }

    std::string number(clang::QualType type) const {
        if (type->isBooleanType()) return "bool";
        const uint64_t bits = tree_.getTypeSize(type);
        if (type->isRealFloatingType() && bits >= 32) return bits == 32 ? "float" : "double";
        return bits == 8 ? "char" : bits == 16 ? "short" : bits == 32 ? "int" : "long";
    }

    std::string declaration(clang::QualType type, const std::string& name) const {
        if (const clang::ArrayType* array = tree_.getAsArrayType(type)) {
            const auto* sized = llvm::dyn_cast<clang::ConstantArrayType>(array);
            return declaration(array->getElementType(),
                               text("{}[{}]", name, sized ? sized->getSize().getZExtValue() : 0));
        }
        if (const clang::RecordDecl* record = type->getAsRecordDecl()) return spelling(*record) + " " + name;
        if (const auto* vector = type->getAs<clang::VectorType>())
            return text("{}{} {}", number(vector->getElementType()), vector->getNumElements(), name);
        if (!type->isPointerType()) return number(type) + " " + name;
        const clang::LangAS space = type->getPointeeType().getAddressSpace();
        return (space == clang::LangAS::opencl_global     ? "__global char* "
                : space == clang::LangAS::opencl_local    ? "__local char* "
                : space == clang::LangAS::opencl_constant ? "__constant char* "
                                                          : "char* ") +
               name;
    }

    const clang::ASTContext& tree_;
};

class CompileAction : public clang::EmitLLVMOnlyAction {
public:
    CompileAction(llvm::LLVMContext& context, const DriverAnswers& answers, Assumptions& assumed)
        : EmitLLVMOnlyAction(&context), answers_(answers), assumed_(assumed) {}

    bool numbers_samplers = false;

private:
    void EndSourceFileAction() override {
        const clang::CompilerInstance& compiler = getCompilerInstance();
        if (!compiler.getDiagnostics().hasErrorOccurred()) {
            note_records(compiler.getASTContext());
            numbers_samplers = has_numbered_sampler(compiler.getASTContext(), answers_);
        }
        EmitLLVMOnlyAction::EndSourceFileAction();
    }

    void note_records(const clang::ASTContext& tree) {
        std::vector<const clang::RecordDecl*> records;
        for (const clang::Type* type : tree.getTypes())
            if (const auto* record = llvm::dyn_cast<clang::RecordType>(type))
                records.push_back(record->getDecl()->getDefinition());
        const RecordWriter writer(tree);
        for (const clang::RecordDecl* record : records)
            if (record != nullptr && is_in_program(tree.getSourceManager(), record->getLocation()) &&
                !writer.is_plain(*record))
                assumed_.records[writer.spelling(*record)] = writer.layout(*record);
    }

    const DriverAnswers& answers_;
    Assumptions& assumed_;
};

}  // namespace

std::unique_ptr<llvm::Module> compile(const Unit& unit, llvm::LLVMContext& context, Assumptions* assumed) {
    Assumptions unwanted;
    Assumptions& noted = assumed != nullptr ? *assumed : unwanted;
    CompileAction action(context, unit.dialect.answers, noted);
    run_clang(unit, action, Builtins::declared, &noted);
    require(noted.obstacle.empty() || !unit.dialect.asks_driver, CL_BUILD_PROGRAM_FAILURE, "{}", noted.obstacle);
    std::unique_ptr<llvm::Module> module = with_handles_as_pointers(action.takeModule());
    if (action.numbers_samplers) forget_samplers(*module);
    return module;
}

}  // namespace flotilla::analysis
