// The latest commands of the one device, and the loops that they make. Times are in nanoseconds.
#pragma once
#include <unordered_map>

#include "host/partitioner/audit.hpp"
#include "host/partitioner/edges.hpp"
#include "host/partitioner/site.hpp"

namespace flotilla::partition {

struct Loop {
    uint64_t id = 0;      // 0 stands for the commands that are in no loop
    uint64_t family = 0;  // the same for loops that differ only in their sizes
    size_t commands = 1;  // in a round
    size_t sites = 0;
    std::vector<uint64_t> signatures;  // sorted
    uint64_t seen = 0;                 // commands, those of the rounds that it was found by included
    uint64_t found_by = 0;
    double elapsed = 0;
    double planned_at = 0;  // by `elapsed`; 0 until it has been
    double planning_cost = 0;
    bool varies = false;  // some of its launches never repeat
    bool roams = false;   // each round has other buffers, so gathering those for a trial would never end
    bool stale = false;   // what it was planned by has changed
    Audit audit;
    EdgeTrial edges;

    // It changes with each verdict of the clock.
    uint64_t era() const { return audit.era() + edges.era(); }
    // Whether the audit keeps the site's launches on one member.
    bool confines(const Site& site) const {
        return !roams && audit.confines(site.guess * site.timings.factor(Timings::whole));
    }
    bool has(uint64_t signature) const { return std::ranges::binary_search(signatures, signature); }
};
using LoopRef = std::shared_ptr<Loop>;

class History {
public:
    // The loop that a command would belong to if it came next. One that comes only now and then belongs to none, and
    // does not end the loop.
    const LoopRef& loop_of(uint64_t signature) const;
    // Gives its loop, which it may have just completed for the second time.
    const LoopRef& add(uint64_t signature, Occurrence command, double expected);

    // The oldest first; fewer if there are no more.
    std::vector<const Occurrence*> latest(size_t count) const;
    // Null if there is none among the latest few.
    const Occurrence* latest_of(const Site& site) const;

private:
    void look_for_loop();

    std::deque<std::pair<Occurrence, double>> commands_;
    std::vector<uint64_t> signatures_;
    std::unordered_map<uint64_t, LoopRef> known_;  // by a hash that is the same wherever a round begins
    LoopRef rest_ = std::make_shared<Loop>();
    LoopRef current_;
    LoopRef outer_;  // a longer one that the current has interrupted
    uint64_t last_id_ = 0;
    size_t since_look_ = 0;
    size_t strays_ = 0;  // since then
    size_t out_of_turn_ = 0;
    size_t patience_ = 1;  // it grows while strays make no new loop
};

}  // namespace flotilla::partition
