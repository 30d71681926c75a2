#pragma once
#include "launcher/commands/commands.hpp"
#include "launcher/system/files.hpp"
#include "runtime/protocol/control.hpp"

namespace flotilla::launcher {

// Writes what --stats, --trace and --summary ask for. It opens the files at once, so that a bad path is found before
// the run and not after it.
class Recorder {
public:
    explicit Recorder(const RunOptions& options);

    bool wants_report() const { return stats_ || wants_spans(); }
    bool wants_spans() const { return trace_ || options_.summary; }
    void write(const control::Report& report) const;

private:
    const RunOptions& options_;
    Descriptor stats_;
    Descriptor trace_;
};

}  // namespace flotilla::launcher
