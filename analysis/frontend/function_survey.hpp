// What a rewriting needs in order to give every function of a program one more parameter.
#pragma once
#include "analysis/frontend/rewriting.hpp"

namespace flotilla::analysis {

// The end of a function's parameters, or of a call's arguments.
struct ListEnd {
    std::string function;  // its linked name
    bool declares = false;
    bool empty = false;
    size_t replaced = 0;  // a `void`, perhaps

    const char* comma() const { return empty ? "" : ", "; }
};
using ListEnds = std::map<size_t, ListEnd>;  // by offset

// Goes through one unit's declarations, and all statements of its functions.
class FunctionSurvey : public clang::ASTConsumer {
public:
    FunctionSurvey(size_t unit, ListEnds& lists, std::string& obstacle)
        : unit_(unit), obstacle_(obstacle), lists_(lists) {}

    void HandleTranslationUnit(clang::ASTContext& tree) override;

protected:
    // The strings are linked names of the program's own functions. A `callee` is empty unless it is such a call.
    virtual void define(const clang::FunctionDecl& declaration, const std::string& function) = 0;
    virtual void visit(const clang::Stmt& statement, const std::string& function, const std::string& callee) = 0;
    virtual void declare_function(const clang::FunctionDecl& /*declaration*/, const std::string& /*function*/) {}
    virtual void declare_variable(const clang::VarDecl& /*variable*/) {}

    // The text may be an argument of one of OpenCL's macros.
    size_t offset_of(clang::SourceLocation location);

    const size_t unit_;
    std::string& obstacle_;
    clang::ASTContext* tree_ = nullptr;

private:
    std::string own_name_of(const clang::FunctionDecl* declaration) const;
    void declare(const clang::Decl& any);
    void walk(const clang::Stmt& body, const std::string& function);

    ListEnds& lists_;
};

}  // namespace flotilla::analysis
