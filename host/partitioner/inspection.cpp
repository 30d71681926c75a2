#include "host/partitioner/inspection.hpp"

#include <numeric>

#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

constexpr uint64_t most_blocks = 8192;
// An index array's bytes are not worth a pass to save.
constexpr uint64_t small_window = 64_KiB;
constexpr uint64_t most_window_intervals = 1024;
// A chain of indices that is longer may go on through all of its array.
constexpr uint32_t most_widenings = 5;
constexpr uint64_t largest_map = 2_MiB;
constexpr uint64_t largest_maps = 32_MiB;
// A step names each range that it moves, in so many bytes.
constexpr uint64_t cost_of_a_range = sizeof(Block);
constexpr uint64_t widest_closed_gap = 4_KiB;
constexpr uint64_t least_mapped_excess = 1_KiB;  // for each piece
constexpr uint64_t gpu_lanes = 64;

uint64_t count_positive(const Weights& weights) {
    return static_cast<uint64_t>(std::ranges::count_if(weights, [](double weight) { return weight > 0; }));
}

// Each member has as many, so that equal shares end where blocks do.
analysis::Blocks blocks_for(const Shape& shape, uint32_t axis, uint64_t members, uint64_t for_each) {
    const uint64_t layers = shape.layers()[axis];
    return {axis, layers, std::min(layers, members * std::clamp<uint64_t>(most_blocks / members, 1, for_each))};
}

template <class Plain>
void add_to_table(Bytes& table, const Plain& entry) {
    const ByteView bytes = std::as_bytes(std::span(&entry, 1));
    table.insert(table.end(), bytes.begin(), bytes.end());
}

Ranges ranges_of(const Region& region) {
    std::vector<Range> rows;
    for (const Block& block : region.blocks())
        for (uint64_t row = 0; row < block.rows; ++row) rows.push_back(block.row(row));
    return joined(std::move(rows));
}

// Its rows, if they are few and far apart, as the fields of a structure of arrays are.
Ranges window_on(const Region& readable) {
    uint64_t count = 0;
    for (const Block& block : readable.blocks()) count += block.rows;
    if (count > most_window_intervals || 2 * readable.size() > readable.hull().size()) return {readable.hull()};
    return ranges_of(readable);
}

// `origin` is where the argument's buffer starts in the root.
void add_intervals(const Binding& window, uint64_t origin, std::vector<analysis::inspection::Interval>& intervals) {
    uint64_t packed = 0;
    for (const Range bytes : ranges_of(window.accesses.may_read)) {
        const uint64_t at = window.stretches.empty() ? bytes.begin - window.view.begin : packed;
        intervals.push_back({{bytes.begin - origin, bytes.end - origin}, bytes.begin - origin - at});
        packed += bytes.size();
    }
}

uint64_t words_of_map(const analysis::inspection::Target& target) { return round_up(target.grains.size(), 32) / 32; }

// What the runs' ranges add up to, and how much of that is counted more than once.
std::pair<uint64_t, uint64_t> sum_and_excess(const AccessPattern& found, const AccessPattern::Use& use,
                                             uint64_t for_each_range) {
    uint64_t sum = 0;
    uint64_t ranges = 0;
    for (const Range run : found.runs) {
        const Ranges bytes = found.bytes(use, run);
        sum += size_of(bytes);
        ranges += use.maps.empty() ? 1 : bytes.size();
    }
    return {sum + for_each_range * ranges, sum - size_of(found.bytes(use, {0, found.blocks.count}))};
}

// Fewer ranges are quicker to plan, which is worth a quarter more of a halo's bytes.
void close_cheap_gaps(const AccessPattern& found, AccessPattern::Use& reads) {
    const auto [sum, excess] = sum_and_excess(found, reads, 0);
    for (uint64_t gap = 2 * cost_of_a_range; gap <= widest_closed_gap; gap *= 2) {
        AccessPattern::Use closed = reads;
        for (Ranges& map : closed.maps) map = without_gaps_below(map, gap);
        if (closed == reads) continue;
        if (sum_and_excess(found, closed, 0).first > sum + excess / 4) return;
        reads = std::move(closed);
    }
}

}  // namespace

Cut first_cut(uint32_t axis, uint64_t layers, const Weights& weights) {
    return Cut::blocks(axis, apportion(layers, weights), count_positive(weights) == 1 ? 2 : 1);
}

analysis::Launch with_all_values(const task::Launch& launch, std::vector<analysis::LaunchArgument>& arguments) {
    const KernelCall& call = launch.call;
    arguments.assign(call.arguments.size(), {});
    for (size_t i = 0; i < arguments.size(); ++i)
        if (const auto* value = std::get_if<arg::Value>(&call.arguments[i])) arguments[i].value = value->view();
    for (const Binding& binding : launch.bindings)
        arguments[binding.argument] = {
            {}, binding.view.size(), std::get<arg::Memory>(call.arguments[binding.argument]).start};
    return {call.dimensions, call.offset, call.global, call.local, arguments};
}

const Binding* binding_of(const std::vector<Binding>& bindings, uint32_t argument) {
    const auto found = std::ranges::find(bindings, argument, &Binding::argument);
    return found == bindings.end() ? nullptr : &*found;
}

WatchRef watch_arrays(const analysis::Inspector& inspector, uint64_t arrays, const std::vector<Binding>& bindings,
                      const Planner& planner) {
    auto watch = std::make_shared<Watch>();
    for (size_t array = 0; array < inspector.index_arrays.size(); ++array)
        if (const Binding* binding = binding_of(bindings, inspector.index_arrays[array]);
            binding != nullptr && (arrays >> array & 1) != 0)
            planner.watch(binding->root, binding->view, watch);
    return watch;
}

Inspection::Inspection(std::shared_ptr<const Shape> shape, const Launch& launch, Inquiry inquiry, Weights weights,
                       uint64_t blocks_for_each)
    : shape_(std::move(shape)),
      bindings_(launch.whole.bindings),
      inquiry_(std::move(inquiry)),
      weights_(std::move(weights)),
      thorough_(blocks_for_each >= thorough_blocks),
      blocks_(blocks_for(*shape_, inquiry_.axis, count_positive(weights_), blocks_for_each)),
      runs_(runs_of(first_cut(inquiry_.axis, blocks_.layers, weights_))),
      watch_(std::make_shared<Watch>()) {
    std::vector<analysis::LaunchArgument> arguments;
    inputs_ = analysis::inputs_of(inspector(), with_all_values(launch.whole, arguments));
    for (const analysis::LaunchArgument& given : arguments)
        buffers_.push_back(analysis::inspection::Buffer::of(given.start, given.size));
}

const Binding* Inspection::given_array(size_t array) const {
    return (inquiry_.arrays >> array & 1) != 0 ? binding_of(bindings_, inspector().index_arrays[array]) : nullptr;
}

std::vector<Inspection::Run> Inspection::runs_of(const Cut& cut) const {
    std::vector<Run> runs;
    for (const auto& [member, groups] : cut.pieces)
        if (const Range blocks{nearest_block(blocks_, groups.begin[blocks_.axis]),
                               nearest_block(blocks_, groups.end[blocks_.axis])};
            !blocks.empty())
            runs.push_back({member, blocks});
    std::ranges::sort(runs, {}, [](const Run& run) { return run.blocks.begin; });
    return runs;
}

bool Inspection::differs(const Cut& cut) const {
    return pattern_ && pattern_->has_maps() && cut.axes == 1U << blocks_.axis && !cut.cyclic() &&
           !std::ranges::equal(runs_of(cut), runs_, {}, &Run::blocks, &Run::blocks);
}

void Inspection::restart(const Cut& cut) {
    runs_ = runs_of(cut);
    state_ = State::wants_pass;
    widenings_ = 0;
    keeps_runs_ = true;
    hulls_.reset();
    mapped_ = 0;
}

void Inspection::begin_pass(const Launch& launch) {
    state_ = State::in_pass;
    const Members& members = shape_->kernel().members;
    programs_.assign(members.size(), {});
    for (const Run& run : runs_) {
        const Code::Readiness readiness = launch.code->readiness(run.member, launch.whole.call, {.inspects = true});
        if (readiness.built && readiness.failure.empty()) programs_[run.member] = launch.code->inspector(run.member);
        else state_ = State::failed;
    }
}

// A window starts with what the summary says, unless that is far more than a share, and would have to be fetched.
void Inspection::open_windows(Run& run, const Planner& planner) const {
    const DeviceId device = shape_->kernel().members[run.member].device;
    const Range layers = blocks_.layers_of(run.blocks);
    analysis::Groups groups;
    groups.begin[blocks_.axis] = layers.begin;
    groups.end[blocks_.axis] = layers.end;
    const analysis::Footprint summary = shape_->footprint(run.member, groups);
    for (size_t array = 0; array < inspector().index_arrays.size(); ++array) {
        const Binding* binding = given_array(array);
        const Region readable =
            binding != nullptr ? summary.arguments[static_cast<size_t>(binding - bindings_.data())].may_read : Region();
        const bool at_once =
            !readable.empty() &&
            (readable.size() <= std::min(small_window, planner.storage().device(device).capacity / 16) ||
             readable.size() <= binding->view.size() / 8 * 5 ||
             planner.lies_on(binding->root, readable.hull(), device, false));
        run.windows.push_back(at_once ? window_on(readable) : Ranges());
    }
}

// Each covers the run's hull in the pass before.
void Inspection::place_maps(Run& run, const DeviceShape& device) const {
    run.targets.assign(inspector().probes.size(), {});
    uint64_t words = results().work(run.blocks.size());
    const auto maps = static_cast<uint64_t>(std::max(std::popcount(mapped_), 1));
    const uint64_t most_bits =
        8 * std::max<uint64_t>(std::min({largest_map, largest_maps / runs_.size(), device.capacity / 16}) / maps, 4);
    for (size_t i = 0; i < inquiry_.probes.size(); ++i) {
        const analysis::Inspector::Probe& probe = inspector().probes[inquiry_.probes[i].probe];
        analysis::inspection::Target& target = run.targets[inquiry_.probes[i].probe] = {buffers_[probe.argument]};
        const Ranges bytes = (mapped_ >> i & 1) != 0 ? hulls_->bytes(hulls_->uses[i], run.blocks) : Ranges();
        if (bytes.empty()) continue;
        const Range all{bytes.front().begin, bytes.back().end};
        target.grain = std::max<uint64_t>(probe.grain, std::bit_width((all.size() - 1) / most_bits));
        target.grains = {all.begin >> target.grain, ((all.end - 1) >> target.grain) + 1};
        target.map = std::exchange(words, words + words_of_map(target));
    }
    run.found.assign(words, 0);
}

// For a window that is not empty. Its intervals start where a sub-buffer may, and are packed where memory is short.
Binding Inspection::binding_for(const Run& run, size_t array, const Planner& planner) const {
    const Binding& given = *given_array(array);
    const DeviceId member = shape_->kernel().members[run.member].device;
    const uint64_t unit = std::max(planner.storage().device(member).alignment, uint64_t{8});
    std::vector<Range> intervals;
    for (const Range bytes : run.windows[array])
        intervals.push_back(intersection(given.view, {round_down(bytes.begin, unit), round_up(bytes.end, unit)}));
    intervals = joined(std::move(intervals));
    Binding binding{.argument = static_cast<uint32_t>(2 + array),
                    .root = given.root,
                    .view = {intervals.front().begin, intervals.back().end},
                    .hull = planner.storage().crowded(member)};
    for (const Range bytes : intervals) binding.accesses.may_read.append(bytes);
    if (binding.hull && intervals.size() > 1 && !planner.storage().root(given.root).shape.indivisible() &&
        std::ranges::count(bindings_, given.root, &Binding::root) == 1)
        binding.stretches = std::move(intervals);
    return binding;
}

bool Inspection::fits(const Run& run, const Planner& planner) const {
    const DeviceShape& device = planner.storage().device(shape_->kernel().members[run.member].device);
    uint64_t total = run.found.size() * sizeof run.found[0];
    for (size_t array = 0; array < run.windows.size(); ++array) {
        if (run.windows[array].empty()) continue;
        const Binding binding = binding_for(run, array, planner);
        const uint64_t size = binding.stretches.empty() ? binding.view.size() : size_of(binding.stretches);
        if (size > device.max_allocation) return false;
        total += size;
    }
    return total <= device.capacity;
}

task::Launch Inspection::launch_of(const Run& run, RootId found, const Planner& planner) const {
    const Member& member = shape_->kernel().members[run.member];
    const uint64_t lanes = member.cpu ? 1 : std::min(gpu_lanes, member.largest_group);
    const uint64_t parts =
        round_up(uint64_t{member.units} * (member.cpu ? 1 : 16), run.blocks.size()) / run.blocks.size();
    task::Launch launch{{.program = programs_[run.member],
                         .global = {run.blocks.size() * parts * lanes, 1, 1},
                         .local = {lanes, 1, 1}}};
    const Range all_found{0, run.found.size() * sizeof run.found[0]};
    launch.call.arguments = {arg::Table{}, arg::Memory{}};
    launch.bindings = {{1, found, all_found, Accesses::of(all_found, Access::read_write)}};

    analysis::inspection::Scope scope{{1, 1, 1}, {1, 1, 1}, blocks_, run.blocks.begin, parts};
    uint64_t items = 1;
    for (uint32_t axis = 0; axis < shape_->dimensions(); ++axis) {
        items *= scope.global[axis] = shape_->global()[axis];
        scope.local[axis] = shape_->local()[axis];
    }
    // Enough for long rows, and for many short ones.
    scope.fuel = (uint64_t{1} << 16) + items / (blocks_.count * parts * lanes) * 256;
    std::vector<analysis::inspection::Window> windows(run.windows.size());
    std::vector<analysis::inspection::Interval> intervals;
    for (size_t array = 0; array < windows.size(); ++array) {
        const Binding* given = given_array(array);
        if (given == nullptr) scope.absent |= uint64_t{1} << array;
        else windows[array].buffer = buffers_[given->argument];
        scope.fuel += windows[array].buffer.size / blocks_.count;
        launch.call.arguments.push_back(run.windows[array].empty() ? Argument(arg::Null{}) : Argument(arg::Memory{}));
        if (run.windows[array].empty()) continue;
        windows[array].intervals.begin = intervals.size();
        add_intervals(launch.bindings.emplace_back(binding_for(run, array, planner)), given->view.begin, intervals);
        windows[array].intervals.end = intervals.size();
    }
    Bytes& table = std::get<arg::Table>(launch.call.arguments[0]).bytes;
    add_to_table(table, scope);
    for (const auto& window : windows) add_to_table(table, window);
    for (const auto& target : run.targets) add_to_table(table, target);
    for (const auto& input : inputs_) add_to_table(table, input);
    for (const auto& interval : intervals) add_to_table(table, interval);
    return launch;
}

std::vector<Task> Inspection::tasks(Workspace& workspace) {
    const Planner& planner = workspace.planner();
    std::vector<Task> tasks;
    std::vector<Task> reads;
    task::Split split;
    for (size_t i = 0; i < runs_.size(); ++i) {
        const DeviceId member = shape_->kernel().members[runs_[i].member].device;
        const DeviceShape& device = planner.storage().device(member);
        if (runs_[i].windows.empty()) open_windows(runs_[i], planner);
        place_maps(runs_[i], device);
        // Its halves find their own windows. If one block does not fit, the planner refuses the pass.
        while (!fits(runs_[i], planner) && runs_[i].blocks.size() > 1) {
            const Run whole = std::move(runs_[i]);
            const uint64_t middle = std::midpoint(whole.blocks.begin, whole.blocks.end);
            runs_[i] = {whole.member, {whole.blocks.begin, middle}};
            runs_.insert(runs_.begin() + static_cast<ptrdiff_t>(i) + 1, {whole.member, {middle, whole.blocks.end}});
            open_windows(runs_[i], planner);
            place_maps(runs_[i], device);
            widenings_ = 0;
        }
        Run& run = runs_[i];
        const ByteSpan bytes = std::as_writable_bytes(std::span(run.found));
        const RootBox found{workspace.temporary(bytes.size()), Box::of({0, bytes.size()})};
        tasks.push_back({member, task::Fill{found.root, found.box.extent(), Bytes(sizeof run.found[0])}});
        split.pieces.push_back({member, launch_of(run, found.root, planner)});
        reads.push_back({member, task::Read{found, Box::of(Range::sized(reinterpret_cast<uintptr_t>(bytes.data()),
                                                                        bytes.size()))}});
    }
    tasks.push_back({split.pieces.front().device, std::move(split)});
    std::ranges::move(reads, std::back_inserter(tasks));
    return tasks;
}

void Inspection::planned(const Planner& planner) {
    watch_ = watch_arrays(inspector(), inquiry_.arrays, bindings_, planner);
}

// Gives whether any load had missed.
bool Inspection::widen_windows() {
    bool missed = false;
    for (Run& run : runs_) {
        for (size_t array = 0; array < run.windows.size(); ++array) {
            const Binding* binding = given_array(array);
            if (binding == nullptr) continue;
            const Range bytes =
                buffers_[binding->argument].range_in(&run.found[analysis::inspection::Results::missed(array)]);
            if (bytes.empty()) continue;
            missed = true;
            Ranges& window = run.windows[array];
            window.push_back(widenings_ < most_widenings ? Range::sized(binding->view.begin + bytes.begin, bytes.size())
                                                         : binding->view);
            window = joined(std::move(window));
        }
    }
    widenings_ += missed ? 1 : 0;
    return missed;
}

AccessPattern Inspection::hulls_found() const {
    AccessPattern found{blocks_};
    for (const Inquiry::Wanted& wanted : inquiry_.probes) {
        const analysis::Inspector::Probe& probe = inspector().probes[wanted.probe];
        AccessPattern::Use& use = found.uses.emplace_back(AccessPattern::Use{probe.argument, probe.writes});
        for (const Run& run : runs_)
            for (uint64_t block = 0; block < run.blocks.size(); ++block)
                use.hulls.push_back(buffers_[probe.argument].range_in(&run.found[results().hull(block, wanted.probe)]));
    }
    if (inspector().weighs) found.work_before = {0};
    for (const Run& run : runs_) {
        found.runs.push_back(run.blocks);
        for (uint64_t block = 0; block < run.blocks.size() && inspector().weighs; ++block)
            found.work_before.push_back(found.work_before.back() + std::max(run.found[results().work(block)], 1U));
    }
    return found;
}

uint64_t Inspection::worth_mapping(const AccessPattern& found) const {
    uint64_t wanted = 0;
    for (size_t i = 0; i < found.uses.size(); ++i) {
        const auto [sum, excess] = sum_and_excess(found, found.uses[i], 0);
        const uint64_t tolerated = std::min(sum / 16, thorough_ ? least_mapped_excess * runs_.size() : sum);
        const auto is_lost = [&](const Run& run) {
            return run.found[results().anywhere(inquiry_.probes[i].probe)] != 0;
        };
        if (excess > (found.uses[i].writes ? 0 : tolerated) && !std::ranges::all_of(runs_, is_lost))
            wanted |= uint64_t{1} << i;
    }
    return wanted;
}

// Those that leave the writes apart, or that save more bytes than it takes to name their ranges.
void Inspection::add_maps(AccessPattern& found) const {
    for (size_t i = 0; i < found.uses.size(); ++i) {
        if ((mapped_ >> i & 1) == 0) continue;
        const size_t probe = inquiry_.probes[i].probe;
        AccessPattern::Use mapped = found.uses[i];
        for (const Run& run : runs_) {
            const analysis::inspection::Target& target = run.targets[probe];
            const Ranges hulls = found.bytes(found.uses[i], run.blocks);
            // The index arrays may have changed since the pass that the map was sized by.
            const Range covered{target.grains.begin << target.grain, target.grains.end << target.grain};
            const bool holds = run.found[results().anywhere(probe)] == 0 &&
                               std::ranges::all_of(hulls, [&](Range hull) { return covered.contains(hull); });
            mapped.maps.push_back(holds ? marked_ranges(std::span(run.found).subspan(target.map, words_of_map(target)),
                                                        target.grains.begin, target.grain,
                                                        mapped.writes ? 1 : cost_of_a_range)
                                        : hulls);
        }
        if (!mapped.writes) close_cheap_gaps(found, mapped);
        const auto [sum, excess] = sum_and_excess(found, found.uses[i], cost_of_a_range);
        const auto [mapped_sum, mapped_excess] = sum_and_excess(found, mapped, cost_of_a_range);
        if ((mapped.writes && mapped_excess == 0) || mapped_sum + excess / 4 < sum) found.uses[i] = std::move(mapped);
    }
}

bool Inspection::is_useful(const AccessPattern& found) const {
    for (size_t i = 0; i < found.uses.size(); ++i)
        if (const Inquiry::Wanted& wanted = inquiry_.probes[i];
            sum_and_excess(found, found.uses[i], 0).first + wanted.excess / 4 < wanted.bytes)
            return true;
    return found.by_work(weights_) != weights_;
}

void Inspection::end_pass(bool done) {
    state_ = done ? State::wants_pass : State::failed;
    if (!done || widen_windows()) return;
    AccessPattern found = hulls_found();
    if (!hulls_ && (mapped_ = worth_mapping(found)) != 0) {
        // Maps are sharp only for the cut that they were made for, which will be by the work.
        if (const Weights even = found.by_work(weights_); !keeps_runs_ && even != weights_)
            restart(first_cut(inquiry_.axis, blocks_.layers, even));
        else hulls_ = std::move(found);
        return;
    }
    add_maps(found);
    hulls_.reset();
    uint64_t fetched = 0;
    uint64_t marked = 0;
    for (Run& run : runs_) fetched += std::exchange(run, {run.member, run.blocks}).found.size() * sizeof(uint32_t);
    for (const AccessPattern::Use& use : found.uses) marked += sum_and_excess(found, use, 0).first;
    sparse_ = found.has_maps() && marked < fetched;
    pattern_ = is_useful(found) ? std::make_shared<const AccessPattern>(std::move(found)) : nullptr;
    state_ = State::finished;
}

}  // namespace flotilla::partition
