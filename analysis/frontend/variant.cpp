// Rewrites flattened source, so no edit has to reach into a macro or a header. Each kernel, and each function that asks
// where it is or calls one that does, gets a Position as its last parameter. In the packed variant, so does each
// function that touches a buffer, and the map of addresses goes with it.
//
// A program may give any name another meaning. So what is added within its text has only keywords, and names that begin
// with a prefix which the program does not have. Until that is chosen, it is written `@`.
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>

#include "analysis/frontend/function_survey.hpp"
#include "analysis/frontend/translation.hpp"
#include "analysis/summary/summary.hpp"
#include "analysis/versions/clang.hpp"

namespace flotilla::analysis {
namespace {

constexpr uint8_t all_axes = 7;
constexpr const char* position_parameter = "@position_type @position";

struct WorkItemFunction {
    std::string_view name;
    const char* lanes;  // of the Position, one for each axis
    // Null if the lane is the answer. Else it is added to the driver's, and so is this for each work-group that a
    // block-cyclic piece has skipped.
    const char* skip;
};

constexpr std::array work_item_functions{
    WorkItemFunction{"get_global_id", "012", "get_local_size(@axis)"}, WorkItemFunction{"get_group_id", "345", "1"},
    WorkItemFunction{"get_global_offset", "678", nullptr}, WorkItemFunction{"get_global_size", "9ab", nullptr},
    WorkItemFunction{"get_num_groups", "cde", nullptr}};
constexpr std::string_view linear_id = "get_global_linear_id";
constexpr std::string_view group_attribute = "reqd_work_group_size";

// Each unit has names of its own, since some drivers give inline functions external linkage, and OpenCL C 1.1 has no
// static ones.
std::string names_of_unit(size_t unit) { return text("@unit{}_", unit); }

// `mapped_pointers` is there for the packed variant.
std::string variant_prelude(size_t unit, const std::set<std::string>& called, std::optional<size_t> mapped_pointers) {
    const std::string own = names_of_unit(unit);
    const std::string head = "inline __attribute__((always_inline)) ";
    std::string functions = mapped_pointers
                                ? translation_prelude(head, own, *mapped_pointers)
                                : text(
                                      "{0}__global void* {1}global(const volatile __global void* @p, long @shift) {{\n"
                                      "return (__global char*)@p - @shift; }}\n"
                                      "{0}__constant void* {1}constant(volatile __constant void* @p, long @shift) {{\n"
                                      "return (__constant char*)@p - @shift; }}\n",
                                      head, own);
    functions += text(
        "{0}size_t {1}skipped(ulong @cycle, uint @axis) {{\nreturn (@cycle & 3) != "
        "@axis ? 0 : "
        "(size_t)((get_group_id(@axis) * (@cycle >> 18) >> 40) * (@cycle >> 2 & 0xFFFF)); }}\n",
        head, own);
    for (const auto& [name, lanes, skip] : work_item_functions) {
        if (!called.contains(std::string(name)) &&
            (name != "get_global_id" || !called.contains(std::string(linear_id))))
            continue;
        functions += text("{}size_t {}{}(uint @axis, {}) {{\nreturn ", head, own, name, position_parameter);
        if (skip != nullptr) functions += text("{}skipped(@position.sf, @axis) * {} + (", own, skip);
        for (int axis = 0; axis < 3; ++axis)
            functions += text("@axis == {} ? (size_t)@position.s{}{} : ", axis, lanes[axis],
                              skip != nullptr ? text(" + {}({})", name, axis) : "");
        functions += text("{}(@axis){}; }}\n", name, skip != nullptr ? ")" : "");
    }
    if (called.contains(std::string(linear_id))) {
        functions += text(
            "{0}size_t {1}{2}({3}) {{\nreturn (({1}get_global_id(2, {4}) - {4}.s8) * {4}.sa + {1}get_global_id(1, {4}) "
            "- "
            "{4}.s7) * {4}.s9 + {1}get_global_id(0, {4}) - {4}.s6; }}\n",
            head, own, linear_id, position_parameter, "@position");
    }
    return "typedef ulong16 @position_type;\n" + functions;
}

// What all declarations of one name have in common, in all units.
struct Function {
    bool is_kernel = false;
    bool takes_position = false;
    bool uses_sub_groups = false;
    bool asks_for_groups = false;  // in its own body
    VariantKernel facts;
    std::set<Function*> callers;
};

struct Edit {
    enum class Kind : uint8_t { parameters, arguments, name, sub_group_size, required_group, mapping, fixed };

    Kind kind;
    const Function* function;  // what it becomes depends on this
    size_t replaced = 0;
    std::string added;  // for a list, the comma before it
};

struct UnitEdits {
    size_t number = 0;
    bool packed = false;
    std::string flat;
    ListEnds lists;
    std::set<std::string> called;                // work-item functions
    std::map<size_t, Edit> edits;                // by offset
    std::map<size_t, std::string> translations;  // by offset; each comes before the edit there
};

using Functions = std::map<std::string, Function>;

class PositionSurvey : public FunctionSurvey {
public:
    PositionSurvey(Functions& functions, UnitEdits& unit, const Dialect& dialect, std::string& obstacle)
        : FunctionSurvey(unit.number, unit.lists, obstacle),
          functions_(functions),
          edited_(unit),
          parameter_bytes_(dialect.parameter_bytes),
          for_cpu_(dialect.cpu) {}

    void HandleTranslationUnit(clang::ASTContext& tree) override {
        if (edited_.packed) translation_.emplace(tree);
        FunctionSurvey::HandleTranslationUnit(tree);
        for (const auto& [offset, list] : edited_.lists)
            edited_.edits[offset] = {list.declares ? Edit::Kind::parameters : Edit::Kind::arguments,
                                     &functions_[list.function], list.replaced, list.comma()};
        if (!translation_) return;
        if (obstacle_.empty()) obstacle_ = translation_->obstacle();
        edited_.translations = translation_->insertions();
    }

private:
    void declare_function(const clang::FunctionDecl& declaration, const std::string& name) override {
        const auto* required = declaration.getAttr<clang::ReqdWorkGroupSizeAttr>();
        // A GPU's compiler needs it to share out the registers.
        if (required == nullptr || !for_cpu_) return;
        const auto [file, offset] = tree_->getSourceManager().getDecomposedSpellingLoc(required->getLocation());
        if (file == tree_->getSourceManager().getMainFileID() &&
            edited_.flat.compare(offset, group_attribute.size(), group_attribute) == 0)
            edited_.edits[offset] = {Edit::Kind::required_group, &functions_[name], group_attribute.size(),
                                     "work_group_size_hint"};
    }

    void define(const clang::FunctionDecl& declaration, const std::string& name) override {
        if (is_kernel(declaration)) define_kernel(declaration, functions_[name]);
    }

    void define_kernel(const clang::FunctionDecl& declaration, Function& kernel) {
        kernel.is_kernel = kernel.takes_position = true;
        kernel.facts.name = declaration.getNameAsString();
        kernel.facts.pointers.clear();
        uint64_t bytes = 0;
        std::string shifting;
        for (const clang::ParmVarDecl* parameter : declaration.parameters()) {
            const clang::QualType type = parameter->getType();
            bytes = round_up(bytes, tree_->getTypeAlign(type) / 8) + tree_->getTypeSize(type) / 8;
            if (!type->isPointerType()) continue;
            const clang::LangAS space = type->getPointeeType().getAddressSpace();
            if (space != clang::LangAS::opencl_global && space != clang::LangAS::opencl_constant) continue;
            shifting += shift(*parameter, kernel, space == clang::LangAS::opencl_global ? "global" : "constant");
            kernel.facts.pointers.push_back(parameter->getFunctionScopeIndex());
        }
        bytes = round_up(bytes, sizeof(Position)) + sizeof(Position);
        const size_t pointers = kernel.facts.pointers.size();
        if (edited_.packed) {
            if (bytes + 2 * sizeof(int64_t) > parameter_bytes_ || pointers > 256)
                obstacle_ = text("{} has no room for more arguments", kernel.facts.name);
            kernel.facts.hidden = Hidden::table;
            shifting.insert(0,
                            "\nstruct @map @own[1];\n@own->@table = @table;\n"
                            "const __private struct @map* @map = @caller ? (__private struct @map*)@caller : @own;");
        } else if (bytes <= parameter_bytes_) {
            kernel.facts.hidden =
                bytes + sizeof(int64_t) * pointers <= parameter_bytes_ ? Hidden::shifts : Hidden::position;
        }
        // A kernel with no room is never run from the variant, but it must still compile.
        if (kernel.facts.hidden == Hidden::no_room) shifting = text("{} = 0;", position_parameter);
        if (kernel.facts.hidden != Hidden::position)
            edited_.edits[first_place_for_code(edited_.flat, offset_of(declaration.getBody()->getBeginLoc()))] = {
                edited_.packed ? Edit::Kind::mapping : Edit::Kind::fixed, &kernel, 0, shifting};
        if (!declaration.hasAttr<clang::OpenCLIntelReqdSubGroupSizeAttr>())
            edited_.edits[offset_of(declaration.getLocation())] = {Edit::Kind::sub_group_size, &kernel};
    }

    // A parameter that is itself const gives its name to a variable.
    std::string shift(const clang::ParmVarDecl& parameter, const Function& kernel, const char* space) {
        const std::string name = parameter.getNameAsString();
        if (name.empty()) return {};
        const size_t number = kernel.facts.pointers.size();
        const bool renamed = parameter.getType().isConstQualified();
        const std::string given = renamed ? text("@given{}", number) : name;
        if (renamed)
            edited_.edits[offset_of(parameter.getLocation())] = {Edit::Kind::name, &kernel, name.size(), given};
        return text("\n{}{} = {}{}({}, {});", renamed ? text("__typeof__({}) ", given) : "", name, names_of_unit(unit_),
                    space, given, edited_.packed ? text("{}, @caller, @own", number) : text("@shift{}", number));
    }

    void visit(const clang::Stmt& statement, const std::string& name, const std::string& callee) override {
        Function& function = functions_[name];
        if (llvm::isa<clang::BlockExpr>(statement)) obstacle_ = "the program uses blocks";
        if (llvm::isa<clang::SourceLocExpr>(statement)) obstacle_ = "the program uses __builtin_LINE() or the like";
        if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&statement)) note_call(*call, function, callee);
        if (translation_ && translation_->visit(statement)) function.takes_position = true;
    }

    void note_call(const clang::CallExpr& call, Function& caller, const std::string& own_callee) {
        const clang::FunctionDecl* callee = call.getDirectCallee();
        if (callee == nullptr) return;
        const std::string name = callee->getNameAsString();
        caller.asks_for_groups |= tells_of_groups(name);
        const bool by_axis = std::ranges::count(work_item_functions, name, &WorkItemFunction::name) > 0;
        if ((by_axis || name == linear_id) && !callee->hasBody()) {
            // Another unit may define it.
            if (!own_callee.empty()) obstacle_ = text("the program declares {} itself", name);
            edited_.called.insert(name);
            edited_.edits[offset_of(call.getCallee()->IgnoreParenImpCasts()->getBeginLoc())] = {
                Edit::Kind::fixed, nullptr, name.size(), names_of_unit(unit_) + name};
            edited_.edits[offset_of(call.getRParenLoc())] = {Edit::Kind::fixed, nullptr, 0,
                                                             by_axis ? ", @position" : "@position"};
            caller.takes_position = true;
            if (name != "get_global_id") caller.facts.asked_axes |= axes_of(call);
        } else if (!own_callee.empty()) {
            functions_[own_callee].callers.insert(&caller);
        } else if (name.find("sub_group") != std::string::npos) {
            caller.uses_sub_groups = true;
        }
    }

    uint8_t axes_of(const clang::CallExpr& call) const {
        clang::Expr::EvalResult axis;
        if (call.getNumArgs() != 1 || !call.getArg(0)->EvaluateAsInt(axis, *tree_)) return all_axes;
        return (1U << axis.Val.getInt().getLimitedValue(3)) & all_axes;
    }

    Functions& functions_;
    UnitEdits& edited_;
    uint64_t parameter_bytes_;
    bool for_cpu_;
    std::optional<Translation> translation_;
};

void pass_needs_to_callers(Functions& functions) {
    std::vector<const Function*> changed;
    for (const auto& [name, function] : functions)
        if (function.takes_position) changed.push_back(&function);
    while (!changed.empty()) {
        const Function& callee = *changed.back();
        changed.pop_back();
        require(!callee.is_kernel || callee.facts.hidden != Hidden::no_room || callee.callers.empty(),
                CL_INVALID_KERNEL, "{} is called, and has no room for another argument", callee.facts.name);
        for (Function* caller : callee.callers) {
            const uint8_t axes = caller->facts.asked_axes | callee.facts.asked_axes;
            if (!caller->takes_position || axes != caller->facts.asked_axes) changed.push_back(caller);
            caller->takes_position = true;
            caller->facts.asked_axes = axes;
        }
    }
}

void pass_sub_groups_to_callers(Function& function) {
    if (function.is_kernel) function.facts.sub_group_macro = "@sub_group_size_" + function.facts.name;
    for (Function* caller : function.callers)
        if (!std::exchange(caller->uses_sub_groups, true)) pass_sub_groups_to_callers(*caller);
}

// Nothing if the text stays as it is.
std::optional<std::string> replacement(const Edit& edit, bool packed) {
    if (edit.kind == Edit::Kind::fixed) return edit.added;
    const Function& function = *edit.function;
    // A kernel that is called gets addresses that are made up already, and its caller's map.
    if (edit.kind == Edit::Kind::mapping) return (function.callers.empty() ? "\n@caller = 0;" : "") + edit.added;
    // So that a block-cyclic piece may have smaller work-groups.
    if (edit.kind == Edit::Kind::required_group)
        return function.asks_for_groups ? std::nullopt : std::optional(edit.added);
    if (edit.kind == Edit::Kind::sub_group_size) {
        if (!function.uses_sub_groups) return std::nullopt;
        return text("\n#ifdef {0}\n__attribute__((intel_reqd_sub_group_size({0})))\n#endif\n",
                    function.facts.sub_group_macro);
    }
    const Hidden hidden = function.is_kernel        ? function.facts.hidden
                          : function.takes_position ? Hidden::position
                                                    : Hidden::no_room;
    if (hidden == Hidden::no_room) return std::nullopt;
    if (edit.kind == Edit::Kind::name) return hidden == Hidden::position ? std::nullopt : std::optional(edit.added);
    const bool declares = edit.kind == Edit::Kind::parameters;
    std::string list = edit.added + (declares ? position_parameter : "@position");
    if (hidden == Hidden::table)
        return list + (declares ? ", const __global long* restrict @table, unsigned long @caller"
                                : ", @map->@table, (unsigned long)@map");
    if (packed) return list + (declares ? ", const __private struct @map* @map" : ", @map");
    // A kernel that is called gets pointers that are shifted already.
    for (size_t i = 0; hidden == Hidden::shifts && i < function.facts.pointers.size(); ++i)
        list += declares ? text(", long @shift{}", i) : ", 0";
    return list;
}

std::string edited(const UnitEdits& unit, size_t most_pointers, const std::string& prefix) {
    TextChanges changes;
    for (const auto& [offset, added] : unit.translations) changes.insert({offset, {0, added}});
    for (const auto& [offset, edit] : unit.edits)
        if (const auto added = replacement(edit, unit.packed)) changes.insert({offset, {edit.replaced, *added}});
    const std::string prelude =
        variant_prelude(unit.number, unit.called, unit.packed ? std::optional(most_pointers) : std::nullopt);
    return rewritten(unit.flat, prelude, changes, prefix);
}

}  // namespace

VariantSource write_variant(const Request& request) {
    const std::vector<Unit>& units = request.units;
    const bool packed = request.addressing == programs::Addressing::packed;
    require(!packed || units.at(0).dialect.address_bits == 64, CL_INVALID_DEVICE,
            "the device's addresses have 32 bits");
    Functions functions;
    std::vector<UnitEdits> surveyed(units.size());
    for (size_t i = 0; i < units.size(); ++i) {
        surveyed[i] = {i, packed, flatten(units[i])};
        std::string obstacle;
        run_consumer(with_content(units[i], surveyed[i].flat),
                     std::make_unique<PositionSurvey>(functions, surveyed[i], units[i].dialect, obstacle));
        require(obstacle.empty(), CL_BUILD_PROGRAM_FAILURE, "{}", obstacle);
    }
    pass_needs_to_callers(functions);
    for (auto& [name, function] : functions)
        if (function.uses_sub_groups) pass_sub_groups_to_callers(function);

    VariantSource variant;
    size_t most_pointers = 0;
    for (const auto& [name, function] : functions) {
        if (function.is_kernel) variant.kernels.push_back(function.facts);
        most_pointers = std::max(most_pointers, function.facts.pointers.size());
    }
    std::vector<std::string_view> texts;
    for (const UnitEdits& unit : surveyed) texts.push_back(unit.flat);
    const std::string prefix = unused_prefix("flotilla", texts);
    for (VariantKernel& kernel : variant.kernels) kernel.sub_group_macro = with_prefix(kernel.sub_group_macro, prefix);
    for (const UnitEdits& unit : surveyed) variant.units.push_back(edited(unit, most_pointers, prefix));
    return variant;
}

}  // namespace flotilla::analysis
