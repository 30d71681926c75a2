// The analysis against the oracle. SEEDS=20000 makes a long run, from FIRST_SEED on.
#include <cstring>
#include <map>

#include "analysis/summary/describe.hpp"
#include "dice.hpp"
#include "generator/generate.hpp"
#include "inspectors.hpp"
#include "summaries.hpp"

namespace flotilla::test::generated {
namespace {

constexpr uint64_t kernels_in_a_program = 50;

uint64_t setting(const char* name, uint64_t otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr ? std::stoull(value) : otherwise;
}

// A sample with its summary.
class Examination {
public:
    Examination(const Sample& sample, const KernelSummary& summary)
        : sample_(sample), kernel_(sample.kernel), summary_(summary), values_(kernel_.values()) {
        for (const Window& window : kernel_.windows) arguments_.push_back({.size = window.size});
        // The result may depend only on the values that are said to decide.
        for (const Bytes& value : values_) {
            const ArgumentSummary& about = summary.arguments[arguments_.size()];
            arguments_.push_back({about.decides || about.hints ? value : ByteView()});
        }
    }

    // Tells the evaluation the bounds of the words that are read from each buffer that nothing writes.
    void bound_tables() {
        for (size_t index = 0; index < buffer_count; ++index) {
            const Window& window = kernel_.windows[index];
            bool written = false;
            for (size_t other = 0; other < buffer_count; ++other)
                written = written || (kernel_.windows[other].root == window.root && summary_.arguments[other].written);
            if (written) continue;
            const Bytes root = first_contents(window.root, window.offset + round_up(window.size, 4));
            Words& words = arguments_[index].words.emplace();
            for (const Outcome& outcome : sample_.outcomes) {
                for (const Touch& touch : outcome.touches) {
                    if (touch.argument != static_cast<int>(index)) continue;
                    for (uint64_t at = round_down(touch.offset, 4); at < touch.offset + touch.size; at += 4) {
                        int32_t word = 0;
                        std::memcpy(&word, &root[window.offset + at], sizeof word);
                        words = {std::min(words.least, word), std::max(words.most, word)};
                    }
                }
            }
        }
    }

    void check_sound(Dice& dice) const {
        INFO(source_of(kernel_) << launch_text() << describe(ProgramSummary{false, {summary_}}));
        REQUIRE_FALSE(summary_.obstacle);
        REQUIRE(first_fault({}, false) == "");
        REQUIRE(first_fault({}, true) == "");
        for (int round = 0; round < 6; ++round) {
            Groups groups;
            for (size_t d = 0; d < 3; ++d) {
                const Range part = dice.part_of({0, kernel_.groups[d]});
                groups.begin[d] = part.begin;
                groups.end[d] = part.end;
            }
            INFO("groups " << groups.begin[0] << "-" << groups.end[0] << ", " << groups.begin[1] << "-" << groups.end[1]
                           << ", " << groups.begin[2] << "-" << groups.end[2]);
            REQUIRE(first_fault(groups, true) == "");
        }
    }

    // Gives whether it has an inspector that may be run, and that knows every address.
    bool check_inspector(Dice& dice) const {
        if (!summary_.inspector) return false;
        const Inspector& inspector = *summary_.inspector;
        std::vector<Bytes> roots;
        std::vector<ByteView> contents;
        for (const Window& window : kernel_.windows)
            contents.push_back(ByteView(roots.emplace_back(first_contents(window.root, window.offset + window.size)))
                                   .last(window.size));
        for (const uint32_t array : inspector.index_arrays)
            for (size_t other = 0; other < buffer_count; ++other)
                if (kernel_.windows[other].root == kernel_.windows[array].root && summary_.arguments[other].written)
                    return false;
        std::vector<LaunchArgument> arguments = arguments_;
        for (size_t i = 0; i < values_.size(); ++i) arguments[buffer_count + i].value = values_[i];
        const uint64_t axis = dice.below(kernel_.dimensions);
        const Blocks blocks{axis, kernel_.groups[axis], dice.between(1, kernel_.groups[axis])};
        INFO(source_of(kernel_) << launch_text() << inspector.source);
        const Inspected found =
            run_inspector(inspector, {kernel_.dimensions, kernel_.offset, kernel_.global(), kernel_.local, arguments},
                          contents, blocks, dice.one_in(4) ? dice.below(8) : 1000);
        for (size_t probe = 0; probe < inspector.probes.size(); ++probe)
            REQUIRE(first_unnoted(inspector.probes[probe], found.probes[probe], blocks) == "");
        return std::ranges::none_of(found.probes, [](const Noted& noted) { return noted.bytes.empty(); });
    }

    // Whether some cut in two gives pieces that are known to write different bytes.
    bool splits_without_merging() const {
        for (size_t d = 0; d < kernel_.dimensions; ++d) {
            Groups low;
            Groups high;
            low.end[d] = high.begin[d] = kernel_.groups[d] / 2;
            if (low.end[d] > 0 && !overlap(changed(low), changed(high))) return true;
        }
        return false;
    }

private:
    Footprint footprint(const Groups& groups, bool knows_local_size = true) const {
        Launch launch{kernel_.dimensions, kernel_.offset, kernel_.global(), {}, arguments_};
        if (knows_local_size) launch.local = kernel_.local;
        return evaluate(summary_, launch, groups);
    }

    // Empty if there is none.
    std::string first_unnoted(const Inspector::Probe& probe, const Noted& noted, const Blocks& blocks) const {
        for (const Outcome& outcome : sample_.outcomes) {
            for (const Touch& touch : outcome.touches) {
                if (touch.argument != static_cast<int>(probe.argument) ||
                    (touch.kind != Touch::Kind::read) != probe.writes)
                    continue;
                const Range hull = noted.hulls[blocks.block_of(touch.group[blocks.axis])];
                for (uint64_t at = touch.offset; at < touch.offset + touch.size; ++at)
                    if (!hull.contains(Range::sized(at, 1)) || (!noted.bytes.empty() && !noted.bytes[at]))
                        return text("the inspector misses byte {} of argument {}", at, probe.argument);
            }
        }
        return "";
    }

    // With the roots side by side.
    Region changed(const Groups& groups) const {
        const Footprint found = footprint(groups);
        Region all;
        for (size_t index = 0; index < buffer_count; ++index) {
            const Window& window = kernel_.windows[index];
            const uint64_t start = static_cast<uint64_t>(window.root) * largest_root + window.offset;
            all |= found.arguments[index].may_write.shifted(start);
            for (const AtomicUpdate& update : found.arguments[index].atomics) all |= update.bytes.shifted(start);
        }
        return all;
    }

    std::string launch_text() const {
        std::string all;
        for (size_t d = 0; d < kernel_.dimensions; ++d)
            all += text("{} groups of {} from {}; ", kernel_.groups[d], kernel_.local[d], kernel_.offset[d]);
        for (int slot = n; slot < first_local; ++slot)
            all += text("{} {}, ", argument(Slot{slot}).name, kernel_.scalars[static_cast<size_t>(slot)]);
        for (const Window& window : kernel_.windows) all += text("{} bytes ", window.size);
        return all + "\n";
    }

    static bool is_on_a_grid(const Touch& touch, const ArgumentFootprint& found) {
        return touch.size < touch.unit || std::ranges::any_of(found.stores, [&](const Stores& some) {
                   const Grid& grid = some.grid;
                   return (grid.size == 0 || (grid.size == touch.size && touch.offset % grid.pitch == grid.phase)) &&
                          some.bytes.contains(Range::sized(touch.offset, touch.size));
               });
    }

    // Empty if there is none.
    std::string first_fault(const Groups& groups, bool knows_local_size) const {
        const Footprint found = footprint(groups, knows_local_size);
        for (const Outcome& outcome : sample_.outcomes)
            if (std::string fault = first_fault(groups, found, outcome); !fault.empty()) return fault;
        return "";
    }

    std::string first_fault(const Groups& groups, const Footprint& found, const Outcome& outcome) const {
        enum Mark : uint8_t { may_read = 1, may_write = 2, may_update = 4, must_write = 8 };
        std::array<std::vector<uint8_t>, buffer_count> marks;
        for (size_t index = 0; index < buffer_count; ++index) {
            marks[index].resize(kernel_.windows[index].size);
            const auto mark = [&](const Region& region, Mark what) {
                for (const Block& block : region.blocks())
                    for (uint64_t row = 0; row < block.rows; ++row)
                        for (uint64_t at = block.row(row).begin; at < block.row(row).end; ++at)
                            marks[index].at(at) |= what;
            };
            const ArgumentFootprint& argument = found.arguments[index];
            mark(argument.may_read, may_read);
            mark(argument.may_write, may_write);
            mark(argument.must_write, must_write);
            for (const AtomicUpdate& update : argument.atomics) mark(update.bytes, may_update);
        }
        for (const Touch& touch : outcome.touches) {
            const auto inside = [&](size_t d) {
                return groups.begin[d] <= touch.group[d] && touch.group[d] < groups.end[d];
            };
            if (!inside(0) || !inside(1) || !inside(2)) continue;
            const auto index = static_cast<size_t>(touch.argument);
            const ArgumentSummary& about = summary_.arguments[index];
            const bool writes = touch.kind == Touch::Kind::write;
            if ((!writes && !about.read) || (touch.kind != Touch::Kind::read && !about.written))
                return "a use of " + about.name + " is missed";
            if (writes && !is_on_a_grid(touch, found.arguments[index]))
                return text("the value stored at byte {} of {} is on no grid", touch.offset, about.name);
            for (uint64_t at = touch.offset; at < touch.offset + touch.size; ++at) {
                if ((marks[index][at] & 1 << static_cast<int>(touch.kind)) == 0)
                    return text("byte {} of {} is {} outside the summary", at, about.name, writes ? "written" : "used");
                if (writes) marks[index][at] &= static_cast<uint8_t>(~must_write);
            }
        }
        for (size_t index = 0; index < buffer_count; ++index) {
            const auto left = std::ranges::find_if(marks[index], [](uint8_t mark) { return (mark & must_write) != 0; });
            if (left != marks[index].end())
                return text("byte {} of {} must be written, and is not", left - marks[index].begin(),
                            summary_.arguments[index].name);
        }
        return "";
    }

    const Sample& sample_;
    const Kernel& kernel_;
    const KernelSummary& summary_;
    std::vector<Bytes> values_;
    std::vector<LaunchArgument> arguments_;
};

// It keeps the quotes of options, renames built-in functions and has no doubles.
Dialect other_dialect() {
    Dialect dialect;
    dialect.answers.macros = {{"__SPIR__", std::nullopt},
                              {"__SPIR64__", std::nullopt},
                              {"__NV_CL_C_VERSION", "120"},
                              {"QUOTED", "\"3\""},
                              {"WORDS", "\"1 + 2\""},
                              {"TWICE(flotilla_0)", "\"x + x\""},
                              {"LATE", "TILE"},
                              {"OP", "_cl_max"},
                              {"max", "_cl_max"}};
    dialect.answers.records[literal_record] = {4, 0};
    return dialect;
}

// Every other program is analysed for a driver whose macros are not Clang's.
void examine(Sample (*make)(uint64_t, const Solutions&),
             const std::function<void(const Sample&, const Examination&)>& also) {
    const uint64_t first = setting("FIRST_SEED", 1);
    const uint64_t end = first + setting("SEEDS", 400);
    std::string options = other_options;
    uint64_t inspected = 0;
    for (const auto& [hostile, plain] : hostile_options) options += text(" {}", hostile);
    for (uint64_t seed = first; seed < end;) {
        const uint64_t program_number = seed / kernels_in_a_program;
        const bool is_other = program_number % 2 == 1;
        Solutions solutions{};
        std::ranges::transform(riddles, solutions.begin(), is_other ? &Riddle::for_other : &Riddle::for_clang);
        std::vector<Sample> samples;
        std::string source = preamble;
        while (seed < end && seed / kernels_in_a_program == program_number)
            source += source_of(samples.emplace_back(make(seed++, solutions)).kernel);
        const ProgramSummary program = summary_of(source, options, is_other ? other_dialect() : Dialect());
        for (const Sample& sample : samples) {
            Dice dice(std::hash<std::string>()(sample.kernel.name));
            Examination examination(sample, *program.find(sample.kernel.name));
            examination.check_sound(dice);
            examination.bound_tables();
            examination.check_sound(dice);
            inspected += examination.check_inspector(dice) ? 1 : 0;
            also(sample, examination);
        }
    }
    if (std::getenv("SEEDS") != nullptr)
        std::puts(text("{} were inspected, with every address known", inspected).c_str());
    CHECK(inspected >= (end - first) / 20);
}

TEST_CASE("kernels as people write them stay within their summaries, and most split with no merge") {
    std::map<std::string, std::pair<int, int>> kinds;
    examine(tame_sample, [&](const Sample& sample, const Examination& examination) {
        auto& [split, all] = kinds[sample.kernel.kind];
        split += examination.splits_without_merging() ? 1 : 0;
        ++all;
    });
    int split = 0;
    int all = 0;
    for (const auto& [kind, counts] : kinds) {
        if (std::getenv("SEEDS") != nullptr) std::printf("%s: %d of %d\n", kind.c_str(), counts.first, counts.second);
        INFO(kind);
        if (kind != "scatters" && kind != "rows" && kind != "atomics" && kind != "overflows") CHECK(counts.first > 0);
        split += counts.first;
        all += counts.second;
    }
    CHECK(split * 100 >= all * 70);
}

TEST_CASE("kernels of any statements at all stay within their summaries") {
    examine(wild_sample, [](const Sample&, const Examination&) {});
}

}  // namespace
}  // namespace flotilla::test::generated
