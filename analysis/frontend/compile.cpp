#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/RecordLayout.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/IR/Module.h>

#include "analysis/frontend/invocation.hpp"

namespace flotilla::analysis {
namespace {

// Such as __has_builtin, whose answers are the compiler's own and which no macro can stand in for.
bool is_compiler_query(llvm::StringRef name) { return name.startswith("__has_") || name.startswith("__is_"); }

// Notes the names whose meaning the driver decides.
class MacroWatch : public clang::PPCallbacks {
public:
    MacroWatch(clang::Preprocessor& preprocessor, std::set<std::string>& names, std::string& obstacle)
        : preprocessor_(preprocessor), sources_(preprocessor.getSourceManager()), names_(names), obstacle_(obstacle) {
        // No callback tells of an undefined name that counts as zero.
        preprocessor.setPreprocessToken(true);
        preprocessor.setTokenWatcher([this](const clang::Token& token) {
            if (preprocessor_.isParsingIfOrElifDirective()) note(token);
        });
    }

    using Location = clang::SourceLocation;
    using Definition = clang::MacroDefinition;
    using PPCallbacks::Elifdef, PPCallbacks::Elifndef;
    void Ifdef(Location /*at*/, const clang::Token& name, const Definition& /*macro*/) override { note(name); }
    void Ifndef(Location /*at*/, const clang::Token& name, const Definition& /*macro*/) override { note(name); }
    void Elifdef(Location /*at*/, const clang::Token& name, const Definition& /*macro*/) override { note(name); }
    void Elifndef(Location /*at*/, const clang::Token& name, const Definition& /*macro*/) override { note(name); }

    void MacroExpands(const clang::Token& name, const Definition& macro, clang::SourceRange /*range*/,
                      const clang::MacroArgs* /*arguments*/) override {
        // OpenCL fixes the values in its header, but not those that a compiler predefines.
        const clang::MacroInfo& info = *macro.getMacroInfo();
        if (preprocessor_.isParsingIfOrElifDirective() || info.isBuiltinMacro() ||
            sources_.isWrittenInBuiltinFile(info.getDefinitionLoc()))
            note(name);
    }

private:
    void note(const clang::Token& token) {
        if (token.isAnnotation() || token.is(clang::tok::raw_identifier)) return;
        const clang::IdentifierInfo* name = token.getIdentifierInfo();
        if (name == nullptr || name->isStr("defined") || !is_in_program(sources_, token.getLocation())) return;
        const clang::MacroInfo* macro = preprocessor_.getMacroInfo(name);
        if (macro != nullptr && is_in_program(sources_, macro->getDefinitionLoc())) return;
        if (macro == nullptr || !macro->isBuiltinMacro()) names_.insert(name->getName().str());
        else if (is_compiler_query(name->getName()))
            obstacle_ = text("{} uses {}, which each compiler answers in its own way",
                             describe(sources_, token.getLocation()), name->getName().str());
    }

    clang::Preprocessor& preprocessor_;
    const clang::SourceManager& sources_;
    std::set<std::string>& names_;
    std::string& obstacle_;
};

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
    CompileAction(llvm::LLVMContext& context, Assumptions& assumed) : EmitLLVMOnlyAction(&context), assumed_(assumed) {}

    const std::string& obstacle() const { return obstacle_; }

private:
    bool BeginSourceFileAction(clang::CompilerInstance& compiler) override {
        clang::Preprocessor& preprocessor = compiler.getPreprocessor();
        preprocessor.addPPCallbacks(std::make_unique<MacroWatch>(preprocessor, assumed_.macros, obstacle_));
        return EmitLLVMOnlyAction::BeginSourceFileAction(compiler);
    }

    void EndSourceFileAction() override {
        const clang::CompilerInstance& compiler = getCompilerInstance();
        if (!compiler.getDiagnostics().hasErrorOccurred()) note_records(compiler.getASTContext());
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

    Assumptions& assumed_;
    std::string obstacle_;
};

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
            place = word.startswith("if") || word.startswith("elif") ? Place::conditional : Place::code;
        else if (place == Place::conditional && !word.empty() && !token.needsCleaning() && word != "defined" &&
                 word != "__LINE__" && word != "__COUNTER__" && !is_compiler_query(word))
            names.insert(word.str());
    }
}

}  // namespace

std::unique_ptr<llvm::Module> compile(const Unit& unit, llvm::LLVMContext& context, Assumptions* assumed) {
    Assumptions unwanted;
    Assumptions& noted = assumed != nullptr ? *assumed : unwanted;
    CompileAction action(context, noted);
    run_clang(unit, action, Builtins::declared, &noted.macros);
    require(action.obstacle().empty() || !unit.dialect.asks_driver, CL_BUILD_PROGRAM_FAILURE, "{}", action.obstacle());
    return action.takeModule();
}

std::set<std::string> names_in_conditionals(const programs::Source& source) {
    std::set<std::string> names;
    scan_conditionals(source.main.content, names);
    for (const programs::SourceText& header : source.headers) scan_conditionals(header.content, names);
    for (const programs::SourceText& file : source.files) scan_conditionals(file.content, names);
    return names;
}

}  // namespace flotilla::analysis
