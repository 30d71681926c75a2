#include <fmt/format.h>

#include "analysis/client/analyse.hpp"
#include "analysis/sources/options.hpp"
#include "analysis/sources/source.hpp"
#include "analysis/summary/describe.hpp"
#include "launcher/commands/commands.hpp"
#include "launcher/input/lines.hpp"
#include "launcher/system/failure.hpp"
#include "launcher/system/files.hpp"
#include "launcher/system/process.hpp"

namespace flotilla::launcher {

void explain_command(const std::string& file, const std::vector<std::string>& build_options) {
    std::string source = read_file(file);
    require_plain_text(source, file);
    // A program would run in the file's folder, or name that in its options.
    const std::string folder = std::filesystem::absolute(file).parent_path();
    std::string options;
    for (const std::string& word : build_options) options += programs::quoted_option(word) + " ";
    options += programs::quoted_option("-I" + folder);
    const analysis::Findings findings = analysis::analyse({programs::gather_source(std::move(source), options, {})});
    if (!findings.failure.empty()) refuse("cannot explain {}: {}", file, findings.failure);
    fmt::print("{}", analysis::describe(analysis::decode_summary(findings.summary)));
    std::fflush(stdout);
    exit_like({});
}

}  // namespace flotilla::launcher
