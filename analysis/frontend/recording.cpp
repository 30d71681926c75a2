// The recording variant (see analysis/summary/marks.hpp). A first rewriting makes a plain program that marks its
// writes, and the variant for pieces is then made of that as of any other. Each function that is no kernel gets the
// kernel's windows as its last parameter. As in variant.cpp, `@` stands for a prefix that the program does not have.
#include "analysis/frontend/recording.hpp"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>

#include "analysis/frontend/function_survey.hpp"
#include "analysis/frontend/written_bytes.hpp"
#include "analysis/summary/marks.hpp"
#include "analysis/versions/clang.hpp"

namespace flotilla::analysis {
namespace {

static_assert(marks_in_a_word == 32 && marks_in_a_page == 1024);

// {0} is the unit's own prefix, for the reason that variant.cpp gives.
constexpr const char* marking_functions = R"(
typedef ulong4 @window;
struct @marks {{ __global uint* @ledger; @window @windows[{1}]; }};
inline __attribute__((always_inline)) void {0}mark(__global uint* @ledger, @window @w, size_t @at, size_t @size) {{
    const size_t @from = @at - (size_t)@w.x, @to = @from + @size;
    if (@w.y == 0 || @to - 1 >= @w.y + @size - 1) return;
    const ulong @end = @w.z + (@to < @w.y ? @to : @w.y);
    for (ulong @bit = @w.z + (@from < @to ? @from : 0); @bit < @end; @bit = (@bit | 31) + 1) {{
        const uint @bits = ~0U << (@bit & 31) & (@end > (@bit | 31) ? ~0U : ~(~0U << (@end & 31)));
        if ((@ledger[@bit >> 5] & @bits) == @bits) continue;
        atomic_or(@ledger + (@bit >> 5), @bits);
        @ledger[@w.w + (@bit >> 10)] = 1;
    }}
}}
)";
// {1} is a name for the address space, and {2} its keyword.
constexpr const char* marking_macro = R"(
inline __attribute__((always_inline)) {2} void* {0}{1}(const __private struct @marks* @marks, size_t @step,
        size_t @first, size_t @size, size_t @index, const volatile {2} void* @p) {{
    {2} char* @moved = ({2} char*)@p + @step * @index;
    const size_t @at = (size_t)(__global char*)@moved + @first;
{3}    return @moved;
}}
#define @{1}(@step, @first, @size, @index, @p) ((__typeof__(@p + 0)){0}{1}(@marks, @step, @first, @size, @index, @p))
)";

struct MarkedFunction {
    bool defined = false;
    const KernelSummary* kernel = nullptr;
    std::string obstacle;  // how it, or a function that it calls, writes without a mark
    std::set<MarkedFunction*> callers;
};

struct MarkedUnit {
    std::string flat;
    std::map<size_t, std::string> insertions;  // by offset; each comes before a list's end there
    ListEnds lists;
    bool uses_generic = false;
};

struct MarkedProgram {
    const ProgramSummary& summary;
    size_t most_windows = 1;
    std::map<std::string, MarkedFunction> functions;
    std::vector<MarkedUnit> units;
    std::string obstacle;
};

class MarkingSurvey : public FunctionSurvey {
public:
    explicit MarkingSurvey(MarkedProgram& program)
        : FunctionSurvey(program.units.size(), program.units.back().lists, program.obstacle),
          program_(program),
          marked_(program.units.back()) {}

    void HandleTranslationUnit(clang::ASTContext& tree) override {
        written_.emplace(tree, marked_.insertions);
        FunctionSurvey::HandleTranslationUnit(tree);
        marked_.uses_generic = written_->uses_generic();
    }

private:
    void define(const clang::FunctionDecl& declaration, const std::string& name) override {
        MarkedFunction& function = program_.functions[name];
        function.defined = true;
        if (is_kernel(declaration)) define_kernel(declaration, function);
    }

    void define_kernel(const clang::FunctionDecl& declaration, MarkedFunction& function) {
        function.kernel = program_.summary.find(declaration.getName());
        if (function.kernel == nullptr) return void(program_.obstacle = "a kernel has no summary");
        const std::vector<uint32_t> marked = marked_arguments(*function.kernel);
        std::string start = "\nstruct @marks @marks[1];\n@marks->@ledger = @ledger;";
        for (size_t i = 0; i < program_.most_windows; ++i) {
            const std::string name = i < marked.size() ? declaration.getParamDecl(marked[i])->getNameAsString() : "";
            start += name.empty() ? text("\n@marks->@windows[{}] = 0;", i)
                                  : text(
                                        "\n@marks->@windows[{0}] = @window{0};\n"
                                        "@marks->@windows[{0}].x += (unsigned long){1};",
                                        i, name);
        }
        marked_.insertions[first_place_for_code(marked_.flat, offset_of(declaration.getBody()->getBeginLoc()))] = start;
    }

    void visit(const clang::Stmt& statement, const std::string& name, const std::string& callee) override {
        MarkedFunction& function = program_.functions[name];
        if (std::string obstacle = written_->visit(statement); !obstacle.empty())
            function.obstacle = "it writes " + obstacle;
        if (!callee.empty()) program_.functions[callee].callers.insert(&function);
    }

    MarkedProgram& program_;
    MarkedUnit& marked_;
    std::optional<WrittenBytes> written_;
};

void pass_obstacle_to_callers(const MarkedFunction& function) {
    for (MarkedFunction* caller : function.callers) {
        if (!caller->obstacle.empty()) continue;
        caller->obstacle = function.obstacle;
        pass_obstacle_to_callers(*caller);
    }
}

// A kernel that is called marks nothing, so its caller is never run from this variant.
std::string end_of(const ListEnd& list, const KernelSummary* kernel) {
    std::string added = list.comma();
    if (kernel == nullptr) return added + (list.declares ? "const __private struct @marks* @marks" : "@marks");
    added += list.declares ? "__global unsigned int* @ledger" : "0";
    for (size_t i = 0; i < marked_arguments(*kernel).size(); ++i)
        added += list.declares ? text(", @window @window{}", i) : ", (@window)(0)";
    return added;
}

std::string marked_text(const MarkedProgram& program, size_t number, const std::string& prefix) {
    const MarkedUnit& unit = program.units[number];
    const std::string own = text("@unit{}_", number);
    std::string marking;
    for (size_t i = 0; i < program.most_windows; ++i)
        marking += text("    {}mark(@marks->@ledger, @marks->@windows[{}], @at, @size);\n", own, i);
    std::string prelude = text(fmt::runtime(marking_functions), own, program.most_windows) +
                          text(fmt::runtime(marking_macro), own, "global", "__global", marking);
    if (unit.uses_generic) prelude += text(fmt::runtime(marking_macro), own, "generic", "__generic", marking);

    TextChanges changes;
    for (const auto& [offset, added] : unit.insertions) changes.insert({offset, {0, added}});
    for (const auto& [offset, list] : unit.lists)
        if (const auto function = program.functions.find(list.function);
            function != program.functions.end() && function->second.defined)
            changes.insert({offset, {list.replaced, end_of(list, function->second.kernel)}});
    return rewritten(unit.flat, prelude, changes, prefix);
}

}  // namespace

VariantSource write_recording_variant(const Request& request, const ProgramSummary& summary) {
    MarkedProgram program{summary};
    for (const KernelSummary& kernel : summary.kernels)
        program.most_windows = std::max(program.most_windows, marked_arguments(kernel).size());
    program.units.reserve(request.units.size());
    std::vector<std::string_view> texts;
    for (const Unit& unit : request.units) {
        texts.push_back(program.units.emplace_back(MarkedUnit{flatten(unit)}).flat);
        run_consumer(with_content(unit, program.units.back().flat), std::make_unique<MarkingSurvey>(program));
        require(program.obstacle.empty(), CL_BUILD_PROGRAM_FAILURE, "{}", program.obstacle);
    }
    for (auto& [name, function] : program.functions)
        for (MarkedFunction* caller : function.callers)
            if (function.kernel != nullptr) caller->obstacle = "it calls another kernel";
    for (const auto& [name, function] : program.functions)
        if (!function.obstacle.empty()) pass_obstacle_to_callers(function);

    const bool packed = request.addressing == programs::Addressing::packed_recording;
    Request marked{.addressing = packed ? programs::Addressing::packed : programs::Addressing::shifted};
    const std::string prefix = unused_prefix("recording", texts);
    for (size_t i = 0; i < request.units.size(); ++i)
        marked.units.push_back(with_content(request.units[i], marked_text(program, i, prefix)));
    VariantSource variant = write_variant(marked);
    for (VariantKernel& kernel : variant.kernels) {
        const MarkedFunction& function = program.functions[kernel.name];
        kernel.unmarked = function.kernel != nullptr ? function.obstacle : "its name is overloaded";
        if (function.kernel != nullptr) kernel.marking_arguments = 1 + marked_arguments(*function.kernel).size();
    }
    return variant;
}

}  // namespace flotilla::analysis
