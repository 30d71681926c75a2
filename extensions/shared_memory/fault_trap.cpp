#include "extensions/shared_memory/fault_trap.hpp"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <list>
#include <mutex>
#include <utility>

#include "runtime/base/threads.hpp"

namespace flotilla::api {

namespace {

// A bit for each 4 KiB of the address space, in a tree whose nodes are never freed, so the handler needs no lock.
class WatchedPages {
public:
    bool test(uint64_t address) const {
        const Middle* middle = top_[address >> top_shift];
        const Leaf* leaf = middle != nullptr ? (*middle)[(address >> middle_shift) % middle->size()].load() : nullptr;
        return leaf != nullptr && ((*leaf)[(address >> word_shift) % leaf->size()] & bit_of(address)) != 0;
    }

    void set(Range addresses, bool watched) {
        const std::lock_guard lock(mutex_);
        for (uint64_t address = addresses.begin; address < addresses.end; address += uint64_t{1} << page_shift) {
            Middle& middle = obtain(top_[address >> top_shift]);
            Leaf& leaf = obtain(middle[(address >> middle_shift) % middle.size()]);
            std::atomic<uint64_t>& word = leaf[(address >> word_shift) % leaf.size()];
            word.store(watched ? word | bit_of(address) : word & ~bit_of(address), std::memory_order_release);
        }
    }

private:
    static constexpr int page_shift = 12;
    static constexpr int word_shift = page_shift + 6;
    static constexpr int middle_shift = 32;
    static constexpr int top_shift = 48;
    using Leaf = std::array<std::atomic<uint64_t>, size_t{1} << (middle_shift - word_shift)>;
    using Middle = std::array<std::atomic<Leaf*>, size_t{1} << (top_shift - middle_shift)>;

    static uint64_t bit_of(uint64_t address) { return uint64_t{1} << (address >> page_shift) % 64; }

    template <class Node>
    static Node& obtain(std::atomic<Node*>& node) {
        if (node == nullptr) node = new Node{};
        return *node;
    }

    std::mutex mutex_;
    std::array<std::atomic<Middle*>, size_t{1} << (64 - top_shift)> top_{};
};

constinit WatchedPages watched_pages;

}  // namespace

Watch::Watch(Range addresses) : addresses_(addresses) { watched_pages.set(addresses, true); }

Watch::~Watch() { watched_pages.set(addresses_, false); }

bool Watch::covers(uint64_t address) { return watched_pages.test(address); }

namespace {

// On the stack of the thread that faulted.
struct Fault {
    uint64_t address = 0;
    Fault* next = nullptr;
    bool resolved = false;
    sem_t answered{};
};

std::atomic<Fault*> new_faults = nullptr;
sem_t faults_posted;
std::atomic<pid_t> serving_process = 0;  // a forked child has no fault thread
std::atomic<pthread_t> fault_thread;
const FaultResolver* fault_resolver = nullptr;  // never destroyed

void wait_for(sem_t& semaphore) {
    while (sem_wait(&semaphore) != 0) continue;
}

bool ask_fault_thread(uint64_t address) {
    // Any thread that calls the session may come to run a destructor callback of the program's.
    if (pthread_equal(pthread_self(), fault_thread) != 0) return (*fault_resolver)(address).has_value();
    Fault fault{address, new_faults};
    sem_init(&fault.answered, 0, 0);
    while (!new_faults.compare_exchange_weak(fault.next, &fault)) continue;
    sem_post(&faults_posted);
    wait_for(fault.answered);
    sem_destroy(&fault.answered);
    return fault.resolved;
}

void collect_faults(std::list<Fault*>& waiting) {
    auto position = waiting.end();
    for (Fault* fault = new_faults.exchange(nullptr); fault != nullptr; fault = fault->next)
        position = waiting.insert(position, fault);
}

void serve_faults() {
    fault_thread = pthread_self();
    // A fault that changes nothing has lost a race with another thread's, unless it keeps coming: code is run there.
    constexpr int most_futile_faults = 10'000;
    int futile = 0;
    std::list<Fault*> waiting;
    for (;;) {
        wait_for(faults_posted);
        for (collect_faults(waiting); !waiting.empty();) {
            const Fault* const oldest = waiting.front();
            const std::optional<Range> served = (*fault_resolver)(oldest->address);
            futile = served && served->empty() ? futile + 1 : 0;
            // Others who wait for the same pages try again: asking twice for a page is taken for a write.
            collect_faults(waiting);
            waiting.remove_if([&](Fault* fault) {
                if (fault != oldest && !(served && served->contains(Range::sized(fault->address, 1)))) return false;
                fault->resolved = served && futile < most_futile_faults;
                sem_post(&fault->answered);
                return true;
            });
        }
    }
}

// Does what the kernel would have done, had `action` been the installed one.
void pass_on(struct sigaction& action, int signal, siginfo_t* info, void* context) {
    const struct sigaction once = action;
    const bool sent = info->si_code <= 0;
    if (once.sa_handler == SIG_IGN && sent) return;
    if (once.sa_handler == SIG_DFL || once.sa_handler == SIG_IGN) {
        std::signal(signal, SIG_DFL);
        if (sent) raise(signal);
        return;
    }
    if ((once.sa_flags & SA_RESETHAND) != 0) action.sa_handler = SIG_DFL;
    sigset_t blocked = once.sa_mask;
    if ((once.sa_flags & SA_NODEFER) == 0) sigaddset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    if ((once.sa_flags & SA_SIGINFO) != 0) once.sa_sigaction(signal, info, context);
    else once.sa_handler(signal);
}

// A handler that the program installs over ours may pass faults back to it. Each time that ours goes in front again it
// therefore does so as another function, with a successor of its own, and the chain has no loop.
constexpr size_t most_layers = 16;
std::array<struct sigaction, most_layers> displaced_actions;

template <size_t layer>
void on_fault(int signal, siginfo_t* info, void* context) {
    const int saved_errno = errno;
    const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
    const bool resolved =
        info->si_code > 0 && Watch::covers(address) && serving_process == getpid() && ask_fault_thread(address);
    errno = saved_errno;
    if (!resolved) pass_on(displaced_actions[layer], signal, info, context);
}

constexpr auto fault_handlers = []<size_t... layers>(std::index_sequence<layers...>) {
    return std::array{&on_fault<layers>...};
}
(std::make_index_sequence<most_layers>());

}  // namespace

void start_fault_thread(FaultResolver resolve) {
    sem_init(&faults_posted, 0, 0);
    fault_resolver = new FaultResolver(std::move(resolve));
    start_thread("flotilla-faults", serve_faults).detach();
    serving_process = getpid();
}

void arm_fault_trap() {
    static std::mutex arming;
    static size_t layers = 0;
    const std::lock_guard lock(arming);
    struct sigaction present {};
    sigaction(SIGSEGV, nullptr, &present);
    if (std::find(fault_handlers.begin(), fault_handlers.end(), present.sa_sigaction) != fault_handlers.end()) return;

    size_t layer = 0;
    while (layer < std::min(layers, most_layers - 1) && displaced_actions[layer].sa_handler != present.sa_handler)
        ++layer;
    layers = std::max(layers, layer + 1);
    displaced_actions[layer] = present;
    struct sigaction ours {};
    ours.sa_sigaction = fault_handlers[layer];
    // Without SA_ONSTACK, a stack overflow would not get as far as the program's handler.
    ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART;
    sigaction(SIGSEGV, &ours, nullptr);
}

}  // namespace flotilla::api
