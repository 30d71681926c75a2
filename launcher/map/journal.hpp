// The jobs of `flotilla map`, and the record of those that have ended.
#pragma once
#include "launcher/system/files.hpp"
#include "launcher/system/process.hpp"

namespace flotilla::launcher {

struct Job {
    uint32_t sequence = 0;  // its place among the file's jobs, from 1
    std::string command;
    bool operator==(const Job&) const = default;
};

std::vector<Job> parse_jobs(std::string_view content, const std::string& name);

struct JournalEntry {
    Job job;
    std::string machine;
    uint32_t device = 0;
    double start = 0;  // seconds since 1970
    double seconds = 0;
    Exit exit;
};

std::string journal_header();
std::string format_entry(const JournalEntry& entry);

// Drops a last line that a kill cut short. Throws Error with the line and the cause for any other damage.
std::vector<JournalEntry> parse_journal(std::string_view content, const std::string& name);

// The jobs that have not succeeded. They are known by their commands, so the file may have been edited since. One
// whose number has gone to a success gets a new one, since results are named by number.
std::vector<Job> jobs_left(const std::vector<Job>& jobs, const std::vector<JournalEntry>& entries);

// A journal file. With an empty path it records nothing.
class Journal {
public:
    explicit Journal(Path path) : path_(std::move(path)) {}

    std::vector<JournalEntry> entries() const;

    // Locks the file against another batch, and empties it unless this one resumes.
    void begin(bool resume);
    void record(const JournalEntry& entry);

private:
    Path path_;
    Descriptor file_;
};

}  // namespace flotilla::launcher
