// Drivers write a kernel's printf output to this process's standard output, which is captured here so that it can go to
// the application. The progress loop owns it.
#pragma once
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdio>
#include <deque>

#include "runtime/base/descriptor.hpp"
#include "runtime/base/error.hpp"

namespace flotilla {

class PrintedText {
public:
    // A file, unlike a pipe, never blocks a driver that prints a lot.
    PrintedText() : file_(check_system(memfd_create("flotilla-printf", MFD_CLOEXEC), "capture printf output")) {
        fcntl(file_.get(), F_SETFL, O_APPEND);
        check_system(dup2(file_.get(), STDOUT_FILENO), "capture printf output");
    }

    // What has been written since the last call.
    std::string take() {
        std::fflush(stdout);
        std::string taken;
        std::array<char, 16384> piece{};
        for (ssize_t size = 0; (size = pread(file_.get(), piece.data(), piece.size(), read_)) > 0; read_ += size)
            taken.append(piece.data(), static_cast<size_t>(size));
        if (!taken.empty()) fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, read_);
        return taken;
    }

    // The output does not say whose it is, so only one client at a time runs kernels that may print.
    bool try_begin(const void* client) {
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
    void end() { --printing_; }
    void stop_waiting(const void* client) { std::erase(waiting_, client); }

private:
    Descriptor file_;
    off_t read_ = 0;
    const void* owner_ = nullptr;
    size_t printing_ = 0;
    std::deque<const void*> waiting_;
};

}  // namespace flotilla
