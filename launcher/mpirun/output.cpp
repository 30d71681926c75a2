#include "launcher/mpirun/output.hpp"

#include <algorithm>
#include <utility>

#include "runtime/base/log.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

constexpr std::string_view own_prefix = "flotilla: ";
constexpr Nanos held_for = 2000_ms;

}  // namespace

void MpirunOutput::take(std::string_view bytes) {
    for (const char character : bytes) {
        if (character == '\n') take_line(std::exchange(partial_, {}));
        else partial_ += character;
    }
}

void MpirunOutput::take_line(const std::string& line) {
    if (const auto report = parse_guard_report(line)) {
        watch_.hear(*report, now());
        if (report->state == GuardReport::dead) deaths_.push_back({report->rank, report->how});
        return;
    }
    const Remark remark = mpirun_.read(line);
    if (remark.death) deaths_.push_back(*remark.death);
    lost_a_machine_ = lost_a_machine_ || remark.lost_a_machine;
    if (remark.kind == Remark::noise) return;
    if (remark.kind == Remark::rule) in_box_ = !in_box_;
    Source source = Source::other;
    if (line.starts_with(own_prefix)) source = Source::flotilla;
    else if (remark.kind == Remark::rule) source = Source::rule;
    else if (in_box_) source = Source::box;
    else if (remark.kind == Remark::own) source = Source::mpi;
    entries_.push_back({line, source, now() + held_for, ending_});
}

std::string MpirunOutput::lines_to_show(Nanos time) {
    std::string shown;
    for (Entry& entry : std::exchange(entries_, {})) {
        const bool always =
            logs(LogLevel::debug) || (entry.source <= Source::other && !entry.line.starts_with("srun: "));
        if (!always && (entry.after_end || !deaths_.empty())) continue;
        if (always || ending_ || time >= entry.due) shown.append(entry.line).append("\n");
        else entries_.push_back(std::move(entry));
    }
    return shown;
}

std::string MpirunOutput::complaint() const {
    // What ssh or the dynamic linker said is the cause, and MPI's boxes only guess at it.
    Source best = Source::mpi;
    for (const Entry& entry : entries_) {
        if (entry.source == Source::flotilla) return entry.line.substr(own_prefix.size());
        if (entry.source != Source::rule && !trimmed(entry.line).empty()) best = std::min(best, entry.source);
    }
    std::vector<std::string> words;
    for (const Entry& entry : entries_) {
        if (best == Source::box && entry.source == Source::rule && !words.empty()) break;
        if (entry.source == best && entry.line.find("PMIX ERROR") == std::string::npos)
            append(words, split_at(entry.line, " \t\r"));
    }
    constexpr size_t most_words = 70;
    if (words.size() > most_words) {
        words.resize(most_words);
        words.emplace_back("... (FLOTILLA_LOG=debug shows it all)");
    }
    return join(words, " ");
}

}  // namespace flotilla::launcher
