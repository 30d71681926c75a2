#include "runtime/exec/spread_mapping.hpp"

#include <unistd.h>

#include "catch.hpp"
#include "runtime/protocol/messages.hpp"

namespace flotilla::test {
namespace {

const auto system_page = static_cast<uint64_t>(getpagesize());

TEST_CASE("packed stretches are also found as far apart as in their buffer") {
    const uint64_t page = system_page;
    const std::vector<Range> stretches{{5 * page, 7 * page}, Range::sized(64_GiB, 100)};
    const SpreadMapping mapping(nullptr, 2 * page + 100, stretches);
    volatile std::byte* const packed = mapping.data();
    volatile std::byte* const spread = packed + 3 * page;
    const auto at = [](volatile std::byte* place) { return static_cast<int>(std::byte{*place}); };
    packed[page + 1] = std::byte{1};
    spread[64_GiB - 5 * page + 99] = std::byte{2};
    CHECK(at(spread + page + 1) == 1);
    CHECK(at(packed + 2 * page + 99) == 2);
    CHECK(at(spread + 1_GiB) == 0);
}

TEST_CASE("stretches that are not an allocation's pages in order are refused") {
    const uint64_t page = system_page;
    using Stretches = std::vector<Range>;
    for (const Stretches& stretches :
         {Stretches{}, Stretches{{0, page}}, Stretches{{2 * page, 3 * page}, {0, page}},
          Stretches{{0, page}, {page + 8, 2 * page + 8}}, Stretches{{0, page}, Range::sized(0 - 2 * page, page)}})
        CHECK_THROWS_AS(SpreadMapping(nullptr, 2 * page, stretches), ProtocolError);
}

}  // namespace
}  // namespace flotilla::test
