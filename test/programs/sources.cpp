// A source's way from the application to a driver that does not see its files, and the format of binaries.
#include <filesystem>
#include <fstream>

#include "catch.hpp"
#include "compute-node/devices/acquire.hpp"
#include "compute-node/programs/native_program.hpp"
#include "host/programs/binary.hpp"
#include "host/programs/source.hpp"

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

programs::Built built_natively(const programs::Source& source) {
    static const auto* const devices =
        new std::vector(acquire_devices({}, {.all_gather = [](const Bytes& own) { return std::vector<Bytes>{own}; }}));
    NativeProgram made;
    return make_program(devices->front(), {.recipe = programs::BuildSource{source}}, {}, made);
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
        source = gather_source("\xEF\xBB\xBF#include \"here.h\"\n#include <outer.h>\n#include\"same.h\"\n#include \"" +
                                   root +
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

TEST_CASE("a name may be mentioned wherever the source cannot be seen whole", "[native]") {
    const Project project({{"say.h", "#define SAY printf"}, {"quiet.h", "// nothing to include"}});
    const auto prints = [](const char* main, const char* options = "") {
        return may_mention(gather_source(main, options, {}), "printf");
    };
    CHECK_FALSE(prints("#include \"quiet.h\"\nkernel void k() {}"));
    CHECK(prints("#include \"say.h\""));
    CHECK(prints("#include HEADER"));
    CHECK(prints("", "-DSAY=printf"));
}

TEST_CASE("no change of a byte or of its length gets a binary past its checks", "[native]") {
    const Binary binary{"kind", CL_PROGRAM_BINARY_TYPE_LIBRARY, {{gather_source("text", "-w", {})}}, Bytes(40)};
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
