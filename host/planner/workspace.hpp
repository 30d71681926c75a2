// What is at hand while a command's tasks are made.
#pragma once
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
    // A root for this command's tasks alone.
    RootId temporary(uint64_t size);
    // One that can take the place of this root among a kernel's arguments.
    RootId temporary_like(RootId root);

private:
    Planner& planner_;
    std::vector<RootId> temporaries_;
};

}  // namespace flotilla
