// The questions that the application has put to ranks, until they are answered. Guarded by the session's lock.
#pragma once

#include <future>
#include <map>
#include <set>

#include "host/planner/holder.hpp"
#include "runtime/exec/port.hpp"

namespace flotilla {

class Questions {
public:
    explicit Questions(Port& port) : port_(port) {}

    // The same question to each of these devices. A large one enters each other machine once, and goes on from there.
    // A future throws Error if its rank is lost, or one on the way to it.
    std::vector<std::future<Bytes>> ask(std::span<const Site> devices, const Bytes& question, Topic topic);

    void take(msg::Answer&& answer);
    void lose(NodeId rank, const std::string& reason);

    bool any_asked() const { return last_ > 0; }
    bool any_open() const { return !open_.empty(); }

private:
    struct Open {
        Few<NodeId, 1> way;  // the ranks that it passes, and its own
        std::promise<Bytes> answer;
    };

    Port& port_;
    std::map<uint64_t, Open> open_;
    std::set<NodeId> lost_;
    uint64_t last_ = 0;
};

}  // namespace flotilla
