// The collectives' tasks, run one after the other on plain arrays: for more members, more sharing of ranks and more
// ways of being in place than real ranks have time for.
#include <bit>
#include <map>
#include <numeric>

#include "catch.hpp"
#include "dice.hpp"
#include "extensions/lowering/exchanges.hpp"
#include "extensions/lowering/reductions.hpp"

namespace flotilla::collectives {
namespace {

// Elements are single bytes, and are summed. It also notes on which ranks each byte is, to count what they send.
class Machine {
public:
    test::Dice dice;
    Team team{{}, {.small = 32, .segment = 64}};
    const Reduction sum{1, [](DeviceId, const Combination&) { return KernelCall{}; }};

    explicit Machine(uint64_t seed) : dice(seed) {
        const uint64_t count = dice.between(1, 12);
        const uint64_t ranks = dice.one_in(2) ? 64 : dice.between(1, count);
        for (uint32_t i = 0; i < count; ++i) {
            team.members.push_back({DeviceId{i}, NodeId{static_cast<uint32_t>(dice.below(ranks))}, 4});
            team.members.back().scratch = block(i, team.tuning.scratch_size(), 0).root;
        }
    }

    size_t count() const { return team.size(); }
    uint64_t any_size() { return dice.between(1, dice.one_in(2) ? 8 : 200); }

    At block(size_t member, uint64_t size, uint64_t offset = 3) {
        const RootId root{roots_.size() + 1};
        roots_[root] = {dice.bytes(offset + size), std::vector(offset + size, rank_bit(member))};
        return {root, offset};
    }

    std::vector<At> blocks(uint64_t size) {
        std::vector<At> made;
        for (size_t i = 0; i < count(); ++i) made.push_back(block(i, size));
        return made;
    }

    // Some are new, some are one of `others`, and some repeat.
    std::vector<At> destinations(uint64_t size, const std::vector<At>& others) {
        std::vector<At> made = blocks(size);
        for (At& at : made)
            if (dice.one_in(3)) at = others.empty() || dice.one_in(2) ? dice.among(made) : dice.among(others);
        return made;
    }

    Bytes at(At first, uint64_t size) const { return copy_of(&roots_.at(first.root).bytes.at(first.offset), size); }

    Bytes sum_of(Ats src, uint64_t offset, uint64_t size) const {
        Bytes total(size);
        for (const At each : src) total = added(total, at(each + offset, size));
        return total;
    }

    bool holds(size_t member, At first, const Bytes& expected) const {
        const auto ranks = std::span(roots_.at(first.root).ranks).subspan(first.offset, expected.size());
        return at(first, expected.size()) == expected &&
               std::all_of(ranks.begin(), ranks.end(), [&](uint64_t bits) { return (bits & rank_bit(member)) != 0; });
    }

    void run(const std::vector<Task>& tasks) {
        for (const Task& task : tasks) {
            const size_t member = number(task.device);
            if (const auto* copy = std::get_if<task::Copy>(&task.action)) {
                const Range from = copy->from.box.extent();
                fetch(member, copy->from.root, from, false);
                store(member, {copy->to.root, copy->to.box.offset}, at({copy->from.root, from.begin}, from.size()));
            } else if (const auto* place = std::get_if<task::Place>(&task.action)) {
                for (const DeviceId device : place->devices) fetch(number(device), place->root, place->range, true);
            } else {
                const std::vector<Binding>& bindings = std::get<task::Launch>(task.action).bindings;
                const auto operand = [&](const Binding& binding) {
                    const Range read = binding.accesses.may_read.hull();
                    fetch(member, binding.root, read, true);
                    return at({binding.root, read.begin}, read.size());
                };
                store(member, {bindings[0].root, bindings[0].accesses.must_write.hull().begin},
                      added(operand(bindings[1]), operand(bindings[2])));
            }
        }
    }

    uint64_t most_sent() const { return *std::max_element(sent_.begin(), sent_.end()); }
    uint64_t all_sent() const { return std::accumulate(sent_.begin(), sent_.end(), uint64_t{0}); }

    uint64_t ranks() const {
        uint64_t bits = 0;
        for (size_t i = 0; i < count(); ++i) bits |= rank_bit(i);
        return static_cast<uint64_t>(std::popcount(bits));
    }

private:
    struct Content {
        Bytes bytes;
        std::vector<uint64_t> ranks;  // a bit for each that has the byte
    };

    static Bytes added(Bytes left, const Bytes& right) {
        for (size_t i = 0; i < left.size(); ++i) left[i] = std::byte(number(left[i]) + number(right[i]));
        return left;
    }

    uint64_t rank_bit(size_t member) const { return uint64_t{1} << number(team.members[member].rank); }

    void fetch(size_t member, RootId root, Range range, bool keep) {
        for (uint64_t byte = range.begin; byte < range.end; ++byte) {
            uint64_t& holders = roots_.at(root).ranks.at(byte);
            if ((holders & rank_bit(member)) == 0) ++sent_[static_cast<size_t>(std::countr_zero(holders))];
            if (keep) holders |= rank_bit(member);
        }
    }

    void store(size_t member, At first, const Bytes& bytes) {
        Content& content = roots_.at(first.root);
        for (size_t i = 0; i < bytes.size(); ++i) {
            content.bytes.at(first.offset + i) = bytes[i];
            content.ranks[first.offset + i] = rank_bit(member);
        }
    }

    std::map<RootId, Content> roots_;
    std::array<uint64_t, 64> sent_{};
};

}  // namespace

TEST_CASE("every member gets its result, however the destinations alias") {
    const uint64_t seed = GENERATE(range<uint64_t>(0, 150));
    CAPTURE(seed);
    Machine m(seed);
    const uint64_t size = m.any_size();
    std::vector<At> src = m.blocks(size);
    std::vector<At> dst;
    std::vector<Bytes> expected;

    SECTION("broadcast") {
        dst = m.destinations(size, {src.back()});
        expected.assign(m.count(), m.at(src.back(), size));
        const std::optional<NodeId> any_guess = m.dice.among(m.team.members).rank;
        m.run(broadcast(m.team, src.back(), m.dice.one_in(3) ? std::nullopt : any_guess, dst, size));
    }
    SECTION("all-gather") {
        dst = m.dice.one_in(2) ? m.blocks(m.count() * size) : m.destinations(m.count() * size, {});
        Bytes whole;
        for (size_t i = 0; i < m.count(); ++i) {
            if (m.dice.one_in(3)) src[i] = m.dice.among(dst) + i * size;
            const Bytes part = m.at(src[i], size);
            whole.insert(whole.end(), part.begin(), part.end());
        }
        expected.assign(m.count(), whole);
        m.run(all_gather(m.team, src, dst, size));
    }
    SECTION("reduce") {
        dst = m.destinations(size, src);
        expected = {m.sum_of(src, 0, size)};
        m.run(reduce(m.team, src, dst[0], size, m.sum));
    }
    SECTION("all-reduce") {
        m.dice.among(src) = m.dice.among(src);
        dst = m.destinations(size, src);
        expected.assign(m.count(), m.sum_of(src, 0, size));
        m.run(all_reduce(m.team, src, dst, size, m.sum));
    }
    SECTION("reduce-scatter") {
        src = m.blocks(m.count() * size);
        for (size_t i = 0; i < m.count(); ++i) {
            dst.push_back(m.dice.one_in(3) ? m.block(i, size) : src[i] + m.dice.below(m.count()) * size);
            expected.push_back(m.sum_of(src, i * size, size));
        }
        m.run(reduce_scatter(m.team, src, dst, size, m.sum));
    }
    SECTION("scan") {
        for (size_t i = 0; i < m.count(); ++i) {
            dst.push_back(m.dice.one_in(2) ? m.block(i, size) : src[i]);
            expected.push_back(m.sum_of(Ats(src).first(i + 1), 0, size));
        }
        m.run(scan(m.team, src, dst, size, m.sum));
    }
    for (size_t i = 0; i < expected.size(); ++i) CHECK(m.holds(i, dst[i], expected[i]));
}

TEST_CASE("no rank sends more than twice the result, however many members it has") {
    const uint64_t seed = GENERATE(range<uint64_t>(0, 150));
    CAPTURE(seed);
    Machine m(seed);

    SECTION("broadcast") {
        const uint64_t size = m.any_size();
        const size_t root = m.dice.below(m.count());
        m.run(broadcast(m.team, m.block(root, size), m.team.members[root].rank, m.blocks(size), size));
        CHECK(m.all_sent() == (m.ranks() - 1) * size);
        CHECK(m.most_sent() <= 2 * size);
    }
    SECTION("large all-reduce") {
        const uint64_t size = m.team.tuning.small + m.any_size();
        m.run(all_reduce(m.team, m.blocks(size), m.blocks(size), size, m.sum));
        CHECK(m.most_sent() <= 2 * size);
    }
}

}  // namespace flotilla::collectives
