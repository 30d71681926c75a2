#include "analysis/summary/touches.hpp"

#include <numeric>
#include <tuple>

namespace flotilla::analysis {

namespace {

// Past these, what may be touched is rounded outwards and what must be is forgotten.
constexpr Wide most_written_copies = 256;
constexpr Wide most_read_copies = 32;
constexpr uint64_t most_written_blocks = 16384;
constexpr uint64_t most_read_blocks = 1024;

// The bytes of an access over a box of points: a run, repeated in ways that nest, and copies of all that.
struct Lattice {
    Wide width;
    Wide most_copies;
    Few<Repeat, 4> nested;  // innermost first; each pitch is at least the extent of what it repeats
    Few<Repeat, 4> copies;
    Wide copy_count = 1;
    bool exact = true;
    bool repeated = false;  // several points touch one byte

    Wide extent() const {
        Wide total = width;
        for (const Repeat& repeat : nested) total += repeat.pitch * (repeat.count - 1);
        return total;
    }

    bool copy(Repeat repeat) {
        if (copy_count * repeat.count > most_copies) return false;
        copy_count *= repeat.count;
        copies.push_back(repeat);
        return true;
    }

    void fill_innermost_gaps() {
        width += nested.front().pitch * (nested.front().count - 1);
        nested.erase(nested.begin());
        exact = false;
    }

    // Pitches must come in ascending order.
    void add(Repeat repeat) {
        if (nested.empty() && repeat.pitch <= width) {
            repeated |= repeat.pitch < width;
            width += repeat.pitch * (repeat.count - 1);
            return;
        }
        if (nested.empty()) return nested.push_back(repeat);
        Repeat& last = nested.back();
        const Wide steps = floor_divide(repeat.pitch, last.pitch);
        if (steps * last.pitch == repeat.pitch && steps <= last.count) {
            repeated |= steps < last.count;
            last.count += steps * (repeat.count - 1);
        } else if (repeat.pitch >= extent()) {
            nested.push_back(repeat);
        } else if (last.count < repeat.count && copy(last)) {
            nested.pop_back();
            add(repeat);
        } else if (!copy(repeat)) {
            while (!nested.empty()) fill_innermost_gaps();
            add(repeat);
        }
    }

    // Leaves rows and slices at most.
    void flatten() {
        while (nested.size() > 2) {
            const auto fewest = std::min_element(nested.begin(), nested.end(),
                                                 [](const Repeat& a, const Repeat& b) { return a.count < b.count; });
            if (copy(*fewest)) nested.erase(fewest);
            else fill_innermost_gaps();
        }
    }
};

bool is_range(const Box& box) { return box.rows == 1 && box.slices == 1; }

// Makes `box` the union of both, if that is plainly a box.
bool absorb(Box& box, const Box& other) {
    const Range ours = box.extent();
    const Range theirs = other.extent();
    if (is_range(box) && ours.contains(theirs)) return true;
    if (box.rows != other.rows || box.row_pitch != other.row_pitch || box.slices != other.slices ||
        box.slice_pitch != other.slice_pitch)
        return false;
    const Range row = hull(Range::sized(box.offset, box.width), Range::sized(other.offset, other.width));
    if (row.size() > box.width + other.width) return false;
    box.offset = row.begin;
    box.width = row.size();
    return true;
}

// Regions pay for each slice, and for each row where pitches have no small common multiple.
class Expense {
public:
    bool afford(const Box& box, uint64_t most_blocks) {
        uint64_t blocks = box.slices;
        bool seen = box.rows == 1;
        for (auto& [pitch, rows] : pitches_) {
            if (box.rows == 1) break;
            seen |= pitch == box.row_pitch;
            const uint64_t period = std::max(pitch, box.row_pitch) / std::gcd(pitch, box.row_pitch);
            blocks = std::max(blocks, box.slices * std::min(period, std::max(rows, box.rows)));
        }
        if (blocks > most_blocks || spent_ + blocks > most_blocks) return false;
        spent_ += blocks;
        if (!seen) pitches_.emplace_back(box.row_pitch, box.rows);
        return true;
    }

private:
    Few<std::pair<uint64_t, uint64_t>, 4> pitches_;
    uint64_t spent_ = 0;
};

// A region in the making.
class Union {
public:
    void add(const Box& box) {
        if (is_range(box)) return ranges_.push_back(box.extent());
        const Region region = box;
        blocks_.insert(blocks_.end(), region.blocks().begin(), region.blocks().end());
        ++boxes_;
    }

    Region region() {
        std::sort(ranges_.begin(), ranges_.end(), [](Range a, Range b) { return a.begin < b.begin; });
        const bool apart = boxes_ == 0 || (boxes_ == 1 && ranges_.empty());
        for (size_t i = 0; i < ranges_.size();) {
            Range run = ranges_[i];
            for (++i; i < ranges_.size() && ranges_[i].begin <= run.end; ++i) run = hull(run, ranges_[i]);
            blocks_.push_back(Block::of(run));
        }
        if (!apart) return Region::union_of({blocks_.data(), blocks_.size()});
        Region all;
        for (const Block& block : blocks_) all.append(block);
        return all;
    }

private:
    Few<Range, 8> ranges_;
    Few<Block, 4> blocks_;
    size_t boxes_ = 0;
};

// Narrow gaps in what is read cost more to keep than to fetch.
Box without_narrow_gaps(Box box) {
    const auto narrow = [](uint64_t used, uint64_t pitch) { return used >= pitch - pitch / 16; };
    if (box.rows > 1 && narrow(box.width, box.row_pitch))
        box = {box.offset, (box.rows - 1) * box.row_pitch + box.width, box.slices, box.slice_pitch};
    if (box.slices > 1 && box.slice_pitch % box.row_pitch == 0 && narrow(box.rows * box.row_pitch, box.slice_pitch))
        box = {box.offset, box.width, (box.slices - 1) * (box.slice_pitch / box.row_pitch) + box.rows, box.row_pitch};
    if (box.slices == 1 && (box.rows == 1 || narrow(box.width, box.row_pitch))) return Box::of(box.extent());
    return box;
}

}  // namespace

void Touches::add_anywhere(const Access& access) {
    const uint64_t size = launch_.arguments[access.argument].size;
    if (size > 0 && !detail_.only_certain)
        keep({&access, Box::of({0, size}), false, Suspicion::unbounded, grid_of(access, Form::unknown(), {})});
}

std::optional<Grid> Touches::grid_of(const Access& access, const Form& offset, Repeat runs) const {
    const Stored& stored = access.stored;
    if (access.effect != Effect::write || stored.size == 0) return std::nullopt;
    if (stored.size == none) return Grid();
    uint64_t period = stored.period;
    Wide phase = stored.phase;
    // The launch may show more than the types do, as with a row's pitch in bytes.
    if (period % stored.size != 0 && offset.known()) {
        period = std::gcd<uint64_t>(access.size > stored.size ? stored.size : 0,
                                    runs.count > 1 ? static_cast<uint64_t>(runs.pitch) : 0);
        for (size_t term = 0; term < offset.size(); ++term)
            period = std::gcd(period, static_cast<uint64_t>(std::abs(offset.factor(term))));
        phase = offset.constant();
    }
    if (period % stored.size == 0) period = stored.size;
    if (period < stored.size) return Grid();
    return Grid{stored.size, period,
                static_cast<uint64_t>(floor_remainder(phase + launch_.arguments[access.argument].start, period))};
}

void Touches::add(const Access& access, const Domain& domain, const Form& offset, Repeat runs, bool certain) {
    if (!offset.known()) return add_anywhere(access);
    const Wide size = launch_.arguments[access.argument].size;
    const Wide reach = runs.pitch * (runs.count - 1) + access.size;
    const Wide origin = launch_.arguments[access.argument].start;
    const Interval starts = domain.range(offset);
    const Interval bytes{origin + starts.least, origin + starts.most + reach - 1};
    const Interval within{std::max<Wide>(bytes.least, 0), std::min(bytes.most, size - 1)};
    if (within.count() <= 0) return;

    Wide first = origin + offset.constant();
    Few<Repeat, Form::most_terms + 1> repeats;
    if (runs.count > 1) repeats.push_back(runs);
    for (size_t term = 0; term < offset.size(); ++term) {
        const Interval values = domain.bounds(offset.variable(term));
        first += offset.factor(term) * (offset.factor(term) > 0 ? values.least : values.most);
        repeats.push_back({magnitude(offset.factor(term)), values.count()});
    }
    std::sort(repeats.begin(), repeats.end(), [](const Repeat& a, const Repeat& b) { return a.pitch < b.pitch; });
    Lattice lattice{access.size, access.effect == Effect::read ? most_read_copies : most_written_copies};
    for (const Repeat& repeat : repeats) lattice.add(repeat);
    lattice.flatten();

    const bool opaque = domain.is_opaque(offset);
    const bool exact = lattice.exact && domain.exact() && !opaque;
    if (detail_.only_certain && !(certain && exact)) return;
    Touch touch{&access,
                {},
                certain && exact && access.certain && access.effect == Effect::write,
                Suspicion::slight,
                grid_of(access, offset, runs)};
    if (opaque && bytes.count() >= size) touch.suspicion = Suspicion::unbounded;
    else if (opaque || lattice.repeated || offset.size() == 0) touch.suspicion = Suspicion::repeated;
    else if (!exact) touch.suspicion = Suspicion::inexact;

    for (Wide copy = 0; copy < lattice.copy_count; ++copy) {
        Wide start = first;
        Wide rest = copy;
        for (const Repeat& repeat : lattice.copies) {
            start += repeat.pitch * floor_remainder(rest, repeat.count);
            rest = floor_divide(rest, repeat.count);
        }
        add_clipped(touch, start, lattice.width, {lattice.nested.data(), lattice.nested.size()}, within);
    }
}

void Touches::add_clipped(Touch touch, Wide offset, Wide width, std::span<const Repeat> repeats, Interval within) {
    const auto narrow = [](Wide value) { return static_cast<uint64_t>(value); };
    if (repeats.empty()) {
        const Interval run{std::max(offset, within.least), std::min(offset + width - 1, within.most)};
        touch.box = {narrow(run.least), narrow(run.count())};
        if (run.count() > 0) keep(touch);
        return;
    }
    // All but the first and the last of the outermost repeats are wholly within, or wholly without.
    const auto [pitch, count] = repeats.back();
    const auto inner = repeats.first(repeats.size() - 1);
    const Wide extent = inner.empty() ? width : width + inner[0].pitch * (inner[0].count - 1);
    const Wide first = std::clamp<Wide>(ceil_divide(within.least - offset, pitch), 0, count);
    const Wide end = std::clamp<Wide>(floor_divide(within.most + 1 - extent - offset, pitch) + 1, first, count);
    if (first > 0) add_clipped(touch, offset + (first - 1) * pitch, width, inner, within);
    if (end < count) add_clipped(touch, offset + end * pitch, width, inner, within);
    if (end == first) return;
    if (end == first + 1) return add_clipped(touch, offset + first * pitch, width, inner, within);
    touch.box = {narrow(offset + first * pitch), narrow(width), narrow(end - first), narrow(pitch)};
    if (!inner.empty()) {
        touch.box.slices = std::exchange(touch.box.rows, narrow(inner[0].count));
        touch.box.slice_pitch = std::exchange(touch.box.row_pitch, narrow(inner[0].pitch));
    }
    keep(touch);
}

void Touches::keep(Touch touch) {
    constexpr size_t remembered = 12;
    const Access& access = *touch.access;
    Box& box = touch.box;
    if (access.effect == Effect::read) box = without_narrow_gaps(box);
    if (const uint64_t bit = access.argument < 64 ? uint64_t{1} << access.argument : 0;
        (detail_.rounded & bit) != 0 && access.effect <= Effect::write && !is_range(box)) {
        box = Box::of(box.extent());
        touch.certain = false;
        rounded_ |= bit;
    }
    for (size_t back = 1; back <= std::min(touches_.size(), remembered); ++back) {
        Touch& earlier = touches_[touches_.size() - back];
        if (earlier.access->argument != access.argument || earlier.access->effect != access.effect) continue;
        if (access.effect > Effect::write && earlier.access->size != access.size) continue;
        if (earlier.certain != touch.certain || earlier.grid != touch.grid || !absorb(earlier.box, box)) continue;
        if (touch.suspicion > earlier.suspicion)
            earlier = {&access, earlier.box, touch.certain, touch.suspicion, touch.grid};
        return;
    }
    touches_.push_back({&access, box, touch.certain, touch.suspicion, touch.grid});
}

std::vector<ArgumentFootprint> Touches::footprints() {
    // Writes come first, since their precision matters most.
    const auto order = [](const Touch& touch) {
        const Access& access = *touch.access;
        return std::tuple(access.argument, access.effect == Effect::read, access.effect, access.size, access.place);
    };
    std::sort(touches_.begin(), touches_.end(), [&](const Touch& a, const Touch& b) { return order(a) < order(b); });
    std::vector<ArgumentFootprint> all(kernel_.arguments.size());
    for (size_t begin = 0, end = 0; begin < touches_.size(); begin = end) {
        const uint32_t argument = touches_[begin].access->argument;
        while (end < touches_.size() && touches_[end].access->argument == argument) ++end;
        all[argument] = footprint({touches_.data() + begin, end - begin});
        all[argument].rounded = argument < 64 && (rounded_ >> argument & 1) != 0;
    }
    return all;
}

Few<Stores, 1> Touches::stores_of(std::span<const Touch> touches, const Region& written) {
    Few<Stores, 1> all;
    for (const Touch& touch : touches)
        if (touch.grid && std::ranges::count(all, *touch.grid, &Stores::grid) == 0)
            all.push_back({*touch.grid, written});
    if (all.size() == 1) return all;
    for (Stores& some : all) {
        Union bytes;
        for (const Touch& touch : touches)
            if (touch.grid == some.grid) bytes.add(touch.box);
        some.bytes = bytes.region();
    }
    return all;
}

ArgumentFootprint Touches::footprint(std::span<Touch> touches) const {
    ArgumentFootprint result;
    Expense expense;
    Union reads;
    Union writes;
    Union certain_writes;
    Union updates;
    bool all_certain = true;
    const Touch* suspect = nullptr;
    for (size_t i = 0; i < touches.size(); ++i) {
        Touch& touch = touches[i];
        const Access& access = *touch.access;
        if (!expense.afford(touch.box, access.effect == Effect::read ? most_read_blocks : most_written_blocks)) {
            touch.box = Box::of(touch.box.extent());
            touch.certain = false;
            touch.suspicion = std::max(touch.suspicion, Suspicion::repeated);
        }
        if (access.effect == Effect::read) {
            reads.add(touch.box);
            if (touch.suspicion == Suspicion::unbounded) result.unbounded_read = &kernel_.places[access.place];
        } else if (access.effect == Effect::write) {
            writes.add(touch.box);
            all_certain &= touch.certain;
            if (!suspect || touch.suspicion > suspect->suspicion) suspect = &touch;
        } else {
            updates.add(touch.box);
            const Access* next = i + 1 < touches.size() ? touches[i + 1].access : nullptr;
            if (next && next->effect == access.effect && next->size == access.size) continue;
            result.atomics.push_back(
                {access.effect, access.size, std::exchange(updates, {}).region(), &kernel_.places[access.place]});
        }
    }
    result.may_read = reads.region();
    if (!suspect) return result;
    result.may_write = writes.region();
    result.stores = stores_of(touches, result.may_write);
    for (const Touch& touch : touches)
        if (touch.certain && !all_certain) certain_writes.add(touch.box);
    result.must_write = all_certain ? result.may_write : certain_writes.region();
    result.unbounded_write = suspect->suspicion == Suspicion::unbounded;
    result.write = &kernel_.places[suspect->access->place];
    return result;
}

}  // namespace flotilla::analysis
