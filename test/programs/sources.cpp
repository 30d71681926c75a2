// A source's way from the application to a driver that does not see its files, and the format of binaries.
#include <filesystem>
#include <fstream>

#include "analysis/sources/source.hpp"
#include "catch.hpp"
#include "compute-node/devices/acquire.hpp"
#include "compute-node/programs/native_program.hpp"
#include "host/programs/binary.hpp"

namespace flotilla::api {
namespace {

namespace fs = std::filesystem;

// A working directory with files, which are gone once it is.
class Project {
public:
    explicit Project(const std::map<std::string, std::string>& files) {
        REQUIRE(mkdtemp(root_.data()) != nullptr);
        fs::current_path(root_);
        for (const auto& [name, content] : files) {
            fs::create_directories(fs::absolute(name).parent_path());
            std::ofstream(name) << content;
        }
    }
    Project(const Project&) = delete;
    ~Project() {
        std::error_code ignored;
        fs::current_path(previous_, ignored);
        fs::remove_all(root_, ignored);
    }
    const std::string& root() const { return root_; }

private:
    fs::path previous_ = fs::current_path();
    std::string root_ = fs::temp_directory_path() / "flotilla-test-XXXXXX";
};

const NativeDevice& native_device() {
    static const auto* const devices = new std::vector(Acquisition({}).finish(
        {.consult = [](const Bytes& own, const auto& decide) { return decide({own})[0]; }}, [] {}));
    return devices->front();
}

programs::Built built_natively(const programs::Source& source) {
    NativeProgram made;
    return make_program(native_device(), {.recipe = programs::BuildSource{source}}, {}, made);
}

TEST_CASE("headers reach a driver that cannot see them", "[native]") {
    programs::Source source;
    std::string root;
    {
        const Project project({{"here.h", "#ifndef A\n#define A 1\n#include \"here.h\"\n#endif\n"},
                               {"with space/outer.h", "#  include \"deep/inner.h\"\r\n"},
                               {"with space/deep/inner.h", "#include \"../../up.h\"\n#define B 2\n"},
                               {"up.h", "#define C 4\n"},
                               {"first/same.h", "#define D 8\n"},
                               {"second/same.h", "#error the later folder was searched first\n"},
                               {"absolute.h", "#define E 16\n#warning from afar\n"}});
        root = fs::canonical(project.root());
        source = programs::gather_source(
            "\xEF\xBB\xBF#include \"here.h\"\n#include <outer.h>\n#include\"same.h\"\n#include \"" + root +
                "/absolute.h\"\n#if 0\n#include \"absent.h\"\n#endif\n"
                "kernel __attribute__((reqd_work_group_size(A + B + C + D + E, F, __LINE__)))\n"
                "void k() {}",
            "-I \"with space\" -Ifirst -I ./second -I absent -D F=1", {});
    }
    prepend(source, "#define UNUSED\n#define ALSO_UNUSED");
    const programs::Built built = built_natively(source);
    INFO(built.log);
    REQUIRE(built.status == CL_SUCCESS);
    CHECK(built.kernels.at(0).required_group == Size3{31, 1, 8});
    CHECK(built.log.find("flotilla-headers") == std::string::npos);
}

// What VALUE is after `preamble`, for a driver that sees none of the files.
uint64_t value_from_afar(const std::map<std::string, std::string>& files, const std::string& preamble,
                         std::string options, const std::map<std::string, std::string>& links = {}) {
    programs::Source source;
    {
        const Project project(files);
        for (const auto& [link, target] : links) fs::create_symlink(target, link);
        if (const size_t at = options.find('@'); at != std::string::npos) options.replace(at, 1, project.root());
        source = programs::gather_source(
            preamble + "\nkernel __attribute__((reqd_work_group_size(VALUE, 1, 1))) void k(int n) {}", options, {});
    }
    const programs::Built built = built_natively(source);
    INFO(built.log);
    REQUIRE(built.status == CL_SUCCESS);
    return built.kernels.at(0).required_group[0];
}

TEST_CASE("links and detours lead a driver where they lead the application", "[native]") {
    const std::map<std::string, std::string> files{
        {"ours/settings.h", "#define A 1\n"},
        {"theirs/settings.h", "#define B 2\n"},
        {"theirs/code/once.h", "#pragma once\nenum { C = 4 };\n"},
        {"theirs/beside.h", "#include \"near.h\"\n"},
        {"theirs/near.h", "#error a linked file includes from beside its link\n"},
        {"ours/near.h", "#define D 8\n"},
        {"unused/file", ""}};
    CHECK(value_from_afar(files,
                          "#include \"unused/../ours/settings.h\"\n#include <code/../settings.h>\n"
                          "#include <code/once.h>\n#include \"theirs/code/once.h\"\n"
                          "#include <alias.h>\n#define VALUE (A + B + C + D)",
                          "-I ours", {{"ours/code", "../theirs/code"}, {"ours/alias.h", "../theirs/beside.h"}}) == 15);
}

TEST_CASE("a header that a macro names reaches the driver", "[native]") {
    const std::map<std::string, std::string> files{{"in/v1.h", "#define VALUE 1\n"},
                                                   {"in/v2.h", "#define VALUE 2\n"},
                                                   {"in/next.h", "#define NEXT <v2.h> // the last\n"}};
    const std::string quoting = "#define QUOTED(x) #x\n#define QUOTE(x) \\\r\n QUOTED(x)\n#define JOIN(a, b) a##b\n";
    CHECK(value_from_afar(files, "#include FIRST\n#include NEXT", "-I in -D FIRST=<next.h>") == 2);
    CHECK(value_from_afar(files, "#if N == 1\n#define H \"in/v1.h\"\n#else\n#define H \"in/v2.h\"\n#endif\n#include H",
                          "-DN=2") == 2);
    CHECK(value_from_afar(files, quoting + "#define ALIAS QUOTE\n#include ALIAS(in/JOIN(v, 1).h)", "") == 1);
    CHECK(value_from_afar(files, quoting + "#include QUOTE(FOLDER/v2.h) /* absolute,\n and commented */",
                          "-D FOLDER=@/in") == 2);
}

TEST_CASE("macros that never end or that double cost a bounded effort", "[native]") {
    std::string tangle = "#define LOOP(x) LOOP(x)(x)\n#define A B\n#define B A\n#define M0 x\n";
    for (int i = 1; i < 60; ++i) tangle += text("#define M{0} M{1} M{1}\n#define M{0} (M{1})\n", i, i - 1);
    CHECK(programs::gather_source(tangle + "#include M59\n#include LOOP(A)(\n#include", "-D", {}).files.empty());
}

// Each was stored by the first Flotilla that wrote its version.
TEST_CASE("binaries of every version load whole", "[native]") {
    for (const int version : {1, 2}) {
        std::ifstream file(text("{}/binary-{}", SAMPLES, version), std::ios::binary);
        const std::string stored(std::istreambuf_iterator<char>(file), {});
        REQUIRE(stored.at(8) == version);
        const Binary binary = unpack_binary(std::as_bytes(std::span(stored)));
        CHECK(binary.kind.find(programs::pocl_platform) != std::string::npos);
        CHECK(binary.type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
        CHECK(std::memcmp(binary.native.data(), "poclbin", 7) == 0);
        CHECK(binary.origin.compiled_apart);
        const programs::Source& unit = binary.origin.units.at(0);
        CHECK(unit.headers.at(0).name == "given.h");
        NativeProgram made;
        const programs::Relink relink{binary.origin.units, binary.origin.link_options};
        CHECK(make_program(native_device(), {.recipe = relink}, {}, made).kernels.at(0).required_group ==
              Size3{3, 5, 7});
        if (version == 1) continue;
        CHECK(unit.links.size() == 1);
        CHECK(binary.signatures.at("sample").at(0).info->qualifiers == CL_KERNEL_ARG_TYPE_CONST);
    }
}

TEST_CASE("a name may be mentioned wherever the source cannot be seen whole", "[native]") {
    const Project project({{"say.h", "#define SAY printf"}, {"quiet.h", "// nothing to include"}});
    const auto prints = [](const char* main, const char* options = "") {
        return may_mention(programs::gather_source(main, options, {}), "printf");
    };
    CHECK_FALSE(prints("#include \"quiet.h\"\nkernel void k() {}"));
    CHECK(prints("#include \"say.h\""));
    CHECK(prints("#include HEADER"));
    CHECK(prints("", "-DSAY=printf"));
}

TEST_CASE("no change of a byte or of its length gets a binary past its checks", "[native]") {
    const Binary binary{
        "kind", CL_PROGRAM_BINARY_TYPE_LIBRARY, {{programs::gather_source("text", "-w", {})}}, Bytes(40)};
    const Bytes packed = pack_binary(binary);
    CHECK(pack_binary(unpack_binary(packed)) == packed);
    CHECK(unpack_binary(packed).origin.units.at(0).main.content == "text");

    const auto status_of = [](ByteView bytes) {
        try {
            unpack_binary(bytes);
            return CL_SUCCESS;
        } catch (const Error& error) {
            return error.status();
        }
    };
    for (size_t at = 0; at < packed.size(); ++at) {
        Bytes changed = packed;
        changed[at] ^= std::byte{1};
        REQUIRE(status_of(changed) == CL_INVALID_BINARY);
        REQUIRE(status_of(ByteView(packed).first(at)) == CL_INVALID_BINARY);
    }
}

}  // namespace
}  // namespace flotilla::api
