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

    bool wants_report() const { return stats_.descriptor || wants_spans(); }
    bool wants_spans() const { return trace_.descriptor || options_.summary; }
    // Says why, and gives false, if the report cannot be fetched or written.
    bool write(const std::function<control::Report()>& fetch) const;

private:
    struct File {
        File(const char* option, const std::string& name);
        void begin() const;
        void write(std::string_view piece) const;

        std::string path;
        Descriptor descriptor;  // none if the option was not given
        bool replaced = false;  // or else added to
    };

    void write_files(const control::Report& report) const;

    const RunOptions& options_;
    File stats_;
    File trace_;
};

}  // namespace flotilla::launcher
