#include "analysis/summary/domain.hpp"

#include <numeric>

namespace flotilla::analysis {

Domain::Case::Case(Domain& domain) : domain_(domain), state_(domain.state_), changes_(domain.changes_.size()) {
    domain.serials_.push_back(++domain.cases_);
    ++domain.depth_;
}

Domain::Case::~Case() {
    for (auto& changes = domain_.changes_; changes.size() > changes_; changes.pop_back())
        domain_.bounds_[changes.back().variable] = changes.back().before;
    domain_.state_ = state_;
    domain_.serials_.pop_back();
    --domain_.depth_;
}

Form Domain::variable(Interval range, Kind kind) {
    if (range.least == range.most) return range.least;
    if (!has_room(1) || range.count() < 1 || !widest.contains(range)) return Form::unknown();
    const unsigned made = state_.variables++;
    bounds_[made] = {static_cast<int64_t>(range.least), static_cast<int64_t>(range.most)};
    if (kind == Kind::opaque) state_.opaque |= 1U << made;
    return Form::of(made);
}

Form Domain::substituted(const Form& form) const {
    Form result = form.constant();
    for (size_t term = 0; term < form.size(); ++term) {
        const unsigned variable = form.variable(term);
        if (state_.replaced >> variable & 1) result.add(settled(replacements_[variable]), form.factor(term));
        else if (state_.fixed >> variable & 1) result.add(bounds_[variable].least, form.factor(term));
        else result.add_term(variable, form.factor(term));
    }
    return result;
}

Interval Domain::box_range(const Form& form) const {
    Interval range{form.constant(), form.constant()};
    for (size_t term = 0; term < form.size(); ++term) {
        const Wide factor = form.factor(term);
        const auto [least, most] = bounds_[form.variable(term)];
        range.least += factor * (factor > 0 ? least : most);
        range.most += factor * (factor > 0 ? most : least);
    }
    return range;
}

Interval Domain::range(const Form& form) const {
    Interval range = box_range(form);
    // Adding a multiple of a constraint can only raise a form. Take the multiples that cancel a variable.
    for (uint32_t i = 0; i < state_.constraints && form.size() > 0; ++i) {
        const Form constraint = settled(constraints_[i]);
        for (size_t ours = 0; ours < form.size(); ++ours) {
            for (size_t theirs = 0; theirs < constraint.size(); ++theirs) {
                if (form.variable(ours) != constraint.variable(theirs)) continue;
                const Wide scale = magnitude(constraint.factor(theirs));
                const Wide times = constraint.factor(theirs) > 0 ? -form.factor(ours) : form.factor(ours);
                const Form sum = (form * scale).add(constraint, times);
                if (!sum.known()) continue;
                if (times > 0) range.most = std::min(range.most, floor_divide(box_range(sum).most, scale));
                else range.least = std::max(range.least, ceil_divide(box_range(sum).least, scale));
            }
        }
    }
    range.most = std::max(range.least, range.most);  // with no points left, any answer is right
    return range;
}

void Domain::narrow(unsigned variable, Interval range) {
    changes_.push_back({variable, bounds_[variable]});
    bounds_[variable] = {static_cast<int64_t>(range.least), static_cast<int64_t>(range.most)};
    if (range.least == range.most) state_.fixed |= 1U << variable;
}

namespace {

// The part of `bounds` where factor * value + rest >= 0.
Interval solutions(Interval bounds, Wide factor, Wide rest) {
    if (factor > 0) return {std::max(bounds.least, ceil_divide(-rest, factor)), bounds.most};
    return {bounds.least, std::min(bounds.most, floor_divide(rest, -factor))};
}

}  // namespace

void Domain::where(const Form& unsettled, Then then) {
    const Form form = settled(unsettled);
    const Interval values = form.known() ? range(form) : Interval{-1, 0};
    if (values.most < 0) return;
    const Case outer(*this);
    if (values.least >= 0) return then();
    if (is_opaque(form)) guess(0.5);
    if (!form.known()) return then();

    // In `64 * group + item < n`, all groups but one are wholly in or wholly out.
    const size_t leading = form.leading_term();
    const unsigned variable = form.variable(leading);
    const Interval rest = box_range(form.without(leading));
    const Interval sure = solutions(bounds(variable), form.factor(leading), rest.least);
    Interval open = solutions(bounds(variable), form.factor(leading), rest.most);
    if (sure.count() > 0 && form.factor(leading) > 0) open.most = sure.least - 1;
    else if (sure.count() > 0) open.least = sure.most + 1;

    if (open.count() <= 0) {
        if (sure.count() <= 0) return;
        narrow(variable, sure);
        return then();
    }
    if (open.count() > 2 || !may_split()) return constrain(form, then);
    if (sure.count() > 0) {
        const Case inner(*this);
        narrow(variable, sure);
        then();
    }
    for (Wide value = open.least; value <= open.most; ++value) {
        const Case inner(*this);
        narrow(variable, {value, value});
        where(form, then);
    }
}

void Domain::constrain(const Form& form, Then then) {
    for (size_t term = 0; term < form.size(); ++term) {
        const unsigned variable = form.variable(term);
        const Interval possible = solutions(bounds(variable), form.factor(term), box_range(form.without(term)).most);
        if (possible.count() <= 0) return;
        narrow(variable, possible);
    }
    const Interval values = box_range(form);
    const double share = static_cast<double>(values.most + 1) / static_cast<double>(values.count());
    guess(is_opaque(form) ? 1 : std::min(share, 1.0));
    if (state_.constraints < most_constraints) constraints_[state_.constraints++] = form;
    then();
}

void Domain::factor(unsigned variable, Wide modulus, Wide shift, Then then) {
    const Kind kind = state_.opaque >> variable & 1 ? Kind::opaque : Kind::counted;
    const auto visit = [&](Interval quotients, Interval remainders) {
        if (quotients.count() <= 0 || remainders.count() <= 0) return;
        const Case part(*this);
        replacements_[variable] = this->variable(quotients, kind) * modulus - shift;
        replacements_[variable].add(this->variable(remainders, kind));
        state_.replaced |= 1U << variable;
        then();
    };
    const Wide begin = bounds_[variable].least + shift;
    const Wide end = bounds_[variable].most + shift + 1;
    const Wide first = ceil_divide(begin, modulus);  // there is a whole row: callers see to that
    const Wide last = floor_divide(end, modulus);
    visit({first - 1, first - 1}, {begin - (first - 1) * modulus, modulus - 1});
    visit({first, last - 1}, {0, modulus - 1});
    visit({last, last}, {0, end - last * modulus - 1});
}

std::optional<Form> Domain::merge(const Form& form) {
    if (is_opaque(form)) return std::nullopt;
    Few<std::pair<int64_t, unsigned>, Form::most_terms> terms;
    for (size_t term = 0; term < form.size(); ++term)
        terms.emplace_back(std::abs(form.factor(term)), form.variable(term));
    std::sort(terms.begin(), terms.end());
    const Wide spacing = terms.front().first;
    Wide count = 1;
    for (const auto& [factor, variable] : terms) {
        if (factor != spacing * count) return std::nullopt;
        count *= bounds(variable).count();
    }
    const Form position = variable({0, count - 1}, Kind::counted);
    if (!position.known()) return std::nullopt;
    state_.opaque |= form.variables();
    return position * spacing + box_range(form).least;
}

double Domain::points() const {
    double points = state_.weight;
    for (unsigned variable = 0; variable < state_.variables; ++variable)
        if (((state_.replaced | state_.opaque) >> variable & 1) == 0)
            points *= static_cast<double>(bounds_[variable].most - bounds_[variable].least + 1);
    return points;
}

}  // namespace flotilla::analysis
