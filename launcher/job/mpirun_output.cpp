#include "launcher/job/mpirun_output.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "launcher/input/lines.hpp"
#include "launcher/input/quantities.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

namespace {

constexpr std::string_view own_prefix = "flotilla: ";

bool is_rule(std::string_view line) { return line.starts_with("--------------------"); }

// From "[a:7] [[9,0],0] ACTIVATE PROC [[9,1],2] STATE ABORTED BY SIGNAL AT file.c:1", where job 1 is the ranks'.
std::optional<RankDeath> death_in(std::string_view trace) {
    constexpr std::array<std::pair<std::string_view, const char*>, 4> fatal_states{
        {{"STATE ABORTED BY SIGNAL", "was killed by a signal"},
         {"STATE EXITED WITH NON-ZERO", "exited with an error"},
         {"STATE CALLED ABORT", "was aborted by MPI"},
         {"STATE FAILED TO", "could not be started"}}};
    const size_t name = trace.find("ACTIVATE PROC ");
    if (name == std::string_view::npos) return {};
    const std::vector<std::string> words = split(trace.substr(name), " [],");
    if (words.size() < 5 || words[3] != "1") return {};
    const auto rank = parse_count(words[4]);
    for (const auto& [state, how] : fatal_states)
        if (rank && trace.find(state) != std::string_view::npos) return RankDeath{*rank, how};
    return {};
}

}  // namespace

void MpirunOutput::take(std::string_view bytes) {
    for (const char character : bytes) {
        if (character == '\n') take_line(std::exchange(partial_, {}));
        else partial_ += character;
    }
}

void MpirunOutput::take_line(const std::string& line) {
    const auto has = [&](const char* part) { return line.find(part) != std::string::npos; };
    if (has("] ACTIVATE PROC ") || has("] ACTIVATE JOB ")) {
        if (const auto death = death_in(line)) deaths_.push_back(*death);
        return;
    }
    if (line.starts_with("mpirun: Forwarding signal")) return;  // as when a suspended job goes on
    if (is_rule(line)) in_box_ = !in_box_;
    const bool from_mpi = in_box_ || is_rule(line) || line.starts_with('[') || line.starts_with("srun: ");
    entries_.push_back({line, from_mpi && !line.starts_with(own_prefix)});
}

std::string MpirunOutput::lines_to_show() {
    const bool quiet = (ending_ || !deaths_.empty()) && !logs(LogLevel::debug);
    std::string shown;
    for (const Entry& entry : std::exchange(entries_, {}))
        if (!quiet || !entry.from_mpi) shown.append(entry.line).append("\n");
    return shown;
}

std::string MpirunOutput::complaint() const {
    for (const Entry& entry : entries_)
        if (entry.line.starts_with(own_prefix)) return entry.line.substr(own_prefix.size());

    // What ssh or the dynamic linker said is the cause, and Open MPI's boxes only guess at it.
    const bool any_other = std::any_of(entries_.begin(), entries_.end(), [](const Entry& entry) {
        return !entry.from_mpi && !trimmed(entry.line).empty();
    });
    std::vector<std::string> words;
    for (const Entry& entry : entries_) {
        if (any_other && entry.from_mpi) continue;
        if (is_rule(entry.line) && !words.empty()) break;
        if (is_rule(entry.line) || entry.line.find("PMIX ERROR") != std::string::npos) continue;
        for (std::string& word : split(entry.line, " \t\r")) words.push_back(std::move(word));
    }
    constexpr size_t most_words = 70;
    if (words.size() > most_words) {
        words.resize(most_words);
        words.emplace_back("... (FLOTILLA_LOG=debug shows it all)");
    }
    return join(words, " ");
}

}  // namespace flotilla::launcher
