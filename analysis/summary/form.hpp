// Affine forms over the variables of a Domain.
#pragma once
#include <span>

#include "analysis/summary/arithmetic.hpp"

namespace flotilla::analysis {

// A constant plus multiples of variables. One that outgrows its limits becomes unknown, so that nothing computed from
// forms overflows a Wide.
class Form {
public:
    static constexpr size_t most_terms = 8;

    Form() = default;  // not initialised: tables of these are made for each evaluation
    Form(Wide constant) : constant_(constant), variables_(0), size_(0), known_(magnitude(constant) <= most_constant) {}

    static Form unknown() {
        Form form = 0;
        form.known_ = false;
        return form;
    }
    static Form of(unsigned variable) {
        Form form = 0;
        form.add_term(variable, 1);
        return form;
    }

    bool known() const { return known_; }
    bool is_constant() const { return known_ && size_ == 0; }
    Wide constant() const { return constant_; }
    uint32_t variables() const { return variables_; }  // a bit for each
    size_t size() const { return size_; }
    unsigned variable(size_t term) const { return variable_[term]; }
    int64_t factor(size_t term) const { return factor_[term]; }

    Form& add_term(unsigned variable, Wide factor) {
        if (factor == 0 || !known_) return *this;
        size_t term = size_;
        if (variables_ >> variable & 1) {
            for (term = 0; variable_[term] != variable;) ++term;
            factor += factor_[term];
        }
        if (term == most_terms || magnitude(factor) > most_factor) return *this = unknown();
        if (term == size_) ++size_;
        variables_ |= 1U << variable;
        variable_[term] = static_cast<uint8_t>(variable);
        factor_[term] = static_cast<int64_t>(factor);
        if (factor == 0) remove(term);
        return *this;
    }

    Form& add(const Form& other, Wide times = 1) {
        if (times == 0 || !known_) return *this;
        if (!other.known_ || magnitude(times) > most_factor) return *this = unknown();
        constant_ += other.constant_ * times;
        if (magnitude(constant_) > most_constant) return *this = unknown();
        for (size_t term = 0; term < other.size_; ++term) add_term(other.variable_[term], other.factor_[term] * times);
        return *this;
    }

    Form& scale(Wide times) {
        if (times == 0) return *this = 0;
        if (!known_ || magnitude(times) > most_factor) return *this = unknown();
        const auto by = static_cast<int64_t>(times);
        constant_ *= by;
        bool fits = magnitude(constant_) <= most_constant;
        for (size_t term = 0; term < size_; ++term) {
            const Wide factor = Wide{factor_[term]} * by;
            fits &= magnitude(factor) <= most_factor;
            factor_[term] = static_cast<int64_t>(factor);
        }
        return fits ? *this : *this = unknown();
    }

    // Keeps its value modulo 2^bits, with the smallest numbers.
    Form& wrap(unsigned bits) {
        constant_ = as_signed(static_cast<uint64_t>(constant_), bits);
        for (size_t term = size_; term-- > 0;) {
            factor_[term] = as_signed(static_cast<uint64_t>(factor_[term]), bits);
            if (factor_[term] == 0) remove(term);
        }
        return *this;
    }

    // The term with the largest factor.
    size_t leading_term() const {
        size_t leading = 0;
        for (size_t term = 1; term < size_; ++term)
            if (magnitude(factor_[term]) > magnitude(factor_[leading])) leading = term;
        return leading;
    }

    Form without(size_t term) const {
        Form rest = *this;
        rest.remove(term);
        return rest;
    }

    friend Form operator+(Form a, const Form& b) { return a.add(b); }
    friend Form operator-(Form a, const Form& b) { return a.add(b, -1); }
    friend Form operator*(Form a, Wide times) { return a.scale(times); }
    friend Form operator-(const Form& a) { return a * -1; }

private:
    static constexpr Wide most_factor = power_of_two(56);
    static constexpr Wide most_constant = power_of_two(66);

    void remove(size_t term) {
        variables_ &= ~(1U << variable_[term]);
        --size_;
        variable_[term] = variable_[size_];
        factor_[term] = factor_[size_];
    }

    Wide constant_;
    uint32_t variables_;
    uint8_t size_;
    bool known_;
    uint8_t variable_[most_terms];
    int64_t factor_[most_terms];
};

}  // namespace flotilla::analysis
