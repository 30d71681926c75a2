#include "host/planner/directory.hpp"

#include <tuple>

namespace flotilla {

namespace {

int distance(const Site& from, const Site& to) {
    if (from == to) return 0;
    if (from.node == to.node) return 1;
    // Bytes leave the application once, and then spread from node to node.
    if (from.node == NodeId::application) return 5;
    return from.machine == to.machine ? 3 : 4;
}

constexpr int preferred_distance = 2;
// Of more copies than this, only a sample is compared.
constexpr size_t most_compared = 16;

template <class Items, class Item>
bool among(const Items& sorted, const Item& item) {
    return std::binary_search(sorted.begin(), sorted.end(), item);
}

template <class Items, class Item>
void insert_sorted(Items& sorted, const Item& item) {
    const auto place = std::lower_bound(sorted.begin(), sorted.end(), item);
    if (place == sorted.end() || *place != item) sorted.insert(place, item);
}

}  // namespace

bool Directory::Copies::has(const Holder& holder) const { return among(replicas, Replica::of(holder)); }

bool Directory::has_other(const Copies& copies, const Replica& replica) const {
    return std::ranges::any_of(copies.replicas,
                               [&](const Replica& other) { return other != replica && !graph_.lost(other.node); });
}

void Directory::apply(const Entry& entry, ByteMap<Copies>& map) const {
    const Replicas& holders = entry.holders;
    const auto update = [&](auto change) {
        for (const Block& block : entry.region.blocks()) map.update(block, change);
    };
    const auto remove = [&](Copies& copies) {
        erase_where(copies.replicas, [&](const Replica& replica) { return among(holders, replica); });
    };
    const auto add = [&](Copies& copies) {
        for (const Replica& replica : holders) insert_sorted(copies.replicas, replica);
    };

    if (const Ending ending = entry.fate ? entry.fate->ending() : Ending::done; ending != Ending::done) {
        if (entry.kind == Change::hand_over) return update(remove);
        // A transfer brings only the present content, so one that fails spoils nothing.
        if (spoils(ending) && entry.kind != Change::copy)
            update([&](Copies& copies) { copies = {true, entry.fate->status}; });
        return;
    }
    switch (entry.kind) {
        case Change::overwrite:
            return update([&](Copies& copies) { copies = {true, CL_SUCCESS, holders}; });
        case Change::modify:
            return update([&](Copies& copies) {
                if (copies.failure == CL_SUCCESS) copies = {true, CL_SUCCESS, holders};
            });
        case Change::copy:
            // Parts that differ only in which of the holders had them merge first, and then share one long list.
            if (holders.size() > 1) update(remove);
            return update([&](Copies& copies) {
                copies.failure = CL_SUCCESS;
                add(copies);
            });
        case Change::claim:
            return update([&](Copies& copies) {
                if (!copies.written) add(copies);
            });
        case Change::keep_only:
            return update([&](Copies& copies) {
                const auto other = [&](const Replica& replica) { return !among(holders, replica); };
                if (!std::all_of(copies.replicas.begin(), copies.replicas.end(), other))
                    erase_where(copies.replicas, other);
            });
        case Change::yield:
            return update([&](Copies& copies) {
                if (!copies.written || has_other(copies, holders[0])) remove(copies);
            });
        case Change::drop:
            return update(remove);
        case Change::hand_over:
            return update([&](Copies& copies) {
                if (!among(copies.replicas, holders[0])) return;
                remove(copies);
                insert_sorted(copies.replicas, holders[1]);
            });
        case Change::give_up:
            return update([&](Copies& copies) {
                remove(copies);
                if (copies.replicas.empty()) copies = {};
            });
        case Change::discard:
            return update([](Copies& copies) { copies = {}; });
    }
}

void Directory::change(Change kind, const Region& region, std::span<Holder* const> holders, FateRef fate) {
    if (region.empty()) return;
    if (kind <= Change::modify || kind >= Change::give_up) watches_.note_write(region);
    Entry& entry = changes_.emplace_back(Entry{kind, region, {}, std::move(fate)});
    ++change_count_;
    if (kind >= Change::keep_only) last_removal_ = change_count_;
    for (Holder* holder : holders) {
        entry.holders.push_back(Replica::of(*holder));
        holder->last_change = change_count_;
    }
    std::sort(entry.holders.begin(), entry.holders.end());
    if (!outdated_) apply(entry, planned_);
    settle(false);
}

void Directory::change(Change kind, const Region& region, Holder& holder, FateRef fate) {
    Holder* const only = &holder;
    change(kind, region, {&only, 1}, std::move(fate));
}

void Directory::settle(bool surprised) {
    outdated_ = outdated_ || surprised;
    if (surprised) doubted_changes_ = change_count_;
    for (; !changes_.empty() && (!changes_.front().fate || changes_.front().fate->decided()); changes_.pop_front())
        apply(changes_.front(), settled_);
}

const ByteMap<Directory::Copies>& Directory::planned() const {
    if (!std::exchange(outdated_, false)) return planned_;
    planned_ = settled_;
    for (const Entry& entry : changes_) apply(entry, planned_);
    return planned_;
}

Holder* Directory::best_source(const Copies& copies, const Site& site, const Holder* preferred) const {
    const Replicas& replicas = copies.replicas;
    Holder* best = nullptr;
    std::tuple<int, uint8_t, uint64_t> least;
    const auto compare = [&](Holder* holder) {
        if (graph_.lost(holder->site.node)) return;
        if (replicas.size() == 1) return void(best = holder);
        const int far = distance(holder->site, site);
        const std::tuple cost{holder == preferred ? std::min(far, preferred_distance) : far,
                              graph_.running(holder->last_transfer) ? holder->round : 0,
                              graph_.sending(holder->site.node)};
        if (best == nullptr || cost < least) std::tie(best, least) = std::pair(holder, cost);
    };
    if (replicas.size() > most_compared) {
        // The ranks next to the site are likeliest to share its machine. The rest of the sample differs for each site.
        const auto next = std::lower_bound(replicas.begin(), replicas.end(), Replica{site.node});
        const auto near = static_cast<size_t>(next - replicas.begin()) + replicas.size();
        for (size_t i = near - 2; i < near + 2; ++i) compare(replicas[i % replicas.size()].holder);
        for (size_t i = 0; i < most_compared; ++i)
            compare(replicas[(number(site.node) * size_t{7} + i * replicas.size() / most_compared) % replicas.size()]
                        .holder);
        if (preferred != nullptr && copies.has(*preferred)) compare(Replica::of(*preferred).holder);
        if (best != nullptr) return best;
    }
    for (const Replica& replica : replicas) compare(replica.holder);
    return best;
}

void Directory::find_sources(const Block& block, const Site& site, const Holder* wanted, const Holder* preferred,
                             std::vector<Source>& sources) const {
    planned().visit(block, [&](const Block& part, const Copies& copies) {
        Source source{part};
        if (copies.written) {
            const bool there = wanted != nullptr && copies.has(*wanted) && !graph_.lost(wanted->site.node);
            source.holder = there ? Replica::of(*wanted).holder : best_source(copies, site, preferred);
            if (source.holder == nullptr) source.failure = copies.failure != CL_SUCCESS ? copies.failure : status_lost;
        } else if (wanted != nullptr && wanted->site == site && copies.has(*wanted)) {
            source.holder = Replica::of(*wanted).holder;
        }
        sources.push_back(source);
    });
}

bool Directory::drop_if_dispensable(Holder& holder) {
    if (!is_settled(holder.last_change) || !is_settled(last_removal_)) return false;
    bool needed = false;
    settled_.visit(Block::of(holder.extent), [&](const Block&, const Copies& copies) {
        const auto stands_in = [&](const Replica& other) {
            return other.node == holder.site.node && other.allocation != holder.allocation;
        };
        needed = needed || (copies.written && copies.has(holder) && std::ranges::none_of(copies.replicas, stands_in));
    });
    if (needed) return false;
    const Entry drop{Change::drop, holder.extent, {Replica::of(holder)}};
    apply(drop, settled_);
    apply(drop, planned_);
    return true;
}

std::vector<FateRef> Directory::doubts(const Holder& holder) const {
    std::vector<FateRef> found;
    for (auto next = changes_.rbegin(); next != changes_.rend(); ++next) {
        const Entry& entry = *next;
        if (!overlap(entry.region.hull(), holder.extent)) continue;
        const bool open = entry.fate && !entry.fate->decided();
        if (open) found.push_back(entry.fate);
        // Nothing earlier counts after a discard, and another departure waits for all that was before it. One that has
        // left says nothing: it may have done so before the last part of a command that never starts.
        const bool last = entry.kind == Change::discard || (entry.kind == Change::drop && open);
        if (last && entry.region.contains(holder.extent)) break;
    }
    return found;
}

std::set<const Fate*> Directory::fatal_drops(const Fate* only) const {
    std::set<const Fate*> fatal;
    ByteMap<Copies> map = settled_;
    for (const Entry& entry : changes_) {
        const Fate* const fate = entry.fate.get();
        if (entry.kind == Change::drop && fate != nullptr && (only == nullptr || fate == only)) {
            const Replica& dropped = entry.holders[0];
            map.visit(Block::of(entry.region.hull()), [&](const Block&, const Copies& copies) {
                if (copies.written && among(copies.replicas, dropped) && !has_other(copies, dropped))
                    fatal.insert(fate);
            });
        }
        if (only != nullptr && fate == only) break;
        if (fate == nullptr || !fate->may_never_start()) apply(entry, map);
    }
    return fatal;
}

void Directory::bequeath(const Fate& drop, Holder& heir) {
    Entry& entry = *std::ranges::find_if(changes_, [&](const Entry& each) { return each.fate.get() == &drop; });
    entry.kind = Change::hand_over;
    entry.holders.push_back(Replica::of(heir));
    heir.last_change = change_count_;
    settle(true);
}

Region Directory::missing(const Region& region, const Holder& holder) const {
    Region parts;
    for (const Block& block : region.blocks()) {
        planned().visit(block, [&](const Block& part, const Copies& copies) {
            if (copies.written && !copies.has(holder)) parts.append(part);
        });
    }
    return parts;
}

Region Directory::held(const Region& region, const Holder& holder, bool sole) const {
    const auto stands_in = [&](const Replica& other) { return other.holder != &holder && !graph_.lost(other.node); };
    Region parts;
    for (const Block& block : region.blocks()) {
        planned().visit(block, [&](const Block& part, const Copies& copies) {
            if (copies.has(holder) &&
                (!sole || (copies.written && std::none_of(copies.replicas.begin(), copies.replicas.end(), stands_in))))
                parts.append(part);
        });
    }
    return parts;
}

bool Directory::lies_at(Range range, const Site& site, bool alone) const {
    return planned().all_of(range, [&](const Copies& copies) {
        bool here = false;
        for (const Replica& replica : copies.replicas) {
            if (replica.node == site.node && replica.holder->site == site) here = true;
            else if (alone && replica.node != NodeId::application) return false;
        }
        return copies.written ? here : !alone;
    });
}

void Directory::visit_copies(const Region& region,
                             const std::function<void(const Block&, const Holder&)>& visit) const {
    for (const Block& block : region.blocks()) {
        planned().visit(block, [&](const Block& part, const Copies& copies) {
            for (const Replica& replica : copies.replicas)
                if (!graph_.lost(replica.node)) visit(part, *replica.holder);
        });
    }
}

}  // namespace flotilla
