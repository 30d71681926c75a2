#include "oracle.hpp"

#include <algorithm>
#include <cstring>

namespace flotilla::test::generated {

namespace {

__extension__ using Exact = __int128;

constexpr uint64_t most_steps = 400'000;

struct Meaningless {};

// A pointer has the argument that it leads into, and a number of bytes.
struct Value {
    Exact number = 0;
    int argument = -1;
};

Exact wrapped(Exact number, Type type) {
    const int unused = 128 - 8 * static_cast<int>(type.size);
    const Exact signed_value = (number << unused) >> unused;
    return type.is_signed || signed_value >= 0 ? signed_value : signed_value + (Exact{1} << 8 * type.size);
}

// Who has done what to one byte. Several may read it, store the same value, or use the same atomic function.
struct History {
    static constexpr int nobody = -1;
    static constexpr int several = -2;
    int item = nobody;
    uint64_t deed = 0;
    bool mixed = false;

    bool add(int by, uint64_t what) {
        mixed |= item != nobody && deed != what;
        item = item == nobody || item == by ? by : several;
        deed = what;
        return item != several || !mixed;
    }
};

class Oracle {
public:
    Oracle(const Kernel& kernel, Overflow overflow) : kernel_(kernel), overflow_(overflow) {
        for (const Window& window : kernel.windows) {
            Bytes& root = outcome_.roots[static_cast<size_t>(window.root)];
            if (root.size() < window.offset + window.size)
                root = first_contents(window.root, window.offset + window.size);
            histories_[static_cast<size_t>(window.root)].resize(root.size());
        }
    }

    Outcome run() {
        const auto count = [](const std::array<uint64_t, 3>& sizes) { return sizes[0] * sizes[1] * sizes[2]; };
        const auto spread = [](uint64_t index, const std::array<uint64_t, 3>& sizes) {
            return std::array{index % sizes[0], index / sizes[0] % sizes[1], index / sizes[0] / sizes[1]};
        };
        std::vector<Value> start(static_cast<size_t>(kernel_.slots));
        for (int slot = 0; slot < first_local; ++slot) {
            const auto index = static_cast<size_t>(slot);
            start[index] = slot < buffer_count ? Value{0, slot}
                                               : Value{wrapped(kernel_.scalars[index], argument(Slot{slot}).type)};
        }
        for (uint64_t group = 0; group < count(kernel_.groups); ++group) {
            group_ = spread(group, kernel_.groups);
            shared_ = {};
            std::vector<std::vector<Value>> items(count(kernel_.local), start);
            for (const Body& phase : kernel_.phases) {
                for (uint64_t item = 0; item < items.size(); ++item) {
                    local_ = spread(item, kernel_.local);
                    item_ = static_cast<int>(group * items.size() + item);
                    variables_ = items[item].data();
                    execute(phase);
                }
            }
        }
        return std::move(outcome_);
    }

private:
    enum class Exit : uint8_t { none, skip, stop, leave };
    static constexpr uint64_t reading = 256;

    // Null outside of the argument. `deed` is `reading`, an atomic function, or 0 for a store of `bytes`.
    std::byte* touch(Value pointer, unsigned size, uint64_t deed, const std::byte* bytes = nullptr) {
        const Window& window = kernel_.windows[static_cast<size_t>(pointer.argument)];
        const Exact offset = wrapped(pointer.number, i64);
        const Exact begin = std::max<Exact>(offset, 0);
        const Exact end = std::min<Exact>(offset + size, window.size);
        const auto kind = deed == 0 ? Touch::Kind::write : deed == reading ? Touch::Kind::read : Touch::Kind::atomic;
        if (begin < end)
            outcome_.touches.push_back({kind, pointer.argument, static_cast<uint32_t>(end - begin), size,
                                        static_cast<uint64_t>(begin), group_});
        if (end - begin != size) {
            outcome_.defined = false;
            return nullptr;
        }
        const uint64_t first = window.offset + static_cast<uint64_t>(offset);
        for (unsigned index = 0; index < size; ++index)
            outcome_.defined &= histories_[static_cast<size_t>(window.root)][first + index].add(
                item_, deed != 0 ? deed : static_cast<uint64_t>(bytes[index]));
        return &outcome_.roots[static_cast<size_t>(window.root)][first];
    }

    static Exact number_at(const std::byte* bytes, Type type) {
        uint64_t number = 0;
        if (bytes != nullptr) std::memcpy(&number, bytes, type.size);
        return wrapped(number, type);
    }

    void write(Value pointer, const std::byte* bytes, unsigned size) {
        if (std::byte* to = touch(pointer, size, 0, bytes)) std::memmove(to, bytes, size);
    }

    Exact work_item_value(const Expr& e) const {
        const auto d = static_cast<size_t>(e.number);
        if (e.name == "get_global_id") return kernel_.offset[d] + group_[d] * kernel_.local[d] + local_[d];
        if (e.name == "get_local_id") return local_[d];
        if (e.name == "get_group_id") return group_[d];
        if (e.name == "get_global_size") return kernel_.global()[d];
        if (e.name == "get_local_size") return kernel_.local[d];
        return e.name == "get_num_groups" ? kernel_.groups[d] : kernel_.offset[d];
    }

    static bool is_constant(const Expr& e) {
        const bool folds = e.kind == Expr::Kind::cast || e.kind == Expr::Kind::binary;
        return e.kind == Expr::Kind::literal || (folds && std::ranges::all_of(e.operands, is_constant));
    }

    // A compiler's front end folds constants in their own type, so only an optimiser widens.
    Exact checked(Exact result, const Expr& e) {
        const Type type = e.type;
        if (!type.is_signed || wrapped(result, type) == result) return wrapped(result, type);
        outcome_.overflowed = true;
        return wrapped(result, overflow_ == Overflow::widens && !is_constant(e) ? i64 : type);
    }

    Value binary_value(const Expr& e) {
        const std::string& op = e.name;
        const Value left = value(e.operands[0]);
        const Exact a = left.number;
        if (op == "&&") return {a != 0 && number(e.operands[1]) != 0};
        if (op == "||") return {a != 0 || number(e.operands[1]) != 0};
        const Exact b = number(e.operands[1]);
        if (e.type.is_pointer) return {wrapped(a + (op == "+" ? b : -b) * e.type.size, i64), left.argument};
        const int shift = static_cast<int>(b & (8 * e.type.size - 1));
        const bool doubled = op.size() == 2 && op[0] == op[1];
        switch (op[0]) {
            case '+':
                return {checked(a + b, e)};
            case '-':
                return {checked(a - b, e)};
            case '*':
                return {checked(wrapped(a, i64) * wrapped(b, i64), e)};
            case '/':
            case '%':
                if (b == 0 || wrapped(a / b, e.type) != a / b) throw Meaningless();
                return {op == "/" ? a / b : a % b};
            case '&':
                return {a & b};
            case '|':
                return {a | b};
            case '^':
                return {a ^ b};
            case '<':
                return {doubled ? wrapped(a << shift, e.type) : op == "<" ? a < b : a <= b};
            case '>':
                return {doubled ? a >> shift : op == ">" ? a > b : a >= b};
            default:
                return {(a == b) == (op == "==")};
        }
    }

    Exact function_value(const Expr& e) {
        std::array<Exact, 3> given{};
        for (size_t index = 0; index < e.operands.size(); ++index) given[index] = number(e.operands[index]);
        const auto [a, b, c] = given;
        if (e.name == "min") return std::min(a, b);
        if (e.name == "max") return std::max(a, b);
        if (e.name == "abs") return wrapped(a < 0 ? -a : a, e.type);
        if (e.name == "select") return c != 0 ? b : a;
        if (e.name == "clamp") return b <= c ? std::clamp(a, b, c) : throw Meaningless();
        const Type narrow{3, e.type.is_signed};
        if (wrapped(a, narrow) != a || wrapped(b, narrow) != b) throw Meaningless();
        return checked(a * b + c, e);
    }

    Exact number(const Expr& e) { return value(e).number; }

    Value value(const Expr& e) {
        if (++steps_ > most_steps) throw Meaningless();
        switch (e.kind) {
            case Expr::Kind::literal:
                return {wrapped(e.number, e.type)};
            case Expr::Kind::variable:
                return variables_[e.number];
            case Expr::Kind::work_item:
                return {work_item_value(e)};
            case Expr::Kind::cast:
                return e.type.is_pointer ? value(e.operands[0]) : Value{wrapped(number(e.operands[0]), e.type)};
            case Expr::Kind::binary:
                return binary_value(e);
            case Expr::Kind::conditional:
                return value(e.operands[number(e.operands[0]) != 0 ? 1 : 2]);
            case Expr::Kind::function:
                return {function_value(e)};
            case Expr::Kind::load: {
                const unsigned size = e.type.size * static_cast<unsigned>(e.number);
                const std::byte* bytes = touch(value(e.operands[0]), size, reading);
                return {number_at(bytes != nullptr ? bytes + size - e.type.size : nullptr, e.type)};
            }
            case Expr::Kind::field: {
                const Value record = value(e.operands[0]);
                return {record.number + cell_fields[static_cast<size_t>(e.number)].offset, record.argument};
            }
            case Expr::Kind::table:
                return {table_entries.at(static_cast<size_t>(number(e.operands[0])))};
            case Expr::Kind::element:
                return variable(e);
            case Expr::Kind::shared:
                break;
        }
        const std::optional<Exact>& stored = in_local_memory(e);
        return stored ? Value{*stored} : throw Meaningless();
    }

    size_t index_below(const Expr& index, Exact length) {
        const Exact found = number(index);
        return found >= 0 && found < length ? static_cast<size_t>(found) : throw Meaningless();
    }

    Value& variable(const Expr& e) {
        if (e.kind == Expr::Kind::variable) return variables_[e.number];
        return variables_[static_cast<size_t>(e.number) + index_below(e.operands[0], e.operands[1].number)];
    }

    std::optional<Exact>& in_local_memory(const Expr& e) {
        return shared_[e.number == cells ? index_below(e.operands[0], most_group_size)
                                         : most_group_size + static_cast<size_t>(e.number - before_cells)];
    }

    void atomic(const Statement& s) {
        const Type type = s.values[0].type.pointee();
        const std::string name = s.name.substr(s.name.find('_') + 1);
        const Exact given = s.values.size() > 1 ? number(s.values[1]) : 1;
        const bool adds = name == "add" || name == "inc";
        const bool subtracts = name == "sub" || name == "dec";
        const uint64_t deed =
            std::hash<std::string>()(adds || subtracts ? "add" : name + (type.is_signed ? "s" : "u")) | 512;
        std::byte* bytes = touch(value(s.values[0]), type.size, deed);
        const Exact old = number_at(bytes, type);
        const Exact result = adds            ? old + given
                             : subtracts     ? old - given
                             : name == "min" ? std::min(old, given)
                             : name == "max" ? std::max(old, given)
                             : name == "and" ? old & given
                             : name == "or"  ? old | given
                                             : old ^ given;
        if (bytes != nullptr) std::memcpy(bytes, &result, type.size);
        if (s.number != 0) variables_[s.number] = {old};
    }

    void store(const Statement& s) {
        const unsigned size = s.values[1].type.size;
        const auto lanes = static_cast<unsigned>(std::max(s.number, 1));
        const Exact stored = number(s.values[1]);
        std::array<std::byte, 128> bytes{};
        for (size_t lane = 0; lane < lanes; ++lane) std::memcpy(&bytes[lane * size], &stored, size);
        write(value(s.values[0]), bytes.data(), lanes * size);
    }

    Exit loop(const Statement& s) {
        for (bool first = s.kind == Statement::Kind::do_loop; first || number(s.values[0]) != 0; first = false) {
            const Exit exit = execute(s.body);
            if (exit == Exit::leave) return exit;
            if (exit == Exit::stop) break;
            execute(s.other);
        }
        return Exit::none;
    }

    void call(const Statement& s) {
        const Helper& helper = kernel_.helpers[static_cast<size_t>(s.number)];
        for (size_t index = 0; index < helper.parameters.size(); ++index)
            variables_[helper.parameters[index].number] = value(s.values[index]);
        execute(helper.body);
        if (helper.gives_value) variables_[s.values.back().number] = result_;
    }

    Exit execute(const Statement& s) {
        using Kind = Statement::Kind;
        switch (s.kind) {
            case Kind::declare:
            case Kind::assign:
                if (s.values[0].kind == Expr::Kind::shared) in_local_memory(s.values[0]) = number(s.values[1]);
                else variable(s.values[0]) = value(s.values[1]);
                break;
            case Kind::array:
                for (size_t index = 1; index < s.values.size(); ++index)
                    variables_[static_cast<size_t>(s.values[0].number) + index - 1] = value(s.values[index]);
                break;
            case Kind::store:
                store(s);
                break;
            case Kind::copy: {
                const std::array<std::byte, cell.size> zeros{};
                const std::byte* from = touch(value(s.values[1]), cell.size, reading);
                write(value(s.values[0]), from != nullptr ? from : zeros.data(), cell.size);
                break;
            }
            case Kind::atomic:
                atomic(s);
                break;
            case Kind::branch:
                return execute(number(s.values[0]) != 0 ? s.body : s.other);
            case Kind::pick: {
                const Exact picked = number(s.values[0]);
                const Exit exit = execute(picked == 0 || picked == 2 ? s.body : s.other);
                return exit == Exit::stop ? Exit::none : exit;
            }
            case Kind::loop:
            case Kind::do_loop:
                return loop(s);
            case Kind::skip:
                return Exit::skip;
            case Kind::stop:
                return Exit::stop;
            case Kind::leave:
                if (!s.values.empty()) result_ = value(s.values[0]);
                return Exit::leave;
            case Kind::call:
                call(s);
                break;
        }
        return Exit::none;
    }

    Exit execute(const Body& body) {
        for (const Statement& statement : body)
            if (const Exit exit = execute(statement); exit != Exit::none) return exit;
        return Exit::none;
    }

    const Kernel& kernel_;
    Overflow overflow_;
    Outcome outcome_;
    std::array<std::vector<History>, buffer_count> histories_;
    std::array<std::optional<Exact>, most_group_size + 2> shared_{};
    std::array<uint64_t, 3> group_{};
    std::array<uint64_t, 3> local_{};
    int item_ = 0;
    Value* variables_ = nullptr;
    Value result_;
    uint64_t steps_ = 0;
};

}  // namespace

Bytes first_contents(int root, uint64_t size) {
    static const Bytes noise = [] {
        Bytes all(buffer_count * largest_root);
        uint32_t state = 1;
        for (std::byte& byte : all) byte = static_cast<std::byte>((state = state * 1664525 + 1013904223) >> 24);
        return all;
    }();
    return copy_of(&noise[static_cast<size_t>(root) * largest_root], size);
}

std::optional<Outcome> run_oracle(const Kernel& kernel, Overflow overflow) {
    try {
        return Oracle(kernel, overflow).run();
    } catch (const Meaningless&) {
        return std::nullopt;
    }
}

}  // namespace flotilla::test::generated
