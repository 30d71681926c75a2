#include "host/partitioner/merging.hpp"

#include "host/partitioner/merge_kernels.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

// Always the same, as some drivers compile a kernel again for each group size.
constexpr uint64_t merge_group_size = 64;
// Each work-group that applies lists looks at all their records.
constexpr uint64_t least_bytes_for_a_group = 32_KiB;

constexpr uint64_t largest_cheap_fill = 64_KiB;

using Start = Workspace::Start;

// Storage that is used again costs no page faults, but new storage is zero without being touched. That wins where large
// zones start from zero.
Start start_of(const Merge& merge, uint32_t writer) {
    uint64_t zeros = 0;
    for (const Merge::Part& part : merge.parts)
        for (const Merge::Zone& zone : part.zones)
            if (part.identity == 0 && zone.has_writer(writer)) zeros += zone.bytes.size();
    return zeros > largest_cheap_fill + merge.copies[writer].inputs.size() ? Start::zeros : Start::anything;
}

uint64_t origin_of(const Launch& launch, const Binding& binding) {
    return binding.view.begin + std::get<arg::Memory>(launch.whole.call.arguments[binding.argument]).start;
}

// A launch of one of the merging kernels, whose arguments are added in their order.
class MergeCall {
public:
    MergeCall(const Launch& launch, const Member& member, std::string_view kernel)
        : member_(member), made_{launch.code->merger(member.device, kernel)} {
        made_.call.trusts_inputs = kernel == pack_kernel || kernel == apply_kernel;
    }

    MergeCall& buffer(RootId root, Range view, Accesses accesses, bool hull = false) {
        if (root == RootId::none) return add(arg::Null{});
        made_.bindings.push_back(
            {static_cast<uint32_t>(made_.call.arguments.size()), root, view, std::move(accesses), false, hull});
        return add(arg::Memory{});
    }
    MergeCall& table(const std::vector<uint64_t>& words) {
        return add(arg::Table{copy_of(words.data(), words.size() * sizeof words[0])});
    }
    MergeCall& numbers(std::initializer_list<uint64_t> values) {
        for (const uint64_t value : values) add(arg::Value::copy_of(value));
        return *this;
    }
    Task for_items(uint64_t items, uint64_t rows = 1) { return in_groups((items - 1) / group() + 1, group(), rows); }
    Task for_units(uint64_t most) {
        return in_groups(std::clamp<uint64_t>(most, 1, member_.units), member_.cpu ? 1 : group(), 1);
    }

private:
    uint64_t group() const { return std::min(merge_group_size, member_.largest_group); }
    MergeCall& add(Argument argument) {
        made_.call.arguments.push_back(std::move(argument));
        return *this;
    }
    Task in_groups(uint64_t groups, uint64_t items, uint64_t rows) {
        made_.call.dimensions = 2;
        made_.call.global = {groups * items, rows, 1};
        made_.call.local = {items, 1, 1};
        return {member_.device, std::move(made_)};
    }

    const Member& member_;
    task::Launch made_;
};

class Merging {
public:
    Merging(const Launch& launch, const Division& division, Layout layout, Workspace& workspace)
        : launch_(launch), division_(division), layout_(layout), workspace_(workspace) {
        for (const Ledger& ledger : division.ledgers) {
            ledgers_.push_back(ledger.size > 0 ? workspace.temporary(ledger.size) : RootId::none);
            inboxes_.push_back(ledger.inbox > 0 ? workspace.temporary(ledger.inbox, Start::anything) : RootId::none);
        }
    }

    std::vector<Task> around(task::Split split) && {
        std::vector<Root> roots;
        for (const Merge& merge : division_.merges) roots.push_back(make_private(merge, split));
        for (size_t piece = 0; piece < split.pieces.size() && !ledgers_.empty(); ++piece) {
            const size_t at = division_.merges.front().position_of(division_.cut.pieces[piece].member);
            const Ledger& ledger = division_.ledgers[at];
            if (ledger.size == 0) continue;
            split.pieces[piece].launch.bindings.push_back({static_cast<uint32_t>(launch_.whole.call.arguments.size()),
                                                           ledgers_[at],
                                                           {0, ledger.size},
                                                           Accesses::of(Range{0, ledger.lists}, Access::read_write)});
        }
        tasks_.push_back({split.pieces.front().device, std::move(split)});

        for (uint32_t at = 0; at < inboxes_.size(); ++at)
            if (inboxes_[at] != RootId::none) allocate(at, inboxes_[at], {0, division_.ledgers[at].inbox});
        // Lists need their counters.
        for (const Root& root : roots) finish_small_zones(root);
        for (const Root& root : roots) {
            for (const Merge::Part& part : root.merge.parts)
                if (part.way == Merge::Part::Way::records) exchange_records(root, part);
            for (uint32_t at = 0; at < root.copies.size(); ++at)
                if (root.copies[at] != RootId::none) copy(at, root.copies[at], root.id, root.merge.copies[at].outputs);
        }
        return std::move(tasks_);
    }

private:
    struct Root {
        const Merge& merge;
        RootId id{};
        std::vector<RootId> copies;  // none for a member that works in place
        std::vector<Start> starts;
    };
    // A zone of counters, and where the kernel that counts has left its rows.
    struct Counts {
        RootId root{};
        const Merge::Zone* zone = nullptr;
        RootId rows{};

        Range row(size_t index) const { return Range::sized(index * zone->bytes.size(), zone->bytes.size()); }
        Range all() const { return {0, row(zone->writers.size()).end}; }
    };

    const Member& member(uint32_t at) const {
        return launch_.kernel().members[division_.merges.front().copies[at].member];
    }
    MergeCall call(uint32_t at, std::string_view kernel) const { return {launch_, member(at), kernel}; }
    Range view_of(uint32_t at, Range bytes) const {
        const uint64_t alignment = workspace_.planner().storage().device(member(at).device).alignment;
        return {round_down(bytes.begin, std::max(alignment, chunk_size)), bytes.end};
    }
    // In one piece, which copies to parts of it would not.
    void allocate(uint32_t at, RootId root, Range range) {
        const DeviceId device = member(at).device;
        tasks_.push_back({device, task::Place{.root = root, .range = range, .devices = {device}, .discard = true}});
    }
    void copy(uint32_t at, RootId from, Range source, RootId to, Range target, bool counted = false) {
        tasks_.push_back({member(at).device, task::Copy{{from, Box::of(source)}, {to, Box::of(target)}, counted}});
    }
    void copy(uint32_t at, RootId from, RootId to, const Region& bytes) {
        for (const Block& block : bytes.blocks()) {
            const Box box{block.offset, block.width, block.rows, block.pitch};
            tasks_.push_back({member(at).device, task::Copy{{from, box}, {to, box}}});
        }
    }

    Root make_private(const Merge& merge, task::Split& split) {
        Root root{merge, launch_.whole.bindings[merge.binding].root};
        std::vector<Range> spans;
        for (const Merge::Copy& each : merge.copies) {
            const auto at = static_cast<uint32_t>(spans.size());
            root.starts.push_back(start_of(merge, at));
            root.copies.push_back(each.in_place ? RootId::none : workspace_.temporary_like(root.id, root.starts[at]));
            spans.push_back(view_of(at, each.span));
        }
        for (size_t piece = 0; piece < split.pieces.size(); ++piece) {
            const size_t at = merge.position_of(division_.cut.pieces[piece].member);
            for (Binding& binding : split.pieces[piece].launch.bindings) {
                if (binding.root != root.id || root.copies[at] == RootId::none) continue;
                binding.root = root.copies[at];
                binding.hull = false;
                binding.accesses.must_write = {};
                spans[at] = hull(spans[at], binding.view);
            }
        }
        for (uint32_t at = 0; at < spans.size(); ++at) {
            if (root.copies[at] == RootId::none) continue;
            allocate(at, root.copies[at], spans[at]);
            copy(at, root.id, root.copies[at], merge.copies[at].inputs);
        }
        for (const Merge::Part& part : merge.parts)
            for (const Merge::Zone& zone : part.zones)
                for (const uint32_t writer : zone.writers) prepare(root, part, zone, writer);
        return root;
    }

    void prepare(const Root& root, const Merge::Part& part, const Merge::Zone& zone, uint32_t writer) {
        using enum Merge::Part::Way;
        if (part.way == counters || (part.way == tree && writer == zone.owner))
            copy(writer, root.id, root.copies[writer], zone.bytes);
        else if (part.way == tree || (part.identity && (*part.identity != 0 || root.starts[writer] != Start::zeros)))
            tasks_.push_back({member(writer).device,
                              task::Fill{root.copies[writer], zone.bytes, copy_of(&*part.identity, part.width)}});
    }

    void finish_small_zones(const Root& root) {
        for (const Merge::Part& part : root.merge.parts) {
            for (const Merge::Zone& zone : part.zones) {
                if (part.way == Merge::Part::Way::tree) combine(root, part, zone);
                if (part.way == Merge::Part::Way::counters) count(root, zone);
            }
        }
    }

    void combine(const Root& root, const Merge::Part& part, const Merge::Zone& zone) {
        const size_t writers = zone.writers.size();
        for (size_t step = 1; step < writers; step *= tree_arity) {
            for (size_t first = 0; first + step < writers; first += tree_arity * step) {
                Few<uint32_t, tree_arity> others;
                for (size_t i = first + step; i < std::min(writers, first + tree_arity * step); i += step)
                    others.push_back(zone.writers[i]);
                combine(root, part, zone.bytes, zone.writers[first], {others.data(), others.size()});
            }
        }
        copy(zone.owner, root.copies[zone.owner], root.id, zone.bytes);
    }

    void combine(const Root& root, const Merge::Part& part, Range bytes, uint32_t at,
                 std::span<const uint32_t> others) {
        const Range all{0, others.size() * bytes.size()};
        const RootId rows = workspace_.temporary(all.size(), Start::anything);
        allocate(at, rows, all);
        for (size_t i = 0; i < others.size(); ++i)
            copy(at, root.copies[others[i]], bytes, rows, Range::sized(i * bytes.size(), bytes.size()));
        const Range view = view_of(at, bytes);
        const uint64_t values = bytes.size() / part.width;
        tasks_.push_back(call(at, combine_kernel)
                             .buffer(root.copies[at], view, Accesses::of(bytes, Access::read_write))
                             .buffer(rows, all, Accesses::of(all, Access::read))
                             .numbers({bytes.begin - view.begin, values, others.size(), part.width, number(part.effect),
                                       *part.identity})
                             .for_items(values));
    }

    void count(const Root& root, const Merge::Zone& zone) {
        Counts& counts = counts_.emplace_back(Counts{root.id, &zone});
        counts.rows = workspace_.temporary(counts.all().size());
        allocate(zone.owner, counts.rows, counts.all());
        copy(zone.owner, root.id, zone.bytes, counts.rows, counts.row(0));
        for (size_t i = 0; i < zone.writers.size(); ++i)
            copy(zone.owner, root.copies[zone.writers[i]], zone.bytes, counts.rows, counts.row(i + 1));
        const uint64_t words = zone.bytes.size() / sizeof(uint32_t);
        tasks_.push_back(call(zone.owner, count_kernel)
                             .buffer(counts.rows, counts.all(), Accesses::of(counts.all(), Access::read_write))
                             .numbers({words, zone.writers.size()})
                             .for_items(words));
        copy(zone.owner, counts.rows, counts.row(0), root.id, zone.bytes);
    }

    void exchange_records(const Root& root, const Merge::Part& part) {
        for (uint32_t at = 0; at < root.copies.size(); ++at) pack(root, part, at);
        for (const Merge::List& list : part.lists)
            if (list.owner != list.writer)
                copy(list.owner, ledgers_[list.writer], list.sent, inboxes_[list.owner], list.received, true);
        for (uint32_t at = 0; at < root.copies.size(); ++at) apply(root, part, at);
    }

    void pack(const Root& root, const Merge::Part& part, uint32_t writer) {
        uint64_t limit = UINT64_MAX;
        if (const std::optional<Merge::Join>& join = part.join; join && join->list.capacity)
            limit = end_of_entries(join->list, entries_of(*join->list.capacity, launch_.whole.call), join->origin);
        std::map<uint32_t, uint64_t> lists;  // by owner
        Range sent;
        for (const Merge::List& list : part.lists) {
            if (list.writer != writer) continue;
            lists[list.owner] = list.sent.begin;
            widen(sent, list.sent);
        }
        if (lists.empty()) return;
        std::vector<uint64_t> zones;
        Region bytes;
        uint64_t longest = 0;
        for (const Merge::Zone& zone : part.zones) {
            if (!zone.has_writer(writer)) continue;
            zones.insert(zones.end(), {zone.bytes.begin, std::min(zone.bytes.end, limit), lists.at(zone.owner)});
            bytes.append(zone.bytes);
            longest = std::max(longest, zone.bytes.size());
        }

        const Merge::Copy& own = root.merge.copies[writer];
        const Ledger& ledger = division_.ledgers[writer];
        const Range view = view_of(writer, bytes.hull());
        const auto [counts, count] = part.join ? count_before(*part.join, writer) : std::pair<const Counts*, Range>();
        tasks_.push_back(call(writer, pack_kernel)
                             .buffer(root.copies[writer], view, Accesses::of(bytes, Access::read))
                             .buffer(ledgers_[writer], {0, ledger.size}, {Region(Range{0, ledger.lists}) | sent, sent})
                             .table(zones)
                             .buffer(counts != nullptr ? counts->rows : RootId::none,
                                     counts != nullptr ? counts->all() : Range(), Accesses::of(count, Access::read))
                             .numbers({view.begin, own.marked.begin, own.marked.end, own.mark, ledger.pages,
                                       round_down(part.hull().begin, chunk_size), count.begin / sizeof(uint32_t),
                                       counts != nullptr ? part.join->list.width : 0})
                             .for_items((longest + chunk_size) / analysis::marks_in_a_page + 1, zones.size() / 3));
    }

    // Where it says how many tickets the members before this one have drawn. Nowhere if this one can draw none.
    std::pair<const Counts*, Range> count_before(const Merge::Join& join, uint32_t writer) const {
        const Range word = Range::sized(join.counter_byte, sizeof(uint32_t));
        for (const Counts& counts : counts_) {
            const Merge::Zone& zone = *counts.zone;
            if (counts.root != launch_.whole.bindings[join.counter_binding].root || !zone.bytes.contains(word) ||
                !zone.has_writer(writer))
                continue;
            const auto index = static_cast<size_t>(std::ranges::find(zone.writers, writer) - zone.writers.begin());
            return {&counts, Range::sized(counts.row(index + 1).begin + word.begin - zone.bytes.begin, word.size())};
        }
        return {};
    }

    void apply(const Root& root, const Merge::Part& part, uint32_t owner) {
        std::vector<uint64_t> lists;
        Range received;
        Range own;
        for (const Merge::List& list : part.lists) {
            if (list.owner != owner) continue;
            const bool is_own = list.writer == owner;
            lists.insert(lists.end(), {is_own ? 1U : 0U, is_own ? list.sent.begin : list.received.begin});
            widen(is_own ? own : received, is_own ? list.sent : list.received);
        }
        if (lists.empty()) return;
        Region bytes;
        for (const Merge::Zone& zone : part.zones)
            if (zone.owner == owner) bytes.append(zone.bytes);
        const Ledger& ledger = division_.ledgers[owner];
        const Range view = view_of(owner, bytes.hull());
        tasks_.push_back(call(owner, apply_kernel)
                             .buffer(root.id, view, Accesses::of(bytes, Access::read_write), layout_ != Layout::whole)
                             .buffer(inboxes_[owner], {0, ledger.inbox}, Accesses::of(received, Access::read))
                             .buffer(ledgers_[owner], {0, ledger.size}, Accesses::of(own, Access::read))
                             .table(lists)
                             .numbers({lists.size() / 2, view.begin, round_down(part.hull().begin, chunk_size),
                                       part.width, number(part.effect)})
                             .for_units(bytes.size() / least_bytes_for_a_group));
    }

    const Launch& launch_;
    const Division& division_;
    const Layout layout_;
    Workspace& workspace_;
    std::vector<RootId> ledgers_;
    std::vector<RootId> inboxes_;
    std::vector<Counts> counts_;
    std::vector<Task> tasks_;
};

}  // namespace

// A window lies within the memory that its argument is given, so no other argument's address can fall into it.
std::vector<analysis::MarkedWindow> windows_of(const Launch& launch, const Division& division, size_t piece,
                                               const std::vector<Binding>& bindings) {
    if (division.ledgers.empty()) return {};
    const size_t at = division.merges.front().position_of(division.cut.pieces[piece].member);
    if (division.ledgers[at].size == 0) return {};
    std::vector<analysis::MarkedWindow> windows(launch.whole.call.arguments.size());
    for (size_t i = 0; i < bindings.size(); ++i) {
        const Binding& given = launch.whole.bindings[i];
        const Merge* merge = division.merge_of(given.root, launch.whole.bindings);
        const Range bytes = merge != nullptr ? intersection(merge->copies[at].marked, bindings[i].view) : Range();
        if (bytes.empty()) continue;
        const Merge::Copy& copy = merge->copies[at];
        windows[given.argument] = {static_cast<int64_t>(bytes.begin - origin_of(launch, given)), bytes.size(),
                                   copy.mark + bytes.begin - copy.marked.begin,
                                   division.ledgers[at].pages / sizeof(uint32_t)};
    }
    return windows;
}

std::vector<Task> merged(task::Split split, const Launch& launch, const Division& division, Layout layout,
                         Workspace& workspace) {
    return Merging(launch, division, layout, workspace).around(std::move(split));
}

}  // namespace flotilla::partition
