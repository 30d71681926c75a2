// The one rule for failure. docs/failures.md says the same to users.
//
//   A step that ended      leaves the bytes that it was to write
//   done                   new, and only where it wrote them
//   never started          as they were, and every copy of them too
//   failed, or was lost    spoiled, until something overwrites them
//
// A step never starts if an event that it waits for has failed, if it gets no memory, if the driver refuses it, or if
// it was to take its input from a step that never started. It is lost with its rank, and with its input: old bytes must
// not pass for the result of a computation on bytes that are gone. A command of several steps has never started only
// if none of them has; otherwise the ones that did not start count as failed.
//
// The executor applies the rule to the steps that are under way (runtime/exec), and the directory to all later ones
// (host/planner).
#pragma once
#include <cstdint>

namespace flotilla {

// From best to worst.
enum class Ending : uint8_t {
    done,
    never_started,
    failed,
    lost,
};

constexpr bool spoils(Ending ending) { return ending >= Ending::failed; }

// What an allocation has where a step was to write. From best to worst.
enum class Content : uint8_t {
    good,
    absent,  // the good bytes are elsewhere
    spoiled,
};

constexpr Content content_after(Ending ending, Content before) {
    return ending == Ending::done ? Content::good : spoils(ending) ? Content::spoiled : before;
}

}  // namespace flotilla
