// Turns tasks into steps. It is pure: it has no MPI, driver, thread or clock, and learns of the world only through
// finish() and lose(). One thread at a time may use it.
#pragma once
#include "host/planner/storage.hpp"
#include "host/planner/templates/loops.hpp"

namespace flotilla {

struct PlannerOptions {
    bool check_access = false;
    bool time_transfers = false;
    uint64_t broadcast_chunk = 4_MiB;  // at most
    size_t tree_arity = 8;             // of the trees that replays go down
};

class Planner {
public:
    Planner(const std::vector<DeviceShape>& devices, PlannerOptions options);
    Planner(const Planner&) = delete;

    StepGraph& graph() { return graph_; }
    const StepGraph& graph() const { return graph_; }
    // Not to be kept: the caller may change it, so a loop ends here.
    Storage& storage() {
        loops_.forget();
        return storage_;
    }
    const Storage& storage() const { return storage_; }
    // A temporary has no storage outside the plan that it is given to, so these two end no loop.
    RootId create_temporary(const RootShape& shape) { return storage_.create_root(shape); }
    void release_temporary(RootId root) { storage_.release_root(root); }
    Loops& loops() { return loops_; }
    LinkMeter& meter() { return mover_.meter(); }
    const LinkMeter& meter() const { return mover_.meter(); }

    // Says where the root's mirror lies in the application, and whether it holds the root's first content.
    void set_mirror(RootId root, uint64_t address, bool holds_content, const SharedName* name = nullptr);

    // Throws Error, with nothing changed, if a task's device is lost or has no room for it.
    void check(const std::vector<Task>& tasks);
    // Plans tasks that have passed the check, all of them, and releases their temporaries.
    Planned plan(std::vector<Task>&& tasks, const CommandOrder& order, std::span<const RootId> temporaries = {});

    // These are in mirrors.cpp. The step ends once the root's mirror has the bytes, and fails if they cannot be had.
    StepId fetch_to_mirror(RootId root, const Region& region);
    // The unfinished steps that a write to the mirror, or this access to the application's memory, must wait for.
    StepIds uses_of_mirror(RootId root, const Region& region);
    StepIds uses_of_addresses(Range addresses, Access access);
    // The mirror has been written, and has the only copy.
    void mirror_changed(RootId root, const Region& region);

    // False if the step was not running.
    bool finish(StepId step, Ending ending, Status status);
    // For all the ranks' steps of a replay. Those that `outcomes` does not name are done.
    void finish_replay(const Template::Command& command, StepId first, std::span<const Outcome> outcomes);
    // See StepGraph::lose.
    std::vector<StepId> lose(NodeId node);

    // These answer for the time when the commands planned so far have run.
    bool available(DeviceId device) const { return !graph_.lost(storage_.device(device).site.node); }
    std::optional<DeviceId> device_at(NodeId node, DeviceSlot slot) const { return storage_.device_at(node, slot); }
    // How many of the bytes are on any of the devices.
    uint64_t residency(RootId root, const Region& region, std::span<const DeviceId> devices) const;
    uint64_t residency(RootId root, const Region& region, DeviceId device) const {
        return residency(root, region, {&device, 1});
    }
    // The watch trips once anything that is planned from now on may change those bytes.
    void watch(RootId root, Range bytes, const WatchRef& watch) const {
        loops_.forget();
        directory_of(root).watches().add(bytes, watch);
    }
    // Whether any of its bytes are spoiled, or have no copy left.
    bool has_lost(RootId root) const;
    // See Directory::lies_at.
    bool lies_on(RootId root, Range range, DeviceId device, bool alone) const;
    // Visits each part of the region with each device that has a copy, or with none for the application's.
    void visit_copies(RootId root, const Region& region,
                      const std::function<void(const Block&, std::optional<DeviceId>)>& visit) const;

private:
    using Needs = Few<Storage::Need, 8>;
    using Sets = Few<ResidencySet*, 3>;

    // In a binding of a root that is only reached indirectly.
    static constexpr uint32_t no_argument = UINT32_MAX;

    // The task in hand.
    struct Context {
        DeviceId device{};
        TaskOrder order;
        Planned& planned;
    };
    // One whose bindings have their storage on a device.
    struct Kernel {
        DeviceId device{};
        KernelCall* call = nullptr;
        std::vector<Binding> bindings;
        Few<Operand, 4> inputs;  // for each binding
        Status status = CL_SUCCESS;
        Sets sets;
    };

    void plan(task::Marker& marker, Context& context);
    void plan(task::Read& read, Context& context);
    void plan(task::Write& write, Context& context);
    void plan(task::Copy& copy, Context& context);
    void plan(task::Fill& fill, Context& context);
    void plan(task::FillImage& fill, Context& context);
    void plan(task::Map& map, Context& context);
    void plan(task::Unmap& unmap, Context& context);
    // launches.cpp
    void plan(task::Launch& launch, Context& context);
    Needs needs_of(const task::Launch& launch);
    Kernel provide(DeviceId device, task::Launch& launch);
    void fetch_inputs(std::span<Kernel> kernels, const Waits& events);
    void run(Kernel& kernel, Context& context);
    // Gives whether the kernel writes any binding.
    bool record(const Kernel& kernel, StepId step, const TaskOrder& order, Planned& planned);
    static void locate(KernelCall& call, const Binding& binding, const Holder& holder);
    // relays.cpp
    bool is_worth_relaying(const Operand& bytes, DeviceId device, size_t ranks) const;
    void gather(const Operand& input, DeviceId device);
    bool spread(std::span<const Kernel> kernels, size_t input);
    // split_launches.cpp
    void plan(task::Split& split, Context& context);
    void pack_inputs(task::Split& split, const Waits& events);
    // indirect_launches.cpp
    void check_indirect(DeviceId device, const task::Launch& launch);
    Sets bind_indirect(DeviceId device, task::Launch& launch);
    // mirrors.cpp
    StepIds running_uses(const Operand& bytes, Access access);
    // keeping.cpp
    void plan(task::Keep& keep, Context& context);
    std::map<NodeId, DeviceId> partners() const;

    // placement.cpp
    void plan(task::Place& place, Context& context);
    void plan(task::Evict& evict, Context& context);

    const Directory& directory_of(RootId root) const;
    void check(DeviceId device, const Needs& needs) const;
    Needs needs_of(const task::Copy& copy);
    Operand destination(const RootBox& box, DeviceId device);
    // A step of the command that writes all of an operand, or with `access` of read_write may.
    StepId write(const Operand& operand, Access access, Operation&& operation, Dependencies dependencies,
                 Context& context);
    // A step at `node` that keeps the command's turn.
    void join(NodeId node, Dependencies dependencies, Context& context);

    PlannerOptions options_;
    StepGraph graph_;
    Mover mover_;
    Storage storage_;
    mutable Loops loops_;  // a question stops the replays
};

}  // namespace flotilla
