#include "extensions/one_device/dealing.hpp"

#include "runtime/base/overloaded.hpp"

namespace flotilla::one_device {
namespace {

constexpr uint64_t least_dealt = 1_MiB;
constexpr size_t most_runs_for_each = 4;

struct Run {
    Range bytes;
    DeviceId member{};
};
using Runs = Few<Run, 1>;

// Some of a box's slices, rows or bytes: the outermost that it has several of.
class Layers {
public:
    // `unit` is how many bytes must stay together.
    Layers(const Box& box, uint64_t unit) : box_(box), unit_(unit) {}

    uint64_t count() const { return box_.slices > 1 ? box_.slices : box_.rows > 1 ? box_.rows : box_.width / unit_; }
    uint64_t before(uint64_t byte) const {
        return byte <= box_.offset ? 0 : std::min(count(), (byte - box_.offset - 1) / pitch(box_) + 1);
    }
    // `box` has the same shape, but may have other pitches.
    Box part_of(Box box, Range layers) const {
        box.offset += layers.begin * pitch(box);
        if (box.slices > 1) box.slices = layers.size();
        else if (box.rows > 1) box.rows = layers.size();
        else box.width = layers.size() * unit_;
        return box;
    }

private:
    uint64_t pitch(const Box& box) const {
        return box.slices > 1 ? box.slice_pitch : box.rows > 1 ? box.row_pitch : unit_;
    }

    Box box_;
    uint64_t unit_;
};

class Dealer {
public:
    Dealer(Members& members, const Planner& planner, std::vector<Task>& dealt)
        : members_(members), planner_(planner), usual_(members.usual(planner)), dealt_(dealt) {}

    void deal(Task&& task) {
        std::visit(Overloaded{
                       [&](task::Write& write) { deal_write(write); },
                       [&](task::Copy& copy) { deal_copy(copy); },
                       [&](task::Fill& fill) { deal_fill(fill); },
                       [&](task::Place& place) { deal_place(place); },
                       [&](task::Evict& evict) { deal_evict(evict); },
                       [&](task::Read& read) { add(holder_of(read.from.root, read.from.box).value_or(usual_), read); },
                       [&](task::FillImage& fill) { add(holder_of(fill.to.root, fill.to.box).value_or(usual_), fill); },
                       // A collective's kernels are built for the member that it names.
                       [&](task::Launch&) { dealt_.push_back(std::move(task)); },
                       [&](task::Split&) { dealt_.push_back(std::move(task)); },
                       [&](auto& other) { add(usual_, other); },
                   },
                   task.action);
    }

private:
    void add(DeviceId member, Action action) { dealt_.push_back({member, std::move(action)}); }
    const RootShape& shape_of(RootId root) const { return planner_.storage().root(root).shape; }

    // A member that has all of the bytes.
    std::optional<DeviceId> holder_of(RootId root, const Box& box) const {
        if (box.size() == 0 || planner_.lies_on(root, box.extent(), usual_, true)) return usual_;
        std::map<DeviceId, uint64_t> held;
        const Region region(box);
        planner_.visit_copies(root, region, [&](const Block& part, std::optional<DeviceId> member) {
            if (member && planner_.available(*member)) held[*member] += part.size();
        });
        if (held[usual_] >= region.size()) return usual_;
        for (const auto& [member, bytes] : held)
            if (bytes >= region.size()) return member;
        return std::nullopt;
    }

    // Empty unless the members have all of the range between them, in a few long runs.
    Runs owners_of(RootId root, Range range) const {
        std::vector<Run> copies;
        planner_.visit_copies(root, range, [&](const Block& part, std::optional<DeviceId> member) {
            if (member && part.rows == 1 && planner_.available(*member)) copies.push_back({part.extent(), *member});
        });
        std::ranges::sort(copies, {}, [](const Run& run) { return std::pair(run.bytes.begin, run.member); });
        Runs runs;
        uint64_t end = range.begin;
        for (const auto& [bytes, member] : copies) {
            if (bytes.begin > end) return {};
            if (bytes.end <= end) continue;
            if (runs.empty() || runs.back().member != member) runs.push_back({{end, end}, member});
            end = runs.back().bytes.end = bytes.end;
        }
        return end == range.end && runs.size() <= most_runs_for_each * members_.all().size() ? runs : Runs();
    }

    Runs blocks_of(RootId root, Range range) const {
        const RootShape& shape = shape_of(root);
        if (shape.blocks == 0 || (shape.size < least_dealt && !planner_.storage().crowded(usual_)))
            return {{range, usual_}};
        const std::vector<DeviceId> takers = members_.takers(planner_);
        Runs runs;
        for (size_t i = 0; i < takers.size(); ++i)
            if (const Range part = intersection(range, shape.block(i, takers.size())); !part.empty())
                runs.push_back({part, takers[i]});
        return runs;
    }

    // They cover the box's extent, in ascending order.
    Runs runs_of(const RootBox& bytes) const {
        const auto& [root, box] = bytes;
        if (const std::optional<DeviceId> holder = holder_of(root, box)) return {{box.extent(), *holder}};
        const Runs owners = shape_of(root).image ? Runs() : owners_of(root, box.extent());
        return owners.empty() ? blocks_of(root, box.extent()) : owners;
    }

    // `other` is the box that the leading one is paired with.
    void for_each_part(const RootBox& leading, const Box& other, uint64_t unit, const auto& visit) const {
        const Runs runs = runs_of(leading);
        const Box& box = leading.box;
        if (runs.size() == 1 || other.rows != box.rows || other.slices != box.slices)
            return visit(runs.front().member, box, other);
        const Layers layers(box, unit);
        for (const Run& run : runs)
            if (const Range part{layers.before(run.bytes.begin), layers.before(run.bytes.end)}; !part.empty())
                visit(run.member, layers.part_of(box, part), layers.part_of(other, part));
    }

    void deal_write(const task::Write& write) {
        for_each_part(write.to, write.from, 1, [&](DeviceId member, const Box& to, const Box& from) {
            add(member, task::Write{from, {write.to.root, to}});
        });
    }

    void deal_copy(const task::Copy& copy) {
        if (shape_of(copy.to.root).image || shape_of(copy.from.root).image)
            return add(holder_of(copy.from.root, copy.from.box).value_or(usual_), copy);
        // A copy into a large buffer of what one member has, such as a halo, must not take those bytes from their
        // owner.
        const bool stays =
            copy.to.box.size() < shape_of(copy.to.root).size / 2 || holder_of(copy.from.root, copy.from.box);
        const RootBox& leading = stays ? copy.to : copy.from;
        for_each_part(
            leading, (stays ? copy.from : copy.to).box, 1, [&](DeviceId member, const Box& own, const Box& other) {
                add(member, task::Copy{{copy.from.root, stays ? other : own}, {copy.to.root, stays ? own : other}});
            });
    }

    void deal_fill(const task::Fill& fill) {
        const Box box = Box::of(fill.range);
        for_each_part({fill.root, box}, box, fill.pattern.size(), [&](DeviceId member, const Box& part, const Box&) {
            add(member, task::Fill{fill.root, part.extent(), fill.pattern});
        });
    }

    // Pins go by blocks, so that an unpin finds them.
    void deal_place(const task::Place& place) {
        if (place.devices.empty() || place.range.empty()) return add(usual_, place);
        const bool by_blocks = place.pin || place.unpin;
        for (const auto& [bytes, member] :
             by_blocks ? blocks_of(place.root, place.range) : runs_of({place.root, Box::of(place.range)})) {
            task::Place part = place;
            part.range = bytes;
            part.devices = {member};
            add(member, std::move(part));
        }
    }

    void deal_evict(const task::Evict& evict) {
        for (const DeviceId member : members_.all())
            if (member == usual_ || planner_.available(member)) add(member, evict);
    }

    Members& members_;
    const Planner& planner_;
    DeviceId usual_;
    std::vector<Task>& dealt_;
};

}  // namespace

std::vector<Task> Dealing::lower(Workspace& workspace) {
    if (inner_) tasks_ = inner_->lower(workspace);
    std::vector<Task> dealt;
    Dealer dealer(members_, workspace.planner(), dealt);
    for (Task& task : std::exchange(tasks_, {})) dealer.deal(std::move(task));
    if (dealt.size() == 1) members_.use(dealt.front().device);
    return dealt;
}

}  // namespace flotilla::one_device
