// Program binaries, as they come and with the checksum put right, which few mutations would get past.
#include <boost/crc.hpp>

#include "host/programs/binary.hpp"
#include "target.hpp"

namespace flotilla::test {

namespace {

constexpr size_t checksum_at = 12;
constexpr size_t body_at = 16;

bool unpacks(ByteView bytes) {
    try {
        const api::Binary binary = api::unpack_binary(bytes);
        binary.origin.may_mention("printf");
        return true;
    } catch (const Error& error) {
        if (error.status() != CL_INVALID_BINARY) throw;
        return false;
    }
}

}  // namespace

std::vector<Bytes> fuzz_seeds() {
    const programs::Source unit{{"", "#include \"/a.h\"\nkernel void k() {}", {10}},
                                Bytes(4),
                                {{1, Bytes(4)}},
                                "-DN=4",
                                {"/"},
                                {{"b.h", "int b;"}},
                                {{"/a.h", "#include <b.h>"}}};
    return {api::pack_binary({"cpu", CL_PROGRAM_BINARY_TYPE_EXECUTABLE, {{unit, unit}, true, "-g"}, Bytes(32)})};
}

bool fuzz(ByteView input) {
    if (unpacks(input)) return true;
    if (input.size() < body_at) return false;
    Bytes mended(input.begin(), input.end());
    boost::crc_32_type crc;
    crc.process_bytes(mended.data() + body_at, mended.size() - body_at);
    const uint32_t checksum = crc.checksum();
    std::memcpy(&mended[checksum_at], &checksum, sizeof checksum);
    return unpacks(mended);
}

}  // namespace flotilla::test
