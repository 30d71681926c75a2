#include "compute-node/driver/printed_text.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>

#include "runtime/base/descriptor.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/threads.hpp"

namespace flotilla {

// A pipe, since a file would fall under the limit on file sizes. A thread empties it, so that no driver is blocked.
struct PrintedText::Capture {
    Descriptor pipe;
    std::mutex mutex;
    std::string text;

    // Under the lock. False once nothing more can come.
    bool drain() {
        std::array<char, 16384> piece;  // NOLINT(*-member-init)
        ssize_t size = 0;
        while ((size = read(pipe.get(), piece.data(), piece.size())) > 0)
            text.append(piece.data(), static_cast<size_t>(size));
        return size != 0;
    }
};

PrintedText::PrintedText() : capture_(std::make_shared<Capture>()) {
    auto [read_end, written] = make_pipe();
    capture_->pipe = std::move(read_end);
    fcntl(capture_->pipe.get(), F_SETFL, O_NONBLOCK);
    check_system(dup2(written.get(), STDOUT_FILENO), "capture printf output");
    start_thread("flotilla-printf", [capture = capture_] {
        for (pollfd readable{capture->pipe.get(), POLLIN, 0};;) {
            poll(&readable, 1, -1);
            const std::lock_guard lock(capture->mutex);
            if (!capture->drain()) return;
        }
    }).detach();
}

std::string PrintedText::take() {
    std::fflush(stdout);
    const std::lock_guard lock(capture_->mutex);
    capture_->drain();
    return std::exchange(capture_->text, {});
}

bool PrintedText::try_begin(const void* client) {
    const bool next_in_line = waiting_.empty() || waiting_.front() == client;
    if (next_in_line && (printing_ == 0 || owner_ == client)) {
        if (!waiting_.empty()) waiting_.pop_front();
        if (printing_++ == 0) take();
        owner_ = client;
        return true;
    }
    if (std::find(waiting_.begin(), waiting_.end(), client) == waiting_.end()) waiting_.push_back(client);
    return false;
}

}  // namespace flotilla
