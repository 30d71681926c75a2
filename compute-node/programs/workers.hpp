// Runs slow jobs side by side. A thread exists only while it has work. Any thread may add a job.
#pragma once
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace flotilla {

class Workers {
public:
    Workers() = default;
    Workers(const Workers&) = delete;
    // Waits for all jobs.
    ~Workers();

    // The job must not throw. It is destroyed on its own thread.
    void run(std::function<void()> job);

private:
    void work();

    std::mutex mutex_;
    std::condition_variable ended_;
    std::deque<std::function<void()>> waiting_;
    size_t threads_ = 0;
};

}  // namespace flotilla
