#pragma once
#include <functional>

#include "launcher/commands/commands.hpp"
#include "launcher/system/files.hpp"
#include "runtime/protocol/control.hpp"

namespace flotilla::launcher {

// Writes what --stats, --trace and --summary ask for. It opens the files at once, so that a bad path is found before
// the run and not after it, but replaces their content only once there is a report.
class Recorder {
public:
    explicit Recorder(const RunOptions& options);

    bool wants_report() const { return stats_ || wants_spans(); }
    bool wants_spans() const { return trace_ || options_.summary; }
    // Says why, and gives false, if the report cannot be fetched or written.
    bool write(const std::function<control::Report()>& fetch) const;

private:
    void write_files(const control::Report& report) const;

    const RunOptions& options_;
    Descriptor stats_;
    Descriptor trace_;
};

}  // namespace flotilla::launcher
