#include "host/programs/binary.hpp"

#include <algorithm>
#include <boost/crc.hpp>

#include "host/programs/source.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::api {
namespace {

struct BinaryHeader {
    std::array<char, 8> magic{'F', 'L', 'O', 'T', 'I', 'L', 'L', 'A'};
    uint32_t version = 1;   // of Binary and all that is in it
    uint32_t checksum = 0;  // of what follows
};

uint32_t checksum_of(ByteView bytes) {
    boost::crc_32_type crc;
    crc.process_bytes(bytes.data(), bytes.size());
    return crc.checksum();
}

}  // namespace

bool Origin::has_source() const {
    const auto is_text = [](const programs::Source& unit) { return unit.il.empty(); };
    return !has_foreign_part && std::all_of(units.begin(), units.end(), is_text);
}

bool Origin::may_mention(std::string_view name) const {
    const auto mentions = [&](const programs::Source& unit) { return api::may_mention(unit, name); };
    return has_foreign_part || std::any_of(units.begin(), units.end(), mentions);
}

bool Origin::has_option(std::string_view option) const {
    const auto has = [&](const programs::Source& unit) { return unit.options.find(option) != std::string::npos; };
    return std::any_of(units.begin(), units.end(), has);
}

Bytes pack_binary(const Binary& binary) {
    Bytes packed(sizeof(BinaryHeader));
    wire::Writer{packed}.put(binary);
    const BinaryHeader header{.checksum = checksum_of(ByteView(packed).subspan(sizeof(BinaryHeader)))};
    std::memcpy(packed.data(), &header, sizeof header);
    return packed;
}

bool looks_packed(ByteView bytes) {
    const auto magic = BinaryHeader().magic;
    return bytes.size() < sizeof(BinaryHeader) || std::memcmp(bytes.data(), magic.data(), magic.size()) == 0;
}

Binary unpack_binary(ByteView bytes) {
    require(bytes.size() >= sizeof(BinaryHeader) && looks_packed(bytes), CL_INVALID_BINARY,
            "the binary does not begin as Flotilla's do");
    const auto header = wire::Reader(bytes).next<BinaryHeader>();
    const ByteView body = bytes.subspan(sizeof header);
    require(header.version == BinaryHeader().version, CL_INVALID_BINARY,
            "the binary has format {}, and this Flotilla reads format {}", header.version, BinaryHeader().version);
    require(header.checksum == checksum_of(body), CL_INVALID_BINARY, "the binary is damaged: its checksum is wrong");
    try {
        return wire::decode<Binary>(body);
    } catch (const Error& error) {
        fail(CL_INVALID_BINARY, "the binary is damaged: {}", error.what());
    }
}

}  // namespace flotilla::api
