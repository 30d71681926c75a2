#include "launcher/commands/recorder.hpp"

#include <fcntl.h>

#include "launcher/reports/json.hpp"
#include "launcher/reports/summary.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

namespace {

// Not /dev/stdout, even where that leads to a file: the program's output is in it.
bool is_replaced(const std::string& path) {
    return !path.starts_with("/dev/std") && std::filesystem::is_regular_file(path);
}

Descriptor open_report(const char* option, const std::string& path) {
    if (path.empty()) return {};
    char first = '{';
    if (is_replaced(path) && access(path.c_str(), X_OK) == 0)
        check_system(read(open_file(path, O_RDONLY).get(), &first, 1), "read " + path);
    if (first != '{') refuse("{} would overwrite the program {}: give it a file to write first", option, path);
    return open_file(path, O_WRONLY | O_CREAT | O_APPEND);
}

}  // namespace

Recorder::Recorder(const RunOptions& options)
    : options_(options), stats_(open_report("--stats", options.stats)), trace_(open_report("--trace", options.trace)) {}

bool Recorder::write(const std::function<control::Report()>& fetch) const {
    try {
        write_files(fetch());
        return true;
    } catch (const Error& error) {
        log(LogLevel::notice, "there is no report of this run: {}", error.what());
        return false;
    }
}

void Recorder::write_files(const control::Report& report) const {
    if (is_replaced(options_.stats)) check_system(ftruncate(stats_.get(), 0), "write " + options_.stats);
    if (is_replaced(options_.trace)) check_system(ftruncate(trace_.get(), 0), "write " + options_.trace);
    if (stats_) write_all(stats_.get(), stats_json(report), options_.stats);
    if (trace_) write_trace(report, [&](std::string_view piece) { write_all(trace_.get(), piece, options_.trace); });
    if (trace_ && report.dropped_spans != 0)
        log(LogLevel::notice, "the trace is full, and lacks {} later spans", report.dropped_spans);
    if (options_.summary) write_all(STDERR_FILENO, summarize(report), "standard error");
}

}  // namespace flotilla::launcher
