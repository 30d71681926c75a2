// Which bytes a command reads and writes, as one range of each root. It outlives the command's tasks, so that a failure
// that becomes known later can be followed from buffer to buffer (see failures.hpp).
#pragma once
#include "host/planner/tasks.hpp"

namespace flotilla {

struct DataFlow {
    struct Use {
        RootId root{};  // none for the application's own memory
        Range read;
        Range written;
        Range overwritten;  // the part of `written` that it replaces for certain
    };

    Few<Use, 3> uses;
    std::shared_ptr<const IndirectAccess> indirect;
    bool to_host = false;  // it reads or maps bytes for the application

    void add(const Action& action);
    void add(const task::Launch& launch);
    void add(RootId root, Range range, Access access);

private:
    void add(RootId root, const Box& box, Access access);
    void add(const Use& use);
};

}  // namespace flotilla
