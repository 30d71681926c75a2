#pragma once
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <utility>
#include <vector>

#include "runtime/base/error.hpp"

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
    void release() { fd_ = -1; }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
};

struct Pipe {
    Descriptor in;  // to read from
    Descriptor out;
};

// Both ends are closed by an exec. Throws Error.
inline Pipe make_pipe(int flags = 0) {
    std::array<int, 2> ends{};
    check_system(pipe2(ends.data(), O_CLOEXEC | flags), "make a pipe");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

// All of this process's but the standard streams. Some may have been closed since.
std::vector<int> open_descriptors();

}  // namespace flotilla
