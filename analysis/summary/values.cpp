#include "analysis/summary/values.hpp"

#include <bit>
#include <numeric>

#include "analysis/summary/deciders.hpp"

namespace flotilla::analysis {

namespace {

constexpr unsigned deepest_nesting = 100;

uint64_t bits_of(const Form& constant) { return static_cast<uint64_t>(constant.constant()); }

}  // namespace

Values::Values(const Outline& outline, const Launch& launch, const std::array<Form, 3>& indices, Domain& domain)
    : outline_(outline),
      launch_(launch),
      domain_(domain),
      indices_(indices),
      known_(new Known[outline.nodes.size() + outline.loops.size()]),
      counters_(known_.get() + outline.nodes.size()) {
    for (size_t loop = 0; loop < outline.loops.size(); ++loop) counters_[loop].stamp = Domain::never;
    for (size_t id = 0; id < outline.nodes.size(); ++id) {
        const auto number = uniform(outline.nodes[id]);
        known_[id].stamp = number ? Domain::always : Domain::never;
        if (!number) continue;
        known_[id].value = as_signed(*number, outline.nodes[id].bits);
        known_[id].fidelity = Fidelity::exact;
    }
}

// The value of a node that is the same throughout the launch.
std::optional<uint64_t> Values::uniform(const Node& node) const {
    const auto of_dimension = [&](const std::array<uint64_t, 3>& sizes, uint64_t otherwise) {
        return node.number < launch_.dimensions ? sizes[node.number] : otherwise;
    };
    const auto operand = [&](NodeId id) {
        return domain_.holds(known_[id].stamp) ? std::optional(bits_of(known_[id].value)) : std::nullopt;
    };
    switch (node.op) {
        case Op::constant:
            return node.number;
        case Op::argument:
            return bytes_at(launch_.arguments[node.a].value, node);
        case Op::dimensions:
            return launch_.dimensions;
        case Op::global_offset:
            return of_dimension(launch_.offset, 0);
        case Op::global_size:
            return of_dimension(launch_.global, 1);
        case Op::group_size:
        case Op::local_size: {
            const uint64_t size = of_dimension(launch_.local, 1);
            if (size == 0 || (node.op == Op::local_size && of_dimension(launch_.global, 1) % size != 0)) break;
            return size;
        }
        case Op::index:
        case Op::unknown:
        case Op::counter:
        case Op::rounds:
            break;
        case Op::select:
            if (const auto choice = operand(node.a)) return operand(*choice != 0 ? node.b : node.c);
            break;
        default: {
            const auto a = operand(node.a);
            const auto b = operand_count(node.op) == 2 ? operand(node.b) : a;
            if (a && b) return fold(node, outline_.nodes[node.a].bits, *a, *b);
        }
    }
    return std::nullopt;
}

void Values::set(NodeId id, const Form& value) {
    if (!interrupted()) known_[id] = {value, domain_.stamp()};
}

Form Values::ask(const Request& request) {
    // A request is met outside the round that is being followed, where that round's nodes and unknowns mean nothing.
    const auto* form = std::get_if<Form>(&request);
    const bool of_round = form != nullptr ? domain_.is_opaque(*form) : std::holds_alternative<NodeId>(request);
    if (!interrupted() && domain_.may_split() && !proving_ && (following_ == 0 || !of_round)) request_ = request;
    return Form::unknown();
}

void Values::split(Then again) {
    const Request request = std::exchange(request_, {});
    if (const auto* form = std::get_if<Form>(&request)) {
        domain_.where(-*form - 1, again);
        domain_.where(*form, again);
    } else if (const auto* id = std::get_if<NodeId>(&request)) {
        assume(*id, true, again);
        assume(*id, false, again);
    } else if (const auto* rows = std::get_if<Factoring>(&request)) {
        domain_.factor(rows->variable, rows->modulus, rows->shift, again);
    }
}

Form Values::value(NodeId id) {
    Known& known = known_[id];
    // A narrower case may rule an overflow out.
    if (known.fidelity < Fidelity::overflowed ? domain_.holds(known.stamp) : known.stamp == domain_.stamp()) {
        worst_ = std::max(worst_, known.fidelity);
        return domain_.settled(known.value);
    }
    if (interrupted() || nesting_ == deepest_nesting) return Form::unknown();
    ++effort_;
    ++nesting_;
    const Node& node = outline_.nodes[id];
    const Fidelity outer = std::exchange(worst_, Fidelity::modular);
    Form result = may_overflow(node) ? without_wrapping(node) : compute(id);
    bool exact = may_overflow(node) || node.op == Op::sign_extend || node.op == Op::zero_extend;
    if (!exact) result.wrap(node.bits);
    // An id as an int is used many times.
    if (!exact && node.op == Op::truncate) exact = fits(result, node.bits);
    Fidelity fidelity = worst_ > Fidelity::modular ? after_overflow(node, result) : Fidelity::modular;
    if (fidelity > Fidelity::modular) result = Form::unknown();
    else if (exact) fidelity = Fidelity::exact;
    worst_ = std::max(outer, fidelity);
    --nesting_;
    if (!interrupted()) known = {result, domain_.stamp(), fidelity};
    return result;
}

Form Values::without_wrapping(const Node& node) {
    Form result = node.op == Op::truncate ? value(node.a) : integer(node.a, true);
    if (node.op == Op::multiply) result = product(result, integer(node.b, true));
    else if (node.op != Op::truncate) result.add(integer(node.b, true), node.op == Op::add ? 1 : -1);
    if (!fits(result, node.bits)) worst_ = std::max(worst_, Fidelity::overflowed);
    return result;
}

// Keeping only low bits, as a hash does, bounds a value again. A mask that clears little more than the sign does not,
// since a driver drops it from what it takes to be positive.
Values::Fidelity Values::after_overflow(const Node& node, const Form& result) const {
    if (worst_ == Fidelity::arbitrary || may_overflow(node)) return worst_;
    switch (node.op) {
        case Op::truncate:
            return Fidelity::modular;
        case Op::bit_and:
        case Op::unsigned_remainder:
        case Op::signed_remainder: {
            const Wide bound = power_of_two(node.bits) / 8;
            if (result.known() && domain_.lies_within(result, {-bound, bound})) return Fidelity::modular;
            return node.op == Op::bit_and ? Fidelity::overflowed : Fidelity::arbitrary;
        }
        case Op::unknown:
        case Op::add:
        case Op::subtract:
        case Op::multiply:
        case Op::shift_left:
        case Op::bit_or:
        case Op::bit_xor:
        case Op::select:
            return Fidelity::overflowed;
        default:
            return Fidelity::arbitrary;
    }
}

Form Values::integer(NodeId id, bool is_signed) {
    const Known& known = known_[id];
    if (is_signed && known.fidelity == Fidelity::exact && domain_.holds(known.stamp) && known.value.known())
        return domain_.settled(known.value);
    const Form form = value(id);
    const Fidelity fidelity = domain_.holds(known.stamp) ? known.fidelity : Fidelity::modular;
    if (fidelity >= Fidelity::overflowed || (is_signed && fidelity == Fidelity::exact && form.known())) return form;
    const unsigned bits = outline_.nodes[id].bits;
    const Interval type = values_of(bits, is_signed);
    if (form.known()) {
        const Interval range = domain_.range(form);
        const Wide first = (range.least - type.least) >> bits;
        const Wide last = (range.most - type.least) >> bits;
        const Wide lap = first * type.count();
        if (first == last) return form - lap;
        if (last - first <= 2 && domain_.may_split()) return ask(form - (lap + type.most + 1));
    }
    // From here on the node is a variable of its own, so that a later test of it bounds a later use.
    const Form any = some(type);
    if (any.known()) set(id, any);
    return any;
}

Form Values::compute(NodeId id) {
    const Node& node = outline_.nodes[id];
    switch (node.op) {
        case Op::index:
            return domain_.settled(indices_[node.number]);
        case Op::group_size:
        case Op::local_size: {
            const uint64_t enqueued = launch_.local[node.number];
            return some({1, enqueued != 0 ? enqueued : launch_.global[node.number]});
        }
        case Op::counter:
            if (domain_.holds(counters_[node.number].stamp)) return domain_.settled(counters_[node.number].value);
            [[fallthrough]];
        case Op::rounds:
            return rounds(outline_.loops[node.number]);
        case Op::unknown:
            if (node.a != 0)
                if (const Form followed = recurrence(id); followed.known()) return followed;
            if (node.c != 0)
                if (const std::optional<Words>& words = launch_.arguments[node.c - 1].words)
                    return some({words->least, words->most});
            if (node.number == no_wrap) worst_ = std::max(worst_, Fidelity::overflowed);
            return node.bits == 1 ? ask(id) : Form::unknown();
        case Op::truncate:
            return value(node.a);
        case Op::zero_extend:
            return integer(node.a, false);
        case Op::sign_extend:
            return integer(node.a, true);
        case Op::unsigned_24:
        case Op::signed_24: {
            const Form form = integer(node.a, node.op == Op::signed_24);
            const bool fits = form.known() && values_of(24, node.op == Op::signed_24).contains(domain_.range(form));
            return fits ? form : Form::unknown();
        }
        case Op::add:
            return value(node.a).add(value(node.b));
        case Op::subtract:
            return value(node.a).add(value(node.b), -1);
        case Op::multiply:
        case Op::shift_left:
            return product(node);
        case Op::unsigned_divide:
        case Op::signed_divide:
        case Op::unsigned_remainder:
        case Op::signed_remainder:
        case Op::unsigned_shift_right:
        case Op::signed_shift_right:
            return divided(node);
        case Op::bit_and:
            return masked(node);
        case Op::bit_or:
        case Op::bit_xor:
            return mixed(node);
        case Op::equal:
        case Op::unsigned_less:
        case Op::signed_less:
            return condition(id);
        case Op::select: {
            const Form choice = value(node.a);
            if (choice.is_constant()) return value(choice.constant() != 0 ? node.b : node.c);
            if (following_ > 0 && node.bits > 1) worst_ = Fidelity::arbitrary;  // for all that is known of its arms
            return Form::unknown();
        }
        default:
            return node.bits == 1 ? ask(id) : Form::unknown();
    }
}

// It is 0 where an equality holds, and at least 0 where an inequality does.
Form Values::difference(const Node& comparison) {
    const bool is_signed = comparison.op != Op::unsigned_less;
    const Form a = integer(comparison.a, is_signed);
    return integer(comparison.b, is_signed) - a - (comparison.op == Op::equal ? 0 : 1);
}

Form Values::condition(NodeId id) {
    const Node& node = outline_.nodes[id];
    if (const Form form = difference(node); form.known()) {
        const auto [least, most] = domain_.range(form);
        if (most < 0 || (node.op == Op::equal && least > 0)) return 0;
        if (least >= 0 && (node.op != Op::equal || most == 0)) return 1;
        if (following_ > 0) return ask(least < 0 ? form : form - 1);
    }
    return ask(id);
}

void Values::assume(NodeId id, bool wanted, Then then) {
    const Node& node = outline_.nodes[id];
    const auto is = [&](NodeId other, bool truth) {
        const Known& known = known_[other];
        return domain_.holds(known.stamp) && known.value.is_constant() && (known.value.constant() != 0) == truth;
    };
    const auto decided = [&] {
        set(id, wanted ? 1 : 0);
        then();
    };
    if (is(id, !wanted)) return;
    if (is(id, wanted)) {
        const Domain::Case all(domain_);
        return then();
    }
    if (node.op == Op::select && domain_.may_split()) {
        const Domain::Case nested(domain_);  // which counts towards the limit on depth
        if (!is(node.b, !wanted)) assume(node.a, true, [&] { assume(node.b, wanted, then); });
        if (!is(node.c, !wanted)) assume(node.a, false, [&] { assume(node.c, wanted, then); });
        return;
    }
    const Domain::Case all(domain_);
    const Form form = is_comparison(node.op) && domain_.may_split() ? difference(node) : Form::unknown();
    if (interrupted()) return split([&] { assume(id, wanted, then); });
    if (!form.known()) {
        domain_.guess(0.5);
        decided();
    } else if (node.op != Op::equal) {
        domain_.where(wanted ? form : -form - 1, decided);
    } else if (wanted) {
        domain_.where(form, [&] { domain_.where(-form, decided); });
    } else {
        domain_.where(-form - 1, decided);
        domain_.where(form - 1, decided);
    }
}

std::optional<Countdown> Values::countdown(const LoopTest& test) {
    const unsigned bits = outline_.nodes[test.start].bits;
    const unsigned compared_bits = outline_.nodes[test.limit].bits;
    const bool is_signed = bits < compared_bits ? test.extends_signed : test.compares_signed;
    const Form step = value(test.step);
    if (!step.is_constant()) return std::nullopt;
    const Wide stride = as_signed(bits_of(step), bits);
    const bool differs = test.relation == Relation::differs;
    const bool rises = differs ? stride > 0 : test.relation <= Relation::at_most;
    const int direction = rises ? 1 : -1;
    const Wide pace = stride * direction;
    const int strict = test.relation != Relation::at_most && test.relation != Relation::at_least ? 1 : 0;

    const Form start = integer(test.start, is_signed);
    const Form limit = integer(test.limit, test.compares_signed);
    const Form slack = (limit - start) * direction - strict;
    if (pace <= 0 || !slack.known()) return std::nullopt;

    bool in_step = true;  // every point ends equally far from its limit
    for (size_t term = 0; term < slack.size(); ++term) in_step &= floor_remainder(slack.factor(term), pace) == 0;
    const Wide overshoot = pace - strict - (in_step ? floor_remainder(slack.constant(), pace) : 0);
    if (differs && (!in_step || overshoot != 0 || domain_.range(slack).least < -1)) return std::nullopt;

    const Interval own = values_of(bits, is_signed);
    const Interval compared = values_of(compared_bits, test.compares_signed);
    const Interval safe{std::max(own.least, compared.least), std::min(own.most, compared.most)};
    const Interval limits = domain_.range(limit);
    const bool wraps = rises ? limits.most + overshoot > safe.most : limits.least - overshoot < safe.least;
    if (wraps || !safe.contains(domain_.range(start))) return std::nullopt;
    return Countdown{slack, pace, start, direction};
}

Form Values::rounds(const Loop& loop) {
    Wide most = power_of_two(64);
    bool exact = loop.complete;
    for (const LoopTest& test : loop.tests) {
        const auto count = countdown(test);
        exact &= count && count->slack.is_constant();
        if (!count) continue;
        const Interval slack = domain_.range(count->slack);
        if (loop.complete && loop.tests.size() == 1 && slack.most >= 0) {
            if (slack.least >= -1) return divide(count->slack, count->pace).quotient + 1;
            if (domain_.may_split()) return ask(count->slack);
        }
        most = std::min(most, std::max<Wide>(floor_divide(slack.most, count->pace) + 1, 0));
    }
    return exact && !loop.tests.empty() ? Form(most) : some({0, most});
}

Form Values::product(const Node& node) {
    const Form a = value(node.a);
    Form b = value(node.b);
    if (node.op == Op::shift_left) {
        if (!b.is_constant() || as_unsigned(bits_of(b), node.bits) >= node.bits) return Form::unknown();
        b = power_of_two(static_cast<unsigned>(as_unsigned(bits_of(b), node.bits)));
    }
    return a.is_constant() && b.is_constant() ? bits_of(a) * bits_of(b) : product(a, b);
}

Form Values::product(const Form& a, const Form& b) {
    if (a.is_constant()) return b * a.constant();
    if (b.is_constant()) return a * b.constant();
    if (!a.known() || !b.known()) return Form::unknown();
    const Interval x = domain_.range(a);
    const Interval y = domain_.range(b);
    if (!Domain::widest.contains(x) || !Domain::widest.contains(y)) return Form::unknown();
    const auto [least, most] = std::minmax({x.least * y.least, x.least * y.most, x.most * y.least, x.most * y.most});
    return some({least, most});
}

// Rounds down. `source` is a node that has the dividend's value.
Values::Division Values::divide(const Form& dividend, Wide divisor, NodeId source) {
    if (!dividend.known()) return {dividend, some({0, divisor - 1})};
    Form whole = 0;
    Form rest = dividend.constant();
    for (size_t term = 0; term < dividend.size(); ++term) {
        const Wide factor = dividend.factor(term);
        if (floor_remainder(factor, divisor) == 0) whole.add_term(dividend.variable(term), factor / divisor);
        else rest.add_term(dividend.variable(term), factor);
    }
    const Interval range = domain_.range(rest);
    const Interval rows{floor_divide(range.least, divisor), floor_divide(range.most, divisor)};
    if (rows.count() == 1) return {whole + rows.least, rest - rows.least * divisor};

    if (!interrupted() && domain_.may_split() && Domain::widest.contains({0, divisor})) {
        const size_t leading = rest.leading_term();
        const unsigned variable = rest.variable(leading);
        const int64_t factor = std::abs(rest.factor(leading));
        const Wide period = divisor / std::gcd(factor, static_cast<int64_t>(divisor));
        const bool repeats = !domain_.is_opaque(Form::of(variable)) && domain_.bounds(variable).count() >= 2 * period &&
                             domain_.has_room(2);
        const auto by_rows = [&] {
            // Rows of the variable start where rows of the dividend do.
            const Wide lead = floor_divide(domain_.range(rest.without(leading)).least, factor);
            const Wide shift = floor_remainder(rest.factor(leading) > 0 ? lead : -1 - lead, period);
            return Division{ask(Factoring{variable, period, shift}), Form::unknown()};
        };
        if (repeats && period * factor == divisor) return by_rows();
        if (rows.count() <= 3) return {ask(rest - (rows.least + 1) * divisor), Form::unknown()};
        if (const auto merged = source != none && rest.size() > 1 ? domain_.merge(rest) : std::nullopt) {
            const Form same = whole * divisor + *merged;
            set(source, same);
            return divide(same, divisor);
        }
        if (repeats) return by_rows();
    }
    const Form quotient = whole + some(rows);
    return {quotient, some({0, divisor - 1})};
}

Form Values::divided(const Node& node) {
    const bool shifts = node.op == Op::unsigned_shift_right || node.op == Op::signed_shift_right;
    const bool wants_rest = node.op == Op::unsigned_remainder || node.op == Op::signed_remainder;
    const bool is_signed =
        node.op == Op::signed_divide || node.op == Op::signed_remainder || node.op == Op::signed_shift_right;
    const Form b = integer(node.b, is_signed && !shifts);
    const Form a = integer(node.a, is_signed);
    if (!b.known()) return b;
    if (a.is_constant() && b.is_constant()) {
        const auto result = fold(node, node.bits, bits_of(a), bits_of(b));
        return result ? Form(*result) : Form::unknown();
    }
    const Interval dividends = a.known() ? domain_.range(a) : values_of(node.bits, is_signed);
    const Interval divisors = domain_.range(b);
    if (shifts ? divisors.most >= node.bits : divisors.least <= 0) return Form::unknown();
    const Interval nearer_zero{std::min<Wide>(dividends.least, 0), std::max<Wide>(dividends.most, 0)};
    if (shifts && !b.is_constant()) return some(nearer_zero);
    if (shifts) return divide(a, power_of_two(static_cast<unsigned>(b.constant())), node.a).quotient;

    if (b.is_constant()) {
        // C rounds towards zero.
        const auto part = [&](const Division& division) { return wants_rest ? division.remainder : division.quotient; };
        if (dividends.least >= 0) return part(divide(a, b.constant(), node.a));
        if (dividends.most <= 0) return -part(divide(-a, b.constant()));
        if (a.known() && domain_.may_split()) return ask(a);
    }
    if (!wants_rest) return some(nearer_zero);
    return some({std::max(nearer_zero.least, 1 - divisors.most), std::min(nearer_zero.most, divisors.most - 1)});
}

Form Values::masked(const Node& node) {
    const bool mask_first = value(node.a).is_constant();
    const NodeId source = mask_first ? node.b : node.a;
    const Form mask_form = value(mask_first ? node.a : node.b);
    if (!mask_form.is_constant()) {
        const auto most = [&](NodeId id) {
            const Form form = integer(id, false);
            return form.known() ? domain_.range(form).most : values_of(node.bits, false).most;
        };
        const Wide first = most(node.a);
        return some({0, std::min(first, most(node.b))});
    }
    const uint64_t mask = as_unsigned(bits_of(mask_form), node.bits);
    const Form form = value(source);
    if (form.is_constant() || mask == 0) return bits_of(form) & mask;
    const auto low = static_cast<unsigned>(std::countr_zero(mask));
    const auto high = static_cast<unsigned>(std::bit_width(mask));
    if (static_cast<unsigned>(std::popcount(mask)) != high - low)
        return high == node.bits ? form - some({0, as_unsigned(~mask, node.bits)}) : some({0, mask});
    const Form below = high == node.bits ? form : divide(form, power_of_two(high), source).remainder;
    return low == 0 ? below : divide(below, power_of_two(low)).quotient * power_of_two(low);
}

// `|` and `^` change only as many low bits as the smaller operand has.
Form Values::mixed(const Node& node) {
    Form a = integer(node.a, false);
    Form b = integer(node.b, false);
    if (!a.known() || !b.known()) return Form::unknown();
    if (a.is_constant() && b.is_constant()) return *fold(node, node.bits, bits_of(a), bits_of(b));
    if (domain_.range(a).most < domain_.range(b).most) std::swap(a, b);
    const Wide unit = power_of_two(static_cast<unsigned>(std::bit_width(static_cast<uint64_t>(domain_.range(b).most))));
    const auto [high, low] = divide(a, unit);
    if (low.is_constant() && low.constant() == 0) return a + b;
    if (low.is_constant() && b.is_constant()) return high * unit + *fold(node, node.bits, bits_of(low), bits_of(b));
    return high * unit + some({0, unit - 1});
}

}  // namespace flotilla::analysis
