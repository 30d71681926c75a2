// Kernels for the partitioner that need no compiler: each is a list of affine accesses to words, from which both its
// summary and its meaning follow.
#pragma once
#include <cstring>

#include "host/partitioner/kernel.hpp"
#include "host/partitioner/merge_kernels.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::test {

// The words `at + x * per_x + y * per_y + scalar * per_scalar + round * per_round`, for `rounds` rounds.
struct Touch {
    uint32_t argument = 0;
    analysis::Effect effect = analysis::Effect::read;
    int64_t at = 0;
    int64_t per_x = 1;
    int64_t per_y = 0;
    int64_t per_scalar = 0;
    uint64_t rounds = 1;
    int64_t per_round = 0;
    uint64_t spread = 0;  // the data add a number below this, and decide whether it happens at all
};

inline constexpr uint32_t no_neighbour = 0;

// Work-item x goes from word `x * pitch` a little further on by each index that it loads from its first buffer, at the
// place that it has come to, and then touches that word of its second. Some indices are markers, and some lead far.
struct Indirection {
    analysis::Effect effect = analysis::Effect::read;
    uint64_t levels = 1;
    uint64_t pitch = 1;
    uint64_t reach = 2;
    uint64_t far = 0;  // the words among which a far index chooses, if there are any

    std::optional<uint64_t> follow(uint64_t x, const auto& index_at) const {
        uint64_t word = x * pitch;
        for (uint64_t level = 0; level < levels; ++level) {
            const uint32_t index = index_at(word);
            if (index % 7 == no_neighbour) return std::nullopt;
            if (far != 0 && index % 61 == 1) return index % 3 == 0 ? far - 1 : index / 64 % 2 * (index / 128 % far);
            word += index % reach;
        }
        return word;
    }
};

// Its arguments are its buffers and then one scalar. Each work-item stores or adds a mixture of the words that it reads
// with the last of its touches.
struct Sketch {
    std::string name;
    uint32_t buffers = 0;
    std::vector<Touch> touches;
    double operations = 1;  // of a work-item
    bool needs_variant = false;
    bool sees_groups = true;
    // Of the buffer that its last touch writes. A list's entries are all the scalar, and its capacity is the spread.
    analysis::Idiom idiom;
    // It comes before the touches, and takes their place if it writes.
    std::optional<Indirection> indirection;

    bool scatters() const { return indirection && indirection->effect != analysis::Effect::read; }

    analysis::KernelSummary summary() const {
        using namespace analysis;
        KernelSummary made{.name = name, .shiftable = true};
        for (uint32_t i = 0; i < buffers; ++i) made.arguments.push_back({text("buffer{}", i), ArgumentKind::buffer});
        made.arguments.push_back({.name = "scalar", .kind = ArgumentKind::value});
        std::vector<Node>& nodes = made.outline.nodes;
        const auto add = [&](Node node) {
            nodes.push_back(node);
            return static_cast<analysis::NodeId>(nodes.size() - 1);
        };
        const auto constant = [&](int64_t value) {
            return add({.op = Op::constant, .bits = 64, .number = static_cast<uint64_t>(value)});
        };
        CodeBlock block{.condition = add({.op = Op::constant, .bits = 1, .number = 1}), .certain = true, .end = 1};
        const std::array variables{add({.op = Op::index, .bits = 64, .number = 0}),
                                   add({.op = Op::index, .bits = 64, .number = 1}),
                                   add({.op = Op::argument, .bits = 64, .a = buffers})};
        for (const Touch& touch : touches) {
            analysis::NodeId offset = constant(4 * touch.at);
            const std::array factors{touch.per_x, touch.per_y, touch.per_scalar};
            for (size_t i = 0; i < 3; ++i) {
                const analysis::NodeId term =
                    add({.op = Op::multiply, .bits = 64, .a = variables[i], .b = constant(4 * factors[i])});
                if (factors[i] != 0) offset = add({.op = Op::add, .bits = 64, .a = offset, .b = term});
            }
            if (touch.spread != 0) {
                const analysis::NodeId word = add({.op = Op::unsigned_remainder,
                                                   .bits = 64,
                                                   .a = add({.op = Op::unknown, .bits = 64}),
                                                   .b = constant(static_cast<int64_t>(touch.spread))});
                offset = add({.op = Op::add,
                              .bits = 64,
                              .a = offset,
                              .b = add({.op = Op::multiply, .bits = 64, .a = word, .b = constant(4)})});
            }
            made.places.push_back({"", static_cast<uint32_t>(made.places.size() + 1)});
            analysis::Access access{.argument = touch.argument,
                                    .effect = touch.effect,
                                    .certain = touch.spread == 0,
                                    .offset = offset,
                                    .size = 4};
            access.place = static_cast<uint32_t>(made.places.size() - 1);
            access.stored = {4, 4, 0};
            if (touch.rounds > 1) {
                access.count = constant(static_cast<int64_t>(touch.rounds));
                access.stride = constant(4 * touch.per_round);
            }
            block.accesses.push_back(access);
            made.arguments[touch.argument].read |= touch.effect != Effect::write;
            made.arguments[touch.argument].written |= touch.effect != Effect::read;
            made.arguments[buffers].decides |= touch.per_scalar != 0;
        }
        made.arguments[touches.back().argument].idiom = idiom;
        if (indirection) {
            const analysis::NodeId anywhere = add({.op = Op::unknown, .bits = 64});
            const analysis::NodeId own = add({.op = Op::multiply,
                                              .bits = 64,
                                              .a = variables[0],
                                              .b = constant(static_cast<int64_t>(4 * indirection->pitch))});
            block.accesses.push_back({.argument = 0, .offset = indirection->levels == 1 ? own : anywhere, .size = 4});
            block.accesses.push_back(
                {.argument = 1, .effect = indirection->effect, .offset = anywhere, .size = 4, .stored = {4, 4, 0}});
            made.places.emplace_back();
            made.arguments[0].read = made.arguments[1].read = true;
            made.arguments[1].written = scatters();
            made.inspector = Inspector{"", {0}, {{0, false, 2, 1}, {1, scatters(), 2, 1}}};
        }
        block.work.operations = operations;
        block.work.stored = touches.back().spread != 0 ? 4 : 0;
        made.outline.blocks = {block};
        return made;
    }

    // Calls `store(touch, word, value)` for one work-item. `load(argument, word)` gives what lies there.
    void run(int64_t x, int64_t y, int64_t scalar, const auto& load, const auto& store) const {
        const auto word = [&](const Touch& touch, uint64_t round) {
            return static_cast<uint64_t>(touch.at + x * touch.per_x + y * touch.per_y + scalar * touch.per_scalar +
                                         static_cast<int64_t>(round) * touch.per_round);
        };
        auto value = static_cast<uint32_t>(scalar);
        const auto index_at = [&](uint64_t at) { return load(0, at); };
        if (const auto found = indirection ? indirection->follow(static_cast<uint64_t>(x), index_at) : std::nullopt) {
            if (scatters()) store(Touch{1, indirection->effect}, *found, value + static_cast<uint32_t>(x));
            else value += load(1, *found);
        }
        if (scatters()) return;
        for (const Touch& touch : touches)
            for (uint64_t round = 0; round < touch.rounds && touch.effect == analysis::Effect::read; ++round)
                value = value * 31 + load(touch.argument, word(touch, round));
        const Touch& last = touches.back();
        if (last.spread != 0 && value % 3 == 0) return;
        uint64_t further = last.spread != 0 ? value / 3 % last.spread : 0;
        if (idiom.kind == analysis::Idiom::Kind::flag) value = static_cast<uint32_t>(idiom.value);
        if (idiom.kind == analysis::Idiom::Kind::list) {
            further = load(idiom.counter, 0);
            store(touches[touches.size() - 2], 0, 1U);
            value = static_cast<uint32_t>(scalar);
            if (further >= last.spread) return;
        }
        for (uint64_t round = 0; round < last.rounds; ++round) store(last, word(last, round) + further, value);
    }
};

// What a piece's call carries besides the sketch's own arguments.
struct SketchPiece {
    Size3 begin{};
    Size3 end{UINT64_MAX, UINT64_MAX, UINT64_MAX};
    Size3 cycle{};                 // its axis, width and period
    uint64_t split = 1;            // of each work-group, along that axis
    std::vector<uint64_t> shifts;  // for each argument
    std::vector<analysis::MarkedWindow> windows;
};

constexpr ProgramId merging_program{99};
// The others are inspectors: this one, and so many more as their sketch's index.
constexpr ProgramId first_inspector{100};
constexpr std::array merge_kernels{partition::combine_kernel, partition::count_kernel, partition::pack_kernel,
                                   partition::apply_kernel};

class SketchCode : public partition::Code {
public:
    SketchCode(Sketch given, const partition::Members& members, uint32_t index = 0)
        : sketch(std::move(given)), index_(index) {
        partition::Kernel made{.name = sketch.name, .members = members, .shiftable = true};
        made.summaries.assign(members.size(), std::make_shared<analysis::KernelSummary>(sketch.summary()));
        for (const auto& argument : made.summaries.front()->arguments) made.argument_names.push_back(argument.name);
        made.sees_groups = sketch.sees_groups;
        made.regroupable = !sketch.sees_groups;
        made.inspectable = sketch.indirection.has_value();
        made.largest_group = {256, 256, 256};
        made.group_items = 256;
        made.quote = [](const analysis::Place& place) { return text("source of line {}", place.line); };
        kernel_ = std::make_shared<const partition::Kernel>(std::move(made));
    }

    const partition::KernelRef& kernel() const override { return kernel_; }
    Readiness readiness(uint32_t, const KernelCall&, const Needs& needs) const override {
        if (needs.inspects) return {*built_};
        if (needs.layout == partition::Layout::packed) return {true, "sketches are not packed"};
        return {*built_ || !(sketch.needs_variant || needs.merges || needs.cyclic)};
    }
    std::function<void()> builder(const KernelCall&, const Needs&) const override {
        return [built = built_] { *built = true; };
    }
    KernelCall whole(uint32_t, KernelCall&& call) const override { return with(std::move(call), {}); }
    KernelCall piece(uint32_t, const KernelCall& whole, const analysis::Groups& groups, const Needs&,
                     const Memory& memory) const override {
        KernelCall call = whole;
        if (!memory.windows.empty()) call.arguments.emplace_back(arg::Memory{});
        return with(std::move(call), {groups.begin,
                                      groups.end,
                                      {groups.cycle.axis, groups.cycle.width, groups.cycle.period},
                                      groups.cycle.split,
                                      {memory.shifts.begin(), memory.shifts.end()},
                                      memory.windows});
    }
    ProgramId inspector(uint32_t) const override { return ProgramId{number(first_inspector) + index_}; }
    KernelCall merger(DeviceId, std::string_view name) const override {
        return {merging_program, static_cast<uint32_t>(std::ranges::find(merge_kernels, name) - merge_kernels.begin())};
    }

    // On buffers of these roots and sizes.
    std::shared_ptr<partition::Launch> launch(const std::shared_ptr<const SketchCode>& self,
                                              const std::vector<std::pair<RootId, uint64_t>>& buffers, Size3 global,
                                              Size3 local, uint64_t scalar) const {
        auto made = std::make_shared<partition::Launch>(partition::Launch{partition::Launch::Target::one_device, self});
        made->whole.call = {.dimensions = global[1] > 1 ? 2U : 1U, .global = global, .local = local};
        for (uint32_t i = 0; i < buffers.size(); ++i) {
            const Range all{0, buffers[i].second};
            const bool written = kernel_->summaries.front()->arguments[i].written;
            made->whole.call.arguments.emplace_back(arg::Memory{});
            made->whole.bindings.push_back(
                {i, buffers[i].first, all, Accesses::of(all, written ? Access::read_write : Access::read)});
        }
        made->whole.call.arguments.emplace_back(arg::Value::copy_of(scalar));
        return made;
    }

    const Sketch sketch;

private:
    KernelCall with(KernelCall call, const SketchPiece& piece) const {
        call.kernel = index_;
        call.arguments.emplace_back(arg::Value::of(wire::encode(piece)));
        return call;
    }

    uint32_t index_;
    partition::KernelRef kernel_;
    std::shared_ptr<bool> built_ = std::make_shared<bool>(false);
};
using SketchRef = std::shared_ptr<const SketchCode>;

inline SketchPiece piece_of(const KernelCall& call) {
    return wire::decode<SketchPiece>(std::get<arg::Value>(call.arguments.back()).view());
}

// Visits the work-items of a call that a SketchCode has made.
void for_each_item(const KernelCall& call, const auto& visit) {
    const SketchPiece piece = piece_of(call);
    const auto runs = [&](size_t axis, uint64_t item) {
        const auto [along, width, period] = piece.cycle;
        const uint64_t layer = item / (call.local[axis] / (axis == along ? piece.split : 1));
        return layer >= piece.begin[axis] && layer < piece.end[axis] &&
               (period == 0 || along != axis || (layer - piece.begin[axis]) % period < width);
    };
    for (uint64_t y = 0; y < call.global[1]; ++y)
        for (uint64_t x = 0; x < call.global[0] && runs(1, y); ++x)
            if (runs(0, x)) visit(static_cast<int64_t>(x), static_cast<int64_t>(y));
}

// Sketches of the usual kernels. Grids have `width` words in a row, and a row of ghosts above and below.
namespace sketches {

using enum analysis::Effect;

inline Sketch stencil(int64_t width, double operations) {
    return {"stencil",
            2,
            {{0, read, 0, 1, width}, {0, read, 2 * width, 1, width}, {1, write, width, 1, width}},
            operations};
}
// One work-item for each word.
inline Sketch axpy(double operations) {
    return {"axpy", 2, {{0, read}, {1, read}, {1, write}}, operations, false, false};
}
// Each work-item takes a row, a column, or every so many words.
inline Sketch sums(std::string name, int64_t first, int64_t per_item, uint64_t rounds, int64_t per_round,
                   double operations) {
    return {std::move(name), 2, {{0, read, first, per_item, 0, 0, rounds, per_round}, {1, write}}, operations, true};
}
// The first word of each row.
inline Sketch wall(int64_t width) { return {"wall", 1, {{0, read, width + 1, width}, {0, write, width, width}}}; }
// The square from the cell (scalar, scalar) on.
inline Sketch corner(int64_t width, double operations) {
    return {"corner", 2, {{0, read, 0, 1, width, width + 1}, {1, write, 0, 1, width, width + 1}}, operations};
}
// Its buffers are indices, what they lead into, and its results.
inline Sketch gather(Indirection way, double operations) {
    return {.name = "gather", .buffers = 3, .touches = {{2, write}}, .operations = operations, .indirection = way};
}
// Its one touch is never made.
inline Sketch deposit(Indirection way, double operations) {
    return {.name = "deposit",
            .buffers = 2,
            .touches = {{0, read, 0, static_cast<int64_t>(way.pitch)}},
            .operations = operations,
            .indirection = way};
}
inline Sketch count(double operations) { return {"count", 2, {{0, read}, {1, add, 0, 0}}, operations}; }
// Every work-item stores to one word.
inline Sketch last(double operations) { return {"last", 2, {{0, read}, {1, write, 0, 0}}, operations}; }
// To `spread` words from each work-item's own on, or from the first.
inline Sketch scatter(int64_t per_item, uint64_t spread, analysis::Effect effect, double operations) {
    return {
        "scatter", 2, {{0, read}, {.argument = 1, .effect = effect, .per_x = per_item, .spread = spread}}, operations};
}
inline Sketch flag(double operations) {
    Sketch made = scatter(0, 5, write, operations);
    made.idiom = {analysis::Idiom::Kind::flag, 4, 7};
    return made;
}
// Its second buffer has the counter.
inline Sketch append(uint64_t capacity, double operations) {
    const analysis::Capacity room{.number = capacity, .given = {32}, .compared = {32}};
    return {"append",
            3,
            {{0, read}, {1, add, 0, 0}, {.argument = 2, .effect = write, .per_x = 0, .spread = capacity}},
            operations,
            false,
            true,
            {analysis::Idiom::Kind::list, 4, 0, 1, 0, room}};
}

}  // namespace sketches

}  // namespace flotilla::test
