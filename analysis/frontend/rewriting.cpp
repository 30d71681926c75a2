#include "analysis/frontend/rewriting.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/Lex/Lexer.h>

namespace flotilla::analysis {
namespace {

class ConsumerAction : public clang::ASTFrontendAction {
public:
    explicit ConsumerAction(std::unique_ptr<clang::ASTConsumer> consumer) : consumer_(std::move(consumer)) {}

private:
    std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& /*compiler*/,
                                                          llvm::StringRef /*file*/) override {
        return std::move(consumer_);
    }

    std::unique_ptr<clang::ASTConsumer> consumer_;
};

}  // namespace

void run_consumer(const Unit& unit, std::unique_ptr<clang::ASTConsumer> consumer) {
    ConsumerAction action(std::move(consumer));
    run_clang(unit, action);
}

bool is_programs_own(const clang::ASTContext& tree, const clang::FunctionDecl& function) {
    const clang::IdentifierInfo* name = function.getIdentifier();
    return !function.isImplicit() && is_in_program(tree.getSourceManager(), function.getLocation()) &&
           (function.hasBody() || name == nullptr || name->getBuiltinID() == 0);
}

std::string linked_name_of(const clang::FunctionDecl& declaration, size_t unit) {
    std::string name = declaration.getNameAsString();
    if (declaration.hasAttr<clang::OverloadableAttr>()) name += declaration.getType().getCanonicalType().getAsString();
    if (declaration.isStatic() || declaration.getFirstDecl()->isStatic()) name += text(" {}", unit);
    return name;
}

bool is_in_packed_record(const clang::ASTContext& tree, const clang::Expr* place) {
    for (;;) {
        place = place->IgnoreParenImpCasts();
        if (const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(place)) {
            place = element->getBase();
            continue;
        }
        const auto* member = llvm::dyn_cast<clang::MemberExpr>(place);
        if (member == nullptr) return false;
        if (tree.getDeclAlign(member->getMemberDecl()) < tree.getTypeAlignInChars(member->getType())) return true;
        if (member->isArrow()) return false;
        place = member->getBase();
    }
}

std::optional<Range> text_range_of(const clang::ASTContext& tree, const clang::Expr& first, const clang::Expr& last) {
    const clang::SourceManager& sources = tree.getSourceManager();
    const clang::CharSourceRange range = clang::Lexer::makeFileCharRange(
        clang::CharSourceRange::getTokenRange(first.getBeginLoc(), last.getEndLoc()), sources, tree.getLangOpts());
    if (range.isInvalid() || !sources.isWrittenInMainFile(range.getBegin())) return std::nullopt;
    return Range{sources.getFileOffset(range.getBegin()), sources.getFileOffset(range.getEnd())};
}

// Pragmas on floating point must come first in their block, and those on a loop right before it.
size_t first_place_for_code(llvm::StringRef flat, size_t brace) {
    size_t place = brace + 1;
    for (size_t line = place; (line = flat.find_first_not_of(" \n", line)) < flat.size() && flat[line] == '#';) {
        const llvm::StringRef directive = flat.slice(line, flat.find('\n', line));
        line += directive.size();
        const auto has = [&](const char* words) { return directive.contains(words); };
        if (has(" OPENCL ") || has(" STDC ") || has(" clang fp ") || has(" float_control ")) place = line;
    }
    return place;
}

std::string unused_prefix(std::string_view stem, const std::vector<std::string_view>& texts) {
    std::string prefix = text("{}_", stem);
    const auto has_it = [&](std::string_view flat) { return flat.find(prefix) != std::string_view::npos; };
    for (int number = 1; std::ranges::any_of(texts, has_it); ++number) prefix = text("{}{}_", stem, number);
    return prefix;
}

std::string with_prefix(std::string_view added, const std::string& prefix) {
    std::string written;
    for (const char letter : added) {
        if (letter == '@') written += prefix;
        else written += letter;
    }
    return written;
}

std::string rewritten(const std::string& flat, const std::string& prelude, const TextChanges& changes,
                      const std::string& prefix) {
    // The options' macros are undefined first, and must not reach the prelude either.
    size_t copied = 0;
    while (flat.compare(copied, 7, "#undef ") == 0) copied = flat.find('\n', copied) + 1;
    std::string written = flat.substr(0, copied) + with_prefix(prelude, prefix);
    for (const auto& [offset, change] : changes) {
        written.append(flat, copied, offset - copied).append(with_prefix(change.second, prefix));
        copied = offset + change.first;
    }
    return written.append(flat, copied);
}

}  // namespace flotilla::analysis
