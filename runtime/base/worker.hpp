#pragma once
#include <condition_variable>
#include <deque>
#include <mutex>

#include "runtime/base/threads.hpp"

namespace flotilla {

// A thread that runs jobs one at a time, in order. Any thread may post. It is started by the first job, and finishes
// them all before it is destroyed.
class Worker {
public:
    explicit Worker(const char* name) : name_(name) {}
    Worker(const Worker&) = delete;
    ~Worker();

    void post(std::function<void()> job);

private:
    void run();

    const char* name_;
    std::mutex mutex_;
    std::condition_variable more_;
    std::deque<std::function<void()>> jobs_;
    bool stopping_ = false;
    std::thread thread_;
};

}  // namespace flotilla
