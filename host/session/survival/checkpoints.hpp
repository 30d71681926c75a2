// The program's roots, and two *shadows* of each that take checkpoints in turn, so that the old one stays until the new
// one is whole. A shadow is a root like any other, which lies only in the memory of ranks.
#pragma once
#include "host/planner/planner.hpp"
#include "host/session/survival/command_log.hpp"

namespace flotilla::survival {

class Checkpoints {
public:
    struct Shadow {
        RootId root{};
        Region stale;  // written since it last took a checkpoint
    };
    struct Tracked {
        RootShape shape;
        Position created = 0;
        std::optional<Position> released;
        bool has_first_content = false;  // in its mirror, and no command has used that yet
        Range written;                   // ever
        std::array<Shadow, 2> shadows;
    };

    explicit Checkpoints(Planner& planner) : planner_(planner) {}

    void add(RootId root, const RootShape& shape, Position position) { roots_[root] = {shape, position}; }
    // Null for a root of Flotilla's own.
    Tracked* find(RootId root);
    std::unordered_map<RootId, Tracked>& roots() { return roots_; }
    static void note_written(Tracked& tracked, Range bytes);

    // The tasks of a new checkpoint. One of the next two calls follows.
    std::vector<Task> begin(DeviceId device);
    void commit(Position position);
    void abandon();
    // When the latest will never be gone back to. Roots that have been released are forgotten.
    void discard();

    // The tasks that take all roots back to the checkpoint at `position`, in even blocks on those devices, and that
    // give it two copies again. Younger roots are withdrawn. Nothing if some of its bytes have no copy left.
    std::optional<std::vector<Task>> restore(Position position, std::span<const DeviceId> devices);

private:
    RootId obtain(Shadow& shadow, const RootShape& original);
    void release(Shadow& shadow);

    Planner& planner_;
    std::unordered_map<RootId, Tracked> roots_;
    size_t whole_ = 0;  // which of the shadows has the latest
};

}  // namespace flotilla::survival
