// A small part of OpenCL C as trees, which can be printed for a compiler and run by the oracle.
#pragma once
#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace flotilla::test::generated {

struct Type {
    unsigned size = 4;  // of a pointer: of what it points to
    bool is_signed = false;
    bool is_pointer = false;

    constexpr Type pointer() const { return {size, is_signed, true}; }
    constexpr Type pointee() const { return {size, is_signed, false}; }
    bool operator==(const Type&) const = default;
};
inline constexpr Type i8{1, true}, u8{1}, i16{2, true}, u16{2}, i32{4, true}, u32{4}, i64{8, true}, u64{8};
inline constexpr Type cell{16};  // the struct Cell, which only pointers have as their type

struct Field {
    const char* name;
    Type type;
    unsigned offset;
};
inline constexpr std::array<Field, 5> cell_fields{
    {{"a", u32, 0}, {"b", u16, 4}, {"c", u8, 6}, {"d", u8, 7}, {"e", u64, 8}}};
inline constexpr std::array<int, 8> table_entries{0, 1, -1, 2, 5, -3, 1, 0};

// Every kernel and helper takes the same arguments. These are its first variables.
enum Slot : int { out, in, aux, n, m, w, big, params_step, params_limit, params_small, pair_x, pair_y, first_local };
inline constexpr int buffer_count = 3;
struct Params {
    int8_t small;
    int64_t limit;
    int32_t step;
};

// The members of the struct in local memory.
enum Member : int { cells, before_cells, after_cells };

struct Expr {
    enum class Kind : uint8_t {
        literal,    // `number`, spelt `name` if there is one
        variable,   // in slot `number`
        work_item,  // the function `name`, of dimension `number`
        cast,
        binary,  // the operator `name`
        conditional,
        function,  // the built-in `name`
        load,      // [0] of a pointer; with `number` > 1, the last lane of a vloadN
        field,     // the address of field `number`
        table,
        shared,   // member `number` of the work-group's struct, and an index if that is its array
        element,  // [0] of the private array of ints whose slots start at `number`; [1] is its length
    };
    Kind kind = Kind::literal;
    Type type;
    int64_t number = 0;
    std::string name;
    std::vector<Expr> operands;

    Expr(int value) : type(i32), number(value) {}
    Expr(Kind of_kind, Type of_type, int64_t value, std::string text = {}, std::vector<Expr> parts = {})
        : kind(of_kind), type(of_type), number(value), name(std::move(text)), operands(std::move(parts)) {}
};

Expr literal(Type type, int64_t value);
Expr argument(Slot slot);
Expr work_item(const char* function, unsigned dimension);
Expr to(Type type, Expr value);
Expr binary(const std::string& op, Expr a, Expr b);  // with C's conversions made explicit
Expr conditional(Expr condition, Expr then, Expr otherwise);
Expr function(const std::string& name, std::vector<Expr> arguments);
Expr load(Expr pointer, int lanes = 1);
Expr field(Expr pointer, size_t index);
Expr shared(Member member, Expr index = 0);

inline Expr operator+(Expr a, Expr b) { return binary("+", std::move(a), std::move(b)); }
inline Expr operator-(Expr a, Expr b) { return binary("-", std::move(a), std::move(b)); }
inline Expr operator*(Expr a, Expr b) { return binary("*", std::move(a), std::move(b)); }
inline Expr operator/(Expr a, Expr b) { return binary("/", std::move(a), std::move(b)); }
inline Expr operator%(Expr a, Expr b) { return binary("%", std::move(a), std::move(b)); }
inline Expr operator<(Expr a, Expr b) { return binary("<", std::move(a), std::move(b)); }

struct Statement;
using Body = std::vector<Statement>;

struct Statement {
    enum class Kind : uint8_t {
        declare,  // variable, value
        array,    // any element, and then the first values of all
        assign,   // variable, element or what is shared; value
        store,    // pointer, value; with `number` > 1, a vstoreN
        copy,     // to, from: a Cell
        atomic,   // pointer, value; the function `name`. With `number`, it declares that slot with its result.
        branch,   // condition; body, other
        pick,     // value; a switch with `body` for 0 and 2, and `other` for the rest
        loop,     // condition; body, and `other` to step
        do_loop,  // the same, tested at its end
        skip,     // continue
        stop,     // break
        leave,    // return, perhaps with a value
        call,     // helper `number`: its extra arguments, and then the variable to declare if it gives a value
    };
    Kind kind;
    std::vector<Expr> values;
    Body body;
    Body other;
    int number = 0;
    std::string name;
};

struct Helper {
    std::vector<Expr> parameters;  // after the usual ones
    Body body;
    bool gives_value = false;  // an int
    bool is_kernel = false;
};

// An argument's bytes within one of the launch's buffers.
struct Window {
    int root = 0;
    uint64_t offset = 0;
    uint64_t size = 0;
};

inline constexpr uint64_t most_group_size = 64;

// Ways to write a kernel that leave its meaning as it is.
enum class Disguise : uint8_t { pragma, pragma_operator, shadows, calls };

struct Kernel {
    std::string name;
    std::string kind;
    std::vector<Helper> helpers;
    std::vector<Body> phases;  // with a barrier between each two
    int slots = first_local;
    unsigned disguises = 0;  // a bit for each

    uint32_t dimensions = 1;
    std::array<uint64_t, 3> offset{};
    std::array<uint64_t, 3> groups{1, 1, 1};
    std::array<uint64_t, 3> local{1, 1, 1};
    std::array<int64_t, first_local> scalars{};
    std::array<Window, buffer_count> windows{{{0}, {1}, {2}}};

    std::array<uint64_t, 3> global() const {
        return {groups[0] * local[0], groups[1] * local[1], groups[2] * local[2]};
    }
    bool has(Disguise disguise) const { return (disguises >> static_cast<unsigned>(disguise) & 1) != 0; }
    // Of each argument after the buffers.
    std::vector<std::vector<std::byte>> values() const;
};

// What comes before the kernels of a program.
extern const std::string preamble;

std::string source_of(const Kernel& kernel);

}  // namespace flotilla::test::generated
