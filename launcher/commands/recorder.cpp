#include "launcher/commands/recorder.hpp"

#include "launcher/reports/json.hpp"
#include "launcher/reports/summary.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

Recorder::Recorder(const RunOptions& options) : options_(options) {
    if (!options.stats.empty()) stats_ = create_file(options.stats);
    if (!options.trace.empty()) trace_ = create_file(options.trace);
}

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
    if (stats_) write_all(stats_.get(), stats_json(report), options_.stats);
    if (trace_) write_trace(report, [&](std::string_view piece) { write_all(trace_.get(), piece, options_.trace); });
    if (trace_ && report.dropped_spans != 0)
        log(LogLevel::notice, "the trace is full, and lacks {} later spans", report.dropped_spans);
    if (options_.summary) write_all(STDERR_FILENO, summarize(report), "standard error");
}

}  // namespace flotilla::launcher
