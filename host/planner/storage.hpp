// The roots and their holders: allocates on first use, keeps each device within its budget, and evicts to do so.
#pragma once
#include <deque>
#include <list>
#include <memory>
#include <span>

#include "host/planner/mover.hpp"

namespace flotilla {

struct DeviceShape {
    Site site;
    uint64_t capacity = 0;
    uint64_t max_allocation = 0;
    uint64_t alignment = 1;
};

struct RootState;

struct DeviceHolder : Holder {
    RootState* root = nullptr;
    IntervalMap<bool> pins;
    std::list<DeviceHolder*>::iterator age;
    uint64_t needed_by = 0;  // the latest call of provide() that counts on it

    bool pinned();
};

struct RootState {
    RootId id{};
    RootShape shape;
    Directory directory;
    std::optional<Holder> mirror;
    std::map<DeviceId, std::list<DeviceHolder>> on_devices;
    std::map<NodeId, Holder> spilled;

    Stretch at(const Holder* holder, Ranges ranges) { return {id, &directory, holder, std::move(ranges)}; }
};

class Storage {
public:
    Storage(const std::vector<DeviceShape>& devices, StepGraph& graph, Mover& mover);

    RootId create_root(const RootShape& shape);
    RootState& root(RootId id) { return roots_.at(id); }
    size_t root_count() const { return roots_.size(); }
    // Frees its storage, and gives the steps that still use it.
    Waits release_root(RootId id);

    const DeviceShape& device(DeviceId id) const { return devices_.at(number(id)).shape; }
    uint64_t free_bytes(DeviceId id) const;
    // Evicts down to the new budget.
    void set_budget(DeviceId id, uint64_t bytes);

    struct Need {
        RootState* root = nullptr;
        Range range;
        DeviceHolder* holder = nullptr;  // the answer
    };
    // Finds or makes holders for all of one command's needs at once. Needs that overlap share a holder. Gives false,
    // with nothing changed, if they cannot fit even when all that is not pinned is evicted.
    bool try_provide(DeviceId id, std::span<Need> needs);
    // The same, but throws Error with the reason.
    void provide(DeviceId id, std::span<Need> needs);

    // The root's storage in the memory of a device's rank, whose pages are taken only when written.
    const Holder& spill_holder(RootState& root, DeviceId id);

    // The device gives up its copy of a range, and the storage that this empties.
    void evict(RootState& root, DeviceId id, Range range, bool discard);
    void free_empty_holders(RootState& root, Range range, const std::function<bool(DeviceId)>& chosen);
    void set_pinned(RootState& root, DeviceId id, Range range, const DeviceHolder* pinned);

private:
    struct ComingRoom {
        StepId free{};
        uint64_t size = 0;
    };
    struct Device {
        DeviceId id{};
        DeviceShape shape;
        uint64_t budget = 0;
        uint64_t used = 0;
        std::list<DeviceHolder*> by_age;  // the least recently used first
        std::deque<ComingRoom> coming;    // what unfinished frees give back, less what later allocations count on
        uint64_t coming_size = 0;
    };
    struct Wish {
        RootState* root = nullptr;
        Range extent;
        DeviceHolder* holder = nullptr;
    };

    static std::vector<Wish> merge_needs(const Device& device, std::span<Need> needs);
    static DeviceHolder* covering(const Device& device, RootState& root, Range range);
    bool choose_holders(Device& device, std::vector<Wish>& wishes, bool tight);
    void make_room(Device& device, uint64_t size);
    DeviceHolder& allocate(Device& device, RootState& root, Range extent);
    void retry_if_failed(RootState& root, Holder& holder);
    void absorb_smaller(Device& device, DeviceHolder& holder);
    void spill(Device& device, DeviceHolder& holder, Range range);
    void free_holder(Device& device, DeviceHolder& holder);
    StepId emit_free(RootState& root, const Holder& holder);

    StepGraph& graph_;
    Mover& mover_;
    std::vector<Device> devices_;
    std::unordered_map<RootId, RootState> roots_;
    RootId last_root_{};
    AllocationId last_allocation_{};
    uint64_t provisions_ = 0;
};

}  // namespace flotilla
