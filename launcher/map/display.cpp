#include "launcher/map/display.hpp"

#include <cstdio>

#include "runtime/base/log.hpp"

namespace flotilla::launcher {

Display::Display(const MapOptions& options, const std::vector<Job>& jobs, const Path& scratch)
    : options_(options),
      jobs_(jobs),
      folder_(options.results.empty() ? scratch / "output" : Path(options.results)),
      on_terminal_(isatty(STDERR_FILENO) != 0) {}

Path Display::folder_of(size_t job) const { return folder_ / std::to_string(jobs_[job].sequence); }

std::pair<Descriptor, Descriptor> Display::open_streams(size_t job) const {
    const Path folder = folder_of(job);
    std::error_code reported_below;
    create_directories(folder, reported_below);
    if (!options_.results.empty()) write_all(create_file(folder / "cmd").get(), jobs_[job].command + "\n", folder);
    return {create_file(folder / "stdout"), create_file(folder / "stderr")};
}

void Display::job_ended(size_t job) {
    if (!options_.keep_order) return show_output(job);
    held_.insert(job);
    while (held_.erase(next_in_order_) != 0) show_output(next_in_order_++);
}

void Display::show_output(size_t job) {
    if (!options_.results.empty()) return;
    clear_bar();
    const std::string tag = options_.tag ? jobs_[job].command + "\t" : "";
    copy_lines(folder_of(job) / "stdout", STDOUT_FILENO, tag);
    copy_lines(folder_of(job) / "stderr", STDERR_FILENO, tag);
    remove_all(folder_of(job));
}

void Display::finish() {
    clear_bar();
    for (const size_t job : std::exchange(held_, {})) show_output(job);
}

void Display::say(const std::string& message) {
    clear_bar();
    log(LogLevel::notice, "{}", message);
}

void Display::clear_bar() {
    if (!std::exchange(bar_, {}).empty()) std::fputs("\r\x1B[K", stderr);
}

void Display::show_progress(size_t ended, size_t failed, size_t running) {
    const bool advanced = std::exchange(last_ended_, ended) != ended;
    if (!on_terminal_ && !(options_.bar && advanced)) return;
    constexpr size_t width = 24;
    const size_t total = jobs_.size();
    std::string bar =
        text("[{:<{}}] {}/{}, {} running", std::string(width * ended / total, '#'), width, ended, total, running);
    if (failed > 0) bar += text(", {} failed", failed);
    if (ended > 0 && ended < total) {
        const double seconds_each = static_cast<double>(now() - start_) / 1e9 / static_cast<double>(ended);
        bar += text(", {:.0f} s left", seconds_each * static_cast<double>(total - ended));
    }
    if (!on_terminal_) std::fputs((bar + "\n").c_str(), stderr);
    else if (std::exchange(bar_, bar) != bar) std::fputs(text("\r{}\x1B[K", bar).c_str(), stderr);
}

}  // namespace flotilla::launcher
