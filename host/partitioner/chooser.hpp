// Decides under --split auto: it keeps each site's partition, has the search choose again when that is due, and does so
// for all of a loop's sites together once the loop has run long enough to pay for it.
#pragma once
#include "host/partitioner/loops.hpp"

namespace flotilla::partition {

class Chooser {
public:
    explicit Chooser(const History& history) : history_(history) {}

    // `loop` is the launch's. Asking again before the launch is in the history gives the same. A precedent stands
    // unless it is time to choose again.
    Choice choose(const Occurrence& launch, const std::vector<Binding>& bindings, Loop& loop,
                  const Situation& situation, const Choice* precedent);

private:
    void plan_loop(Loop& loop, const Situation& situation, size_t members);
    Choice review(const Occurrence& launch, const Situation& situation);

    const History& history_;
};

// Where most of its bytes lie, or on the usual member if it is `gathered`.
Choice whole_choice(Partition::Kind kind, const Occurrence& launch, const std::vector<Binding>& bindings,
                    const Situation& situation, bool alone = false);

// The site's plan for a shape that is new to it, if the partition has one.
std::optional<Plan> apply_again(const Partition& partition, const Occurrence& launch, const Situation& situation);

}  // namespace flotilla::partition
