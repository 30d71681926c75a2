// HostMemory's roots, and its part before a command is planned.
#include "host/session/host_memory.hpp"

#include "host/session/command_graph.hpp"
#include "host/session/survival/survivor.hpp"
#include "runtime/base/overloaded.hpp"

namespace flotilla {

struct HostMemory::Uses {
    std::map<RootId, Use> roots;
    Few<Range, 2> addresses;  // that it transfers from or to
};

void HostMemory::add(RootId root, const RootShape& shape, std::unique_ptr<HostCopy> copy) {
    in_use_ = true;
    const auto hosted = std::make_shared<Hosted>(Hosted{root, std::move(copy), shape.address != 0, shape.set});
    roots_.emplace(root, hosted);
    if (shape.set) sets_[*shape.set].emplace(root, hosted);
    bool alone = true;
    if (!hosted->own_addresses)
        by_address_.update(hosted->copy->addresses(), [&](std::vector<HostedRef>& there) {
            alone = alone && there.empty();
            there.push_back(hosted);
        });
    if (alone && !shape.image) hosted->copy->allow_watching();
}

void HostMemory::release(RootId root) {
    auto entry = roots_.extract(root);
    if (entry.empty()) return;
    const HostedRef hosted = std::move(entry.mapped());
    if (const auto set = hosted->set ? sets_.find(*hosted->set) : sets_.end(); set != sets_.end()) {
        set->second.erase(root);
        if (set->second.empty()) sets_.erase(set);
    }
    if (hosted->own_addresses) hosted->owed = {};
    collect(hosted, hosted->owed);
    hosted->released = true;
    forget_if_idle(hosted);
}

void HostMemory::forget_if_idle(const HostedRef& hosted) {
    if (!hosted->released || !hosted->deliveries.empty()) return;
    if (!hosted->own_addresses)
        by_address_.update(hosted->copy->addresses(),
                           [&](std::vector<HostedRef>& there) { std::erase(there, hosted); });
    hosted->copy.reset();
}

// It also rewrites the tasks that would take the mirror for the program's memory.
HostMemory::Uses HostMemory::uses_of(std::vector<Task>& tasks) {
    Uses uses;
    const auto use_of = [&](RootId root) -> Use* {
        const auto found = roots_.find(root);
        return found == roots_.end() ? nullptr : &uses.roots.try_emplace(root, Use{found->second}).first->second;
    };
    const auto add = [&](RootId root, const Accesses& accesses) {
        Use* const use = use_of(root);
        if (use == nullptr) return;
        use->touched |= accesses.may_read | accesses.may_write;
        use->written |= accesses.may_write;
        use->certain |= accesses.must_write;
    };
    const auto add_box = [&](const RootBox& bytes, Access access) { add(bytes.root, Accesses::of(bytes.box, access)); };
    const auto add_whole = [&](RootId root) {
        if (const Use* use = use_of(root)) add(root, Accesses::of(use->hosted->copy->bytes(), Access::read_write));
    };
    const auto add_launch = [&](const task::Launch& launch) {
        for (const Binding& binding : launch.bindings) add(binding.root, binding.accesses);
        if (!launch.indirect) return;
        for (const RootId root : launch.indirect->roots) add_whole(root);
        for (const ResidencySetId id : launch.indirect->sets)
            if (const auto set = sets_.find(id); set != sets_.end())
                for (const auto& [root, hosted] : set->second) add_whole(root);
    };
    // A transfer between a buffer and its own host memory stands for a map or an unmap.
    const auto in_place = [&](const RootBox& bytes, const Box& addresses) {
        const Use* use = use_of(bytes.root);
        return use != nullptr && use->hosted->copy->lies_at(bytes.box, addresses);
    };

    for (auto& [device, action] : tasks) {
        if (const auto* read = std::get_if<task::Read>(&action); read != nullptr && in_place(read->from, read->to))
            action = task::Map{read->from};
        if (const auto* write = std::get_if<task::Write>(&action); write != nullptr && in_place(write->to, write->from))
            action = task::Unmap{write->to, Access::overwrite};
        if (const auto* map = std::get_if<task::Map>(&action);
            map != nullptr && map->access == Access::overwrite && use_of(map->region.root) != nullptr)
            action = task::Marker{};
        std::visit(Overloaded{
                       [&](task::Marker&) {},
                       [&](task::Keep&) {},
                       [&](task::Read& read) {
                           add_box(read.from, Access::read);
                           if (read.to.size() > 0) uses.addresses.push_back(read.to.extent());
                           // A copy between two places of the host is a read of a root that has adopted the first.
                           const auto& mirror = std::as_const(planner_).storage().root(read.from.root).mirror;
                           if (mirror) uses.addresses.push_back(Range::sized(mirror->base, mirror->size()));
                       },
                       [&](task::Write& write) {
                           add_box(write.to, Access::overwrite);
                           if (write.from.size() > 0) uses.addresses.push_back(write.from.extent());
                       },
                       [&](task::Copy& copy) {
                           add_box(copy.from, Access::read);
                           add_box(copy.to, Access::overwrite);
                       },
                       [&](task::Fill& fill) { add(fill.root, Accesses::of(fill.range, Access::overwrite)); },
                       [&](task::FillImage& fill) { add_box(fill.to, Access::overwrite); },
                       // It brings the bytes as far as the mirror, and fails if they are spoiled.
                       [&](task::Map& map) {
                           if (use_of(map.region.root) != nullptr) map.access = Access::read;
                       },
                       [&](task::Unmap& unmap) {
                           Use* const use = use_of(unmap.region.root);
                           if (use == nullptr) return;
                           use->hosted->mapped = true;
                           if (unmap.access == Access::overwrite && may_be_spoiled(*use->hosted))
                               use->replaced |= unmap.region.box;
                           else unmap.access = Access::read;
                       },
                       [&](task::Launch& launch) { add_launch(launch); },
                       [&](task::Split& split) {
                           for (const task::Split::Piece& piece : split.pieces) add_launch(piece.launch);
                       },
                       // Nothing is discarded, since bytes that the host wrote again with the same values would not be
                       // found changed.
                       [&](task::Place& place) {
                           add(place.root, Accesses::of(place.range, Access::read));
                           place.discard = place.discard && use_of(place.root) == nullptr;
                       },
                       [&](task::Evict& evict) { evict.discard = evict.discard && use_of(evict.root) == nullptr; },
                   },
                   action);
    }
    return uses;
}

StepIds HostMemory::prepare(const CommandRef& command, std::vector<Task>& tasks,
                            const std::function<StepIds()>& predecessors) {
    Uses uses = uses_of(tasks);
    StepIds waits;
    const bool launch = command->submission.launch != nullptr;
    if (launch && std::ranges::any_of(uses.roots, [&](auto& entry) { return starts_late(entry.second); }))
        waits = predecessors();
    if (!waits.empty()) return waits;
    for (const Range addresses : uses.addresses) clear_addresses(addresses, nullptr, waits);
    for (const auto& [root, use] : uses.roots) publish(use, waits);
    // What the host has stored may have changed the launch's indices.
    if (!waits.empty() || (command->ticket && command->ticket->is_outdated())) return waits;

    // A merge overwrites bytes that the program's kernel has left alone.
    const bool merges = launch && tasks.size() > 1;
    for (const auto& [root, use] : uses.roots)
        if (!use.written.empty()) use.hosted->copy->expect_writes(use.written, merges ? Region() : use.certain);
    for (Task& task : tasks)
        if (auto* unmap = std::get_if<task::Unmap>(&task.action);
            unmap != nullptr && roots_.contains(unmap->region.root))
            unmap->access = Access::read;
    const bool one_place = tasks.size() == 1 && !std::holds_alternative<task::Split>(tasks[0].action);
    for (const auto& [root, use] : uses.roots) {
        Hosted& hosted = *use.hosted;
        if (use.touched.empty()) continue;
        if (one_place && !std::exchange(hosted.lent, true)) {
            Storage& storage = planner_.storage();
            storage.lend_mirror(tasks[0].device, *storage.find_root(root));
        }
        if (!use.written.empty()) owe(command, use);
        if (!launch) continue;
        hosted.last_launch = command;
        hosted.launched |= use.touched;
    }
    return {};
}

// The host may write a kernel's bytes while it is still behind another kernel. It cannot if that one uses them too, and
// a program that maps them says so with a command.
bool HostMemory::starts_late(const Use& use) {
    Hosted& hosted = *use.hosted;
    if (hosted.last_launch && hosted.last_launch->complete()) {
        hosted.last_launch = nullptr;
        hosted.launched = {};
    }
    return !hosted.mapped && !hosted.launched.contains(use.touched);
}

// Comparing would not heal bytes that the host has written again with their old values.
bool HostMemory::may_be_spoiled(const Hosted& hosted) const {
    return !hosted.lost.empty() || !hosted.owed.empty() || !hosted.deliveries.empty() ||
           planner_.graph().lost_count() > 0;
}

void HostMemory::publish(const Use& use, StepIds& waits) {
    Hosted& hosted = *use.hosted;
    const Region all = use.touched | use.replaced;
    if (all.empty()) return;
    const size_t earlier = waits.size();
    if (!hosted.own_addresses) {
        const Range addresses = hosted.copy->addresses_of(all.hull());
        const Access access = use.written.empty() ? Access::read : Access::read_write;
        clear_addresses(addresses, &hosted, waits);
        const StepIds transfers = planner_.uses_of_addresses(addresses, access);
        waits.insert(waits.end(), transfers.begin(), transfers.end());
    }
    if (waits.size() > earlier) return;

    const Region changed = hosted.copy->changes(use.touched) | use.replaced;
    if (changed.empty()) return;
    clear_debts(use.hosted, changed, waits);
    const StepIds users = planner_.uses_of_mirror(hosted.root, changed);
    waits.insert(waits.end(), users.begin(), users.end());
    if (waits.size() > earlier) return;
    hosted.copy->publish(changed);
    planner_.mirror_changed(hosted.root, changed);
    if (survivor_ != nullptr) survivor_->note_publication(hosted.root, changed);
    hosted.lost = hosted.lost - changed;
}

// What is owed at these addresses must be there before they are read or written in another way.
void HostMemory::clear_addresses(Range addresses, const Hosted* except, StepIds& waits) {
    by_address_.visit(addresses, [&](Range part, const std::vector<HostedRef>& there) {
        for (const HostedRef& hosted : there)
            if (hosted.get() != except) clear_debts(hosted, hosted->copy->bytes_at(part), waits);
    });
}

void HostMemory::clear_debts(const HostedRef& hosted, const Region& bytes, StepIds& waits) {
    collect(hosted, bytes);
    for (const StepId step : hosted->deliveries)
        if (overlap(deliveries_.at(step).bytes, bytes)) waits.push_back(step);
}

}  // namespace flotilla
