#include "compute-node/programs/workers.hpp"

#include <pthread.h>

#include <thread>

namespace flotilla {
namespace {

constexpr size_t most_workers = 64;

}  // namespace

Workers::~Workers() {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [this] { return threads_ == 0; });
}

void Workers::run(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    if (threads_ < most_workers) {
        std::thread([this] { work(); }).detach();
        ++threads_;
    }
    waiting_.push_back(std::move(job));
}

void Workers::work() {
    pthread_setname_np(pthread_self(), "flotilla-build");
    std::unique_lock lock(mutex_);
    while (!waiting_.empty()) {
        std::function<void()> job = std::move(waiting_.front());
        waiting_.pop_front();
        lock.unlock();
        job();
        job = nullptr;
        lock.lock();
    }
    --threads_;
    ended_.notify_all();
}

}  // namespace flotilla
