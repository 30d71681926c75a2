// The roots and their holders: allocates on first use, keeps each device within its budget, and evicts to do so.
#pragma once
#include <deque>

#include "host/planner/departure.hpp"
#include "host/planner/holder_index.hpp"
#include "host/planner/mover.hpp"
#include "host/planner/residency_set.hpp"
#include "runtime/base/interval_map.hpp"

namespace flotilla {

struct DeviceShape {
    Site site;
    uint64_t capacity = 0;
    uint64_t max_allocation = 0;
    uint64_t alignment = 1;
    bool takes_mirrors = false;  // it is a CPU, and can map the application's memory
    uint64_t page = 0;           // see DriverFacts
    uint64_t machine_memory = UINT64_MAX;

    // Whether its rank gives kernels these stretches where they would lie without packing.
    bool spreads(std::span<const Range> stretches) const { return page != 0 && op::Allocate::spreads(stretches, page); }
};

struct RootState {
    RootId id{};
    RootShape shape;
    Directory directory;
    std::unique_ptr<Holder> mirror;
    std::unique_ptr<SharedName> mirror_name;             // if ranks can map it
    std::map<size_t, HolderIndex> holders;               // by their store's index
    RankHolder* resident = nullptr;                      // while its residency set stands for it
    std::map<NodeId, std::deque<Departure>> departures;  // the oldest first
    bool withdrawn = false;
    bool endangered = false;  // a step was not done since those were last looked at

    Operand at(Holder* holder, Region region) { return {id, &directory, holder, std::move(region), shape.temporary}; }
};

class Storage {
public:
    Storage(const std::vector<DeviceShape>& devices, StepGraph& graph, Mover& mover);

    // With `again`, it takes the id of one that has been released.
    RootId create_root(const RootShape& shape, RootId again = RootId::none);
    // For planning a use of it, so it is recalled if it is resident.
    RootState& root(RootId id) {
        RootState& state = roots_.at(id);
        if (state.endangered) rescue_last_copies(state);
        if (state.resident != nullptr) recall(state);
        return state;
    }
    const RootState& root(RootId id) const { return roots_.at(id); }
    // Null once it is released.
    RootState* find_root(RootId id);
    bool has_root(RootId id) const { return roots_.contains(id); }
    size_t root_count() const { return roots_.size(); }
    Waits uses_of(RootId id);
    // Frees its storage, and gives the steps that still use it.
    Waits release_root(RootId id);
    // Until it is readmitted, it is as if it had not been created yet: it has no storage on a rank, and is in no
    // residency set. Its mirror stays, and with `keeps_content` so do the bytes that are valid there.
    void withdraw_root(RootId id, bool keeps_content);
    void readmit_root(RootId id);

    const DeviceShape& device(DeviceId id) const { return stores_.at(number(id)).shape; }
    size_t device_count() const { return device_count_; }
    uint64_t free_bytes(DeviceId id) const;
    // Evicts down to the new budget.
    void set_budget(DeviceId id, uint64_t bytes);
    // For the memory of a rank, its first device.
    std::optional<DeviceId> device_at(NodeId node, DeviceSlot slot) const;
    // How many allocations and frees it has emitted, but for those of temporaries.
    uint64_t changes() const { return changes_; }
    // For a loop's temporaries: whether they fit with no free to wait for, and which free gives a recorded one's room
    // back now that replays have used it again.
    bool has_room_for(DeviceId id, uint64_t bytes) const;
    void postpone_free(DeviceId id, StepId recorded, StepId free, uint64_t size);

    struct Need {
        RootState* root = nullptr;
        Range range;
        bool hull = false;                 // see Binding
        std::span<const Range> stretches;  // likewise
        RankHolder* holder = nullptr;      // the answer
    };
    // Whether the one device's buffers are too many for each member to hold them all whole.
    bool crowded(DeviceId id) const { return dealt_bytes_ > device(id).capacity; }
    // For a write to a range, which holds the bytes until a kernel wants them.
    Need need_for_write(DeviceId id, RootState& root, Range range) const;
    // Stretches that contain the wanted ones: those of a holder that the device has, or else some with room to grow.
    // They are at most `room` times as large. If `spread`, the device spreads them, as it does the wanted ones.
    std::vector<Range> roomy_stretches(DeviceId id, RootId root, const std::vector<Range>& wanted, double room,
                                       bool spread) const;
    // With less room than this, stretches get no margins.
    static constexpr double least_growth = 1.2;

    // Whether all of one task's needs fit the device at once, when all that is not pinned is evicted.
    bool fits(DeviceId id, std::span<const Need> needs, uint64_t besides = 0) const;
    // Throws Error with the reason unless they do.
    void require_fit(DeviceId id, std::span<const Need> needs, uint64_t besides = 0) const;
    // Finds or makes holders for needs that fit. Needs that overlap share a holder.
    void provide(DeviceId id, std::span<Need> needs);

    // Makes the mirror the device's storage, if it can and there is room, so that maps copy nothing.
    void lend_mirror(DeviceId id, RootState& root);

    // Storage in the memory of a device's rank, whose pages are taken only when written.
    Holder& spill_holder(RootState& root, DeviceId id, Range range);
    // The same for bytes that pass through there again and again, so that it is kept when it is empty.
    Holder& relay_holder(RootState& root, DeviceId id, Range range);
    std::vector<Holder*> spill_holders(RootState& root, DeviceId id, Range range);

    // The device gives up its copy of a range, and the storage that this empties.
    void evict(RootState& root, DeviceId id, Range range, bool discard);
    // In the memory of ranks, and on the chosen devices.
    void free_empty_holders(RootState& root, Range range, const std::function<bool(DeviceId)>& chosen);
    void set_pinned(RootState& root, DeviceId id, Range range, const RankHolder* pinned);

    // These are in departure.cpp. Call it when a step that concerns the root has ended.
    void settle(RootState& root, bool surprised);
    // Whether a free waits for the application to hear of a step's end.
    bool has_departures() const { return departure_count_ > 0; }

    // These are in residency_set.cpp. A set is there while it has roots.
    ResidencySet* find_set(ResidencySetId id);
    // Brings all of a set that is in use, and that fits, to the device.
    void make_resident(ResidencySet& set, DeviceId id);
    // As Mover's, for a launch that uses the set.
    void depend(const ResidencySet& set, const Intent& intent, Dependencies& dependencies) const;
    void record(ResidencySet& set, const Intent& intent, StepId launch);
    // Call it for every step that ends so.
    void note_spoiling(StepId step, Ending ending, Status status);

private:
    struct ComingRoom {
        StepId free{};
        uint64_t size = 0;
    };
    // A device, or after the devices, the memory of a rank.
    struct Store {
        size_t index = 0;
        DeviceShape shape;
        size_t spills_to = 0;
        uint64_t budget = 0;
        uint64_t used = 0;
        uint64_t pinned = 0;
        std::list<RankHolder*> by_age;  // the least recently used first
        std::deque<ComingRoom> coming;  // what unfinished frees give back, less what later allocations count on
        uint64_t coming_size = 0;
        IntervalMap<StepId> vacating;      // for addresses of SVM, the free that the next allocation there waits for
        std::deque<StepId> scratch_frees;  // the latest
    };
    struct Request {
        RootState* root = nullptr;
        Range extent;
        bool hull = false;
        std::span<const Range> stretches;
        RankHolder* holder = nullptr;  // if there is one already
        bool in_mirror = false;

        uint64_t size() const { return stretches.empty() ? extent.size() : size_of(stretches); }
    };
    using Requests = Few<Request, 8>;

    static Requests merge_needs(const Store& store, std::span<const Need> needs);
    static RankHolder* covering(const Store& store, RootState& root, Range range,
                                std::span<const Range> stretches = {});
    static std::vector<RankHolder*> overlapping(const Store& store, RootState& root, Range range);
    static bool choose_holders(const Store& store, Requests& requests, bool tight, uint64_t besides = 0);
    void make_room(Store& store, uint64_t size);
    RankHolder& allocate(Store& store, const Request& request);
    void emit_allocation(const Store& store, RootState& root, Holder& holder, Waits waits);
    void retry_if_failed(const Store& store, RootState& root, Holder& holder);
    void absorb_smaller(Store& store, RankHolder& holder);
    void free_superseded(Store& store);
    void spill(Store& store, RankHolder& holder, Range range);
    RankHolder& spill_holder(Store& memory, RootState& root, Range range);
    void free_if_empty(Store& store, RankHolder& holder);
    void free_holder(Store& store, RankHolder& holder, std::vector<FateRef> doubts = {});
    StepId emit_free(Holder& holder, StepId gate = StepId::none);
    void hold_back(RankHolder& holder, size_t memory, StepId gate, std::vector<FateRef>&& doubts);
    bool may_depart(RootState& root, Departure& departure);
    void rescue_last_copies(RootState& root);
    void rescue(RootState& root, Departure& departure);
    void let_go(Departure& departure);
    void join_set(const RootState& root);
    void leave_set(const RootState& root);
    void bring_some(ResidencySet& set);
    void recall(RootState& root);

    StepGraph& graph_;
    Mover& mover_;
    size_t device_count_;
    std::vector<Store> stores_;
    std::map<std::pair<NodeId, DeviceSlot>, DeviceId> devices_by_site_;
    std::unordered_map<RootId, RootState> roots_;
    std::map<ResidencySetId, ResidencySet> sets_;
    RootId last_root_{};
    AllocationId last_allocation_{};
    uint64_t provisions_ = 0;
    uint64_t changes_ = 0;
    uint64_t dealt_bytes_ = 0;
    size_t departure_count_ = 0;
};

}  // namespace flotilla
