#include "host/programs/binary.hpp"

#include <algorithm>
#include <boost/crc.hpp>

#include "analysis/sources/source.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::api {
namespace {

struct BinaryHeader {
    std::array<char, 8> magic{'F', 'L', 'O', 'T', 'I', 'L', 'L', 'A'};
    uint32_t version = 2;   // of Binary and all that is in it
    uint32_t checksum = 0;  // of what follows
};

struct SourceV1 {
    programs::SourceText main;
    Bytes il;
    std::map<cl_uint, Bytes> constants;
    std::string options;
    std::vector<std::string> folders;
    std::vector<programs::SourceText> headers;
    std::vector<programs::SourceText> files;
};

struct BinaryV1 {
    std::string kind;
    cl_program_binary_type type = CL_PROGRAM_BINARY_TYPE_NONE;
    std::vector<SourceV1> units;
    bool compiled_apart = false;
    std::string link_options;
    bool has_foreign_part = false;
    Bytes native;
};

Binary migrated(const BinaryV1& old) {
    Binary binary{old.kind, old.type, {{}, old.compiled_apart, old.link_options, old.has_foreign_part}, old.native};
    for (const SourceV1& unit : old.units)
        binary.origin.units.push_back(
            {unit.main, unit.il, unit.constants, unit.options, unit.folders, unit.headers, unit.files});
    return binary;
}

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
    const auto mentions = [&](const programs::Source& unit) { return programs::may_mention(unit, name); };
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
    require(header.version >= 1 && header.version <= BinaryHeader().version, CL_INVALID_BINARY,
            "the binary has format {}, and this Flotilla reads formats 1 to {}", header.version,
            BinaryHeader().version);
    require(header.checksum == checksum_of(body), CL_INVALID_BINARY, "the binary is damaged: its checksum is wrong");
    try {
        return header.version == 1 ? migrated(wire::decode<BinaryV1>(body)) : wire::decode<Binary>(body);
    } catch (const Error& error) {
        fail(CL_INVALID_BINARY, "the binary is damaged: {}", error.what());
    }
}

}  // namespace flotilla::api
