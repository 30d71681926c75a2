// Identifiers, each of a type of its own so that they cannot be mixed up.
#pragma once
#include <cstdint>
#include <type_traits>
#include <utility>

namespace flotilla {

// Who a message is from or for. Values from 0 are MPI ranks in their role of running steps.
enum class NodeId : uint32_t {
    host = 0xFFFFFFFE,  // the host rank's own services
    application = 0xFFFFFFFF,
};

// A device's position in the platform's list.
enum class DeviceId : uint32_t {};

// A device's position among those of its rank.
enum class DeviceSlot : uint32_t { memory = 0xFFFFFFFF };  // `memory` is the node's own RAM

// One connection to the host rank. Every id below it is counted per client.
enum class ClientId : uint32_t { none = 0 };

enum class StepId : uint64_t { none = 0 };
enum class RootId : uint64_t { none = 0 };
enum class ProgramId : uint64_t {};

// In `address_space`, which only the application has, an offset is an address.
enum class AllocationId : uint64_t { address_space = 0 };

template <class Id>
constexpr std::underlying_type_t<Id> number(Id id) {
    return static_cast<std::underlying_type_t<Id>>(id);
}

constexpr StepId operator+(StepId first, uint64_t offset) { return StepId{number(first) + offset}; }

// Advances `last` and returns it.
template <class Id>
constexpr Id next_id(Id& last) {
    return last = Id{number(last) + 1};
}

}  // namespace flotilla
