#include "analysis/frontend/written_bytes.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <llvm/Support/Regex.h>

#include <numeric>

#include "analysis/frontend/rewriting.hpp"

namespace flotilla::analysis {
namespace {

// Each macro doubles the text within it.
constexpr size_t deepest_write = 8;
constexpr size_t most_runs_of_lanes = 4;

bool may_be_global(clang::QualType type) {
    return type.getAddressSpace() == clang::LangAS::opencl_global ||
           type.getAddressSpace() == clang::LangAS::opencl_generic;
}

// As the program has written it.
const clang::Expr& before_conversion(const clang::Expr& pointer) {
    const clang::Expr* value = &pointer;
    for (const clang::ImplicitCastExpr* cast = nullptr;
         (cast = llvm::dyn_cast<clang::ImplicitCastExpr>(value)) && cast->getSubExpr()->getType()->isPointerType();)
        value = cast->getSubExpr();
    return *value;
}

bool may_point_to_global(const clang::Expr& value) {
    return value.getType()->isPointerType() && may_be_global(before_conversion(value).getType()->getPointeeType());
}

}  // namespace

std::string WrittenBytes::visit(const clang::Stmt& statement) {
    if (const auto* store = llvm::dyn_cast<clang::BinaryOperator>(&statement); store && store->isAssignmentOp()) {
        mark_object(*store->getLHS());
    } else if (const auto* step = llvm::dyn_cast<clang::UnaryOperator>(&statement)) {
        if (step->isIncrementDecrementOp()) mark_object(*step->getSubExpr());
    } else if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement)) {
        mark_call(*call);
    } else if (const auto* assembly = llvm::dyn_cast<clang::GCCAsmStmt>(&statement)) {
        // Any but an atomic sum makes its kernel run whole.
        for (const clang::Expr* input : assembly->inputs())
            if (may_point_to_global(*input)) mark_pointer(*input);
    }
    return std::exchange(obstacle_, {});
}

// Without the padding of a vector of three.
Range WrittenBytes::bytes_of(clang::QualType type) const {
    const auto* vector = type->getAs<clang::VectorType>();
    if (vector != nullptr) return {0, vector->getNumElements() * tree_.getTypeSize(vector->getElementType()) / 8};
    return {0, type->isIncompleteType() ? 0 : tree_.getTypeSize(type) / 8};
}

// Moves `place` from some lanes of a vector to the vector, or to a pointer to it. Gives their bytes.
std::vector<Range> WrittenBytes::strip_lanes(const clang::Expr*& place) {
    const Range all = bytes_of(place->getType());
    const auto* vector = place->getType()->getAs<clang::VectorType>();
    std::vector<uint32_t> lanes(vector != nullptr ? vector->getNumElements() : 1);
    std::iota(lanes.begin(), lanes.end(), 0);
    for (;;) {
        llvm::SmallVector<uint32_t> chosen;
        const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(place);
        if (const auto* swizzle = llvm::dyn_cast<clang::ExtVectorElementExpr>(place)) {
            swizzle->getEncodedElementAccess(chosen);
            place = swizzle->getBase()->IgnoreParens();
        } else if (element != nullptr && element->getBase()->getType()->isVectorType()) {
            const auto index = element->getIdx()->getIntegerConstantExpr(tree_);
            if (!index) obstacle_ = "a vector's lane by a variable index";
            chosen.push_back(index ? static_cast<uint32_t>(index->getLimitedValue(15)) : 0);
            place = element->getBase()->IgnoreParens();
        } else {
            break;
        }
        for (uint32_t& lane : lanes) lane = chosen[std::min<size_t>(lane, chosen.size() - 1)];
    }
    std::ranges::sort(lanes);
    std::vector<Range> runs;
    const uint64_t size = all.size() / lanes.size();
    for (const uint32_t lane : lanes) {
        if (!runs.empty() && runs.back().end == lane * size) runs.back().end += size;
        else runs.push_back(Range::sized(lane * size, size));
    }
    return runs;
}

// The address that is taken is that of the whole element, since a member's may not be aligned for its type.
void WrittenBytes::mark_object(const clang::Expr& written) {
    const clang::Expr* place = written.IgnoreParens();
    const std::vector<Range> runs = strip_lanes(place);
    bool by_pointer = place != written.IgnoreParens() && place->getType()->isPointerType();
    uint64_t offset = 0;
    for (const clang::MemberExpr* member = nullptr;
         !by_pointer && (member = llvm::dyn_cast<clang::MemberExpr>(place));) {
        offset += tree_.getFieldOffset(member->getMemberDecl()) / 8;
        by_pointer = member->isArrow();
        place = member->getBase()->IgnoreParens();
    }
    const clang::QualType object = by_pointer ? place->getType()->getPointeeType() : place->getType();
    if (!may_be_global(object)) return obstacle_.clear();
    if (!by_pointer && is_in_packed_record(tree_, place)) obstacle_ = "an array in a packed struct";
    if (runs.size() > most_runs_of_lanes) obstacle_ = "many lanes of a vector that lie apart";
    if (!obstacle_.empty()) return;
    std::string before = by_pointer ? "" : "(*";
    for (const Range run : runs) before += opening(object, 0, {offset + run.begin, offset + run.end}) + "0, ";
    surround(*place, before + (by_pointer ? "(" : "&("), std::string(runs.size() + (by_pointer ? 1 : 2), ')'));
}

void WrittenBytes::mark_pointer(const clang::Expr& pointer) {
    const clang::QualType target = before_conversion(pointer).getType()->getPointeeType();
    surround(pointer, opening(target, 0, bytes_of(target)) + "0, (", "))");
}

void WrittenBytes::mark_call(const clang::CallExpr& call) {
    static const llvm::Regex by_vectors("^vstore(a?)(_half)?([0-9]*)(_rt.)?$");
    static const llvm::Regex by_address("^(atom_.*|atomic_.*|fract|frexp|lgamma_r|modf|remquo|sincos)$");
    static const llvm::Regex harmless("^(atomic_load.*|wait_group_events|to_(global|local|private)|get_fence)$");
    const clang::FunctionDecl* callee = call.getDirectCallee();
    if (callee == nullptr) return;
    // A program may declare one of the driver's functions itself.
    const bool own = is_programs_own(tree_, *callee);
    if (own && (callee->hasBody() || !callee->hasAttr<clang::OverloadableAttr>())) return;
    const std::string name = callee->getNameAsString();
    for (unsigned i = 0; i < call.getNumArgs() && name != "printf" && !harmless.match(name); ++i) {
        const clang::Expr& pointer = *call.getArg(i);
        if (!may_point_to_global(pointer) || pointer.getType()->getPointeeType().isConstQualified()) continue;
        const clang::QualType target = before_conversion(pointer).getType()->getPointeeType();
        if (llvm::SmallVector<llvm::StringRef> parts; !own && by_vectors.match(name, &parts)) {
            // The offset and the pointer become 0 and the vector's own address.
            const uint64_t lanes = parts[3].empty() ? 1 : std::stoul(parts[3].str());
            const uint64_t unit = bytes_of(pointer.getType()->getPointeeType()).size();
            const uint64_t step = unit * (lanes == 3 && !parts[1].empty() ? 4 : lanes);
            surround(*call.getArg(i - 1), "0, " + opening(target, step, {0, unit * lanes}) + "(", ")");
            surround(pointer, "(", "))");
        } else if (!own && by_address.match(name) && !target->isVoidType()) {
            mark_pointer(pointer);
        } else {
            obstacle_ = "a buffer through " + name;
        }
    }
}

std::string WrittenBytes::opening(clang::QualType target, uint64_t step, Range bytes) {
    const bool generic = target.getAddressSpace() == clang::LangAS::opencl_generic;
    uses_generic_ = uses_generic_ || generic;
    return text("@{}({}, {}, {}, ", generic ? "generic" : "global", step, bytes.begin, bytes.size());
}

void WrittenBytes::surround(const clang::Expr& value, const std::string& before, const std::string& after) {
    const std::optional<Range> found = text_range_of(tree_, value, value);
    if (!found) return void(obstacle_ = "a buffer in a macro of the driver's");
    if (!surrounded_.emplace(found->begin, found->end, before).second) return;
    std::erase_if(enclosing_, [&](Range outer) { return !outer.contains(*found); });
    require(enclosing_.size() < deepest_write, CL_BUILD_PROGRAM_FAILURE, "its writes are nested too deeply");
    enclosing_.push_back(*found);
    insertions_[found->begin] += before;
    insertions_[found->end].insert(0, after);
}

}  // namespace flotilla::analysis
