#include "launcher/commands/recorder.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "launcher/reports/json.hpp"
#include "launcher/reports/one_device.hpp"
#include "launcher/reports/summary.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

namespace {

// A regular file, unless it is where the program's own output goes.
bool is_replaced(int descriptor) {
    struct stat report {};
    if (fstat(descriptor, &report) != 0 || !S_ISREG(report.st_mode)) return false;
    return std::ranges::none_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int stream) {
        struct stat output {};
        return fstat(stream, &output) == 0 && output.st_dev == report.st_dev && output.st_ino == report.st_ino;
    });
}

}  // namespace

Recorder::File::File(const char* option, const std::string& name) : path(name) {
    if (path.empty()) return;
    descriptor = open_file(path, O_WRONLY | O_CREAT | O_APPEND);
    replaced = is_replaced(descriptor.get());
    char first = '{';
    if (replaced && access(path.c_str(), X_OK) == 0)
        check_system(read(open_file(path, O_RDONLY).get(), &first, 1), "read " + path);
    if (first != '{') refuse("{} would overwrite the program {}: give it a file to write first", option, path);
}

void Recorder::File::begin() const {
    if (replaced) check_system(ftruncate(descriptor.get(), 0), "write " + path);
}

void Recorder::File::write(std::string_view piece) const { write_all(descriptor.get(), piece, path); }

Recorder::Recorder(const RunOptions& options)
    : options_(options), stats_("--stats", options.stats), trace_("--trace", options.trace) {}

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
    stats_.begin();
    trace_.begin();
    if (stats_.descriptor) stats_.write(stats_json(report));
    if (trace_.descriptor) write_trace(report, [&](std::string_view piece) { trace_.write(piece); });
    if (trace_.descriptor && report.dropped_spans != 0)
        log(LogLevel::notice, "the trace is full, and lacks {} later spans", report.dropped_spans);
    if (options_.summary) write_all(STDERR_FILENO, summarize(report), "standard error");
    if (const control::Forecasting& asked = options_.one_device.forecast; !asked.members.empty())
        write_all(STDERR_FILENO, describe_forecast(asked, report), "standard error");
}

}  // namespace flotilla::launcher
