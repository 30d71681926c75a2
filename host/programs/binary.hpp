// Flotilla's program binaries: a driver's binary, with the kind of device that it is for, the source that it came from
// and what is known of its kernels. They carry a version and a checksum, since applications keep them in files.
#pragma once
#include <string_view>

#include "runtime/protocol/programs.hpp"

namespace flotilla::api {

// All that went into a program, and so all that it takes to build a variant of it.
struct Origin {
    std::vector<programs::Source> units;  // one, unless it was linked
    bool compiled_apart = false;          // by clCompileProgram
    std::string link_options;
    bool has_foreign_part = false;  // a driver's own binary, of which nothing is known

    bool has_source() const;
    bool may_mention(std::string_view name) const;
    // Whether the options of some unit contain `option`.
    bool has_option(std::string_view option) const;
    bool is_past_opencl_c_1() const { return has_option("-cl-std=CL2") || has_option("-cl-std=CL3"); }
};

struct Binary {
    std::string kind;  // DeviceFacts::kind
    cl_program_binary_type type = CL_PROGRAM_BINARY_TYPE_NONE;
    Origin origin;
    Bytes native;
    Bytes analysis;  // opaque here, and may be empty
    programs::Signatures signatures;
};

Bytes pack_binary(const Binary& binary);

// False for bytes that could be a driver's own binary.
bool looks_packed(ByteView bytes);

// Throws CL_INVALID_BINARY if it is damaged or of a later version.
Binary unpack_binary(ByteView bytes);

}  // namespace flotilla::api
