#include "runtime/link/doorbell.hpp"

#include <fcntl.h>

namespace flotilla {

Doorbell::Doorbell() : flag_(SharedMemory::create(sizeof(uint32_t))) {
    Pipe ends = make_pipe(O_NONBLOCK);
    in_ = std::move(ends.in);
    out_ = std::move(ends.out);
    pipe_ = static_cast<uint32_t>(in_.get());
}

std::optional<Doorbell> Doorbell::open(const DoorbellName& name) {
    SharedRef flag = SharedMemory::open(name.flag);
    if (!flag) return std::nullopt;
    // Opened for reading too, so that ringing for a dead process raises no SIGPIPE.
    Descriptor pipe = open_descriptor_of(name.flag.pid, name.pipe, O_RDWR | O_NONBLOCK);
    if (!pipe) return std::nullopt;
    return Doorbell(std::move(flag), std::move(pipe), name.pipe);
}

void Doorbell::ring() const {
    if (claim_wake_up(flag())) std::ignore = write(out_.get(), "", 1);
}

void Doorbell::sleep(std::vector<pollfd> others, Nanos timeout) const {
    others.push_back(interest());
    const timespec limit{timeout / 1000_ms, timeout % 1000_ms};
    if (ppoll(others.data(), others.size(), &limit, nullptr) > 0 && others.back().revents != 0) silence();
}

void Doorbell::silence() const {
    std::array<char, 64> rings{};
    std::ignore = read(in_.get(), rings.data(), rings.size());
}

}  // namespace flotilla
