// One call of a collective, from its arguments to its command. It lives within the entry point.
#pragma once
#include <map>

#include "extensions/collectives/combiner.hpp"
#include "extensions/common/arguments.hpp"
#include "extensions/lowering/reductions.hpp"

namespace flotilla::api {

// What a call does with the bytes that an argument names.
struct Extent {
    enum Role { source, destination };

    Role role = source;
    uint64_t block_size = 0;
    // Two arguments may name the same bytes, one of them to write, only as the same block with the same label.
    uint64_t label = 0;
    uint64_t blocks = 1;
    uint64_t label_step = 1;  // from one block to the next
};

class Collective {
public:
    Collective(cl_uint count, const cl_command_queue* queues, const cl_properties* properties);

    size_t size() const { return group_.size(); }
    const collectives::Team& team() const { return team_; }

    // Checks entry `index` of an argument for a member's queue, and notes its use.
    collectives::At take(const cl_buffer_at_flotilla* list, size_t index, size_t member, const Extent& extent);
    // The same for every member's entry. `label_step` is added to the label from one member to the next.
    std::vector<collectives::At> take_each(const cl_buffer_at_flotilla* list, Extent extent, uint64_t label_step);

    // The rank of the member that holds most of these bytes, if any does.
    std::optional<NodeId> home_of(collectives::At at, uint64_t size) const;

    // Makes the call a reduction. Call it before taking any argument.
    collectives::Reduction reduce_with(cl_uint type, cl_uint operation);

    void enqueue(cl_command_type type, std::string_view name, std::vector<Task>&& tasks, const Events& events);

private:
    struct Block {
        RootId root{};
        Range range;
        uint64_t label = 0;
        bool written = false;
    };

    void lend_scratch();
    void refuse_overlaps();

    Group group_;
    collectives::Team team_;
    std::optional<Combiner> combiner_;
    std::vector<Block> blocks_;
    std::map<RootId, std::shared_ptr<Root>> roots_;
};

}  // namespace flotilla::api
