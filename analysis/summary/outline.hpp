// A kernel with all left out but the integers, conditions and loops that decide which bytes it touches. Plain data:
// its encoding follows from its fields, so a change here needs a new `summary_version`.
#pragma once
#include <array>
#include <cstdint>
#include <vector>

namespace flotilla::analysis {

using NodeId = uint32_t;
inline constexpr uint32_t none = UINT32_MAX;

enum class Op : uint8_t {
    // These have no operands.
    constant,       // `number`
    argument,       // the bytes of value argument `a`, from offset `number` on
    dimensions,     // get_work_dim
    global_offset,  // of dimension `number`, as the next four are
    global_size,
    group_size,  // as enqueued
    local_size,  // which is less in a last group that is not full
    index,       // the global id, less the offset
    unknown,     // what was loaded, say. Each such node is a value of its own. If `a` is not 0, it is a
    // recurrence in system `b` of loop `a` - 1. If `c` is not 0, it is one of the words of argument `c` - 1.
    counter,  // how many rounds loop `number` has finished; after the loop, the same as `rounds`
    rounds,   // how many rounds loop `number` finishes in all
    // These have the operand `a`.
    truncate,
    zero_extend,
    sign_extend,
    unsigned_24,  // `a` if it fits 24 bits, as mul24 asks, or else anything
    signed_24,
    real_of,  // `a` as a real, read as the RealSource `number` says
    // These have `a` and `b`.
    add,
    subtract,
    multiply,
    unsigned_divide,
    signed_divide,
    unsigned_remainder,
    signed_remainder,
    shift_left,
    unsigned_shift_right,
    signed_shift_right,
    bit_and,
    bit_or,
    bit_xor,
    equal,
    unsigned_less,
    signed_less,
    real,  // the RealOp `number` of two reals
    // `a` ? `b` : `c`
    select,
};

// A real is a floating-point value on its way to an image's coordinate. It has 64 bits, and only its range is known.
enum class RealSource : uint8_t { signed_integer, unsigned_integer, bits };
enum class RealOp : uint8_t {
    add,
    subtract,
    multiply,
    divide,
    minimum,
    maximum,
    either,
    // These take the same operand twice.
    round_down,
    round_up,
    round_to_nearest,
    to_int,
};

constexpr int operand_count(Op op) { return op < Op::truncate ? 0 : op < Op::add ? 1 : op < Op::select ? 2 : 3; }
constexpr bool is_comparison(Op op) { return op >= Op::equal && op <= Op::signed_less; }

// An integer of `bits` bits. Conditions have one bit. Operands come before their users.
struct Node {
    Op op = Op::constant;
    uint8_t bits = 0;
    NodeId a = 0;
    NodeId b = 0;
    NodeId c = 0;
    uint64_t number = 0;

    auto operator<=>(const Node&) const = default;
};

// Arithmetic wraps, but for C's signed arithmetic: where that overflows, a driver may wrap, go on in more bits, or
// cancel it against a later operation. This is the `number` of such an add, subtract, multiply or truncate, and of an
// unknown that may have come from one.
inline constexpr uint64_t no_wrap = 1;

constexpr bool may_overflow(const Node& node) {
    return node.number == no_wrap && (node.op == Op::truncate || (node.op >= Op::add && node.op <= Op::multiply));
}

enum class Relation : uint8_t { less, at_most, greater, at_least, differs };

// The loop goes on only while `start + step * counter`, extended to the limit's width, has `relation` to `limit`.
// None of the three changes in the loop.
struct LoopTest {
    NodeId start = 0;
    NodeId step = 0;
    NodeId limit = 0;
    Relation relation = Relation::less;
    bool compares_signed = false;
    bool extends_signed = false;
    NodeId comparison = 0;  // the same test as a node, whose value is `outcome` if the loop goes on
    bool outcome = false;
};

// A value that each round hands to the next by no fixed step, but not by data either.
struct Recurrence {
    NodeId value = 0;  // an unknown, as it is at the start of a round
    NodeId first = 0;
    NodeId next = 0;
};

// Recurrences that depend on each other.
using System = std::vector<Recurrence>;

struct Loop {
    std::vector<LoopTest> tests;
    bool complete = false;  // nothing else ends it
    std::vector<System> systems;
    // These two are there for those.
    NodeId counter = none;
    std::vector<NodeId> varying;  // all nodes that may differ from round to round
};

// The others are atomics whose results are unused, or only place a list's entries. Subtracting and counting are `add`.
enum class Effect : uint8_t {
    read,
    write,
    add,
    signed_min,
    unsigned_min,
    signed_max,
    unsigned_max,
    bit_and,
    bit_or,
    bit_xor,
    float_add,
};

// What a write stores as one value. Where work-items store to one place, a merge must take all of it from one of them.
struct Stored {
    uint32_t size = none;  // none if there is no telling; 0 for a part of a value that another access has whole
    uint32_t period = 1;   // whatever the nodes are, the values start at `phase` and multiples of this from there
    uint32_t phase = 0;
};

// Where an image is accessed. Anywhere, if it has no coordinates.
struct Pixel {
    std::array<NodeId, 3> coordinates{none, none, none};  // ints or reals, one for each of the image's axes
    NodeId sampler = none;                                // its 32 bits
    bool floats = false;                                  // the built-in function is given floats

    auto operator<=>(const Pixel&) const = default;
};

// `count` runs of `size` bytes, `stride` apart, from `offset` bytes behind an argument's start. The nodes have 64 bits.
struct Access {
    uint32_t argument = 0;
    Effect effect = Effect::read;
    bool certain = false;  // it happens, to every byte, whenever its block runs
    NodeId offset = 0;
    uint32_t size = 0;
    NodeId count = none;  // none for one run
    NodeId stride = none;
    uint32_t place = 0;  // in the kernel's `places`
    Stored stored;
    Pixel pixel;  // of an image, whose offset is zero
};

struct Work {
    double operations = 0;
    double loaded = 0;  // bytes of global and constant memory
    double stored = 0;
};

// What runs under one condition, once for each work-item or, in a loop, once for each round. Blocks are listed depth
// first: those of the loops that a block enters follow it, up to `end`.
struct CodeBlock {
    uint32_t loop = none;
    uint32_t passed = 0;  // a bit for each of the loop's tests that comes before the block in a round
    NodeId condition = 0;
    bool certain = false;  // the condition is not only necessary but enough
    uint32_t end = 0;
    std::vector<Access> accesses;
    Work work;
};

struct Outline {
    std::vector<Node> nodes;
    std::vector<Loop> loops;
    std::vector<CodeBlock> blocks;
    std::vector<NodeId> gist;  // all that is used of the arguments that only hint, such as `step % 2`
};

inline constexpr size_t most_loop_tests = 8;
inline constexpr size_t deepest_loop = 12;

}  // namespace flotilla::analysis
