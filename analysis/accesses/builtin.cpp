#include "analysis/accesses/builtin.hpp"
#include "analysis/versions/llvm.hpp"

#include <llvm/ADT/StringRef.h>

namespace flotilla::analysis {

std::optional<Builtin> parse_builtin(std::string_view symbol) {
    llvm::StringRef rest = symbol;
    const auto take_name = [&] {
        size_t length = 0;
        if (rest.consumeInteger(10, length)) return llvm::StringRef();
        const llvm::StringRef name = rest.take_front(length);
        rest = rest.substr(length);
        return name;
    };
    if (!rest.consume_front("_Z")) return std::nullopt;
    Builtin builtin{take_name()};

    // Pointer, const, volatile, and qualifiers with a name, such as an address space.
    while (rest.consume_front("P") || rest.consume_front("K") || rest.consume_front("V") ||
           (rest.consume_front("U") && !take_name().empty())) {
    }
    if (rest.consume_front("Dv") && (rest.consumeInteger(10, builtin.lanes) || !rest.consume_front("_")))
        return builtin;

    struct Scalar {
        const char* code;
        unsigned size;
        bool is_integer;
        bool is_signed;
    };
    static constexpr Scalar scalars[] = {{"c", 1, true, true},
                                         {"a", 1, true, true},
                                         {"h", 1, true},
                                         {"s", 2, true, true},
                                         {"t", 2, true},
                                         {"i", 4, true, true},
                                         {"j", 4, true},
                                         {"l", 8, true, true},
                                         {"m", 8, true},
                                         {"Dh", 2},
                                         {"f", 4},
                                         {"d", 8}};
    for (const auto& [code, size, is_integer, is_signed] : scalars)
        if (starts_with(rest, code)) return Builtin{builtin.name, is_integer, is_signed, size, builtin.lanes};
    return builtin;
}

}  // namespace flotilla::analysis
