// What the application asks a rank's ProgramService about one device. Each question is answered with its Reply.
#pragma once
#include <map>
#include <string>

#include "runtime/base/error.hpp"
#include "runtime/protocol/kernels.hpp"

namespace flotilla::programs {

inline constexpr const char* pocl_platform = "Portable Computing Language";

struct SourceText {
    std::string name;  // a file's absolute path, or the name that a header program is included by
    std::string content;
    std::vector<uint32_t> absolute_includes;  // where in `content` the absolute paths that it includes start, ascending
};

// One translation unit, with all that it takes to compile it on another machine. Program binaries store it.
struct Source {
    SourceText main;
    Bytes il;                            // instead of `main`
    std::map<cl_uint, Bytes> constants;  // the IL's specialisation constants
    std::string options;                 // less the -I options
    std::vector<std::string> folders;    // to search for includes, in order; absolute
    std::vector<SourceText> headers;     // of clCompileProgram
    std::vector<SourceText> files;       // those that it may include, as the application sees them, by their real paths
    std::map<std::string, std::string> links;  // the symbolic links on the way to those, with their real targets
    std::vector<std::string> passed_folders;   // which such a way leaves again by ".."
};

enum class ArgumentKind : uint8_t { value, buffer, local, image, sampler, unsupported };

// What clGetKernelArgInfo gives.
struct ArgumentInfo {
    cl_kernel_arg_address_qualifier address = 0;
    cl_kernel_arg_access_qualifier access = 0;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    std::string type;
    std::string name;
};

struct ArgumentFacts {
    ArgumentKind kind = ArgumentKind::value;
    std::vector<uint32_t> sizes;  // that the driver takes for a value; empty if it does not check
    std::optional<ArgumentInfo> info;
};

// Program binaries store it, since some drivers tell nothing of the arguments of a program that is made from a binary.
using Signatures = std::map<std::string, std::vector<ArgumentFacts>>;  // by the kernel's name

struct KernelFacts {
    std::string name;
    std::string attributes;
    std::vector<ArgumentFacts> arguments;
    uint64_t group_size = 0;     // as the driver reports it
    uint64_t largest_group = 0;  // that it may accept
    uint64_t group_multiple = 0;
    Size3 required_group{};     // zeros if there is none
    uint64_t local_memory = 0;  // without its arguments'
    uint64_t private_memory = 0;
    std::optional<uint64_t> spill_memory;  // of cl_intel_required_subgroup_size
    uint64_t sub_group_size = 0;           // in its largest work-group; 0 if the driver does not tell
};

// The rank keeps the program if, and only if, `status` is CL_SUCCESS.
struct Built {
    Status status = CL_SUCCESS;
    std::string log;
    cl_program_binary_type type = CL_PROGRAM_BINARY_TYPE_NONE;
    uint64_t global_variable_size = 0;
    std::vector<KernelFacts> kernels;
};

struct Data {
    Status status = CL_SUCCESS;
    Bytes bytes;
};

struct Compile {
    Source source;
};
struct BuildSource {
    Source source;
};
struct BuildBinary {
    Bytes binary;
    std::string options;
    Signatures signatures;
};
struct Link {
    std::vector<std::variant<ProgramId, Bytes>> inputs;  // programs on this device, or native binaries
    std::string options;
};
// For a link that may have failed because of what a rank added when it compiled the inputs.
struct Relink {
    std::vector<Source> units;
    std::string options;
};
using Recipe = std::variant<Compile, BuildSource, BuildBinary, Link, Relink>;

struct Make {
    using Reply = Built;
    ProgramId program{};  // not in use on this device
    bool may_print = false;
    Recipe recipe;
};

// Whether the driver takes this IL and these constants.
struct CheckIl {
    using Reply = Data;
    Source source;
};

struct GetBinary {
    using Reply = Data;
    ProgramId program{};
};

struct GetSubGroupInfo {
    using Reply = Data;
    ProgramId program{};
    uint32_t kernel = 0;
    cl_kernel_sub_group_info query = 0;
    Bytes input;
    uint32_t capacity = 0;  // which, for some queries, says how many dimensions are wanted
};

struct Release {
    using Reply = Data;
    ProgramId program{};
};

enum class AnalysisId : uint64_t {};

// How a piece finds its bytes, of which its device holds only some.
enum class Addressing : uint8_t {
    shifted,  // they are one stretch of each argument
    packed,   // they are several, and each access looks its own up
    // The same two, and it marks the bytes that it writes.
    recording,
    packed_recording,
    hoisted,  // no piece, but a plain program whose global variables lie in a buffer
};
inline constexpr size_t addressings = 5;

// It is answered with analysis::Findings, even if it is called off.
struct Analyse {
    AnalysisId id{};
    std::vector<Source> units;
    Addressing addressing = Addressing::shifted;  // of the variant
};

struct CallOffAnalysis {
    using Reply = Data;
    AnalysisId id{};
};

using Question = std::variant<Make, CheckIl, GetBinary, GetSubGroupInfo, Release, Analyse, CallOffAnalysis>;

}  // namespace flotilla::programs
