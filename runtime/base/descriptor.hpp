#pragma once
#include <fcntl.h>
#include <unistd.h>

#include <utility>

namespace flotilla {

// Owns a file descriptor. It never keeps the number of a standard stream that the process has closed, since stray
// output would then land in it.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(long fd) : fd_(static_cast<int>(fd)) {
        if (fd_ >= 0 && fd_ <= STDERR_FILENO) close(std::exchange(fd_, fcntl(fd_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
    }
    Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Descriptor() {
        if (fd_ >= 0) close(fd_);
    }

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
};

}  // namespace flotilla
