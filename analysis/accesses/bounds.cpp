// The part of Expressions for what comes from floats. Two builds of one formula may round differently, so the inspector
// computes bounds that hold for any. Where those leave two outcomes, it goes through the work-item with each.
#include <cmath>

#include "analysis/accesses/expressions.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::analysis {

namespace {

constexpr size_t most_float_choices = 5;

// `scale` is the value that the formula has if all its terms are positive, which bounds the error in any order of
// evaluation. Each step may be off by sixteen units in the last place of that, but sums and products of small whole
// numbers are exact.
constexpr const char* bounding_functions = R"(
typedef struct { float low, high, scale; int whole, unknown; } Real;

float lower(float a, float b) { return a < b ? a : b; }
float higher(float a, float b) { return a < b ? b : a; }

Real real_of(float low, float high, float scale, int whole, int unknown) {
    const Real nothing = {0, 0, 0, 0, 1};
    if (unknown || scale >= 0x1p30f) return nothing;
    whole = whole && scale < 0x1p24f;
    const float error = whole ? 0 : scale * 0x1p-19f + 0x1p-60f;
    const Real real = {low - error, high + error, scale, whole, 0};
    return real;
}
Real real_number(float value, int whole, int unknown) { return real_of(value, value, fabs(value), whole, unknown); }
Real real_of_bits(uint bits, int unknown) {
    const float value = (bits & 0x7fffffffU) < 0x4e800000U ? as_float(bits) : 0x1p30f;
    return real_number(value, fabs(value) >= 1 ? value == floor(value) : bits << 1 == 0, unknown);
}
Real real_add(Real a, Real b) {
    return real_of(a.low + b.low, a.high + b.high, a.scale + b.scale, a.whole && b.whole, a.unknown || b.unknown);
}
Real real_subtract(Real a, Real b) {
    return real_of(a.low - b.high, a.high - b.low, a.scale + b.scale, a.whole && b.whole, a.unknown || b.unknown);
}
Real real_multiply(Real a, Real b) {
    const float w = a.low * b.low, x = a.low * b.high, y = a.high * b.low, z = a.high * b.high;
    return real_of(lower(lower(w, x), lower(y, z)), higher(higher(w, x), higher(y, z)), a.scale * b.scale,
                   a.whole && b.whole, a.unknown || b.unknown);
}
Real real_divide(Real a, Real b) {
    if (b.low < 0x1p-30f && b.high > -0x1p-30f) return real_number(0, 0, 1);
    return real_multiply(a, real_of(1 / b.high, 1 / b.low, higher(1 / b.low, -1 / b.high), 0, b.unknown));
}
Real real_root(Real a) {
    return a.low < 0 ? real_number(0, 0, 1) : real_of(sqrt(a.low), sqrt(a.high), sqrt(a.high), 0, a.unknown);
}
Real real_round_down(Real a) { return real_of(floor(a.low), floor(a.high), a.scale + 1, 1, a.unknown); }
Real real_round_up(Real a) { return real_of(-floor(-a.low), -floor(-a.high), a.scale + 1, 1, a.unknown); }
Real real_select(uint condition, int unknown, Real a, Real b) {
    if (!unknown && condition) return a;
    if (!unknown) return b;
    return real_of(lower(a.low, b.low), higher(a.high, b.high), higher(a.scale, b.scale), a.whole && b.whole,
                   a.unknown || b.unknown);
}
)";

// The least outcome of a conversion's last step, and the greatest.
std::pair<std::string, std::string> outcomes_of(Conversion::Kind kind, const std::string& a, const std::string& b) {
    using enum Conversion::Kind;
    const std::string surely_equal = text("({0}.low >= {1}.high && {0}.high <= {1}.low)", a, b);
    const std::string maybe_equal = text("({0}.low <= {1}.high && {0}.high >= {1}.low)", a, b);
    if (kind == equal) return {surely_equal, maybe_equal};
    if (kind == differs) return {"!" + maybe_equal, "!" + surely_equal};
    if (kind != less && kind != at_most) return {text("(long){}.low", a), text("(long){}.high", a)};
    const char* const relation = kind == less ? "<" : "<=";
    return {text("({}.high {} {}.low)", a, relation, b), text("({}.low {} {}.high)", a, relation, b)};
}

}  // namespace

std::string Expressions::functions() const { return has_reals_ ? bounding_functions : ""; }

std::string Expressions::for_each_choice(const std::string& item) const {
    if (choices_.empty()) return item;
    return text("for (int choice = 0, ambiguous = 0; choice < (ambiguous ? {} : 1); ++choice) {{\n{}}}\n",
                1 << choices_.size(), item);
}

std::string Expressions::bounds_of(const Conversion::Step& step, const std::vector<std::string>& earlier) {
    using enum Conversion::Kind;
    const Term given = step.node == none ? Term() : of(step.node);
    const auto of_two = [&](const char* name) {
        return text("real_{}({}, {})", name, earlier[step.a], earlier[step.b]);
    };
    switch (step.kind) {
        case constant:
            return text("real_number({:a}f, {:d}, 0)", static_cast<float>(step.number),
                        step.number == std::floor(step.number));
        case of_bits:
            return text("real_of_bits({}, {})", given.value, given.unknown);
        case of_signed:
        case of_unsigned:
            return text("real_number((float){}{}, 1, {})", step.kind == of_signed ? "(long)" : "", given.value,
                        given.unknown);
        case add:
            return of_two("add");
        case subtract:
            return of_two("subtract");
        case multiply:
            return of_two("multiply");
        case divide:
            return of_two("divide");
        case select:
            return text("real_select({}, {}, {}, {})", given.value, given.unknown, earlier[step.a], earlier[step.b]);
        default:
            return text("real_{}({})",
                        step.kind == root       ? "root"
                        : step.kind == round_up ? "round_up"
                                                : "round_down",
                        earlier[step.a]);
    }
}

// In a loop, one choice would not do for all rounds.
Expressions::Term Expressions::converted(NodeId id, const Conversion& conversion) {
    has_reals_ = true;
    std::vector<std::string> reals;
    for (const Conversion::Step& step : std::span(conversion.steps).first(conversion.steps.size() - 1)) {
        const std::string bounds = bounds_of(step, reals);
        code_ += text("const Real {} = {};\n", reals.emplace_back(text("r{}", ++names_)), bounds);
    }
    const Conversion::Step& last = conversion.steps.back();
    const std::string& a = reals[last.a];
    const std::string& b = graph_.bits(id) == 1 ? reals[last.b] : a;
    const auto [least, most] = outcomes_of(last.kind, a, b);
    const std::string invalid = text("{}.unknown | {}.unknown{}", a, b,
                                     last.kind == Conversion::Kind::to_unsigned ? text(" | ({} < 0)", least) : "");
    if (!conversion.in_loop && choices_.size() < most_float_choices) choices_.try_emplace(id, choices_.size());
    const auto choice = choices_.find(id);
    if (choice == choices_.end())
        return flagged(declare(graph_.bits(id), least), {invalid, text("({} != {})", least, most)});
    code_ += text("ambiguous |= {} != {};\n", least, most);
    return flagged(declare(graph_.bits(id), text("choice >> {} & 1 ? {} : {}", choice->second, most, least)),
                   {invalid, text("({} - {} > 1)", most, least)});
}

}  // namespace flotilla::analysis
