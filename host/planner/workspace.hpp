// What is at hand while a command's tasks are made.
#pragma once
#include <utility>

#include "host/planner/tasks.hpp"

namespace flotilla {

class Planner;

class Workspace {
public:
    explicit Workspace(Planner& planner) : planner_(planner) {}
    Workspace(Workspace&&) = default;
    ~Workspace();

    // All earlier commands are planned, so it tells where their bytes will be.
    const Planner& planner() const { return planner_; }
    enum class Start : uint8_t { zeros, anything };
    // A root for this command's tasks alone.
    RootId temporary(uint64_t size, Start start = Start::zeros);
    // One that can take the place of this root among a kernel's arguments.
    RootId temporary_like(RootId root, Start start = Start::zeros);
    // For Planner::plan, which releases them.
    std::vector<RootId> take_temporaries() { return std::exchange(temporaries_, {}); }

private:
    Planner& planner_;
    std::vector<RootId> temporaries_;
};

}  // namespace flotilla
