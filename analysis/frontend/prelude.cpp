#include "analysis/frontend/prelude.hpp"

#include <algorithm>

#include "analysis/sources/options.hpp"
#include "analysis/sources/source.hpp"

namespace flotilla::analysis {
namespace {

// Clang's opencl-c-base.h, taken in when this is built, so that only Clang's library is needed to run it.
constexpr const char* opencl_definitions =
#include "opencl_definitions.inc"
    ;

// 0 if the driver was not asked.
uint64_t size_of_literals(const DriverAnswers& answers, const char* record) {
    const auto found = answers.records.find(record);
    return found == answers.records.end() || found->second.empty() ? 0 : found->second[0];
}

std::string definition(const std::string& asked, const std::optional<std::string>& expansion) {
    const std::string name = asked.substr(0, asked.find('('));
    if (name != asked && is_compiler_query(name)) {
        if (name == include_query) return {};
        const std::string operand = asked.substr(name.size() + 1, asked.size() - name.size() - 2);
        return text("#define {}{}_{} {}\n", answer_prefix, name, operand, expansion.value_or("0"));
    }
    // A macro with parameters comes back unexpanded, unless it was asked for with some.
    if (expansion == asked) return text("#ifndef {0}\n#define {0} {0}\n#endif\n", name);
    return text("#undef {}\n", name) + (expansion ? text("#define {} {}\n", asked, *expansion) : "");
}

// Clang declares these only in a header that is slow to read.
std::string intel_sub_group_functions() {
    std::string all = "#ifdef cl_intel_subgroups\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";
    const auto declare = [&](const std::string& result, const std::string& name, const std::string& parameters) {
        all += text("{} __attribute__((overloadable, convergent)) intel_sub_group_{}({});\n", result, name, parameters);
    };
    const std::array widths{"", "2", "3", "4", "8", "16"};
    for (const std::string scalar :
         {"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"}) {
        for (const char* width : widths) {
            const std::string type = scalar + width;
            for (const char* name : {"shuffle", "shuffle_xor", "broadcast"}) declare(type, name, type + ", uint");
            for (const char* name : {"shuffle_down", "shuffle_up"}) declare(type, name, text("{0}, {0}, uint", type));
        }
        for (const char* name : {"reduce", "scan_exclusive", "scan_inclusive"})
            for (const char* operation : {"add", "min", "max"}) declare(scalar, text("{}_{}", name, operation), scalar);
    }
    for (const auto& [suffix, scalar] :
         {std::pair{"", "uint"}, {"_ui", "uint"}, {"_uc", "uchar"}, {"_us", "ushort"}, {"_ul", "ulong"}}) {
        for (const char* width : widths) {
            const std::string type = text("{}{}", scalar, width);
            const std::string read = text("block_read{}{}", suffix, width);
            const std::string write = text("block_write{}{}", suffix, width);
            for (const char* space : {"__global", "__local"}) {
                declare(type, read, text("const {} {}*", space, scalar));
                declare("void", write, text("{} {}*, {}", space, scalar, type));
            }
            declare(type, read, "__read_only image2d_t, int2");
            declare("void", write, "__write_only image2d_t, int2, " + type);
        }
    }
    return all + "#pragma OPENCL EXTENSION cl_khr_fp16 : disable\n#endif\n";
}

}  // namespace

std::string prelude_for(const Unit& unit, Builtins builtins) {
    const DriverAnswers& answers = unit.dialect.answers;
    std::string prelude = "#pragma clang system_header\n";
    if (builtins == Builtins::declared) prelude += opencl_definitions;
    if (unit.dialect.asks_driver)
        for (const std::string_view query : queries_of_a_name)
            prelude += text("#undef {1}\n#define {1}(name) {0}{1}_##name\n", answer_prefix, query);
    for (const auto& [asked, expansion] : answers.macros) prelude += definition(asked, expansion);
    if (size_of_literals(answers, literal_record) == 8) prelude += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
    if (builtins == Builtins::declared && programs::may_mention(unit.source, "intel_sub_group"))
        prelude += intel_sub_group_functions();
    return prelude;
}

bool has_float_literals(const Unit& unit) {
    for (const char* record : {literal_record, fp64_literal_record})
        if (const uint64_t size = size_of_literals(unit.dialect.answers, record)) return size == 4;
    return std::ranges::count(programs::split_options(unit.source.options), "-cl-single-precision-constant",
                              &programs::Option::word) > 0;
}

}  // namespace flotilla::analysis
