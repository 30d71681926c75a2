// The kernels that a rank's CPU devices are running, in memory that its guard can still read once it is dead. A kernel
// that overflows its stack, or that the OOM killer ends, leaves no signal handler the chance to say so.
#pragma once
#include "runtime/link/shared_memory.hpp"

namespace flotilla {

class KernelBoard {
public:
    KernelBoard() : KernelBoard(SharedMemory::create(sizeof(Lines))) {}
    explicit KernelBoard(SharedRef memory) : memory_(std::move(memory)) {}

    // This process's, if it has a guard. Set it before there are threads.
    static std::optional<KernelBoard>& own();

    const SharedName& name() const { return memory_->name(); }
    // The oldest two of a driver's queue, since the first may have ended just now. Either may be empty.
    void post(uint32_t queue, std::string_view first, std::string_view second) const;
    // Such as " in kernel blur", or empty.
    std::string describe() const;

private:
    using Name = std::array<char, 96>;
    using Lines = std::array<std::array<Name, 2>, 256>;

    Lines& lines() const { return *reinterpret_cast<Lines*>(memory_->data()); }

    SharedRef memory_;
};

}  // namespace flotilla
