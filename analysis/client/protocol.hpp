// What the analyser is given and what it gives back. It keeps nothing between runs: where it must know more of the
// driver, it says so, and is run again with the answers.
#pragma once
#include <algorithm>
#include <array>

#include "runtime/protocol/programs.hpp"

namespace flotilla::analysis {

// What a compiler's preprocessor answers by itself.
inline constexpr auto queries_of_a_name = std::to_array<std::string_view>(
    {"__has_attribute", "__has_builtin", "__has_c_attribute", "__has_constexpr_builtin", "__has_cpp_attribute",
     "__has_declspec_attribute", "__has_extension", "__has_feature", "__is_identifier", "__is_target_arch",
     "__is_target_environment", "__is_target_os", "__is_target_variant_environment", "__is_target_variant_os",
     "__is_target_vendor"});
inline constexpr std::string_view include_query = "__has_include";

inline bool is_compiler_query(std::string_view name) {
    return std::ranges::count(queries_of_a_name, name) > 0 || name == include_query || name == "__has_include_next" ||
           name == "__has_warning" || name == "__building_module";
}

// These have the size of a literal such as 1.0, without and with the pragma that enables cl_khr_fp64.
inline constexpr const char* literal_record = "struct { flotilla_literal m0; }";
inline constexpr const char* fp64_literal_record = "struct { __typeof__(1.0) m0; }";

struct DriverQuestions {
    std::vector<std::string> macros;  // names, or calls such as F(flotilla_0) and __has_builtin(x)
    std::vector<std::string> hidden;  // macros that are to stay unexpanded within the others' expansions
    // A struct or union, written out in full with members m0, m1 and so on, and how many of those it has.
    std::map<std::string, uint32_t> records;

    bool empty() const { return macros.empty() && records.empty(); }
};

struct DriverAnswers {
    std::map<std::string, std::optional<std::string>> macros;  // what each expands to, if it is defined
    std::map<std::string, std::vector<uint64_t>> records;      // the size, and then each member's offset
    std::vector<std::string> hidden;                           // as in the questions on the macros
};

// What is known of the device and of its compiler.
struct Dialect {
    uint32_t address_bits = 64;
    uint64_t parameter_bytes = 1024;  // CL_DEVICE_MAX_PARAMETER_SIZE
    bool asks_driver = false;         // or else Clang's own macros and layouts stand in
    DriverAnswers answers;
    std::string added_options;  // that the driver may take from its variables
    bool cpu = false;
};

struct Unit {
    programs::Source source;
    Dialect dialect;
};

// The arguments that follow a kernel's own in the variant. Fewer are added where more would not fit.
enum class Hidden : uint8_t {
    no_room,   // so the variant cannot run it
    position,  // a Position
    shifts,    // that, and a long for each global or constant pointer, which the kernel subtracts from it in bytes
    table,     // in the packed variant: a Position, a buffer of longs that says where each stretch lies, and a ulong 0
};

// A table starts with three longs for each pointer: the logarithm of its pages' size, its last page, and where in the
// table its pages' entries start. The first page lies before the argument. An even entry is twice what to add to an
// offset in its page. An odd one is for a page with several stretches: its upper half, and its lower one halved, number
// the first and the last of some pairs of longs in the table, each with a stretch's end and its even entry.
//
// Stretches begin, end and lie at multiples of this, and no access is larger, so that none spans two or loses its
// alignment.
inline constexpr uint64_t stretch_unit = 256;

// Where a piece lies in its launch: a ulong16. A piece of a variant is launched with no global offset.
struct Position {
    Size3 first_id{};
    Size3 first_group{};
    Size3 global_offset{};
    Size3 global_size{};
    Size3 groups{};
    // Of a block-cyclic piece, from the lowest bit on: 2 for the axis, 16 for how many work-groups lie between two of
    // its runs, and then 2^40 over the length of a run, rounded up. Else zero.
    uint64_t cycle = 0;

    void set_cycle(uint32_t axis, uint64_t width, uint64_t period) {
        cycle = ((uint64_t{1} << 40) / width + 1) << 18 | (period - width) << 2 | axis;
    }
};

struct VariantKernel {
    std::string name;
    uint8_t asked_axes = 0;  // a bit for each axis along which the original can tell a piece from the whole
    Hidden hidden = Hidden::no_room;
    std::vector<uint32_t> pointers;  // the arguments that take shifts
    std::string sub_group_macro;     // if it uses sub-groups: where this is defined, it requires that size of them
    // In a recording variant: its ledger and windows, which count as its own, and how it writes without a mark, if so.
    uint64_t marking_arguments = 0;
    std::string unmarked;
};

// The program, rewritten so that one build of it runs any piece of any launch.
struct VariantSource {
    std::string failure;  // why there is none
    std::vector<std::string> units;
    std::vector<VariantKernel> kernels;
    Bytes variables;  // if they are hoisted, their buffer's first content
};

struct Findings {
    std::string failure;   // why there is nothing else
    bool passing = false;  // the failure came of the moment and not of the program, so it is not stored
    Bytes summary;         // an encoded ProgramSummary
    VariantSource variant;
};

struct Request {
    std::vector<Unit> units;
    programs::Addressing addressing = programs::Addressing::shifted;
};
using Reply = std::variant<Findings, std::vector<DriverQuestions>>;  // questions for each unit

}  // namespace flotilla::analysis
