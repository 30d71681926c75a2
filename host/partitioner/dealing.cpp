#include "host/partitioner/dealing.hpp"

#include "host/partitioner/distribution.hpp"
#include "host/planner/planner.hpp"
#include "runtime/base/overloaded.hpp"

namespace flotilla::partition {
namespace {

// A run is a task of its own. Beyond a few for each member, shorter ones would cost more than moving their bytes does.
constexpr size_t few_runs = 4;
constexpr uint64_t least_run = 4_KiB;

struct Part {
    Range bytes;
    DeviceId member{};
};
using Parts = Few<Part, 1>;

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

Range even_block(const RootShape& shape, uint64_t index, uint64_t count) {
    if (!shape.image) return shape.block(index, count);
    const uint64_t unit = shape.image->row_pitch() < shape.size ? shape.image->row_pitch() : shape.image->pixel_size;
    return {shape.size / unit * index / count * unit, shape.size / unit * (index + 1) / count * unit};
}

// With the rows and slices of `like`, if its own bytes are all in one run.
Box shaped_like(const Box& box, const Box& like) {
    if (!box.contiguous()) return box;
    return {box.offset, like.width, like.rows, like.width, like.slices, like.width * like.rows};
}

class Dealer {
public:
    Dealer(const Members& members, const Situation& situation, bool spreads, std::vector<Task>& dealt)
        : members_(members),
          planner_(situation.planner),
          spreads_(spreads),
          usual_(members[situation.usual_member(members)].device),
          dealt_(dealt) {}

    void deal(Task&& task) {
        std::visit(Overloaded{
                       [&](task::Write& write) { deal_write(write); },
                       [&](task::Copy& copy) { deal_copy(copy); },
                       [&](task::Fill& fill) { deal_fill(fill); },
                       [&](task::Place& place) { deal_place(place); },
                       [&](task::Evict& evict) { deal_evict(evict); },
                       [&](task::Read& read) { add(holder_of(read.from.root, read.from.box).value_or(usual_), read); },
                       [&](task::FillImage& fill) { deal_fill(fill); },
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
        const Region region(box);
        std::map<DeviceId, uint64_t> held;
        for (const Holding& holding : distribution_of(planner_, members_, root, region))
            held[members_[holding.member].device] += holding.bytes.size();
        // One that has gathered what lies with others too has not taken it from them.
        uint64_t others = 0;
        for (const auto& [member, bytes] : held) others += bytes < region.size() ? bytes : 0;
        if (region.size() >= least_dealt && 2 * others >= region.size()) return std::nullopt;
        if (held[usual_] >= region.size()) return usual_;
        for (const auto& [member, bytes] : held)
            if (bytes >= region.size()) return member;
        return std::nullopt;
    }

    // Each byte of the range once, or nothing unless the members have most of it between them.
    Distribution owners_of(RootId root, Range range) const {
        std::vector<std::vector<Block>> copies(members_.size());
        for (const Holding& holding : distribution_of(planner_, members_, root, range))
            copies[holding.member].push_back(holding.bytes);
        std::vector<std::pair<uint32_t, Region>> held;
        for (uint32_t member = 0; member < copies.size(); ++member)
            if (!copies[member].empty()) held.emplace_back(member, Region::union_of(copies[member]));
        std::stable_partition(held.begin(), held.end(),
                              [&](const auto& some) { return some.second.size() < range.size(); });
        Distribution owners;
        Region left = range;
        for (const auto& [member, bytes] : held) {
            const Region own = bytes & left;
            for (const Block& block : own.blocks()) owners.push_back({member, block});
            left = left - own;
        }
        if (owners.empty() || left.size() > range.size() / 4) return {};
        for (const Block& block : left.blocks()) owners.push_back({owners.front().member, block});
        return owners;
    }

    // Empty if the runs are too many.
    Parts runs_of(const Distribution& owners, Range range) const {
        uint64_t rows = 0;
        for (const Holding& holding : owners) rows += holding.bytes.rows;
        if (rows > std::max(few_runs * members_.size(), range.size() / least_run)) return {};
        Parts runs;
        for (const auto& [member, block] : owners)
            for (uint64_t row = 0; row < block.rows; ++row) runs.push_back({block.row(row), members_[member].device});
        std::ranges::sort(runs, {}, [](const Part& run) { return run.bytes.begin; });
        return runs;
    }

    Parts blocks_of(RootId root, Range range) const {
        const RootShape& shape = shape_of(root);
        const bool crowded = planner_.storage().crowded(usual_);
        // Each member that has a part of an image has room for all of it.
        const bool pays = spreads_ && shape.size >= least_dealt;
        if (shape.image ? crowded || !pays : shape.blocks == 0 || (!crowded && !pays)) return {{range, usual_}};
        std::vector<DeviceId> takers;
        for (const Member& member : members_)
            if (planner_.available(member.device) && (crowded || member.adds_speed)) takers.push_back(member.device);
        if (takers.empty()) return {{range, usual_}};
        Parts runs;
        for (size_t i = 0; i < takers.size(); ++i)
            if (const Range part = intersection(range, even_block(shape, i, takers.size())); !part.empty())
                runs.push_back({part, takers[i]});
        return runs;
    }

    // Visits each member with its part of `leading`, and with the part of `other` that is paired with that. With
    // `in_rows`, a part may be many rows of a range, as one member has of a structure of arrays.
    void for_each_part(const RootBox& leading, const Box& other, uint64_t unit, bool in_rows, const auto& visit) const {
        const auto& [root, box] = leading;
        if (const std::optional<DeviceId> holder = holder_of(root, box)) return visit(*holder, box, other);
        const Distribution owners = owners_of(root, box.extent());
        if (in_rows && !owners.empty() && box.contiguous() && other.contiguous() &&
            owners.size() <= std::max(few_runs * members_.size(), box.size() / least_run)) {
            for (const auto& [member, block] : owners)
                visit(members_[member].device, Box{block.offset, block.width, block.rows, block.pitch},
                      Box{block.offset - box.offset + other.offset, block.width, block.rows, block.pitch});
            return;
        }
        Parts runs = runs_of(owners, box.extent());
        if (runs.empty()) runs = blocks_of(root, box.extent());
        if (runs.size() == 1 || other.rows != box.rows || other.slices != box.slices)
            return visit(runs.front().member, box, other);
        const Layers layers(box, unit);
        for (const Part& run : runs)
            if (const Range part{layers.before(run.bytes.begin), layers.before(run.bytes.end)}; !part.empty())
                visit(run.member, layers.part_of(box, part), layers.part_of(other, part));
    }

    void deal_write(const task::Write& write) {
        for_each_part(write.to, write.from, 1, true, [&](DeviceId member, const Box& to, const Box& from) {
            add(member, task::Write{from, {write.to.root, to}});
        });
    }

    void deal_copy(const task::Copy& copy) {
        if (shape_of(copy.to.root).image || shape_of(copy.from.root).image) return deal_pixels(copy);
        // A copy into a large buffer of what one member has, such as a halo, must not take those bytes from their
        // owner. A field of a structure of arrays lies as the others do.
        const bool stays = holder_of(copy.from.root, copy.from.box) ||
                           (copy.to.box.size() < shape_of(copy.to.root).size / 2 && copy.to.box.size() < least_dealt);
        const RootBox& leading = stays ? copy.to : copy.from;
        for_each_part(
            leading, (stays ? copy.from : copy.to).box, 1, true,
            [&](DeviceId member, const Box& own, const Box& other) {
                add(member, task::Copy{{copy.from.root, stays ? other : own}, {copy.to.root, stays ? own : other}});
            });
    }

    // Each row is copied where it lies.
    void deal_pixels(const task::Copy& copy) {
        const bool from_image = shape_of(copy.from.root).image.has_value();
        const uint64_t pixel_size = shape_of(from_image ? copy.from.root : copy.to.root).image->pixel_size;
        const Box from = from_image ? copy.from.box : shaped_like(copy.from.box, copy.to.box);
        const Box to = shape_of(copy.to.root).image ? copy.to.box : shaped_like(copy.to.box, from);
        for_each_part({copy.from.root, from}, to, pixel_size, false,
                      [&](DeviceId member, const Box& source, const Box& target) {
                          add(member, task::Copy{{copy.from.root, source}, {copy.to.root, target}});
                      });
    }

    void deal_fill(const task::FillImage& fill) {
        const ImageShape& image = fill.image;
        for_each_part(fill.to, fill.to.box, image.pixel_size, false, [&](DeviceId member, const Box& box, const Box&) {
            const uint64_t first = box.offset - fill.view.begin;
            task::FillImage part = fill;
            part.to.box = box;
            part.origin = {first % image.row_pitch() / image.pixel_size,
                           first % image.slice_pitch() / image.row_pitch(), first / image.slice_pitch()};
            part.extent = {box.width / image.pixel_size, box.rows, box.slices};
            add(member, std::move(part));
        });
    }

    void deal_fill(const task::Fill& fill) {
        const Box box = Box::of(fill.range);
        for_each_part({fill.root, box}, box, fill.pattern.size(), false,
                      [&](DeviceId member, const Box& part, const Box&) {
                          add(member, task::Fill{fill.root, part.extent(), fill.pattern});
                      });
    }

    // Pins go by blocks, so that an unpin finds them.
    void deal_place(const task::Place& place) {
        if (place.devices.empty() || place.range.empty()) return add(usual_, place);
        const auto add_part = [&](DeviceId member, Range bytes) {
            task::Place part = place;
            part.range = bytes;
            part.devices = {member};
            add(member, std::move(part));
        };
        if (place.pin || place.unpin) {
            for (const auto& [bytes, member] : blocks_of(place.root, place.range)) add_part(member, bytes);
            return;
        }
        const Box box = Box::of(place.range);
        for_each_part({place.root, box}, box, 1, false,
                      [&](DeviceId member, const Box& part, const Box&) { add_part(member, part.extent()); });
    }

    void deal_evict(const task::Evict& evict) {
        for (const Member& member : members_)
            if (member.device == usual_ || planner_.available(member.device)) add(member.device, evict);
    }

    const Members& members_;
    const Planner& planner_;
    const bool spreads_;
    const DeviceId usual_;
    std::vector<Task>& dealt_;
};

}  // namespace

std::vector<Task> deal(std::vector<Task>&& tasks, const Members& members, const Situation& situation, bool spreads) {
    std::vector<Task> dealt;
    Dealer dealer(members, situation, spreads, dealt);
    for (Task& task : tasks) dealer.deal(std::move(task));
    return dealt;
}

Transfer transfer_of(const Action& action) {
    const auto into = [](const RootBox& to) { return Transfer{to.box.size(), to.root, to.box.extent()}; };
    return std::visit(Overloaded{
                          [&](const task::Write& write) { return into(write.to); },
                          [&](const task::Fill& fill) {
                              return into({fill.root, Box::of(fill.range)});
                          },
                          [&](const task::Copy& copy) {
                              Transfer transfer = into(copy.to);
                              if (copy.from.box.extent() == copy.to.box.extent()) transfer.source = copy.from.root;
                              return transfer;
                          },
                          [](const task::Read& read) { return Transfer{read.from.box.size()}; },
                          [](const task::Map& map) { return Transfer{map.region.box.size()}; },
                          [](const auto&) { return Transfer(); },
                      },
                      action);
}

}  // namespace flotilla::partition
