#include "launcher/map/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <charconv>
#include <set>

#include "launcher/input/lines.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

constexpr std::string_view journal_title = "# Flotilla journal, version ";
constexpr std::string_view journal_version = "1";

// Linux takes no longer argument, and the shell gets the command as one.
constexpr size_t longest_command = 128 * 1024 - 1;

// Reads a number and its tab from the front of `line`.
template <class Number>
bool take_field(std::string_view& line, Number& value) {
    const auto parsed = std::from_chars(line.data(), line.data() + line.size(), value);
    line.remove_prefix(static_cast<size_t>(parsed.ptr - line.data()));
    if (parsed.ec != std::errc{} || !line.starts_with('\t')) return false;
    line.remove_prefix(1);
    return true;
}

std::optional<JournalEntry> parse_entry(std::string_view line) {
    JournalEntry entry;
    if (!take_field(line, entry.job.sequence)) return {};
    const size_t tab = line.find('\t');
    if (tab == std::string_view::npos) return {};
    entry.machine = line.substr(0, tab);
    line.remove_prefix(tab + 1);
    if (!take_field(line, entry.device) || !take_field(line, entry.start) || !take_field(line, entry.seconds) ||
        !take_field(line, entry.exit.code) || !take_field(line, entry.exit.signal))
        return {};
    entry.job.command = line;
    return entry;
}

std::string_view whole_lines(std::string_view content) { return content.substr(0, content.rfind('\n') + 1); }

void require_journal(std::string_view content, const std::string& name) {
    if (!content.starts_with(journal_title) && !journal_title.starts_with(content))
        refuse("{} is not a journal of flotilla map: name another file with --joblog", name);
}

}  // namespace

std::vector<Job> parse_jobs(std::string_view content, const std::string& name) {
    std::vector<Job> jobs;
    for (Line& line : meaningful_lines(content, name)) {
        if (line.text.size() > longest_command)
            refuse("{}:{}: the command is longer than the system's {} bytes", name, line.number, longest_command);
        if ((line.text.size() - (line.text.find_last_not_of('\\') + 1)) % 2 == 1)
            refuse("{}:{}: the line ends in a backslash, but each job must be on one line", name, line.number);
        jobs.push_back({static_cast<uint32_t>(jobs.size() + 1), std::move(line.text)});
    }
    return jobs;
}

std::string journal_header() {
    return text("{}{}\n# Seq\tHost\tDevice\tStarttime\tJobRuntime\tExitval\tSignal\tCommand\n", journal_title,
                journal_version);
}

std::string format_entry(const JournalEntry& entry) {
    return text("{}\t{}\t{}\t{:.3f}\t{:.3f}\t{}\t{}\t{}\n", entry.job.sequence, entry.machine, entry.device,
                entry.start, entry.seconds, entry.exit.code, entry.exit.signal, entry.job.command);
}

std::vector<JournalEntry> parse_journal(std::string_view content, const std::string& name) {
    require_journal(content, name);
    content = whole_lines(content);
    if (content.empty()) return {};
    const std::string_view found = trimmed(content.substr(0, content.find('\n')).substr(journal_title.size()));
    if (found != journal_version)
        refuse("{} is a journal of version {}, and this Flotilla reads version {}", name, found, journal_version);

    std::vector<JournalEntry> entries;
    for (const Line& line : meaningful_lines(content, name)) {
        const auto entry = parse_entry(line.text);
        if (!entry) refuse("{}:{}: the line is damaged; delete it to run its job again", name, line.number);
        entries.push_back(*entry);
    }
    return entries;
}

std::vector<Job> jobs_left(const std::vector<Job>& jobs, const std::vector<JournalEntry>& entries) {
    // Each success excuses one line with its command: the line that it came from if that is still there, or else any.
    std::map<std::string, std::multiset<uint32_t>> successes;
    std::set<uint32_t> taken;
    for (const JournalEntry& entry : entries) {
        if (!entry.exit.succeeded()) continue;
        successes[entry.job.command].insert(entry.job.sequence);
        taken.insert(entry.job.sequence);
    }
    std::vector<Job> moved;
    for (const Job& job : jobs)
        if (!successes[job.command].extract(job.sequence)) moved.push_back(job);
    std::vector<Job> left;
    for (const Job& job : moved) {
        std::multiset<uint32_t>& spare = successes[job.command];
        if (spare.empty()) left.push_back(job);
        else spare.erase(spare.begin());
    }
    auto spare_number = static_cast<uint32_t>(jobs.size() + 1);
    for (Job& job : left)
        while (taken.contains(job.sequence)) job.sequence = spare_number++;
    return left;
}

std::vector<JournalEntry> Journal::entries() const {
    return exists(path_) ? parse_journal(read_file(path_), path_) : std::vector<JournalEntry>{};
}

void Journal::begin(bool resume) {
    if (path_.empty()) return;
    try {
        file_ = open_file(path_, O_RDWR | O_CREAT | O_APPEND);
    } catch (const Error& error) {
        refuse("{}; --joblog puts the journal elsewhere", error.what());
    }
    size_t kept = 0;
    if (is_regular_file(path_)) {
        if (flock(file_.get(), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
            refuse("another flotilla map is using the journal {}", path_.string());
        const std::string content = read_all(file_.get(), path_);
        require_journal(content, path_);
        if (resume) kept = whole_lines(content).size();
        check_system(ftruncate(file_.get(), static_cast<off_t>(kept)), "write " + path_.string());
    }
    if (kept == 0) write_all(file_.get(), journal_header(), path_);
}

void Journal::record(const JournalEntry& entry) {
    if (file_) write_all(file_.get(), format_entry(entry), path_);
}

}  // namespace flotilla::launcher
