// The values of an outline's nodes in one launch, as forms over a domain.
//
// A node may be affine only in parts of the domain: a minimum, a remainder, a sum that wraps. Asking for it then leaves
// a *request*, and until that is met all answers are unknown. So a caller asks for what it needs and, if `interrupted`,
// has `split` call it again for each part.
#pragma once
#include <memory>
#include <variant>

#include "analysis/summary/domain.hpp"
#include "analysis/summary/evaluate.hpp"

namespace flotilla::analysis {

// A loop's test in whole numbers, known not to wrap: the loop goes on after round k while slack - pace * k >= 0.
struct Countdown {
    Form slack;
    Wide pace;
    Form start;
    int direction;  // of the value that is tested: 1 or -1
};

class Values {
public:
    // `indices` are those of the work-items.
    Values(const Outline& outline, const Launch& launch, const std::array<Form, 3>& indices, Domain& domain);

    // The node's value, read as a signed or an unsigned number.
    Form integer(NodeId id, bool is_signed);

    // Nothing if the test is not proved to end the loop.
    std::optional<Countdown> countdown(const LoopTest& test);

    // Visits the points where a condition has this value.
    void assume(NodeId condition, bool wanted, Then then);

    // These hold until the current case ends.
    void set(NodeId id, const Form& value);
    void set_counter(uint32_t loop, const Form& value) { counters_[loop] = {value, domain_.stamp()}; }

    bool interrupted() const { return request_.index() != 0; }
    void split(Then again);

    // How many nodes were computed.
    uint64_t effort() const { return effort_; }

private:
    // What a form says of its node. With the last two it is unknown, and no test of the node bounds a use of it.
    enum class Fidelity : uint8_t {
        exact,       // it is the signed value
        modular,     // it is the value modulo 2^bits
        overflowed,  // in signed arithmetic, perhaps. Drivers still agree on the low bits.
        arbitrary,   // it was computed from the high bits of such a value
    };
    struct Known {
        Form value;
        Domain::Stamp stamp;
        Fidelity fidelity = Fidelity::modular;
    };
    struct Factoring {
        unsigned variable;
        Wide modulus;
        Wide shift;
    };
    struct Division {
        Form quotient;
        Form remainder;
    };
    // To cut the domain by the sign of a form, by a condition, or into rows.
    using Request = std::variant<std::monostate, Form, NodeId, Factoring>;

    // The values of a system at the start of a round, modulo 2^bits. Some may be unknown.
    using State = Few<Form, 4>;
    // `rounds` rounds from `begin` on, each of which adds the same to each value. With no steps it is one round.
    struct Phase {
        Wide begin = 0;
        Wide rounds = 1;
        State start;
        Few<Wide, 4> steps;
        State end;
        Domain::Stamp stamp{};
    };
    struct Course {
        std::vector<std::vector<Phase>> phases;  // for each system
        bool open = false;                       // more are being worked out
    };
    class OtherRounds;

    std::optional<uint64_t> uniform(const Node& node) const;
    Form value(NodeId id);  // modulo 2^bits
    Form compute(NodeId id);
    bool fits(const Form& form, unsigned bits) const {
        return form.known() && domain_.lies_within(form, values_of(bits, true));
    }
    Form without_wrapping(const Node& node);
    Fidelity after_overflow(const Node& node, const Form& result) const;
    Form difference(const Node& comparison);
    Form condition(NodeId id);
    Form rounds(const Loop& loop);
    Form product(const Node& node);
    Form product(const Form& a, const Form& b);
    Form divided(const Node& node);
    Form masked(const Node& node);
    Form mixed(const Node& node);
    Division divide(const Form& dividend, Wide divisor, NodeId source = none);
    // These are in recurrences.cpp. `of` is any value of the system.
    const System& system_of(const Node& of) const { return outline_.loops[of.a - 1].systems[of.b]; }
    std::vector<Phase>& phases_of(const Node& of);
    Form recurrence(NodeId id);
    bool follow(const Node& of, Wide rounds);
    std::optional<Phase> phase_from(const Node& of, Wide begin, const State& start, Wide most_rounds);
    bool keeps_its_steps(const Node& of, const Phase& phase, Wide rounds);
    State next_state(const Node& of, const Form& round, const State& state);

    Form some(Interval range) { return interrupted() ? Form::unknown() : domain_.variable(range); }
    Form ask(const Request& request);

    const Outline& outline_;
    const Launch& launch_;
    Domain& domain_;
    const std::array<Form, 3>& indices_;
    std::unique_ptr<Known[]> known_;  // for each node, and then each loop
    Known* counters_;
    Request request_;
    unsigned nesting_ = 0;
    Fidelity worst_ = Fidelity::modular;  // of the operands of the node that is being computed
    uint64_t effort_ = 0;
    std::vector<Course> courses_;  // for each loop, once any is followed
    unsigned following_ = 0;       // how many loops are being followed
    bool proving_ = false;         // so the domain may not be cut
    uint64_t following_effort_ = 0;
    uint64_t following_limit_ = 0;  // the effort at which the loops that are being followed are given up
};

}  // namespace flotilla::analysis
