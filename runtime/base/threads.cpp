#include "runtime/base/threads.hpp"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>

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

size_t usable_cores() {
    cpu_set_t cores;
    if (sched_getaffinity(getpid(), sizeof cores, &cores) != 0) return std::thread::hardware_concurrency();
    return static_cast<size_t>(CPU_COUNT(&cores));
}

}  // namespace flotilla
