#include "analysis/frontend/translation.hpp"

#include <clang/AST/ASTContext.h>
#include <llvm/Support/Regex.h>

#include "analysis/frontend/rewriting.hpp"

namespace flotilla::analysis {
namespace {

constexpr size_t deepest_access = 12;

bool is_in_buffer(clang::QualType type) {
    return type.getAddressSpace() == clang::LangAS::opencl_global ||
           type.getAddressSpace() == clang::LangAS::opencl_constant;
}

bool points_into_buffer(const clang::Expr& value) {
    return value.getType()->isPointerType() && is_in_buffer(value.getType()->getPointeeType());
}

// The variable that a pointer or a place is computed from by arithmetic alone, or null.
const clang::VarDecl* variable_behind(const clang::Expr* value) {
    for (;;) {
        value = value->IgnoreParens();
        const auto* cast = llvm::dyn_cast<clang::CastExpr>(value);
        const auto* unary = llvm::dyn_cast<clang::UnaryOperator>(value);
        const auto* sum = llvm::dyn_cast<clang::BinaryOperator>(value);
        if (cast != nullptr && cast->getCastKind() == clang::CK_LValueToRValue) {
            const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(cast->getSubExpr()->IgnoreParens());
            return name != nullptr && points_into_buffer(*name) && !name->getType().isVolatileQualified()
                       ? llvm::dyn_cast<clang::VarDecl>(name->getDecl())
                       : nullptr;
        }
        if (cast != nullptr &&
            (points_into_buffer(*cast->getSubExpr()) || cast->getSubExpr()->getType()->isArrayType()))
            value = cast->getSubExpr();
        else if (unary != nullptr && (unary->getOpcode() == clang::UO_Deref || unary->getOpcode() == clang::UO_AddrOf))
            value = unary->getSubExpr();
        else if (sum != nullptr && sum->isAdditiveOp())
            value = sum->getLHS()->getType()->isPointerType() ? sum->getLHS() : sum->getRHS();
        else if (const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(value)) value = element->getBase();
        else if (const auto* member = llvm::dyn_cast<clang::MemberExpr>(value)) value = member->getBase();
        else return nullptr;
    }
}

// The start of a call of the macro, up to the step.
std::string translating(clang::QualType target, const clang::Expr& source) {
    const clang::VarDecl* variable = variable_behind(&source);
    return text("@{}_at({}, {}, ", target.getAddressSpace() == clang::LangAS::opencl_global ? "global" : "constant",
                variable != nullptr ? 1 : 0, variable != nullptr ? variable->getNameAsString() : "0");
}

const clang::CastExpr* as_cast(const clang::Stmt& statement, clang::CastKind kind) {
    const auto* cast = llvm::dyn_cast<clang::CastExpr>(&statement);
    return cast != nullptr && cast->getCastKind() == kind ? cast : nullptr;
}

// A variable or a literal of the program's, or a part of one: these may stand in constant expressions.
bool is_own_object(const clang::Expr* place) {
    for (;;) {
        place = place->IgnoreParenImpCasts();
        const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(place);
        const auto* member = llvm::dyn_cast<clang::MemberExpr>(place);
        if (element != nullptr && element->getBase()->IgnoreParenImpCasts()->getType()->isArrayType())
            place = element->getBase();
        else if (member != nullptr && !member->isArrow()) place = member->getBase();
        else return llvm::isa<clang::DeclRefExpr, clang::StringLiteral, clang::CompoundLiteralExpr>(place);
    }
}

}  // namespace

std::string translation_prelude(const std::string& head, const std::string& own, size_t pointers) {
    std::string prelude = text(
        "struct @map {{ const __global long* @table;\n"
        "__global char* @global[{0}]; __constant char* @constant[{0}]; }};\n",
        std::max<size_t>(pointers, 1));
    // An address outside the windows is that of one of the program's own variables. A window is named by `from`, the
    // variable that an address is computed from, if there is one: a compiler can often tell that at once. The macro
    // names no type, since the program may have given that name to something else.
    constexpr const char* pattern = R"(
{head}__{space} void* {own}{space}({given} void* @p, uint @k, ulong @caller, __private struct @map* @map) {{
    if (@caller != 0) return (__{space} void*)@p;
    @map->@{space}[@k] = (__{space} char*)@p;
    return (__{space} void*)(@p != 0 ? 0x5AUL << 56 | (ulong)@k << 48 | 1UL << 47 : 0);
}}
{head}__{space} void* {own}{space}_at(const __private struct @map* @map, int @named, {given} void* @from,
        size_t @step, size_t @index, {given} void* @p) {{
    const ulong @address = (ulong)@p + @step * @index;
    const ulong @window = (@named ? (ulong)@from : @address) >> 48;
    if (@window >> 8 != 0x5A) return (__{space} char*)@p + @step * @index;
    const long @offset = @address - (@window << 48 | 1UL << 47);
    const __global long* @own = @map->@table + 3 * (@window & 0xFF);
    const ulong @page = (@offset >> @own[0]) + 1, @last = @own[1];
    long @entry = @map->@table[@own[2] + (@page < @last ? @page : @last)];
    if (@entry & 1) {{
        uint @low = @entry >> 32, @high = (uint)@entry >> 1;
        while (@low < @high) {{
            const uint @middle = (@low + @high) / 2;
            if (@offset < @map->@table[2 * @middle]) @high = @middle; else @low = @middle + 1;
        }}
        @entry = @map->@table[2 * @low + 1];
    }}
    return @map->@{space}[@window & 0xFF] + (@offset + (@entry >> 1));
}}
#define @{space}_at(@named, @from, @step, @index, @p) \
    ((__typeof__(@p + 0)){own}{space}_at(@map, @named, @from, @step, @index, @p))
)";
    for (const auto& [space, given] :
         {std::pair{"global", "const volatile __global"}, {"constant", "volatile __constant"}})
        prelude += text(fmt::runtime(pattern), fmt::arg("head", head), fmt::arg("own", own), fmt::arg("space", space),
                        fmt::arg("given", given));
    return prelude;
}

bool Translation::visit(const clang::Stmt& statement) {
    if (const auto* load = as_cast(statement, clang::CK_LValueToRValue)) return access(*load->getSubExpr());
    // These read their operand with no cast in the tree.
    if (const auto* bits = llvm::dyn_cast<clang::AsTypeExpr>(&statement)) return access(*bits->getSrcExpr());
    if (const auto* lanes = llvm::dyn_cast<clang::ConvertVectorExpr>(&statement)) return access(*lanes->getSrcExpr());
    if (const auto* store = llvm::dyn_cast<clang::BinaryOperator>(&statement); store && store->isAssignmentOp())
        return access(*store->getLHS());
    if (const auto* step = llvm::dyn_cast<clang::UnaryOperator>(&statement); step && step->isIncrementDecrementOp())
        return access(*step->getSubExpr());
    if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement)) {
        const clang::FunctionDecl* callee = call->getDirectCallee();
        return callee != nullptr && !is_programs_own(tree_, *callee) && builtin_call(*call, callee->getName());
    }
    const auto* conversion = as_cast(statement, clang::CK_AddressSpaceConversion);
    if (conversion != nullptr && points_into_buffer(*conversion->getSubExpr()) &&
        !translated_first_.contains(conversion))
        obstacle_ = "a pointer to a buffer is converted to the generic address space";
    if (llvm::isa<clang::AtomicExpr, clang::AsmStmt>(statement))
        obstacle_ = "it uses assembly or a compiler's own atomics";
    return false;
}

bool Translation::access(const clang::Expr& place) {
    const clang::Expr* object = place.IgnoreParens();
    // A vector's element has no address.
    for (;;) {
        const auto* lanes = llvm::dyn_cast<clang::ExtVectorElementExpr>(object);
        const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(object);
        if (lanes != nullptr && lanes->isArrow()) {
            const clang::Expr& pointer = *lanes->getBase();
            if (!points_into_buffer(pointer)) return false;
            wrap(pointer, pointer, text("({}0, 0, (", translating(pointer.getType()->getPointeeType(), pointer)),
                 ")))");
            return true;
        }
        if (lanes != nullptr) object = lanes->getBase()->IgnoreParens();
        else if (element != nullptr && element->getBase()->getType()->isVectorType())
            object = element->getBase()->IgnoreParens();
        else break;
    }
    if (!object->isLValue() || !is_in_buffer(object->getType()) || is_own_object(object)) return false;
    if (tree_.getTypeSize(object->getType()) > 8 * stretch_unit)
        obstacle_ = text("a struct of more than {} bytes is copied", stretch_unit);
    if (is_in_packed_record(tree_, object)) obstacle_ = "it uses a member of a packed struct";
    wrap(*object, *object, text("(*{}0, 0, &(", translating(object->getType(), *object)), ")))");
    return true;
}

bool Translation::builtin_call(const clang::CallExpr& call, llvm::StringRef name) {
    static const llvm::Regex by_vectors("^v(load|store)(_half|a_half)?([0-9]*)(_rt.)?$");
    static const llvm::Regex by_address(
        "^(atom_.*|atomic_.*|async_work_group_copy|prefetch|printf|fract|frexp|lgamma_r|modf|remquo|sincos)$");
    bool translated = false;
    for (unsigned i = 0; i < call.getNumArgs(); ++i) {
        const clang::Expr* pointer = call.getArg(i);
        const auto* conversion = as_cast(*pointer, clang::CK_AddressSpaceConversion);
        if (conversion != nullptr && llvm::isa<clang::ImplicitCastExpr>(conversion)) {
            translated_first_.insert(conversion);
            pointer = conversion->getSubExpr();
        }
        if (!points_into_buffer(*pointer) || llvm::isa<clang::StringLiteral>(pointer->IgnoreParenImpCasts())) continue;
        const clang::QualType target = pointer->getType()->getPointeeType();
        if (llvm::SmallVector<llvm::StringRef> parts; by_vectors.match(name, &parts)) {
            // The offset and the pointer become 0 and the vector's own address.
            uint64_t lanes = parts[3].empty() ? 1 : std::stoul(parts[3].str());
            if (lanes == 3 && parts[2] == "a_half") lanes = 4;
            const uint64_t step = lanes * tree_.getTypeSize(target) / 8;
            wrap(*call.getArg(i - 1), *call.getArg(i - 1), text("0, {}{}, (", translating(target, *pointer), step),
                 ")");
            wrap(*pointer, *pointer, "(", "))");
        } else if (by_address.match(name)) {
            wrap(*pointer, *pointer, text("{}0, 0, (", translating(target, *pointer)), "))");
        } else {
            obstacle_ = text("it passes a buffer to {}", name.str());
        }
        translated = true;
    }
    return translated;
}

void Translation::wrap(const clang::Expr& first, const clang::Expr& last, const std::string& before,
                       const char* after) {
    const std::optional<Range> range = text_range_of(tree_, first, last);
    if (!range) {
        obstacle_ = "a macro of the driver's touches a buffer";
        return;
    }
    const size_t begin = range->begin, end = range->end;
    if (!wrapped_.emplace(begin, end, before).second) return;
    // Each macro doubles the text within it.
    std::erase_if(around_, [&](Range outer) { return !outer.contains({begin, end}); });
    around_.push_back({begin, end});
    if (around_.size() > deepest_access) obstacle_ = "its accesses are nested too deeply";
    insertions_[begin] += before;
    insertions_[end].insert(0, after);
}

}  // namespace flotilla::analysis
