#include "compute-node/gpu_direct/imports.hpp"

#include <poll.h>
#include <sys/epoll.h>

#include "runtime/base/threads.hpp"

namespace flotilla {

Imports::Imports(const std::string& socket)
    : listener_(socket), events_(check_system(epoll_create1(EPOLL_CLOEXEC), "watch sockets")) {
    watch(listener_.descriptor());
    thread_ = start_thread("flotilla-import", [this] {
        std::array<pollfd, 2> awaited{{{events_.get(), POLLIN, 0}, {stop_.in.get(), POLLIN, 0}}};
        while (poll(awaited.data(), awaited.size(), -1) < 0 || awaited[1].revents == 0) take_news();
    });
}

Imports::~Imports() {
    stop_.out = {};
    thread_.join();
}

Imports::Key Imports::key_of(const LeaseTerms& terms) {
    return {terms.owner, terms.client, terms.client == ClientId::none ? number(terms.device) : terms.memory};
}

// Each change is told once, so a caller that cannot be accepted for want of descriptors keeps no thread busy.
void Imports::watch(int descriptor) const {
    epoll_event interest{EPOLLIN | EPOLLRDHUP | EPOLLET, {.fd = descriptor}};
    epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &interest);
}

// Gives the leases that have ended, since releasing a buffer is too slow to hold the lock for.
std::vector<Imports::LeasedRef> Imports::take_news() {
    std::vector<LeasedRef> ended;
    const std::lock_guard lock(mutex_);
    for (epoll_event event{}; epoll_wait(events_.get(), &event, 1, 0) == 1;) {
        if (event.data.fd == listener_.descriptor()) {
            for (Listener::Caller caller; (caller = listener_.accept()).socket;) {
                const int connection = caller.socket.get();
                if (!caller.same_user) continue;
                by_connection_[connection] = std::make_shared<Leased>(Leased{std::move(caller.socket)});
                watch(connection);
            }
            continue;
        }
        const auto entry = by_connection_.find(event.data.fd);
        Leased& leased = *entry->second;
        if ((event.events & (EPOLLRDHUP | EPOLLHUP)) != 0) {
            epoll_ctl(events_.get(), EPOLL_CTL_DEL, entry->first, nullptr);
            if (leased.memory) by_key_.erase(key_of(leased.terms));
            ended.push_back(std::move(by_connection_.extract(entry).mapped()));
        } else if (auto taken = leased.memory ? std::nullopt : take_lease(leased.connection)) {
            std::tie(leased.terms, leased.memory) = std::move(*taken);
            by_key_[key_of(leased.terms)] = entry->second;
        }
    }
    return ended;
}

// A lease is sent before any message that names it, so it has come if the other thread has not seen it yet.
Imports::LeasedRef Imports::find(const Key& key) {
    for (const bool again : {false, true}) {
        if (again) take_news();
        const std::lock_guard lock(mutex_);
        if (const auto found = by_key_.find(key); found != by_key_.end()) return found->second;
    }
    fail(status_lost, "the memory of rank {}'s GPU has not arrived", number(std::get<NodeId>(key)));
}

const Allocation& Imports::buffer_of(Leased& leased, Device& device) {
    if (const auto found = leased.buffers.find(&device); found != leased.buffers.end()) return found->second;
    Descriptor memory(check_system(fcntl(leased.memory.get(), F_DUPFD_CLOEXEC, 0), "import a GPU's memory"));
    Allocation imported{&device, leased.terms.size};
    imported.memory = import_memory(device.context(), std::move(memory), imported.size);
    return leased.buffers.emplace(&device, std::move(imported)).first->second;
}

// Two GPUs may be unable to reach each other though the import succeeds.
void Imports::check_link(const LeaseTerms& terms, Device& device) {
    if (checked_.contains({terms.owner, terms.device, &device})) return;
    const LeasedRef sample = find({terms.owner, ClientId::none, number(terms.device)});
    const Bytes expected = sample_of(terms.owner, terms.device);
    const Allocation own = allocate(&device, {.size = expected.size()}, false);
    cl_command_queue queue = device.service_queue();
    Bytes arrived(expected.size());
    check_driver(clEnqueueCopyBuffer(queue, buffer_of(*sample, device).memory.get(), own.memory.get(), 0, 0, own.size,
                                     0, nullptr, nullptr),
                 "clEnqueueCopyBuffer");
    check_driver(
        clEnqueueReadBuffer(queue, own.memory.get(), CL_TRUE, 0, own.size, arrived.data(), 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
    require(arrived == expected, CL_OUT_OF_RESOURCES, "a trial copy from GPU to GPU gave wrong bytes");
    checked_.emplace(terms.owner, terms.device, &device);
}

std::shared_ptr<const Allocation> Imports::open(NodeId owner, ClientId client, uint64_t memory, Device& device) {
    const LeasedRef leased = find({owner, client, memory});
    check_link(leased->terms, device);
    return {leased, &buffer_of(*leased, device)};
}

}  // namespace flotilla
