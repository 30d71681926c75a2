#include "whole_program.hpp"

#include "fake_merges.hpp"
#include "sketch_inspector.hpp"

namespace flotilla::test {

namespace {

constexpr uint64_t word_size = 4;

Box box_of(Range words) { return Box::of({word_size * words.begin, word_size * words.end}); }
Box box_of(ByteSpan memory) { return Box::of(Range::sized(reinterpret_cast<uintptr_t>(memory.data()), memory.size())); }

uint64_t number_in(const KernelCall& call, size_t argument) {
    uint64_t number = 0;
    std::memcpy(&number, std::get<arg::Value>(call.arguments[argument]).bytes.data(), sizeof number);
    return number;
}

// `store(argument, word, value)` is given what the word becomes.
void run_sketch(const Sketch& sketch, const KernelCall& call, const auto& load, const auto& store) {
    const auto update = [&](const Touch& touch, uint64_t word, uint32_t value) {
        store(touch.argument, word, combined(number(touch.effect), load(touch.argument, word), value));
    };
    for_each_item(call, [&](int64_t x, int64_t y) {
        sketch.run(x, y, static_cast<int64_t>(number_in(call, sketch.buffers)), load, update);
    });
}

}  // namespace

WholeProgram::WholeProgram(uint64_t seed, Hardships hardships, Coverage& coverage)
    : dice_(seed),
      hardships_(hardships),
      coverage_(coverage),
      aim_(aim_of(seed, hardships)),
      side_(4 * dice_.between(hardships.tight_memory || aim_ != Aim::none ? 4 : 2, 4)),
      weight_(draw_weight()),
      cluster_(dice_, draw_shape(), std::bind_front(&WholeProgram::run_kernel, this)),
      lane_(std::make_shared<Lane>(Lane{LaneId{1}})) {
    for (uint32_t device = 0; device < cluster_.devices().size(); ++device)
        members_.push_back({.device = DeviceId{device}, .cpu = aim_ != Aim::edges, .largest_group = 256});
    const auto create = [&](uint64_t words) {
        const RootShape shape{
            .size = word_size * words, .spanning = true, .blocks = static_cast<uint32_t>(members_.size())};
        return Array{cluster_.core().create_root(shape), Words(words)};
    };
    for (int grid = 0; grid < 3; ++grid) grids_.push_back(create(side_ * (side_ + 2)));
    sums_ = create(2 * side_);
    if (aim_ == Aim::scatters) wide_ = create(4200);
    if (hardships.failing_work) cluster_.set_failure_odds(dice_.between(200, 2000));
}

WholeProgram::Aim WholeProgram::aim_of(uint64_t seed, Hardships hardships) {
    if (seed % 5 == 0) return seed % 10 == 0 ? Aim::tiles : Aim::cycles;
    if (hardships.tight_memory) return Aim::none;
    return seed % 10 == 3 ? Aim::scatters : seed % 50 == 7 ? Aim::edges : Aim::none;
}

// Tiles pay for heavy work. A cycle saves only transfers, which count for nothing beside that.
uint64_t WholeProgram::draw_weight() {
    if (aim_ == Aim::edges) return uint64_t{1} << 22;
    if (aim_ == Aim::tiles) return uint64_t{8192} << dice_.below(3);
    if (aim_ == Aim::cycles) return uint64_t{1024} << dice_.below(3);
    return dice_.one_in(8) ? 1 : uint64_t{256} << dice_.below(8);
}

ClusterShape WholeProgram::draw_shape() {
    using enum control::SplitPolicy;
    ClusterShape shape{std::vector<uint32_t>(dice_.one_in(3) ? 2 * dice_.between(2, 4) : dice_.between(2, 4), 1)};
    if (aim_ == Aim::scatters) shape = {std::vector<uint32_t>(dice_.between(2, 4), 1)};
    else if (aim_ == Aim::edges) shape = {{1, 1}};
    else if (aim_ != Aim::none) shape = {std::vector<uint32_t>(aim_ == Aim::tiles ? 8 : 4, 1)};
    shape.machines = static_cast<uint32_t>(dice_.between(1, 2));
    shape.capacity = shape.max_allocation = hardships_.tight_memory ? dice_.between(1200, 3000) : 1_MiB;
    shape.tick = dice_.one_in(3) || aim_ == Aim::edges ? 10_us : 10;
    shape.partitioning = {.policy = dice_.one_in(5) || aim_ == Aim::scatters ? always : automatic,
                          .check_split = dice_.one_in(20),
                          .tally = dice_.one_in(2)};
    if (hardships_.survives) shape.surviving = {true, shape.tick * static_cast<Nanos>(dice_.magnitude(1 << 16))};
    return shape;
}

void WholeProgram::kill_a_rank() {
    const NodeId rank = dice_.among(cluster_.devices()).site.node;
    if (const survival::Survivor* const survivor = cluster_.core().survivor();
        survivor != nullptr && cluster_.alive(rank)) {
        coverage_.losses_in_a_pause += survivor->paused() ? 1 : 0;
        double_loss_ = double_loss_ || ++losses_ == members_.size() ||
                       std::exchange(recoveries_at_latest_loss_, survivor->recoveries()) == survivor->recoveries();
    }
    cluster_.kill(rank);
}

bool WholeProgram::advance() {
    const bool paused = hardships_.survives && cluster_.core().survivor()->paused();
    if (hardships_.survives && hardships_.dying_ranks && dice_.one_in(paused ? 20'000 : 6000)) kill_a_rank();
    return cluster_.advance();
}

// Its bytes move to a new buffer, and the old one is released while that is under way.
void WholeProgram::renew(Array& array) {
    const Box all = box_of({0, array.model.size()});
    const RootId root =
        cluster_.core().create_root(RootShape(std::as_const(cluster_.planner()).storage().root(array.root).shape));
    const CommandRef copy = submit(task::Copy{{array.root, all}, {root, all}});
    if (!copy) return;
    while (!copy->planned || cluster_.core().survivor()->paused())
        if (!advance()) insist(false, "nothing can happen: {}", cluster_.describe_waiting());
    cluster_.core().release_root(std::exchange(array.root, root), false, [] {});
}

KernelWrite WholeProgram::run_kernel(const KernelCall& call, const std::vector<ByteView>& memories) {
    if (memories.empty()) {
        require(!hardships_.refused_work || !dice_.one_in(150), CL_OUT_OF_RESOURCES, "the driver refused");
        return {};
    }
    KernelMemory memory(memories);
    if (call.program == merging_program) {
        ++coverage_.merges[merge_kernels[call.kernel]];
        run_merge_kernel(merge_kernels[call.kernel], call, memory);
        return memory.writes();
    }
    if (call.program >= first_inspector) {
        ++coverage_.inspections;
        const Sketch& inspected = kernels_[number(call.program) - number(first_inspector)]->sketch;
        const Words found = inspect_sketch(inspected, call, memories[0].size() / word_size,
                                           [&](uint64_t byte) { return memory.word(1, byte); });
        for (uint64_t i = 0; i < found.size(); ++i) memory.set_word(0, word_size * i, found[i]);
        return memory.writes();
    }
    const Sketch& sketch = kernels_[call.kernel]->sketch;
    const SketchPiece piece = piece_of(call);
    coverage_.pieces += piece.begin != Size3{} ? 1 : 0;
    coverage_.cyclic_pieces += piece.cycle[2] != 0 ? 1 : 0;
    coverage_.edges += aim_ == Aim::edges && sketch.name == "stencil" && piece.end[1] - piece.begin[1] == 2 ? 1 : 0;
    coverage_.tiles += piece.begin[0] > 0 && piece.begin[1] > 0 ? 1 : 0;
    coverage_.shifted_pieces += std::ranges::count(piece.shifts, 0U) < std::ssize(piece.shifts) ? 1 : 0;

    const auto byte_of = [&](uint32_t argument, uint64_t word) {
        return word_size * word - (piece.shifts.empty() ? 0 : piece.shifts[argument]);
    };
    const auto load = [&](uint32_t argument, uint64_t word) { return memory.word(argument, byte_of(argument, word)); };
    run_sketch(sketch, call, load, [&](uint32_t argument, uint64_t word, uint32_t value) {
        memory.set_word(argument, byte_of(argument, word), value);
        if (!piece.windows.empty()) mark_word(memory, sketch.buffers, piece.windows[argument], word_size * word);
    });
    if (!piece.windows.empty() && sketch.touches.back().effect != analysis::Effect::write) ++coverage_.recorded_updates;
    KernelWrite result = memory.writes();
    double items = 0;
    for_each_item(call, [&](int64_t, int64_t) { ++items; });
    result.busy = static_cast<Nanos>(items * sketch.operations * slowness_[call.kernel]) + 1;
    return result;
}

// Null if it is refused at once.
CommandRef WholeProgram::submit(Submission&& submission) {
    submission.lanes = {&lane_, 1};
    submission.of_program = true;
    submission.members = &members_;
    for (uint64_t left = dice_.one_in(3) ? dice_.magnitude(300) : 0; left > 0; --left) advance();
    if (hardships_.dying_ranks && dice_.one_in(hardships_.survives ? 100 : 60)) kill_a_rank();
    while (hardships_.survives && cluster_.core().congested())
        if (!advance() && cluster_.core().congested())
            insist(false, "the pause never ends: {}", cluster_.describe_waiting());
    try {
        return submitted_.emplace_back(cluster_.commands().submit(std::move(submission)));
    } catch (const Error& error) {
        refused_for_memory_ = refused_for_memory_ || error.status() == CL_MEM_OBJECT_ALLOCATION_FAILURE;
        insist((hardships_.dying_ranks &&
                (!hardships_.survives || double_loss_ || hardships_.failing_work || hardships_.refused_work)) ||
                   ran_out_of_memory(),
               "a command was refused: {}", error.what());
        return nullptr;
    }
}

// A second run on fewer members may be the first not to fit.
bool WholeProgram::ran_out_of_memory() {
    const survival::Survivor* const survivor = cluster_.core().survivor();
    const auto did_not_fit = [](const CommandRef& each) { return each->status == CL_MEM_OBJECT_ALLOCATION_FAILURE; };
    return hardships_.tight_memory && (refused_for_memory_ || std::ranges::any_of(submitted_, did_not_fit) ||
                                       (survivor != nullptr && survivor->end().find("not fit") != std::string::npos));
}

void WholeProgram::wait_for(const CommandRef& command) {
    while (command && !command->complete())
        if (!advance()) insist(false, "nothing can happen: {}", cluster_.describe_waiting());
}

void WholeProgram::launch(const SketchRef& code, const std::vector<Array*>& arrays, Size3 global, Size3 local,
                          uint64_t scalar) {
    std::vector<std::pair<RootId, uint64_t>> buffers;
    for (const Array* array : arrays) buffers.emplace_back(array->root, word_size * array->model.size());
    const std::shared_ptr<partition::Launch> made = code->launch(code, buffers, global, local, scalar);
    const KernelCall call = code->whole(0, KernelCall(made->whole.call));
    if (!hardships_.tight_memory && !hardships_.survives && dice_.one_in(40))
        made->target = partition::Launch::Target::queues;
    if (!submit({.launch = made})) return;
    const auto load = [&](uint32_t argument, uint64_t word) { return arrays[argument]->model.at(word); };
    run_sketch(code->sketch, call, load,
               [&](uint32_t argument, uint64_t word, uint32_t value) { arrays[argument]->model.at(word) = value; });
}

void WholeProgram::write(Array& array, Range words) {
    const ByteSpan bytes = cluster_.application_memory(word_size * words.size());
    std::ranges::copy(dice_.bytes(bytes.size()), bytes.begin());
    if (submit(task::Write{box_of(bytes), {array.root, box_of(words)}}))
        std::memcpy(&array.model[words.begin], bytes.data(), bytes.size());
}

void WholeProgram::read(const Array& array, Range words, bool waits) {
    const ByteSpan bytes = cluster_.application_memory(word_size * words.size());
    const CommandRef command = submit(task::Read{{array.root, box_of(words)}, box_of(bytes)});
    const auto expected = std::span(array.model).subspan(words.begin, words.size());
    if (command) reads_.push_back({command, bytes, {expected.begin(), expected.end()}});
    if (waits) wait_for(command);
}

Range WholeProgram::draw_words(const Array& array, uint64_t most) {
    const Range words = dice_.part_of({0, array.model.size()});
    return Range::sized(words.begin, std::min(words.size(), most));
}

SketchRef WholeProgram::add_kernel(const Sketch& sketch) {
    slowness_.push_back(0.35 * (aim_ == Aim::cycles ? 1 : static_cast<double>(dice_.magnitude(64)) / 8));
    return kernels_.emplace_back(std::make_shared<SketchCode>(sketch, members_, kernels_.size()));
}

void WholeProgram::fill(Array& array, Range words, uint32_t pattern) {
    if (submit(task::Fill{array.root, box_of(words).extent(), copy_of(&pattern, word_size)}))
        std::ranges::fill(std::span(array.model).subspan(words.begin, words.size()), pattern);
}

// Near each work-item's own word, or anywhere. Work-items race, and the last must win.
WholeProgram::Statement WholeProgram::draw_scatter() {
    using enum analysis::Effect;
    constexpr std::array effects{analysis::Effect::write, add, unsigned_min};
    Array& target = wide_.model.empty() ? grids_[1] : wide_;
    const bool near = wide_.model.empty() && dice_.one_in(2);
    const uint64_t spread = near ? dice_.between(2, 2 * side_) : target.model.size();
    const analysis::Effect effect = dice_.among(effects);
    return [this, &target,
            code = add_kernel(sketches::scatter(near ? 1 : 0, spread, effect, static_cast<double>(64 * weight_)))] {
        launch(code, {grids_.data(), &target}, {side_ * side_, 1, 1}, {4, 1, 1}, round_);
    };
}

WholeProgram::Statement WholeProgram::draw_append() {
    const uint64_t capacity = dice_.between(1, side_ * side_);
    const auto old = static_cast<uint32_t>(dice_.below(side_));
    return [this, old, code = add_kernel(sketches::append(capacity, static_cast<double>(64 * weight_)))] {
        fill(sums_, {0, 1}, old);
        launch(code, {grids_.data(), &sums_, &grids_[2]}, {side_ * side_, 1, 1}, {4, 1, 1}, round_);
    };
}

// Of any kind, unless it is named. It reads the grid `own`.
WholeProgram::Statement WholeProgram::draw_launch(size_t own, std::string_view name) {
    const auto width = static_cast<int64_t>(side_);
    const auto weight = static_cast<double>(weight_ * (aim_ == Aim::cycles ? 1 : dice_.magnitude(8)));
    const std::vector pair{&grids_[own], &grids_[(own + dice_.between(1, 2)) % 3]};
    const std::vector summed{&grids_[own], &sums_};
    const uint64_t words = side_ * side_;
    // Two levels from the last work-item stay within the ghost rows.
    const Indirection way{analysis::Effect::read, dice_.between(1, 2), 1, side_,
                          dice_.one_in(2) ? words + 2 * side_ : 0};
    const Indirection adding{analysis::Effect::add, way.levels, 1, side_, way.far};
    const std::vector three{pair[0], pair[1], &grids_[3 - own - static_cast<size_t>(pair[1] - grids_.data())]};
    struct Kind {
        Sketch sketch;
        std::vector<Array*> arrays;
        Size3 global;
        Size3 local;
    };
    const std::array kinds{
        Kind{sketches::stencil(width, weight),
             pair,
             {side_, side_, 1},
             {aim_ == Aim::edges ? side_ : 4, aim_ != Aim::edges && (dice_.one_in(2) || aim_ == Aim::tiles) ? 4U : 1U,
              1}},
        Kind{sketches::axpy(dice_.one_in(2) || aim_ == Aim::cycles ? weight : 1), pair, {words, 1, 1}, {2, 1, 1}},
        Kind{sketches::sums("strided", 0, 1, side_ / 2, 2 * width, 8 * weight), summed, {2 * side_, 1, 1}, {2, 1, 1}},
        Kind{sketches::sums("rows", width, width, side_, 1, weight), summed, {side_, 1, 1}, {1, 1, 1}},
        Kind{sketches::sums("columns", width, 1, side_, width, weight), summed, {side_, 1, 1}, {2, 1, 1}},
        Kind{sketches::wall(width), {&grids_[own]}, {side_, 1, 1}, {1, 1, 1}},
        Kind{sketches::count(weight), summed, {words, 1, 1}, {4, 1, 1}},
        Kind{sketches::flag(weight), summed, {words, 1, 1}, {4, 1, 1}},
        Kind{sketches::last(weight), summed, {words, 1, 1}, {4, 1, 1}},
        Kind{sketches::gather(way, weight), three, {words, 1, 1}, {4, 1, 1}},
        Kind{sketches::deposit(adding, weight), pair, {words, 1, 1}, {4, 1, 1}},
        Kind{sketches::deposit({analysis::Effect::write, 1, 2}, weight), pair, {words / 2, 1, 1}, {2, 1, 1}},
        Kind{sketches::corner(width, weight), pair, {side_, side_, 1}, {1, 1, 1}}};
    const auto is_named = [&](const Kind& each) { return each.sketch.name == name; };
    const Kind& kind = name.empty() ? dice_.among(kinds) : *std::ranges::find_if(kinds, is_named);
    return [this, kind = Kind(kind), code = add_kernel(kind.sketch),
            swaps = (dice_.one_in(2) || aim_ == Aim::edges) && aim_ != Aim::cycles]() mutable {
        const bool shrinks = kind.sketch.name == "corner";
        const uint64_t less = shrinks ? round_ % (side_ - 1) : 0;
        launch(code, kind.arrays, {kind.global[0] - less, kind.global[1] - less, 1}, kind.local,
               shrinks ? less : round_);
        if (swaps && kind.arrays.back() != &sums_) std::swap(kind.arrays.front(), kind.arrays.back());
    };
}

WholeProgram::Statement WholeProgram::draw_axpy_and_sums() {
    const std::array all{draw_launch(0, "axpy"), draw_launch(1, "strided"), draw_launch(2, "strided")};
    return [all] {
        for (const Statement& statement : all) statement();
    };
}

WholeProgram::Statement WholeProgram::draw_statement() {
    Array& array = dice_.one_in(3) ? sums_ : dice_.among(grids_);
    const Range words = draw_words(array, dice_.one_in(2) ? 3 : UINT64_MAX);
    switch (dice_.below(14)) {
        case 0:
            return [this, &array, few = draw_words(array, 3)] { write(array, few); };
        case 1:
        case 2:
            return [this, &array, few = draw_words(array, side_), waits = dice_.one_in(2)] { read(array, few, waits); };
        case 3:
            return [this, &array, words] { fill(array, words, static_cast<uint32_t>(round_)); };
        case 4: {
            Array& target = &array == grids_.data() ? grids_[1] : grids_[0];
            const uint64_t at = dice_.one_in(2) ? words.begin : dice_.below(target.model.size() - words.size() + 1);
            return [this, &array, &target, words, at] {
                if (submit(
                        task::Copy{{array.root, box_of(words)}, {target.root, box_of(Range::sized(at, words.size()))}}))
                    std::copy_n(&array.model[words.begin], words.size(), &target.model[at]);
            };
        }
        case 5:
            return draw_axpy_and_sums();
        case 6:
            return draw_scatter();
        case 7:
            return dice_.one_in(2) ? draw_scatter() : draw_append();
        default:
            return draw_launch(dice_.below(3));
    }
}

void WholeProgram::run() {
    const auto for_each_array = [&](const auto& visit) {
        for (Array& array : grids_) visit(array, Range{0, array.model.size()});
        visit(sums_, Range{0, sums_.model.size()});
    };
    for (uint64_t loops = dice_.between(1, 2); loops > 0; --loops) {
        for_each_array([&](Array& array, Range all) { write(array, all); });
        if (!wide_.model.empty()) fill(wide_, {0, wide_.model.size()}, 1U << 31);
        std::vector<Statement> body(dice_.between(1, aim_ == Aim::none ? 5 : 2));
        for (Statement& statement : body) statement = draw_statement();
        if (aim_ == Aim::scatters) body.front() = draw_scatter();
        else if (aim_ != Aim::none)
            body.front() = aim_ == Aim::cycles ? draw_axpy_and_sums() : draw_launch(0, "stencil");
        const Statement now_and_then = draw_statement();
        // The clock tries edges only after some dozens of rounds.
        const uint64_t end = aim_ == Aim::edges ? dice_.between(100, 300) * body.size()
                                                : dice_.between(aim_ == Aim::cycles ? 10 : 1,
                                                                (aim_ == Aim::scatters ? 6 : 20) * body.size());
        for (uint64_t turn = 0; turn < end; ++turn) {
            round_ = turn / body.size();
            body[turn % body.size()]();
            if (dice_.one_in(aim_ == Aim::edges ? 300 : 30)) now_and_then();
            if (hardships_.survives && dice_.one_in(40)) renew(dice_.among(grids_));
        }
        for_each_array([&](const Array& array, Range all) { read(array, all, false); });
        if (!wide_.model.empty()) read(wide_, {0, wide_.model.size()}, false);
    }

    const bool may_fail =
        (hardships_.dying_ranks && !hardships_.survives) || hardships_.failing_work || hardships_.refused_work;
    bool failed = false;
    for (const auto& [command, bytes, expected] : reads_) {
        wait_for(command);
        insist(command->status == CL_COMPLETE || may_fail || double_loss_ || ran_out_of_memory(),
               "a read failed with {}", command->status.load());
        failed = failed || command->status != CL_COMPLETE;
        if (command->status != CL_COMPLETE) continue;
        insist(std::memcmp(bytes.data(), expected.data(), bytes.size()) == 0, "command {} read a wrong byte",
               command->number);
        coverage_.words_checked += expected.size();
    }
    wait_for(submit(task::Marker{}));
    while (hardships_.survives && cluster_.advance()) continue;  // a checkpoint may be under way
    if (hardships_.survives) coverage_.recoveries += cluster_.core().survivor()->recoveries();
    coverage_.programs_given_up += failed ? 1 : 0;
    insist(cluster_.violations() == 0, "--check-split found a difference");
}

}  // namespace flotilla::test
