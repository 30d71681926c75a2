// Turns commands into steps. It is pure: it has no MPI, driver, thread or clock, and learns of the world only through
// its graph's finish() and lose(). One thread at a time may use it.
#pragma once
#include "host/planner/storage.hpp"

namespace flotilla {

struct PlannerOptions {
    bool check_access = false;
    bool time_transfers = false;
    uint64_t placement_chunk = 4_MiB;  // at most; a placement's chunks follow each other down its tree
};

// The ranks that a command and its unfinished predecessors run on. A lost rank's steps end at once, whatever they
// waited for, so an order that passes through another rank cannot be trusted to keep two uses of the same bytes apart.
class Lineage {
public:
    void add(NodeId node) {
        if (node == NodeId::application) return;
        several_ = several_ || leaves(node);
        rank_ = node;
    }
    void add(const Lineage& other) {
        add(other.rank_);
        several_ = several_ || other.several_;
    }
    bool leaves(NodeId rank) const { return several_ || (rank_ != NodeId::application && rank_ != rank); }

private:
    NodeId rank_ = NodeId::application;
    bool several_ = false;
};

// A command's place in the application's order.
struct Order {
    Waits waits;
    LaneId lane = LaneId::none;
    StepFlags flags;
    Lineage lineage;
};

class Planner {
public:
    Planner(const std::vector<DeviceShape>& devices, PlannerOptions options);
    Planner(const Planner&) = delete;

    StepGraph& graph() { return graph_; }
    Storage& storage() { return storage_; }

    // Says where the root's mirror lies in the application, and whether it holds the root's first content.
    void set_mirror(RootId root, uint64_t address, bool holds_content);

    // A task that cannot be planned, for want of memory or of its device, changes nothing, and gives the result its
    // status. The result's steps then still keep the command's place in the order.
    Planned plan(std::vector<Task>&& tasks, const Order& order);

    uint64_t residency(RootId root, Range range, DeviceId device);

private:
    // The task in hand.
    struct Job {
        DeviceId device{};
        Turn turn;
        Planned& planned;
    };

    void plan(task::Marker& marker, Job& job);
    void plan(task::Read& read, Job& job);
    void plan(task::Write& write, Job& job);
    void plan(task::Copy& copy, Job& job);
    void plan(task::Fill& fill, Job& job);
    void plan(task::FillImage& fill, Job& job);
    void plan(task::Map& map, Job& job);
    void plan(task::Unmap& unmap, Job& job);
    void plan(task::Launch& launch, Job& job);
    void plan(task::Place& place, Job& job);
    void plan(task::Evict& evict, Job& job);

    Stretch destination(const RootBox& region, DeviceId device);
    void overwrite(const Stretch& stretch, Operation&& operation, Job& job, Waits waits = {});
    void spread(RootState& root, Range range, std::vector<const Holder*> targets);
    void require_alive(DeviceId device) const;
    // A step at `node` that keeps the command's turn and also waits for `waits`.
    void join(NodeId node, Waits waits, Job& job);

    PlannerOptions options_;
    StepGraph graph_;
    Mover mover_;
    Storage storage_;
};

}  // namespace flotilla
