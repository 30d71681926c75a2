#include "extensions/split/fitting.hpp"

#include "catch.hpp"

namespace flotilla::testing {

TEST_CASE("bytes that several arguments share take their room once, in any order", "[fitting]") {
    const RootId x{1}, y{2};
    std::vector<Binding> bindings{{0, x, {0, 200}}, {1, x, {0, 300}}, {2, x, {250, 350}}, {3, y, {0, 50}}};
    do {
        CHECK(split::fits_whole(bindings, {.capacity = 400, .max_allocation = 400}));
        CHECK_FALSE(split::fits_whole(bindings, {.capacity = 399, .max_allocation = 399}));
    } while (std::ranges::next_permutation(bindings, {}, &Binding::argument).found);
}

}  // namespace flotilla::testing
