#include "analysis/summary/idiom.hpp"

#include <algorithm>

#include "analysis/summary/arithmetic.hpp"

namespace flotilla::analysis {

uint64_t Capacity::entries(ByteView value) const {
    uint64_t bound = number;
    if (argument != none) {
        const ByteView bytes = value.subspan(std::min<size_t>(number, value.size()));
        bound = 0;
        std::ranges::copy(bytes.first(std::min(bytes.size(), sizeof bound)), reinterpret_cast<std::byte*>(&bound));
    }
    for (const auto [bits, is_signed] : {given, compared})
        bound = is_signed ? static_cast<uint64_t>(as_signed(bound, bits)) : as_unsigned(bound, bits);
    if (compared.is_signed && static_cast<int64_t>(bound) < 0) return 0;
    return std::min<uint64_t>(bound, UINT32_MAX) + (inclusive ? 1 : 0);
}

}  // namespace flotilla::analysis
