#include "analysis/accesses/inspectors.hpp"

#include <cmath>

#include "analysis/accesses/expressions.hpp"
#include "analysis/summary/inspector_call.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::analysis {

namespace {

constexpr size_t longest_inspector = 256_KiB;
// Work is counted in 32 bits, so the heaviest round counts for no more than this.
constexpr double heaviest_round = 16;
constexpr double rounds_of_unfollowed_loop = 8;
// In additions: checking a load or noting an access, and moving a byte.
constexpr double operations_of_a_note = 12;
constexpr double operations_of_a_byte = 0.3;

// The structs are those of inspector_call.hpp.
constexpr const char* inspector_helpers = R"(
typedef struct { ulong launch[3], group[3], axis, layers, blocks, first_block, parts, fuel, absent; } Scope;
typedef struct { ulong start, size, scale; } Buffer;
typedef struct { ulong begin, end, shift; } Interval;
typedef struct { Buffer buffer; ulong begin, end; } Window;
typedef struct { Buffer buffer; ulong begin, end, grain, map; } Target;
typedef struct { ulong value, unknown; } Input;
typedef struct { ulong begin, end; int anywhere; } Span;

ulong lesser(ulong a, ulong b) { return a < b ? a : b; }
ulong greater(ulong a, ulong b) { return a < b ? b : a; }

void widen(Span* span, ulong begin, ulong end) {
    span->begin = lesser(span->begin, begin);
    span->end = greater(span->end, end);
}

int find_interval(const Window* window, global const Interval* all, Interval* latest, Span* missed, ulong at, ulong size) {
    if (at >= window->buffer.size || window->buffer.size - at < size) return 0;
    for (ulong low = window->begin, high = window->end; low < high;) {
        const ulong middle = (low + high) / 2;
        *latest = all[middle];
        if (at < latest->begin) high = middle;
        else if (at + size > latest->end) low = middle + 1;
        else return 1;
    }
    widen(missed, at, at + size);
    return 0;
}

int can_load(const Window* window, global const Interval* all, Interval* latest, Span* missed, ulong at, ulong size) {
    if (at % size != 0) return 0;
    return (at >= latest->begin && at < (latest->end & -size)) || find_interval(window, all, latest, missed, at, size);
}

void mark(const Target* target, global uint* found, ulong begin, ulong end) {
    const ulong last = lesser(((end - 1) >> target->grain) + 1, target->end);
    for (ulong grain = greater(begin >> target->grain, target->begin); grain < last; ++grain) {
        global uint* word = found + target->map + (grain - target->begin) / 32;
        const uint bit = 1U << (grain - target->begin) % 32;
        if ((*word & bit) == 0) atomic_or(word, bit);
    }
}

void note(const Target* target, Span* hull, global uint* found, ulong offset, ulong size, int unknown) {
    ulong begin = offset + target->buffer.start, end = begin + size;
    if (unknown | (begin >= end) | (end > target->buffer.size)) {
        hull->anywhere |= unknown;
        if (unknown || size == 0 || (long)begin >= (long)target->buffer.size || (long)end <= 0) return;
        begin = (long)begin < 0 ? 0 : begin;
        end = lesser(end, target->buffer.size);
    }
    widen(hull, begin, end);
    if (target->end != 0) mark(target, found, begin, end);
}

void report(global uint* words, const Buffer* buffer, Span* span) {
    if (span->anywhere) widen(span, 0, buffer->size);
    if (span->end == 0) return;
    atomic_max(words, ~(uint)(span->begin >> buffer->scale));
    atomic_max(words + 1, (uint)((span->end - 1) >> buffer->scale) + 1);
}
)";
static_assert(sizeof(inspection::Scope) == 13 * sizeof(uint64_t) &&
              sizeof(inspection::Window) == 5 * sizeof(uint64_t) && sizeof(inspection::Target) == 7 * sizeof(uint64_t));

constexpr const char* for_each_inspected_item = R"(
const ulong own = get_group_id(0) / t.scope.parts, block = t.scope.first_block + own;
const ulong first = (2 * block * t.scope.layers + t.scope.blocks) / (2 * t.scope.blocks);
const ulong layers = (2 * (block + 1) * t.scope.layers + t.scope.blocks) / (2 * t.scope.blocks) - first;
#define GROUPS(d) (t.scope.axis == d ? layers : (t.scope.launch[d] - 1) / t.scope.group[d] + 1)
#define GROUP(d, id) group##d = id + (t.scope.axis == d ? first : 0), \
    items##d = lesser(t.scope.group[d], t.scope.launch[d] - group##d * t.scope.group[d])
const ulong across = GROUPS(0), down = GROUPS(1), groups = across * down * GROUPS(2);
ulong work = 0;
for (ulong each = get_group_id(0) % t.scope.parts; each < groups; each += t.scope.parts) {
const ulong GROUP(0, each % across), GROUP(1, each / across % down), GROUP(2, each / across / down);
for (ulong item2 = 0; item2 < items2; ++item2)
for (ulong item1 = 0; item1 < items1; ++item1)
for (ulong item0 = get_local_id(0); item0 < items0; item0 += get_local_size(0)) {
)";

class InspectorWriter {
public:
    InspectorWriter(const Flow& flow, const Slice& slice)
        : flow_(flow), slice_(slice), expressions_(flow.graph, slice, inspector_, code_) {}

    Inspector run() {
        inspector_.index_arrays = slice_.index_arrays();
        inspector_.probes = slice_.probes();
        weigh();
        inspector_.effort = effort();
        code_ = text("work += {};\n", weights_[none]);
        write_round(none, "0");
        const std::string item = expressions_.for_each_choice(expressions_.declarations() + code_);
        inspector_.source = inspector_helpers + expressions_.functions() + opening() + for_each_inspected_item + item +
                            "}\n}\n" + closing();
        return std::move(inspector_);
    }

private:
    using Term = Expressions::Term;

    bool is_needed(NodeId id) const { return slice_.needs(id) && slice_.computes(id); }

    void weigh() {
        weights_[none] = 0;
        for (const Stretch& stretch : flow_.stretches) {
            double operations = stretch.work.operations;
            uint32_t loop = stretch.loop;
            for (; loop != none && !slice_.repeats(loop); loop = flow_.loops[loop].parent)
                operations *= rounds_of_unfollowed_loop;
            weights_[loop] += operations;
        }
        double most = 1;
        for (const auto& [loop, weight] : weights_) most = std::max(most, weight);
        for (auto& [loop, weight] : weights_) weight = std::ceil(weight / most * heaviest_round);
        inspector_.weighs = weights_.size() > 1;
    }

    double effort() const {
        double operations = 1;
        for (const Stretch& stretch : flow_.stretches) operations += stretch.work.operations;
        const double sliced = std::min(static_cast<double>(slice_.size()) / operations, 1.0);
        double own = 0;
        double kernels = 1;
        for (const Stretch& stretch : flow_.stretches) {
            double times = 1;
            for (uint32_t loop = stretch.loop; loop != none; loop = flow_.loops[loop].parent)
                times *= rounds_of_unfollowed_loop;
            const auto notes =
                std::ranges::count_if(stretch.loads, [&](const Load& load) { return is_needed(load.value); }) +
                std::ranges::count_if(stretch.accesses, [&](const GuardedAccess& each) {
                    return slice_.probe_of(each.access).has_value();
                });
            const Work& work = stretch.work;
            kernels += times * (work.operations + operations_of_a_byte * (work.loaded + work.stored));
            if (stretch.loop == none || slice_.enters(stretch.loop))
                own += times * (sliced * work.operations + operations_of_a_note * static_cast<double>(notes));
        }
        return own / kernels;
    }

    std::string opening() const {
        const size_t arrays = inspector_.index_arrays.size();
        const auto field = [](const char* declared, size_t count) {
            return count == 0 ? std::string() : text(" {}[{}];", declared, count);
        };
        std::string all =
            text("typedef struct {{ Scope scope;{}{}{} }} Table;\n", field("Window windows", arrays),
                 field("Target targets", inspector_.probes.size()), field("Input inputs", inspector_.inputs.size()));
        all += "kernel void flotilla_inspect(global const Table* table, global uint* found";
        for (size_t array = 0; array < arrays; ++array) all += text(", global const uchar* array{}", array);
        all +=
            ") {\nconst Table t = *table;\nglobal const Interval* intervals = (global const Interval*)(table + 1);\n";
        for (size_t array = 0; array < arrays; ++array)
            all += text("Span missed{0} = {{~0UL, 0, 0}}; Interval latest{0} = {{0, 0, 0}};\n", array);
        for (size_t probe = 0; probe < inspector_.probes.size(); ++probe)
            all += text("Span hull{} = {{~0UL, 0, 0}};\n", probe);
        for (uint32_t loop = 0; loop < flow_.loops.size(); ++loop)
            if (slice_.repeats(loop))
                all += text("long fuel{} = t.scope.absent & {}UL ? 0 : (long)t.scope.fuel;\n", loop,
                            slice_.arrays_of_loop(loop));
        return all;
    }

    std::string closing() const {
        const inspection::Results results{inspector_.index_arrays.size(), inspector_.probes.size()};
        std::string all = text("global uint* of_block = found + own * {};\natomic_add(of_block + {}, (uint)work);\n",
                               results.work(1) - results.work(0), results.work(0));
        for (size_t array = 0; array < results.arrays; ++array)
            all += text("report(found + {0}, &t.windows[{1}].buffer, &missed{1});\n",
                        inspection::Results::missed(array), array);
        for (size_t probe = 0; probe < results.probes; ++probe)
            all += text(
                "report(of_block + {0}, &t.targets[{1}].buffer, &hull{1});\n"
                "if (hull{1}.anywhere) atomic_or(found + {2}, 1U);\n",
                results.hull(0, probe), probe, results.anywhere(probe));
        return all + "}\n";
    }

    // `doubted` says whether the kernel may not get this far. A loop comes where its first stretch does.
    void write_round(uint32_t loop, const std::string& doubted) {
        std::set<std::tuple<size_t, NodeId, NodeId, uint32_t, NodeId, NodeId>> noted;
        for (const Stretch& stretch : flow_.stretches) {
            if (code_.size() > longest_inspector) return;
            if (stretch.loop != loop) {
                if (stretch.loop != none && flow_.loops[stretch.loop].parent == loop && slice_.enters(stretch.loop) &&
                    written_loops_.insert(stretch.loop).second)
                    write_loop(stretch.loop, doubted);
                continue;
            }
            for (const Load& load : stretch.loads)
                if (is_needed(load.value)) write_load(load, stretch.condition);
            for (const auto& [condition, access] : stretch.accesses) {
                const std::optional<size_t> probe = slice_.probe_of(access);
                if (probe &&
                    noted.emplace(*probe, condition, access.offset, access.size, access.count, access.stride).second)
                    write_access(access, *probe, condition);
            }
        }
    }

    Term assign(NodeId id) { return assigned_.emplace_back(expressions_.assign(id)); }

    void write_load(const Load& load, NodeId condition) {
        const Term guard = expressions_.of(condition);
        const Term offset = expressions_.of(load.offset);
        const Term loaded = assign(load.value);
        const unsigned size = flow_.graph.bits(load.value) / 8;
        const size_t array = slice_.index_array_of(load);
        const std::string at = text("{} + t.windows[{}].buffer.start", offset.value, array);
        const char* const type = size == 1 ? "uchar" : size == 2 ? "ushort" : Expressions::type_of(8 * size);
        code_ += text("{0} = !{1} || {2} || !can_load(&t.windows[{3}], intervals, &latest{3}, &missed{3}, {4}, {5});\n",
                      loaded.unknown, guard.may_hold(), offset.unknown, array, at, size);
        code_ += text("if (!{0}) {1} = *(global const {2}*)(array{3} + ({4} - latest{3}.shift));\n", loaded.unknown,
                      loaded.value, type, array, at);
    }

    // Runs count with their gaps.
    void write_access(const Access& access, size_t probe, NodeId condition) {
        const Term guard = expressions_.of(condition);
        const Term offset = expressions_.of(access.offset);
        Term size{text("{}", access.size), offset.unknown};
        if (access.count != none) {
            const Term count = expressions_.of(access.count);
            const Term stride = expressions_.of(access.stride);
            size = {text("{0} == 0 ? 0 : ({0} - 1) * {1} + {2}", count.value, stride.value, access.size),
                    text("{} | {} | {} | (({} | {}) >> 31 != 0)", offset.unknown, count.unknown, stride.unknown,
                         count.value, stride.value)};
        }
        code_ += text("if ({0}) note(&t.targets[{1}], &hull{1}, found, {2}, {3}, {4});\n", guard.may_hold(), probe,
                      offset.value, size.value, size.unknown);
    }

    // All at once, since they may swap.
    void write_assignments(const std::vector<Term>& variables, const std::vector<Term>& values) {
        code_ += "{\n";
        for (size_t i = 0; i < values.size(); ++i)
            code_ +=
                text("const ulong next{0} = {1}; const int open{0} = {2};\n", i, values[i].value, values[i].unknown);
        for (size_t i = 0; i < values.size(); ++i)
            code_ += text("{0} = next{2}; {1} = open{2};\n", variables[i].value, variables[i].unknown, i);
        code_ += "}\n";
    }

    static std::string forgetting(std::span<const Term> variables) {
        std::string all;
        for (const Term& variable : variables) all += text(" {} = 1;", variable.unknown);
        return all;
    }

    std::vector<Term> carried_terms(uint32_t loop, NodeId Carried::*part) {
        std::vector<Term> terms;
        for (const Carried& value : flow_.loops[loop].carried)
            if (is_needed(value.unknown))
                terms.push_back(part == &Carried::unknown ? assign(value.unknown) : expressions_.of(value.*part));
        return terms;
    }

    void write_loop(uint32_t loop, const std::string& doubted) {
        const Term entered = expressions_.of(flow_.loops[loop].entered);
        code_ += text("if ({}) {{\nint doubted{} = {} | {};\n", entered.may_hold(), loop, doubted, entered.unknown);
        expressions_.open_scope();
        if (slice_.repeats(loop)) write_rounds(loop);
        else write_round(loop, text("doubted{}", loop));
        expressions_.close_scope();
        code_ += "}\n";
    }

    // Rounds that the kernel may never run need not end, so they take fuel. Without it, one last round in which all
    // that is carried is unknown stands for the rest. What a loop leaves is unknown if its last round is.
    void write_rounds(uint32_t loop) {
        const size_t earlier = assigned_.size();
        const std::vector<Term> first = carried_terms(loop, &Carried::first);
        const std::vector<Term> carried = carried_terms(loop, &Carried::unknown);
        write_assignments(carried, first);
        code_ += text("int unsure{0} = 0, last{0} = 0;\nfor (;;) {{\n", loop);
        write_round(loop, text("doubted{}", loop));
        const Term repeats = expressions_.of(flow_.loops[loop].repeats);
        code_ += text("if (last{0} || !{1}) break;\nunsure{0} |= {2}; doubted{0} |= {2};\nwork += {3};\n", loop,
                      repeats.may_hold(), repeats.unknown, weights_[loop]);
        write_assignments(carried, carried_terms(loop, &Carried::next));
        std::string stops = text("--fuel{} < 0", loop);
        for (size_t array = 0; array < inspector_.index_arrays.size(); ++array)
            stops += text(" || missed{}.end", array);
        code_ +=
            text("if (doubted{0} && ({1})) {{ last{0} = unsure{0} = 1;{2} }}\n}}\n", loop, stops, forgetting(carried));
        code_ += text("if (unsure{}) {{{} }}\n", loop, forgetting(std::span(assigned_).subspan(earlier)));
    }

    const Flow& flow_;
    const Slice& slice_;
    Inspector inspector_;
    std::string code_;  // for one work-item
    Expressions expressions_;
    std::map<uint32_t, double> weights_;  // of a round of each loop that it follows, and of the rest
    std::set<uint32_t> written_loops_;
    std::vector<Term> assigned_;
};

}  // namespace

std::optional<Inspector> make_inspector(const Flow& flow, const KernelSummary& kernel) {
    if (kernel.obstacle || !kernel.traced) return std::nullopt;
    const Slice slice(flow, kernel);
    if (slice.probes().empty()) return std::nullopt;
    Inspector inspector = InspectorWriter(flow, slice).run();
    return inspector.source.size() <= longest_inspector ? std::optional(std::move(inspector)) : std::nullopt;
}

}  // namespace flotilla::analysis
