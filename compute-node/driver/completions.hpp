// One client's work on its way back. Devices are polled for all clients at once, so results wait here for this client's
// own poll. The progress loop owns it.
#pragma once
#include "runtime/exec/driver.hpp"

namespace flotilla {

class Completions {
public:
    using Done = decltype(Work::done);
    // Runs as soon as the work has ended, even if its client is gone.
    using OnEnd = std::function<void()>;

    // Hands the work to `start`, which gives its stream or throws.
    template <class Start>
    StreamId track(Work&& work, Start start, OnEnd on_end = nullptr) {
        work.done = [this, done = std::move(work.done), ended = std::move(on_end)](const WorkResult& result) mutable {
            --in_flight_;
            if (ended) ended();
            post(std::move(done), result);
        };
        const StreamId stream = start(std::move(work));
        ++in_flight_;
        return stream;
    }
    // For work that no device had a part in.
    void post(Done done, const WorkResult& result = {}) { finished_.emplace_back(std::move(done), result); }

    bool idle() const { return in_flight_ == 0; }
    // Tells whether there was anything to report.
    bool report() {
        if (finished_.empty()) return false;
        reporting_.clear();
        reporting_.swap(finished_);
        for (auto& [done, result] : reporting_) std::exchange(done, nullptr)(result);
        return true;
    }
    void discard() {
        finished_.clear();
        reporting_.clear();
    }

private:
    std::vector<std::pair<Done, WorkResult>> finished_;
    std::vector<std::pair<Done, WorkResult>> reporting_;  // the two keep their room
    size_t in_flight_ = 0;
};

}  // namespace flotilla
