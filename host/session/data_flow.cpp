#include "host/session/data_flow.hpp"

#include "runtime/base/overloaded.hpp"

namespace flotilla {

namespace {

// The pieces of a launch name the same few roots, but a collective may name hundreds.
constexpr size_t most_compared_uses = 8;

}  // namespace

void DataFlow::add(const Use& use) {
    for (size_t back = 1; back <= std::min(uses.size(), most_compared_uses); ++back) {
        Use& known = uses[uses.size() - back];
        if (known.root != use.root) continue;
        widen(known.read, use.read);
        widen(known.written, use.written);
        const Range shared = intersection(known.overwritten, use.overwritten);
        if (known.overwritten.empty() || shared.begin <= shared.end) widen(known.overwritten, use.overwritten);
        return;
    }
    uses.push_back(use);
}

void DataFlow::add(RootId root, Range range, Access access) { add(root, Box::of(range), access); }

void DataFlow::add(RootId root, const Box& box, Access access) {
    if (box.size() == 0) return;
    const auto all_if = [&](bool so) { return so ? box.extent() : Range(); };
    add(Use{root, all_if(access != Access::overwrite), all_if(access != Access::read),
            all_if(access == Access::overwrite && box.contiguous())});
}

void DataFlow::add(const task::Launch& launch) {
    for (const Binding& binding : launch.bindings) {
        const auto& [may_read, may_write, must_write] = binding.accesses;
        add(Use{binding.root, may_read.hull(), may_write.hull(),
                must_write.contiguous() ? must_write.hull() : Range()});
    }
    if (launch.indirect) indirect = launch.indirect;
}

void DataFlow::add(const Action& action) {
    const auto copies = [this](const RootBox& from, const RootBox& to) {
        add(from.root, from.box, Access::read);
        add(to.root, to.box, Access::overwrite);
    };
    std::visit(Overloaded{
                   [&](const task::Read& read) {
                       copies(read.from, {RootId::none, read.to});
                       to_host = true;
                   },
                   [&](const task::Map& map) {
                       add(map.region.root, map.region.box, map.access);
                       to_host = true;
                   },
                   [&](const task::Write& write) {
                       copies({RootId::none, write.from}, write.to);
                   },
                   [&](const task::Copy& copy) { copies(copy.from, copy.to); },
                   [&](const task::Fill& fill) { add(fill.root, fill.range, Access::overwrite); },
                   [&](const task::FillImage& fill) { add(fill.to.root, fill.to.box, Access::overwrite); },
                   [&](const task::Launch& launch) { add(launch); },
                   [&](const task::Split& split) {
                       for (const task::Split::Piece& piece : split.pieces) add(piece.launch);
                   },
                   [](const auto&) {},
               },
               action);
}

}  // namespace flotilla
