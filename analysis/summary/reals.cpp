#include "analysis/summary/reals.hpp"

#include <algorithm>
#include <cmath>

namespace flotilla::analysis {

namespace {

constexpr double largest_real = 0x1p30;
constexpr double smallest_divisor = 0x1p-30;
// A division may be off by two and a half units in the last place.
constexpr double error_of_a_step = 0x1p-21;
// That error of this much covers a result that is flushed to zero.
constexpr double least_scale = 0x1p-100;
constexpr int most_real_nodes = 256;

// The range of the exact value, and what bounds the error in any order of evaluation: the value that the formula has if
// all its terms are positive, and the number of its roundings.
struct Estimate {
    RealRange exact{-HUGE_VAL, HUGE_VAL};
    double scale = HUGE_VAL;
    int steps = 0;

    static Estimate of(RealRange range) {
        if (std::isnan(range.least) || std::isnan(range.most)) return {};
        return {range, std::max({-range.least, range.most, least_scale}), 1};
    }
    bool bounded() const { return scale < largest_real; }
    RealRange computed() const {
        const double error = bounded() ? scale * steps * error_of_a_step : 0;
        return {exact.least - error, exact.most + error};
    }
};

// An integer that may have overflowed has none, since not even a clamp bounds it.
using MaybeEstimate = std::optional<Estimate>;

Estimate real_product(const Estimate& a, const Estimate& b) {
    const auto [least, most] = std::minmax({a.exact.least * b.exact.least, a.exact.least * b.exact.most,
                                            a.exact.most * b.exact.least, a.exact.most * b.exact.most});
    return {{least, most}, std::max(a.scale * b.scale, least_scale), a.steps + b.steps + 1};
}

Estimate real_arithmetic(RealOp op, const Estimate& a, const Estimate& b) {
    if (!a.bounded() || !b.bounded()) return {};
    Estimate result{
        {a.exact.least + b.exact.least, a.exact.most + b.exact.most}, a.scale + b.scale, a.steps + b.steps + 1};
    if (op == RealOp::subtract) result.exact = {a.exact.least - b.exact.most, a.exact.most - b.exact.least};
    if (op == RealOp::multiply) result = real_product(a, b);
    if (op == RealOp::divide) {
        const RealRange divisor = b.computed();
        if (divisor.least < smallest_divisor && divisor.most > -smallest_divisor) return {};
        result = real_product(a, Estimate::of({1 / divisor.most, 1 / divisor.least}));
    }
    return result.bounded() ? result : Estimate();
}

MaybeEstimate real_result(RealOp op, const Estimate& a, const Estimate& b) {
    if (op <= RealOp::divide) return real_arithmetic(op, a, b);
    // Large values lose their low bits to rounding, which is not counted for those.
    const auto loose = [](const Estimate& value) {
        const bool half_open = std::isinf(value.exact.least) || std::isinf(value.exact.most);
        return value.bounded() || half_open ? value.computed() : Estimate().exact;
    };
    const RealRange x = loose(a);
    const RealRange y = loose(b);
    switch (op) {
        case RealOp::minimum:
            return Estimate::of({std::min(x.least, y.least), std::min(x.most, y.most)});
        case RealOp::maximum:
            return Estimate::of({std::max(x.least, y.least), std::max(x.most, y.most)});
        case RealOp::either:
            return Estimate::of({std::min(x.least, y.least), std::max(x.most, y.most)});
        case RealOp::round_down:
            return Estimate::of({std::floor(x.least), std::floor(x.most)});
        case RealOp::round_up:
            return Estimate::of({std::ceil(x.least), std::ceil(x.most)});
        case RealOp::round_to_nearest:
            return Estimate::of({std::ceil(x.least - 0.5), std::floor(x.most + 0.5)});
        default:
            return a.bounded() ? MaybeEstimate(Estimate::of({std::trunc(x.least), std::trunc(x.most)})) : std::nullopt;
    }
}

class Estimation {
public:
    Estimation(const Outline& outline, Values& values, const Domain& domain)
        : outline_(outline), values_(values), domain_(domain) {}

    MaybeEstimate of(NodeId id) {
        const Node& node = outline_.nodes[id];
        if (++visited_ > most_real_nodes) return std::nullopt;
        if (node.op == Op::real_of) return of_leaf(node);
        if (node.op != Op::real) return Estimate();
        const MaybeEstimate a = of(node.a);
        const MaybeEstimate b = node.b == node.a ? a : of(node.b);
        return a && b ? real_result(static_cast<RealOp>(node.number), *a, *b) : std::nullopt;
    }

private:
    MaybeEstimate of_leaf(const Node& node) {
        const auto source = static_cast<RealSource>(node.number);
        const Form form = values_.integer(node.a, source != RealSource::unsigned_integer);
        if (source == RealSource::bits) {
            if (!form.is_constant()) return Estimate();
            const double value = real_in(static_cast<uint64_t>(form.constant()), outline_.nodes[node.a].bits);
            return Estimate::of({value, value});
        }
        if (!form.known()) return std::nullopt;
        const Interval range = domain_.range(form);
        return Estimate::of({static_cast<double>(range.least), static_cast<double>(range.most)});
    }

    const Outline& outline_;
    Values& values_;
    const Domain& domain_;
    int visited_ = 0;
};

}  // namespace

std::optional<RealRange> real_range(const Outline& outline, NodeId id, Values& values, const Domain& domain) {
    const MaybeEstimate found = Estimation(outline, values, domain).of(id);
    return found && found->bounded() ? std::optional(found->computed()) : std::nullopt;
}

}  // namespace flotilla::analysis
