// The analyser with a made-up driver, and stand-ins for it that misbehave.
#include <fstream>
#include <thread>

#include "analysis/client/analyse.hpp"
#include "analysis/client/cache.hpp"
#include "analysis/sources/options.hpp"
#include "analysis/sources/source.hpp"
#include "catch.hpp"
#include "runtime/base/settings.hpp"

namespace flotilla::analysis {
namespace {

namespace fs = std::filesystem;

bool has(const std::string& whole, const std::string& part) { return whole.find(part) != std::string::npos; }

// Each case has a cache of its own.
struct AnalyserRig {
    std::string folder = fs::temp_directory_path() / "flotilla-test-XXXXXX";
    std::map<std::string, std::string> defined;
    std::vector<uint64_t> layout;
    std::vector<DriverQuestions> asked;

    AnalyserRig() {
        REQUIRE(mkdtemp(folder.data()) != nullptr);
        setenv("XDG_CACHE_HOME", folder.c_str(), 1);
        setenv(settings::analyser.name, ANALYSER, 1);
        unsetenv(settings::analysis_seconds.name);
        unsetenv(settings::analysis.name);
    }
    AnalyserRig(const AnalyserRig&) = delete;
    ~AnalyserRig() {
        std::error_code ignored;
        fs::remove_all(folder, ignored);
    }

    DriverAnswers answer(const DriverQuestions& questions) {
        asked.push_back(questions);
        DriverAnswers answers;
        for (const std::string& name : questions.macros)
            answers.macros[name] = defined.contains(name) ? std::optional(defined[name]) : std::nullopt;
        for (const auto& [record, members] : questions.records) answers.records[record] = layout;
        return answers;
    }

    Findings findings(const std::string& source, const char* options = "", const std::stop_token& stop = {}) {
        Compiler compiler{folder};
        for (const auto& [name, value] : defined) compiler.identity += name + value;
        for (const uint64_t number : layout) compiler.identity += text(" {}", number);
        compiler.ask = [this](const std::string&, const DriverQuestions& open, const Patience&) {
            return answer(open);
        };
        return analyse({programs::gather_source(source, options, {})}, compiler, stop);
    }

    VariantKernel kernel(const std::string& source, const char* options = "") {
        const Findings found = findings(source, options);
        REQUIRE(found.failure + found.variant.failure == "");
        return found.variant.kernels.at(0);
    }

    void stand_in(const std::string& script) const {
        const std::string path = folder + "/analyser";
        std::ofstream(path) << "#!/bin/sh\n" << script << "\n";
        fs::permissions(path, fs::perms::owner_all);
        setenv(settings::analyser.name, path.c_str(), 1);
    }
};

const char* const empty_kernel = "kernel void k(global int* x) {}";

TEST_CASE_METHOD(AnalyserRig, "a source that leaves nothing to the driver asks it nothing", "[analyser]") {
    kernel(
        "#define N 4\n#if N > 2\n#else\n#ifdef UNREACHED\n#endif\n#endif\nstruct point { float x, y[2]; int z; };\n"
        "kernel void k(global struct point* p) { p[get_global_id(0)].x = M_PI_F * SCALE; }",
        "-D SCALE=2");
    CHECK(asked.empty());
}

TEST_CASE_METHOD(AnalyserRig, "conditionals go the driver's way, however their names come about", "[analyser]") {
    const char* const source = R"(
#define JOIN(a, b) a##b
#define LEVEL JOIN(DRIVER_, LEVEL)
#if defined(cl_khr_fp16) || __OPENCL_C_VERSION__ != 120
#error Clang's own macros show
#elif LEVEL > 1 && JOIN(DRIVER_, WIDTH) == 8
#define NAME wide
#else
#define NAME narrow
#endif
kernel void NAME(global int* x) { *x = DRIVER_ONLY; })";
    defined = {{"__OPENCL_C_VERSION__", "120"}, {"DRIVER_ONLY", "1"}, {"DRIVER_LEVEL", "(1 + 1)"}};
    CHECK(kernel(source).name == "narrow");
    defined["DRIVER_WIDTH"] = "8";
    CHECK(kernel(source).name == "wide");
}

TEST_CASE_METHOD(AnalyserRig, "a compiler's queries go to the driver, or else prove nothing", "[analyser]") {
    const char* const source = R"(
#define HAS(x) __has_attribute(x)
#if defined(__has_builtin) && __has_builtin(__builtin_expect) + HAS(made_up) == 1 && HAS(made_up)
#if !__has_include(<absent.h>)
kernel void k(global int* x) {}
#endif
#endif)";
    defined = {{"__has_builtin", "__has_builtin"},
               {"__has_attribute", "__has_attribute"},
               {"__has_include", "__has_include"},
               {"__has_attribute(made_up)", "1"}};
    CHECK(kernel(source).name == "k");
    defined["__has_include(<absent.h>)"] = "1";
    CHECK(has(findings(source).failure, "line 4 asks for absent.h"));
    CHECK(has(findings("#define A aligned\n#if __has_attribute(A)\n#endif\n").failure, "line 2 uses __has_attribute"));
    std::ofstream(folder + "/present.h") << "\n";
    CHECK(kernel(text("#if __has_include(<present.h>)\n{}\n#endif", empty_kernel), ("-I" + folder).c_str()).name ==
          "k");
}

TEST_CASE("options are split as a shell would, but for characters and apostrophes", "[analyser]") {
    const std::string odd = R"(-DS="a \ 'b")";
    const std::string options =
        R"(-D "N=2" -DT="long int" -DC=' ' -DS=\"s\" -I bob's -I ann's )" + programs::quoted_option(odd);
    std::vector<std::string> words;
    for (const programs::Option& option : programs::split_options(options)) words.push_back(option.word);
    CHECK(words ==
          std::vector<std::string>{"-DN=2", "-DT=long int", "-DC=' '", "-DS=\"s\"", "-Ibob's", "-Iann's", odd});
}

TEST_CASE_METHOD(AnalyserRig, "the driver says what an option with quotes means", "[analyser]") {
    const char* const source = "_Static_assert(sizeof(X) + sizeof(F(1)) == 4, \"\"); kernel void k(global int* x) {}";
    defined = {{"X", "\"0\""}, {"F(flotilla_0)", "(short)flotilla_0"}};
    CHECK(kernel(source, R"(-DX="0" -DF(a)="a + a")").name == "k");
    CHECK(has(findings(empty_kernel, R"(-DF(a)="a ## b")").failure, "drivers differ"));
    defined["CHAR_BIT"] = "9";
    CHECK(kernel(text("_Static_assert(CHAR_BIT == 9, \"\"); {}", empty_kernel), "-DCHAR_BIT=9").name == "k");
}

TEST_CASE_METHOD(AnalyserRig, "Intel's functions for sub-groups are known, and the variant can be told their size",
                 "[analyser]") {
    const Findings found = findings(R"(
uint next(uint value) { return intel_sub_group_shuffle_down(value, value, 1); }
kernel void blocks(global uint* x) { intel_sub_group_block_write2(x, next(intel_sub_group_block_read(x))); }
kernel void helped(global uint* x) { *x = next(*x); }
kernel void plain(global uint* x) {})");
    REQUIRE(found.failure + found.variant.failure == "");
    CHECK(found.variant.kernels.at(2).sub_group_macro == "");
    const auto failure_with = [&](int size) {
        const std::string option = text("-D{}={}", found.variant.kernels.at(1).sub_group_macro, size);
        return analyse({programs::gather_source(found.variant.units.at(0), option, {})}).failure;
    };
    CHECK(failure_with(16) == "");
    CHECK(has(failure_with(0), "intel_reqd_sub_group_size"));
}

TEST_CASE_METHOD(AnalyserRig, "headers are found through links and macros, as they were at the build", "[analyser]") {
    for (const char* made : {"/searched", "/real/deep", "/links"}) fs::create_directories(folder + made);
    std::ofstream(folder + "/real/deep/first.h") << "#include \"../second.h\"\r\n";
    std::ofstream(folder + "/real/second.h") << "\xEF\xBB\xBF#include THIRD\n";
    std::ofstream(folder + "/real/name.h") << "#define NAME found\n";
    fs::create_directory_symlink("../real/deep", folder + "/searched/short");
    fs::create_symlink("../real/name.h", folder + "/links/third.h");
    const programs::Source source =
        programs::gather_source("#include <short/first.h>\nkernel void NAME(int x) {}",
                                text("-I {0}/searched -I {0}/links -DTHIRD=<third.h>", folder), {});
    fs::remove_all(folder + "/real");
    const Findings found = analyse({source});
    REQUIRE(found.failure + found.variant.failure == "");
    CHECK(found.variant.kernels.at(0).name == "found");
}

TEST_CASE_METHOD(AnalyserRig, "a driver is asked each thing once", "[analyser]") {
    kernel(text("#ifdef A\n#endif\n#ifdef B\n#endif\n{}", empty_kernel));
    kernel(text("#if B\n#endif\n{}", empty_kernel));
    REQUIRE(asked.size() == 1);
    CHECK(asked[0].macros == std::vector<std::string>{"A", "B"});
    kernel(text("#if B\n#endif\n{}", empty_kernel), "-cl-fast-relaxed-math");
    CHECK(asked.size() == 2);
}

TEST_CASE_METHOD(AnalyserRig, "a struct that the driver lays out otherwise proves nothing", "[analyser]") {
    const char* const source = "typedef struct { char tag; long value; } Cell;\nkernel void k(global Cell* x) {}";
    layout = {16, 0, 8};
    CHECK(findings(source).failure == "");
    layout = {12, 0, 4};
    CHECK(has(findings(source).failure, "lays out"));
}

TEST_CASE_METHOD(AnalyserRig, "a kernel needs the variant only along the axes that it asks about", "[analyser]") {
    const auto axes = [&](const char* body) {
        return kernel(text("size_t inner(void) {{ return {}; }}\nsize_t outer(void) {{ return inner(); }}\n"
                           "size_t unused(void) {{ return get_group_id(0); }}\n"
                           "kernel void k(global ulong* x) {{ *x = outer(); }}",
                           body),
                      "-cl-std=CL2.0")
            .asked_axes;
    };
    CHECK(axes("get_global_id(0) + get_local_id(1) + get_local_size(2) + get_work_dim()") == 0);
    CHECK(axes("get_global_size(0) + get_num_groups(1 + 1)") == 5);
    CHECK(axes("get_global_offset(get_work_dim() - 1)") == 7);
    CHECK(axes("get_global_linear_id()") == 7);
}

TEST_CASE_METHOD(AnalyserRig, "hidden arguments are added only as far as they fit", "[analyser]") {
    const auto hidden = [&](int bytes) {
        return kernel(text("struct s {{ char c[{}]; }};\nkernel void k(global int* x, struct s s) {{}}", bytes)).hidden;
    };
    CHECK(hidden(760) == Hidden::shifts);
    CHECK(hidden(888) == Hidden::position);
    CHECK(hidden(889) == Hidden::no_room);
}

TEST_CASE_METHOD(AnalyserRig, "what cannot be read or rewritten gets a reason", "[analyser]") {
    CHECK(has(findings("\nkernel void k() { x; }").failure, "line 2: use of undeclared identifier 'x'"));
    CHECK(has(findings(empty_kernel, "-fshort-enums").failure, "-fshort-enums"));
    const Findings pasted = analyse({programs::gather_source(
        "#define JOIN2(a, b) a##b\n#define JOIN(a, b) JOIN2(a, b)\nkernel void JOIN(k, CHAR_BIT)(global int* x) {}", "",
        {})});
    CHECK(pasted.failure == "");
    CHECK(has(pasted.variant.failure, "macros"));
    CHECK(has(findings("typedef int F(void);\nF f;\nkernel void k(global int* x) {}").variant.failure, "typedef"));
}

TEST_CASE_METHOD(AnalyserRig, "an access that cannot be looked up prevents the packed variant", "[analyser]") {
    const auto [source, reason] = GENERATE(table<const char*, const char*>({
        {"kernel void k(global int* x) { int* any = x; *any = 1; }", "generic"},
        {"struct s { int a[65]; }; kernel void k(global struct s* x) { x[0] = x[1]; }", "256 bytes"},
        {"struct __attribute__((packed)) s { char c; int a[2]; }; kernel void k(global struct s* x) { x->a[1] = 0; }",
         "packed"},
        {"kernel void k(global int* x, local int* y) { async_work_group_strided_copy(y, x, 2, 99, 0); }", "strided"},
    }));
    const Findings found =
        analyse({programs::gather_source(source, "-cl-std=CL2.0", {})}, {}, {}, programs::Addressing::packed);
    CAPTURE(source, found.failure, found.variant.failure);
    CHECK(has(found.variant.failure, reason));
}

TEST_CASE_METHOD(AnalyserRig, "an analyser that misbehaves proves nothing, and says why", "[analyser]") {
    setenv(settings::analysis_seconds.name, "1", 1);
    const auto [script, reason, passing] = GENERATE(table<const char*, const char*, bool>({
        {"kill -SEGV $$", "Segmentation fault", false},
        {"echo libLLVM is missing >&2; exit 127", "libLLVM is missing", true},
        {"echo nonsense", "there is no kind", true},
        {"ulimit -t | grep -qx 1 && kill -XCPU $$", "more than 1 s of processor time", false},
        {"exec sleep 100", "no answer in time", true},
    }));
    stand_in(script);
    const Findings found = findings(empty_kernel);
    CAPTURE(script, found.failure);
    CHECK(has(found.failure, reason));
    CHECK(found.passing == passing);
}

TEST_CASE_METHOD(AnalyserRig, "an analysis that is called off ends its analyser", "[analyser]") {
    stand_in(text("echo $$ > {0}/draft; mv {0}/draft {0}/pid; exec sleep 100", folder));
    std::stop_source stop;
    const std::jthread caller([&] {
        while (!fs::exists(folder + "/pid")) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        stop.request_stop();
    });
    CHECK(has(findings(empty_kernel, "", stop.get_token()).failure, "called off"));
    std::string process;
    std::ifstream(folder + "/pid") >> process;
    CHECK_FALSE(fs::exists("/proc/" + process));
}

TEST_CASE_METHOD(AnalyserRig, "a missing analyser is named", "[analyser]") {
    CHECK(why_no_analysis() == "");
    setenv(settings::analyser.name, (folder + "/absent").c_str(), 1);
    CHECK(has(why_no_analysis(), "Clang and LLVM 15 to 22"));
    CHECK(findings(empty_kernel).failure == why_no_analysis());
    setenv(settings::analysis.name, "off", 1);
    CHECK(has(findings(empty_kernel).failure, "FLOTILLA_ANALYSIS"));
}

TEST_CASE_METHOD(AnalyserRig, "the cache gives back only whole entries under their own keys", "[analyser]") {
    const fs::path entries = fs::path(folder) / "flotilla/analysis";
    const Bytes result(100, std::byte{7});
    const auto only_on_disk = [&] { cache::keep("large", Bytes(17_MiB)); };
    cache::keep("first", result);
    only_on_disk();
    CHECK(cache::find("first") == result);
    fs::copy_file(entries / "first", entries / "second");
    CHECK_FALSE(cache::find("second"));
    std::fstream(entries / "first", std::ios::in | std::ios::out).seekp(-1, std::ios::end).put(0);
    CHECK_FALSE(cache::find("first"));
    fs::resize_file(entries / "first", 20);
    CHECK_FALSE(cache::find("first"));
}

}  // namespace
}  // namespace flotilla::analysis
