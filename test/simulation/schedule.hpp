// Everything that can happen next in a simulated cluster, as queues of events. Only the order within a queue is kept.
#pragma once
#include <deque>
#include <functional>
#include <list>
#include <stdexcept>

#include "dice.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::test {

// A promise that the runtime broke.
template <class... Args>
void insist(bool condition, fmt::format_string<Args...> reason, Args&&... arguments) {
    if (!condition) throw std::logic_error(format_text(unchecked(reason), fmt::make_format_args(arguments...)));
}

class Schedule {
public:
    struct Queue {
        std::list<std::function<void()>> events;
        uint64_t sloth = 1;  // how many times it is passed over, on average
    };

    explicit Schedule(Dice& dice) : dice_(dice) {}

    Queue& new_queue() { return queues_.emplace_back(Queue{{}, dice_.one_in(4) ? dice_.between(2, 30) : 1}); }

    void post(Queue& queue, std::function<void()> event) {
        if (queue.events.empty()) waiting_.push_back(&queue);
        queue.events.push_back(std::move(event));
    }
    void post(std::function<void()> event) { post(new_queue(), std::move(event)); }

    // False if nothing can happen.
    bool advance() {
        if (waiting_.empty()) return false;
        Queue** chosen = &dice_.among(waiting_);
        while (!dice_.one_in((*chosen)->sloth)) chosen = &dice_.among(waiting_);
        Queue& queue = **chosen;
        const std::function<void()> event = std::move(queue.events.front());
        queue.events.pop_front();
        if (queue.events.empty()) {
            *chosen = waiting_.back();
            waiting_.pop_back();
        }
        event();
        return true;
    }

private:
    Dice& dice_;
    std::deque<Queue> queues_;
    std::vector<Queue*> waiting_;
};

}  // namespace flotilla::test
