#include "runtime/base/threads.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "runtime/base/clock.hpp"

namespace flotilla {

std::thread start_thread(const char* name, std::function<void()> loop) {
    struct BlockedSignals {
        sigset_t before{};
        BlockedSignals() {
            sigset_t asynchronous;
            sigfillset(&asynchronous);
            for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&asynchronous, fault);
            pthread_sigmask(SIG_BLOCK, &asynchronous, &before);
        }
        ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    } const inherited;
    std::thread thread(std::move(loop));
    pthread_setname_np(thread.native_handle(), name);
    return thread;
}

void ask_for(Slices slices) {
    thread_local Slices asked = Slices::ordinary;
    if (std::exchange(asked, slices) == slices) return;
    // The first version of sched_attr, which the C library does not declare.
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes{};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime = slices == Slices::brief ? 100_us : 0;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

size_t usable_cores() {
    cpu_set_t cores;
    if (sched_getaffinity(getpid(), sizeof cores, &cores) != 0) return std::thread::hardware_concurrency();
    return static_cast<size_t>(CPU_COUNT(&cores));
}

}  // namespace flotilla
