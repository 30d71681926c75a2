// The set of points (work-items, rounds of loops, loaded values) for which a piece of a kernel runs: a box of
// variables. A condition cuts the box into smaller ones, which are visited in turn as *cases*. One that no few boxes
// express, such as a triangle's edge, is kept as a constraint, and the domain is then no longer exact.
#pragma once
#include <array>

#include "analysis/summary/form.hpp"
#include "runtime/base/few.hpp"

namespace flotilla::analysis {

// What to do in each case. It refers to a callable and does not own it.
class Then {
public:
    template <class Callable>
    Then(const Callable& callable)
        : callable_(&callable), call_([](const void* target) { (*static_cast<const Callable*>(target))(); }) {}
    void operator()() const { call_(callable_); }

private:
    const void* callable_;
    void (*call_)(const void*);
};

class Domain {
    struct State {
        uint32_t variables = 0;
        uint32_t constraints = 0;
        uint32_t replaced = 0;  // this and the next two have a bit for each variable
        uint32_t fixed = 0;
        uint32_t opaque = 0;
        bool exact = true;
        double weight = 1;
    };

public:
    // Undoes at its end all that was done to the domain in its life.
    class Case {
    public:
        explicit Case(Domain& domain);
        Case(const Case&) = delete;
        ~Case();

    private:
        Domain& domain_;
        State state_;
        size_t changes_;
    };

    // Names a case, so that what was learnt in it can be forgotten with it.
    struct Stamp {
        uint32_t depth;
        uint32_t serial;

        bool operator==(const Stamp&) const = default;
    };
    static constexpr Stamp never{0, 1};
    static constexpr Stamp always{0, 0};
    Stamp stamp() const { return {depth_, serials_[depth_]}; }
    bool holds(Stamp stamp) const { return stamp.depth <= depth_ && serials_[stamp.depth] == stamp.serial; }

    // A counted variable takes each value of its range. An opaque one takes some, so what depends on it is not exact.
    enum class Kind : uint8_t { counted, opaque };
    static constexpr Interval widest{-power_of_two(40), power_of_two(40)};

    // Unknown if there is no room, or if the range is not within `widest`.
    Form variable(Interval range, Kind kind = Kind::opaque);
    uint32_t variables() const { return state_.variables; }
    bool has_room(unsigned variables) const { return state_.variables + variables <= most_variables; }
    Interval bounds(unsigned variable) const { return {bounds_[variable].least, bounds_[variable].most}; }
    bool is_opaque(const Form& form) const { return !form.known() || (form.variables() & state_.opaque) != 0; }

    // In terms of the variables that still vary. The functions below, but for `where`, take known, settled forms.
    Form settled(const Form& form) const {
        return (form.variables() & (state_.replaced | state_.fixed)) == 0 ? form : substituted(form);
    }
    Interval range(const Form& form) const;
    bool lies_within(const Form& form, Interval bounds) const {
        return bounds.contains(box_range(form)) || bounds.contains(range(form));
    }

    // Visits the points where `form` >= 0.
    void where(const Form& form, Then then);

    // Visits all points, with `variable + shift` replaced by `modulus` * quotient + remainder.
    void factor(unsigned variable, Wide modulus, Wide shift, Then then);

    // If `form` takes evenly spaced values, each once, gives it in terms of one new variable. Its own become opaque.
    std::optional<Form> merge(const Form& form);

    // Only some of the points run: about `share` of them.
    void guess(double share) {
        state_.exact = false;
        state_.weight *= share;
    }
    bool exact() const { return state_.exact; }
    double points() const;

    // Time and stack are bounded: past these limits, nothing more is told apart.
    bool may_split() const {
        return cases_ < most_cases && depth_ < deepest_split && state_.constraints < most_constraints;
    }
    bool may_nest() const { return depth_ < deepest_case; }
    uint32_t cases() const { return cases_; }

private:
    static constexpr size_t most_variables = 32;
    static constexpr size_t most_constraints = 8;
    static constexpr uint32_t most_cases = 20'000;
    static constexpr uint32_t deepest_split = 80;
    static constexpr uint32_t deepest_case = 112;

    struct Bounds {
        int64_t least;
        int64_t most;
    };
    struct Change {
        unsigned variable;
        Bounds before;
    };

    Form substituted(const Form& form) const;
    Interval box_range(const Form& form) const;
    void narrow(unsigned variable, Interval range);
    void constrain(const Form& form, Then then);

    State state_;
    std::array<Bounds, most_variables> bounds_;
    std::array<Form, most_variables> replacements_;
    std::array<Form, most_constraints> constraints_;  // each is >= 0
    Few<Change, 32> changes_;
    Few<uint32_t, 32> serials_{0};  // of the open cases
    uint32_t depth_ = 0;
    uint32_t cases_ = 0;
};

}  // namespace flotilla::analysis
