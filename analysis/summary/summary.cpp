#include "analysis/summary/summary.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/summary/deciders.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::analysis {

namespace {

// Checks all that evaluation and description take for granted.
class Validation {
public:
    Validation(const KernelSummary& kernel, const Outline& outline) : kernel_(kernel), outline_(outline) {}

    void run() const {
        for (const auto* obstacle : {&kernel_.obstacle, &kernel_.stray_pointer})
            expect(!*obstacle || (*obstacle)->kind <= ObstacleKind::too_large, "obstacle");
        for (const ArgumentSummary& argument : kernel_.arguments)
            expect(argument.kind <= ArgumentKind::other && argument.image <= ImageType::volume, "argument");
        for (const ArgumentSummary& argument : kernel_.arguments) expect(is_sound(argument.idiom), "idiom");
        for (NodeId id = 0; id < outline_.nodes.size(); ++id) expect(outline_.nodes[id].bits - 1U < 64, "width");
        for (const Loop& loop : outline_.loops) check(loop);
        for (NodeId id = 0; id < outline_.nodes.size(); ++id) expect(is_sound(outline_.nodes[id], id), "node");
        expect(has_sound_gist(kernel_), "gist");
        check_blocks(0, outline_.blocks.size(), 0);
    }

    // The outline is the inspector's.
    void run(const Inspector& inspector) const {
        run();
        const auto is_buffer = [&](uint32_t index) { return is_argument(index, ArgumentKind::buffer); };
        const size_t arrays = inspector.index_arrays.size();
        expect(arrays <= Inspector::most_index_arrays && inspector.probes.size() <= Inspector::most_probes &&
                   std::isfinite(inspector.effort) && inspector.effort >= 0 &&
                   std::ranges::all_of(inspector.index_arrays, is_buffer) &&
                   std::ranges::all_of(inspector.inputs, [&](NodeId id) { return bits(id) > 0; }),
               "inspector");
        for (const Inspector::Probe& probe : inspector.probes)
            expect(is_buffer(probe.argument) && probe.grain < 32 && probe.arrays >> arrays == 0, "inspector");
    }

private:
    void expect(bool condition, const char* what) const {
        require(condition, CL_INVALID_VALUE, "the summary of kernel {} has a bad {}", kernel_.name, what);
    }

    // 0 if there is no such node.
    unsigned bits(NodeId id) const { return id < outline_.nodes.size() ? outline_.nodes[id].bits : 0; }

    bool is_argument(uint32_t index, ArgumentKind kind) const {
        return index < kernel_.arguments.size() && kernel_.arguments[index].kind == kind;
    }

    bool is_sound(const Idiom& idiom) const {
        if (idiom.kind < Idiom::Kind::list)
            return idiom.kind == Idiom::Kind::other || (std::has_single_bit(idiom.width) && idiom.width <= 8);
        const std::optional<Capacity>& capacity = idiom.capacity;
        return idiom.kind == Idiom::Kind::list && idiom.width > 0 && is_argument(idiom.counter, ArgumentKind::buffer) &&
               (!capacity || (capacity->given.bits - 1U < 64 && capacity->compared.bits - 1U < 64 &&
                              (capacity->argument == none || is_argument(capacity->argument, ArgumentKind::value))));
    }

    bool is_sound(const Node& node, NodeId id) const {
        const NodeId operands[] = {node.a, node.b, node.c};
        if (node.op > Op::select) return false;
        for (int i = 0; i < operand_count(node.op); ++i)
            if (operands[i] >= id) return false;
        switch (node.op) {
            case Op::constant:
            case Op::dimensions:
                return true;
            case Op::unknown:
                if (node.c != 0 && (node.bits != 32 || !is_argument(node.c - 1, ArgumentKind::buffer))) return false;
                return node.a == 0 ||
                       (node.a <= outline_.loops.size() && node.b < outline_.loops[node.a - 1].systems.size() &&
                        std::ranges::count(outline_.loops[node.a - 1].systems[node.b], id, &Recurrence::value) == 1);
            case Op::argument:
                return node.a < kernel_.arguments.size() && !is_argument(node.a, ArgumentKind::buffer) &&
                       node.bits % 8 == 0;
            case Op::global_offset:
            case Op::global_size:
            case Op::group_size:
            case Op::local_size:
            case Op::index:
                return node.number < 3;
            case Op::counter:
            case Op::rounds:
                return node.number < outline_.loops.size();
            case Op::truncate:
                return node.bits < bits(node.a);
            case Op::zero_extend:
            case Op::sign_extend:
                return node.bits > bits(node.a);
            case Op::unsigned_24:
            case Op::signed_24:
                return node.bits == 32 && bits(node.a) == 32;
            case Op::real_of:
                return node.bits == 64 && node.number <= static_cast<uint64_t>(RealSource::bits);
            case Op::real:
                return node.bits == 64 && node.number <= static_cast<uint64_t>(RealOp::to_int);
            case Op::select:
                return bits(node.a) == 1 && bits(node.b) == node.bits && bits(node.c) == node.bits;
            default:
                return bits(node.a) == bits(node.b) && node.bits == (is_comparison(node.op) ? 1 : bits(node.a));
        }
    }

    bool is_to_memory(const Access& access) const {
        const Pixel& pixel = access.pixel;
        if (is_argument(access.argument, ArgumentKind::buffer)) return pixel == Pixel();
        const auto is_coordinate = [&](NodeId id) { return id == none || bits(id) == 32 || bits(id) == 64; };
        return is_argument(access.argument, ArgumentKind::image) && access.effect <= Effect::write &&
               std::ranges::all_of(pixel.coordinates, is_coordinate) &&
               (pixel.sampler == none || bits(pixel.sampler) == 32);
    }

    void check(const Loop& loop) const {
        expect(loop.tests.size() <= most_loop_tests, "loop");
        for (const LoopTest& test : loop.tests) {
            expect(bits(test.start) > 1 && bits(test.step) == bits(test.start) &&
                       bits(test.limit) >= bits(test.start) && bits(test.comparison) == 1 &&
                       test.relation <= Relation::differs,
                   "loop");
        }
        for (const NodeId id : loop.varying) expect(bits(id) > 0, "loop");
        for (const System& system : loop.systems)
            for (const auto& [value, first, next] : system)
                expect(bits(value) > 1 && bits(first) == bits(value) && bits(next) == bits(value) &&
                           bits(loop.counter) == 64,
                       "recurrence");
    }

    void check_blocks(size_t begin, size_t end, size_t depth) const {
        for (size_t index = begin; index < end; index = outline_.blocks[index].end) {
            const CodeBlock& block = outline_.blocks[index];
            expect(depth <= deepest_loop && block.end > index && block.end <= end && bits(block.condition) == 1 &&
                       (depth == 0 ? block.loop == none : block.loop < outline_.loops.size()),
                   "block");
            for (const double amount : {block.work.operations, block.work.loaded, block.work.stored})
                expect(std::isfinite(amount) && amount >= 0, "amount of work");
            for (const Access& access : block.accesses) {
                expect(is_to_memory(access) && access.effect <= Effect::float_add && access.size > 0 &&
                           access.stored.period > 0 && access.place < kernel_.places.size() &&
                           bits(access.offset) == 64 &&
                           (access.count == none || (bits(access.count) == 64 && bits(access.stride) == 64)),
                       "access");
            }
            check_blocks(index + 1, block.end, depth + 1);
        }
    }

    const KernelSummary& kernel_;
    const Outline& outline_;
};

}  // namespace

const KernelSummary* ProgramSummary::find(std::string_view kernel) const {
    const auto found = std::ranges::find(kernels, kernel, &KernelSummary::name);
    return found == kernels.end() ? nullptr : &*found;
}

Bytes encode(const ProgramSummary& summary) {
    Bytes bytes = wire::encode(summary_version);
    wire::Writer{bytes}.put(summary);
    return bytes;
}

ProgramSummary decode_summary(ByteView bytes) {
    require(bytes.size() <= largest_summary, CL_INVALID_VALUE, "a summary may have {} bytes, but this has {}",
            largest_summary, bytes.size());
    const auto version = wire::Reader(bytes).next<uint32_t>();
    require(version == summary_version, CL_INVALID_VALUE, "the summary has version {}, not {}", version,
            summary_version);
    auto summary = wire::decode<ProgramSummary>(bytes.subspan(sizeof version));
    for (const KernelSummary& kernel : summary.kernels) {
        Validation(kernel, kernel.outline).run();
        if (kernel.inspector) Validation(kernel, kernel.inspector->uniform).run(*kernel.inspector);
    }
    return summary;
}

}  // namespace flotilla::analysis
