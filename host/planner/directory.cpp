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

}  // namespace

Directory::Replica* Directory::Fragment::find(const Holder& holder) {
    for (Replica& replica : replicas)
        if (replica.holder == &holder) return &replica;
    return nullptr;
}

Directory::Replica& Directory::Fragment::obtain(const Holder& holder) {
    if (Replica* found = find(holder)) return *found;
    const auto later = std::find_if(replicas.begin(), replicas.end(), [&](const Replica& replica) {
        return replica.holder->allocation > holder.allocation;
    });
    return *replicas.insert(later, Replica{&holder});
}

void Directory::prune(Fragment& fragment) const {
    for (Replica& replica : fragment.replicas) {
        if (!replica.valid) replica.uses.forget_producers();
        replica.uses.prune(graph_);
    }
    std::erase_if(fragment.replicas, [](const Replica& replica) { return !replica.valid && replica.uses.empty(); });
}

template <class Change>
void Directory::update(Range range, Change change) {
    const auto settle = [this](Fragment& fragment) { prune(fragment); };
    const auto change_and_settle = [&](Fragment& fragment) {
        change(fragment);
        prune(fragment);
    };
    map_.update(range, change_and_settle, settle);
}

bool Directory::good(const Replica& replica) const {
    return replica.valid && !graph_.lost(replica.holder->site.node) && !replica.uses.spoiled(graph_);
}

void Directory::collect_waits(Range range, const Holder& holder, const Intent& intent, Waits& waits) {
    map_.visit(range, [&](Range, Fragment& fragment) {
        if (const Replica* replica = fragment.find(holder)) replica->uses.collect_waits(intent, waits);
    });
}

void Directory::record(Range range, const Holder& holder, const Intent& intent, StepId step) {
    update(range, [&](Fragment& fragment) {
        fragment.obtain(holder).uses.record(intent, step, holder.site.node, graph_);
        if (intent.access == Access::read) return;
        fragment.written = true;
        for (Replica& replica : fragment.replicas) replica.valid = replica.holder == &holder;
    });
}

void Directory::record_copy(Range range, const Holder& holder, uint8_t round, StepId step) {
    update(range, [&](Fragment& fragment) {
        Replica& replica = fragment.obtain(holder);
        replica.valid = true;
        if (step != StepId::none)
            replica.uses.record({Access::overwrite, true, LaneId::none, round}, step, holder.site.node, graph_);
    });
}

void Directory::record_content(Range range, const Holder& holder) {
    update(range, [&](Fragment& fragment) {
        fragment.written = true;
        fragment.obtain(holder).uses.forget_producers();
        for (Replica& replica : fragment.replicas) replica.valid = replica.holder == &holder;
    });
}

void Directory::discard(Range range) {
    invalidate_if(range, [](const Holder&) { return true; });
}

void Directory::invalidate_if(Range range, const std::function<bool(const Holder&)>& chosen) {
    update(range, [&](Fragment& fragment) {
        bool any_left = false;
        for (Replica& replica : fragment.replicas) {
            replica.valid = replica.valid && !chosen(*replica.holder);
            any_left = any_left || replica.valid;
        }
        fragment.written = fragment.written && any_left;
    });
}

Waits Directory::forget(const Holder& holder) {
    Waits waits;
    collect_waits(holder.extent, holder, {Access::overwrite}, waits);
    invalidate_if(holder.extent, [&](const Holder& other) { return &other == &holder; });
    update(holder.extent, [&](Fragment& fragment) {
        std::erase_if(fragment.replicas, [&](const Replica& replica) { return replica.holder == &holder; });
    });
    return waits;
}

void Directory::find_sources(Range range, const Site& site, const Holder* wanted, const Holder* preferred,
                             std::vector<Source>& sources) {
    const size_t first = sources.size();
    const auto rank = [&](const Replica& replica) {
        const Holder* holder = replica.holder;
        int far = holder == wanted ? -1 : distance(holder->site, site);
        if (holder == preferred) far = std::min(far, preferred_distance);
        return std::tuple(!good(replica), far, replica.uses.round(), graph_.sending(holder->site.node));
    };
    map_.visit(range, [&](Range part, Fragment& fragment) {
        Replica* best = fragment.written && wanted != nullptr ? fragment.find(*wanted) : nullptr;
        if (fragment.written && (best == nullptr || !good(*best))) {
            prune(fragment);
            best = nullptr;
            for (Replica& replica : fragment.replicas)
                if (replica.valid && (best == nullptr || rank(replica) < rank(*best))) best = &replica;
        }
        const Source source = best != nullptr ? Source{part, best->holder, best->uses.round()} : Source{part};
        if (sources.size() == first || sources.back().holder != source.holder) return sources.push_back(source);
        sources.back().range.end = part.end;
        sources.back().round = std::max(sources.back().round, source.round);
    });
}

Ranges Directory::sole_copies(Range range, const Holder& holder) {
    Ranges ranges;
    map_.visit(range, [&](Range part, Fragment& fragment) {
        const Replica* own = fragment.find(holder);
        const auto stands_in = [&](const Replica& replica) { return &replica != own && good(replica); };
        if (fragment.written && own != nullptr && own->valid &&
            std::none_of(fragment.replicas.begin(), fragment.replicas.end(), stands_in))
            append_range(ranges, part);
    });
    return ranges;
}

Ranges Directory::valid_ranges(Range range, const std::function<bool(const Holder&)>& chosen) {
    Ranges ranges;
    const auto counts = [&](const Replica& replica) { return good(replica) && chosen(*replica.holder); };
    map_.visit(range, [&](Range part, Fragment& fragment) {
        if (std::any_of(fragment.replicas.begin(), fragment.replicas.end(), counts)) append_range(ranges, part);
    });
    return ranges;
}

}  // namespace flotilla
