// Which holders have the present content of each byte of a root.
//
// The planner works ahead of the devices, so the directory answers as if every step under way will be done. It also
// keeps what is certain, and the changes since then in their order. When a step turns out otherwise, it goes through
// those changes again, by the rule in runtime/protocol/failure.hpp. That is how a command that never started leaves
// every copy as it was.
#pragma once
#include <functional>
#include <list>
#include <span>

#include "host/planner/holder.hpp"
#include "host/planner/watch.hpp"

namespace flotilla {

class Directory {
public:
    enum class Change : uint8_t {
        overwrite,  // the holder alone has the bytes
        modify,     // the same, unless they are spoiled
        copy,       // the holders have them too
        claim,      // the holders have those that were never written
        keep_only,  // the others lose what one of the holders has
        yield,      // the holder loses those that another has
        drop,       // the holders lose them
        hand_over,  // the first holder loses them to the second
        give_up,    // the holders lose them, and the bytes of which that was the last copy become undefined
        discard,    // they become undefined
    };

    explicit Directory(const StepGraph& graph) : graph_(graph) {}

    // With a fate, the change holds only if those steps are done.
    void change(Change kind, const Region& region, std::span<Holder* const> holders, FateRef fate = nullptr);
    void change(Change kind, const Region& region, Holder& holder, FateRef fate = nullptr);
    // Call it when a step that one of the fates counts has ended.
    void settle(bool surprised);
    // Whether a step that was under way at the last surprise still is. Its holder counts as having what it may write,
    // though the transfer that was to bring those bytes may have failed.
    bool in_doubt() const { return !is_settled(doubted_changes_); }

    struct Source {
        Block block;
        Holder* holder = nullptr;     // null for bytes that were never written, or that cannot be had
        Status failure = CL_SUCCESS;  // for the latter
    };
    // Appends where each part of the block is best taken from for use at `site`. `wanted` wins if it has the bytes, and
    // `preferred` wins over other nodes.
    void find_sources(const Block& block, const Site& site, const Holder* wanted, const Holder* preferred,
                      std::vector<Source>& sources) const;

    // The parts of the region that were written, and whose content the holder does not have.
    Region missing(const Region& region, const Holder& holder) const;
    // The parts that the holder has. With `sole`, only those that were written and that no other rank that lives has.
    Region held(const Region& region, const Holder& holder, bool sole = false) const;
    // Visits each copy of each part that a rank that lives, or the application, has.
    void visit_copies(const Region& region, const std::function<void(const Block&, const Holder&)>& visit) const;

    // Whether the site has all of the range that was ever written. With `alone`, whether all of it was, and no other
    // rank has any.
    bool lies_at(Range range, const Site& site, bool alone) const;

    // Forgets the holder, and gives true, if its bytes are elsewhere too however the steps under way end.
    bool drop_if_dispensable(Holder& holder);

    // For Departure. The fates of the changes that have yet to tell whether the holder has the last copy of a byte.
    std::vector<FateRef> doubts(const Holder& holder) const;
    // Which of the drops that have a fate may take the last copy of a byte, by what is known so far. With `only`, it
    // answers for that drop alone.
    std::set<const Fate*> fatal_drops(const Fate* only = nullptr) const;
    // The holder that is dropped under that fate leaves all that it has to the heir, if the fate's steps are done.
    void bequeath(const Fate& drop, Holder& heir);

    // Every change of content trips them. They only look on, so a question may set one.
    Watches& watches() const { return watches_; }

    size_t bands() const { return planned().bands(); }
    size_t unsettled_changes() const { return changes_.size(); }

private:
    struct Replica {
        NodeId node{};
        AllocationId allocation{};
        Holder* holder = nullptr;  // may be gone in `settled_`, until the change that drops it settles

        static Replica of(const Holder& holder) {
            return {holder.site.node, holder.allocation, const_cast<Holder*>(&holder)};
        }
        bool operator==(const Replica& other) const { return allocation == other.allocation; }
        bool operator<(const Replica& other) const {
            return std::pair(node, allocation) < std::pair(other.node, other.allocation);
        }
    };
    using Replicas = Few<Replica, 1>;  // sorted

    struct Copies {
        bool written = false;
        Status failure = CL_SUCCESS;  // of the step that spoiled the bytes
        Replicas replicas;

        bool has(const Holder& holder) const;
        bool operator==(const Copies&) const = default;
    };
    struct Entry {
        Change kind{};
        Region region;
        Replicas holders;
        FateRef fate;
    };

    void apply(const Entry& entry, ByteMap<Copies>& map) const;
    bool has_other(const Copies& copies, const Replica& replica) const;
    bool is_settled(uint64_t change) const { return change <= change_count_ - changes_.size(); }
    const ByteMap<Copies>& planned() const;
    Holder* best_source(const Copies& copies, const Site& site, const Holder* preferred) const;

    const StepGraph& graph_;
    ByteMap<Copies> settled_;
    std::list<Entry> changes_;
    uint64_t change_count_ = 0;
    uint64_t doubted_changes_ = 0;  // that count at the last surprise
    uint64_t last_removal_ = 0;     // and at the last change that takes a copy away and writes nothing
    mutable ByteMap<Copies> planned_;
    mutable Watches watches_;
    mutable bool outdated_ = false;  // `planned_` counts on a step that was not done
};

}  // namespace flotilla
