#include <fmt/format.h>

#include "analysis/client/analyse.hpp"
#include "analysis/sources/options.hpp"
#include "analysis/sources/source.hpp"
#include "analysis/summary/describe.hpp"
#include "launcher/commands/commands.hpp"
#include "launcher/input/lines.hpp"
#include "launcher/reports/explanation.hpp"
#include "launcher/reports/json.hpp"
#include "launcher/system/failure.hpp"
#include "launcher/system/files.hpp"
#include "launcher/system/process.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

std::string explain_source(const std::string& file, std::string source, const std::vector<std::string>& build_options) {
    // A program would run in the file's folder, or name that in its options.
    const std::string folder = std::filesystem::absolute(file).parent_path();
    std::string options;
    for (const std::string& word : build_options) options += programs::quoted_option(word) + " ";
    options += programs::quoted_option("-I" + folder);
    const analysis::Findings findings = analysis::analyse({programs::gather_source(std::move(source), options, {})});
    if (!findings.failure.empty()) refuse("cannot explain {}: {}", file, findings.failure);
    return analysis::describe(analysis::decode_summary(findings.summary));
}

std::string explain_stats(const std::string& file, std::string_view stats,
                          const std::vector<std::string>& build_options) {
    if (!build_options.empty()) refuse("{} is from a run, so it takes no build options", file);
    try {
        return explain_run(kernels_in_stats(stats));
    } catch (const Error& error) {
        refuse("cannot explain {}: {}", file, error.what());
    }
}

}  // namespace

void explain_command(const std::string& file, const std::vector<std::string>& build_options) {
    std::string content = read_file(file);
    require_plain_text(content, file);
    // No OpenCL C begins with a brace.
    const bool is_json = trimmed(content).starts_with('{');
    fmt::print("{}", is_json ? explain_stats(file, content, build_options)
                             : explain_source(file, std::move(content), build_options));
    std::fflush(stdout);
    exit_like({});
}

}  // namespace flotilla::launcher
