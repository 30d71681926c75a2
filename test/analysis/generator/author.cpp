#include "author.hpp"

#include <utility>

namespace flotilla::test::generated {

Author::Author(Dice& with_dice, const Solutions& solutions) : dice(with_dice), solutions_(solutions) {
    kernel.phases.reserve(2);
    body_ = &kernel.phases.emplace_back();
    kernel.dimensions = one_of({1U, 1U, 2U, 2U, 3U});
    for (size_t d = 0; d < kernel.dimensions; ++d) {
        kernel.local[d] = kernel.dimensions == 1   ? one_of<uint64_t>({1, 3, 4, 8, 16})
                          : kernel.dimensions == 2 ? dice.between(1, 4)
                                                   : dice.between(1, 2);
        kernel.groups[d] = dice.between(2, kernel.dimensions == 1 ? 9 : kernel.dimensions == 2 ? 5 : 3);
        kernel.offset[d] = dice.one_in(4) ? dice.below(12) : 0;
    }
    for (int64_t& scalar : kernel.scalars) scalar = between(1, dice.one_in(2) ? 6 : 40);
    if (dice.one_in(2)) kernel.disguises = static_cast<unsigned>(dice.below(16));
}

Expr Author::riddle(bool knowable) {
    const auto index = static_cast<size_t>(knowable ? between(0, knowable_riddles - 1)
                                                    : between(knowable_riddles, riddles.size() - 1));
    return {Expr::Kind::literal, i32, solutions_[index], riddles[index].spelling};
}

Body Author::nested(const std::function<void()>& write) {
    Body inner;
    Body* outer = std::exchange(body_, &inner);
    const std::vector<Expr> outer_scope = scope;
    write();
    scope = outer_scope;
    body_ = outer;
    return inner;
}

void Author::barrier() { body_ = &kernel.phases.emplace_back(); }

Expr Author::declare(Expr value) {
    const Expr variable{Expr::Kind::variable, value.type, kernel.slots++};
    add({Statement::Kind::declare, {variable, std::move(value)}});
    if (!variable.type.is_pointer) scope.push_back(variable);
    return variable;
}

Array Author::declare_array(const std::vector<Expr>& values) {
    const Array array{kernel.slots, static_cast<int>(values.size())};
    kernel.slots += array.length;
    Statement declaration{Statement::Kind::array, {array[0]}};
    for (const Expr& value : values) declaration.values.push_back(to(i32, value));
    add(std::move(declaration));
    return array;
}

void Author::assign(const Expr& variable, Expr value) {
    add({Statement::Kind::assign, {variable, to(variable.type, std::move(value))}});
}

void Author::store(Expr pointer, Expr value, int lanes) {
    const Type type = pointer.type.pointee();
    add({.kind = Statement::Kind::store, .values = {std::move(pointer), to(type, std::move(value))}, .number = lanes});
}

void Author::when(Expr condition, const std::function<void()>& then, const std::function<void()>& otherwise) {
    add({Statement::Kind::branch, {std::move(condition)}, nested(then), nested(otherwise)});
}

void Author::loop(const Expr& variable, const std::string& relation, Expr limit, Expr step,
                  const std::function<void()>& write, bool tests_last) {
    add({tests_last ? Statement::Kind::do_loop : Statement::Kind::loop,
         {binary(relation, variable, std::move(limit))},
         nested(write),
         nested([&] { assign(variable, variable + step); })});
}

Expr Author::call(Helper helper, std::vector<Expr> arguments,
                  const std::function<void(const std::vector<Expr>&)>& write) {
    helper.body = nested([&] {
        scope.clear();
        for (const Expr& given : arguments) {
            helper.parameters.emplace_back(Expr::Kind::variable, given.type, kernel.slots++);
            if (!given.type.is_pointer) scope.push_back(helper.parameters.back());
        }
        write(helper.parameters);
    });
    const Expr result{Expr::Kind::variable, i32, kernel.slots++};
    if (helper.gives_value) {
        arguments.push_back(result);
        scope.push_back(result);
    }
    add({.kind = Statement::Kind::call,
         .values = std::move(arguments),
         .number = static_cast<int>(kernel.helpers.size())});
    kernel.helpers.push_back(std::move(helper));
    return result;
}

Expr Author::scalar() {
    if (dice.one_in(2)) return dice.one_in(12) ? riddle() + 1 : between(1, dice.one_in(2) ? 4 : 17);
    return argument(Slot{between(n, pair_y)});
}

Expr Author::atom() {
    if (!scope.empty() && !dice.one_in(4)) return dice.one_in(2) ? scope.back() : dice.among(scope);
    const char* function = one_of({"get_global_id", "get_global_id", "get_global_id", "get_global_id", "get_local_id",
                                   "get_local_id", "get_group_id", "get_group_id", "get_global_size", "get_local_size",
                                   "get_num_groups", "get_global_offset"});
    const Type type = index_type();
    return to(type, work_item(function, static_cast<unsigned>(dice.below(dice.one_in(10) ? 3 : kernel.dimensions))));
}

Expr Author::index(int depth, bool tame) {
    if (depth == 0) return dice.one_in(5) ? scalar() : atom();
    const Expr a = index(depth - 1, tame);
    const Expr b = index(between(0, depth - 1), tame);
    const Expr c = scalar();
    const int small = between(0, 4);
    switch (dice.below(tame ? 19 : 30)) {
        case 0:
        case 1:
            return a + b;
        case 2:
        case 3:
            return a + c;
        case 4:
            return a * (small + 1);
        case 5:
            return a % 9 * c + b;
        case 6:
            return a / c;
        case 7:
            return a % c;
        case 8:
            return function(one_of({"min", "max"}), {a, dice.one_in(2) ? b : c});
        case 9:
            return to(i32, function("clamp", {to(i32, a) - small, 0, to(i32, c)}));
        case 10:
            return conditional(condition(depth - 1, tame), a, b);
        case 11:
            return binary(one_of({"<<", ">>"}), a, small);
        case 12:
            return binary(one_of({"&", "|", "^"}), a, one_of<Expr>({1, 3, 7, 8, 12, 21, c}));
        case 13:
            return binary("&", a, -(1 << small));
        case 14:
            return function("mad24", {a, small, b});
        case 15:
            return load(argument(in) + a) % c;
        case 16:
            return a + 3 + Expr(Expr::Kind::table, i32, 0, "", {binary("&", b, 7)});
        case 17:
            return function("abs", {to(i32, a) - c});
        case 18:
            return to(index_type(), a);
        case 19:
            return a - b;
        case 20:
            return c - a;
        case 21:
            return a - c;
        case 22:
            return a * c + b;
        case 23:
            return a * b;
        case 24:
            return to(one_of({i8, u8, i16, u16}), a * one_of({1, 9, 37, 4099}));
        case 25:
            return a + literal(one_of({i32, u32, i64}), one_of<int64_t>({INT32_MAX - 7, UINT32_MAX - 5, -300}));
        case 26:
            return binary(one_of({"/", "%", "&", "|", "^", "<<", ">>"}), a, b);
        case 27:
            return function("select", {a, b, condition(0, tame)});
        case 28:
            return to(one_of({i8, u8, i32}), load(argument(aux) + a));
        default:
            return condition(depth - 1, tame) + a;
    }
}

Expr Author::condition(int depth, bool tame) {
    if (depth > 0 && dice.one_in(2)) {
        const Expr first = condition(depth - 1, tame);
        const Expr second = condition(depth - 1, tame);
        return binary(one_of({"&&", "&&", "||", "||", "&", "|"}), first, second);
    }
    const Expr a = index(between(0, depth), tame);
    if (dice.one_in(8)) return binary("&", load(argument(in) + (tame ? a : atom())), 1);
    const Expr b = dice.one_in(4) ? index(between(0, depth), tame) : scalar();
    return binary(one_of({"<", "<", "<=", ">", ">=", "==", "!=", "!="}), a, b);
}

}  // namespace flotilla::test::generated
