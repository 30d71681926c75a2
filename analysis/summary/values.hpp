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
    struct Known {
        Form value;
        Domain::Stamp stamp;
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

    std::optional<uint64_t> uniform(const Node& node) const;
    Form value(NodeId id);  // modulo 2^bits
    Form compute(NodeId id);
    Form difference(const Node& comparison);
    Form condition(NodeId id);
    Form rounds(const Loop& loop);
    Form product(const Node& node);
    Form divided(const Node& node);
    Form masked(const Node& node);
    Form mixed(const Node& node);
    Division divide(const Form& dividend, Wide divisor, NodeId source = none);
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
    uint64_t effort_ = 0;
};

}  // namespace flotilla::analysis
