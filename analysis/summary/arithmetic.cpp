#include "analysis/summary/arithmetic.hpp"

namespace flotilla::analysis {

std::optional<uint64_t> fold(const Node& node, unsigned bits, uint64_t a, uint64_t b) {
    a = as_unsigned(a, bits);
    b = as_unsigned(b, bits);
    const int64_t signed_a = as_signed(a, bits);
    const int64_t signed_b = as_signed(b, bits);
    const bool divides = b != 0 && !(signed_b == -1 && signed_a == values_of(bits, true).least);
    const auto result = [&](auto value, bool defined = true) {
        return defined ? std::optional(as_unsigned(static_cast<uint64_t>(value), node.bits)) : std::nullopt;
    };
    const auto arithmetic = [&](Wide exact) {
        return result(exact, node.number != no_wrap || values_of(node.bits, true).contains({exact, exact}));
    };
    switch (node.op) {
        case Op::truncate:
            return arithmetic(signed_a);
        case Op::zero_extend:
            return result(a);
        case Op::sign_extend:
            return result(signed_a);
        case Op::unsigned_24:
            return result(a, a == as_unsigned(a, 24));
        case Op::signed_24:
            return result(a, signed_a == as_signed(a, 24));
        case Op::add:
            return arithmetic(Wide{signed_a} + signed_b);
        case Op::subtract:
            return arithmetic(Wide{signed_a} - signed_b);
        case Op::multiply:
            return arithmetic(Wide{signed_a} * signed_b);
        case Op::unsigned_divide:
            return b != 0 ? result(a / b) : std::nullopt;
        case Op::signed_divide:
            return divides ? result(signed_a / signed_b) : std::nullopt;
        case Op::unsigned_remainder:
            return b != 0 ? result(a % b) : std::nullopt;
        case Op::signed_remainder:
            return divides ? result(signed_a % signed_b) : std::nullopt;
        case Op::shift_left:
            return result(a << (b & 63), b < bits);
        case Op::unsigned_shift_right:
            return result(a >> (b & 63), b < bits);
        case Op::signed_shift_right:
            return result(signed_a >> (b & 63), b < bits);
        case Op::bit_and:
            return result(a & b);
        case Op::bit_or:
            return result(a | b);
        case Op::bit_xor:
            return result(a ^ b);
        case Op::equal:
            return result(a == b);
        case Op::unsigned_less:
            return result(a < b);
        case Op::signed_less:
            return result(signed_a < signed_b);
        default:
            return std::nullopt;
    }
}

}  // namespace flotilla::analysis
