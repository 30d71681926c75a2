#include <utility>

#include "author.hpp"

namespace flotilla::test::generated {

namespace {

class WildWriter {
public:
    explicit WildWriter(Author& author) : a_(author), dice_(author.dice) {}

    void statements(int depth, int least = 1) {
        const size_t pointers = pointers_.size();
        const size_t arrays = arrays_.size();
        for (int left = a_.between(least, least + 2); left > 0; --left) statement(depth);
        pointers_.erase(pointers_.begin() + static_cast<ptrdiff_t>(pointers), pointers_.end());
        arrays_.resize(arrays);
    }

    // Values go through local memory, whether or not they are the same for a whole work-group.
    void share() {
        std::vector<Expr> places;
        for (int left = a_.between(1, 3); left > 0; --left) {
            const Expr place = a_.one_of({shared(before_cells), shared(after_cells), shared(cells, a_.between(0, 1))});
            const Expr id = to(i32, work_item(a_.one_of({"get_group_id", "get_global_id", "get_local_id"}), 0));
            const Expr earlier = places.empty() ? Expr(1) : places.back();
            const Expr value = a_.one_of({a_.scalar(), id * a_.scalar(), earlier + id, index()});
            const Expr asked = work_item("get_local_id", static_cast<unsigned>(dice_.below(2)));
            a_.when(
                a_.one_of({Expr(1), binary("==", asked, 0), binary("==", to(i32, asked), 0), binary("!=", asked, 0)}),
                [&] { a_.assign(place, value); });
            places.push_back(place);
        }
        if (dice_.one_in(3)) a_.assign(shared(cells, work_item("get_local_id", 0)), index());
        a_.barrier();
        for (const Expr& place : places) a_.declare(place);
    }

private:
    Expr index() { return !arrays_.empty() && dice_.one_in(3) ? element() : a_.index(a_.between(0, 2), false); }
    Expr element() {
        const Array array = dice_.among(arrays_);
        return array[to(u32, a_.index(a_.between(0, 1), false)) % array.length];
    }
    Expr condition() { return a_.condition(a_.between(0, 2), false); }

    Expr base() {
        if (!pointers_.empty() && dice_.one_in(2)) return dice_.among(pointers_);
        const Expr buffer = argument(a_.one_of({out, out, in, aux}));
        return dice_.one_in(12) ? conditional(condition(), buffer, argument(aux) + 5) : buffer;
    }

    Expr address(Type type) {
        const Expr start = to(type.pointer(), base());
        const Expr place = start + index();
        return dice_.one_in(3) ? place + a_.between(-3, 40) : place;
    }

    void access() {
        const Type type = a_.one_of({u32, u32, u32, u8, u16, u64});
        const int lanes = dice_.one_in(8) ? a_.one_of({2, 3, 4}) : 1;
        const Expr place = address(type);
        switch (dice_.below(12)) {
            case 0:
                a_.declare(load(place, lanes));
                break;
            case 1:
            case 2:
                return a_.store(place, load(address(u32)), lanes);
            case 3:
                return a_.store(field(to(cell.pointer(), base()) + index(), dice_.below(cell_fields.size())), 1);
            case 4:
                return a_.add({Statement::Kind::copy, {address(cell), address(cell)}});
            case 5:
                return a_.add({.kind = Statement::Kind::atomic,
                               .values = {address(u32), to(u32, 3)},
                               .name = a_.one_of({"atomic_add", "atomic_or", "atomic_min"})});
            case 6:
                return a_.when(
                    condition(), [&] { a_.store(place, 1); }, [&] { a_.store(place, 2); });
            default:
                return a_.store(place, 7, lanes);
        }
    }

    void loop(int depth) {
        const bool tests_last = dice_.one_in(5);
        const bool falls = dice_.one_in(4);
        const Type type = dice_.one_in(8) ? a_.one_of({u8, i8, i16}) : a_.index_type();
        const Expr start = dice_.one_in(3) ? Expr(0) : index();
        const Expr step = a_.one_of<Expr>({1, 1, 1, 2, 3, a_.scalar(), to(type, work_item("get_global_size", 0))});
        const Expr far = a_.one_of<Expr>({a_.scalar(), index(), start + a_.scalar(), start + step * a_.between(0, 4)});
        const auto body = [&] {
            const auto outer = std::exchange(exits_, tests_last ? 1 : 2);
            statements(depth - 1);
            exits_ = outer;
        };
        if (dice_.one_in(8)) {
            const Expr first = base();
            const Expr pointer = a_.declare(first + start);
            pointers_.push_back(pointer);
            if (first.kind == Expr::Kind::variable && first.number < buffer_count)
                a_.loop(pointer, a_.one_of({"<", "<", "!="}), first + far, step, body, tests_last);
            return;
        }
        const Expr variable = a_.declare(to(type, falls ? far : start));
        if (dice_.one_in(8)) {
            a_.add({Statement::Kind::loop, {binary(">", variable, 0)}, a_.nested(body), a_.nested([&] {
                        a_.assign(variable, dice_.one_in(2) ? variable / 2 : binary(">>", variable, 1));
                    })});
        } else if (dice_.one_in(6)) {
            a_.add({Statement::Kind::loop, {binary("&&", variable < far, condition())}, a_.nested(body), a_.nested([&] {
                        a_.assign(variable, variable + step);
                    })});
        } else if (falls) {
            a_.loop(variable, a_.one_of({">", ">", ">=", "!="}), start, 0 - step, body, tests_last);
        } else {
            a_.loop(variable, a_.one_of({"<", "<", "<", "<=", "!="}), far, step, body, tests_last);
        }
    }

    void leave() {
        const int exit = a_.between(0, exits_);
        Statement statement{exit == 0   ? Statement::Kind::leave
                            : exit == 1 ? Statement::Kind::stop
                                        : Statement::Kind::skip};
        if (exit == 0 && gives_value_) statement.values = {to(i32, index())};
        a_.when(condition(), [&] {
            if (dice_.one_in(3)) access();
            a_.add(statement);
        });
    }

    void call(int depth) {
        WildWriter inner(a_);
        inner.gives_value_ = dice_.one_in(2);
        a_.call({.gives_value = inner.gives_value_}, {base(), index()}, [&](const std::vector<Expr>& given) {
            inner.pointers_ = {given[0]};
            inner.statements(depth - 1);
            if (inner.gives_value_) a_.add({Statement::Kind::leave, {to(i32, inner.index())}});
        });
    }

    void change() {
        if (!pointers_.empty() && dice_.one_in(3)) {
            const Expr pointer = dice_.among(pointers_);
            return a_.assign(pointer, pointer + a_.scalar());
        }
        if (a_.scope.empty()) return;
        const Expr variable = dice_.among(a_.scope);
        a_.assign(variable, dice_.one_in(4) ? index() : variable + a_.scalar());
    }

    void array(int depth) {
        if (!arrays_.empty() && dice_.one_in(3)) return a_.assign(element(), index());
        std::vector<Expr> values;
        for (int left = a_.between(1, 5); left > 0; --left) values.push_back(index());
        const Array array = arrays_.emplace_back(a_.declare_array(values));
        for (int left = a_.between(0, 2); left > 0; --left) {
            const Expr k = a_.declare(0);
            a_.loop(k, "<", array.length, a_.between(1, 2), [&] {
                if (dice_.one_in(2)) a_.assign(array[k], index());
                if (dice_.one_in(2)) a_.store(base() + array[k], 7);
                const auto outer = std::exchange(exits_, 2);
                if (dice_.one_in(2)) statements(depth - 1);
                exits_ = outer;
            });
        }
    }

    // Variables that each round changes in any way, and that decide addresses in the loop and after it.
    void recurrences(int depth, std::vector<Expr> variables = {}) {
        for (int left = a_.between(variables.empty() ? 1 : 0, 2); left > 0; --left)
            variables.push_back(
                a_.declare(to(a_.one_of({i32, i32, u32, i64, u8}), a_.one_of({a_.scalar(), a_.atom()}))));
        const Expr k = a_.declare(0);
        const auto any = [&] { return dice_.one_in(4) ? k : dice_.among(variables); };
        const auto test = [&] {
            const Expr compared =
                binary(a_.one_of({"<", "==", ">"}), any(), a_.one_of({a_.scalar(), a_.scalar(), any()}));
            return dice_.one_in(3) ? condition() : compared;
        };
        const auto use = [&] {
            if (dice_.one_in(3)) a_.when(test(), [&] { access(); });
            else a_.store(base() + any(), 7);
        };
        const auto update = [&] {
            const Expr own = dice_.among(variables);
            a_.assign(own, a_.one_of({own + any(), own + a_.between(-2, 3), own + test(), 0 - own, own * 2, any(),
                                      a_.scalar(), k * 2 + 1, test()}));
        };
        a_.loop(k, "<", a_.one_of({a_.scalar(), a_.scalar(), index() % 9}), 1, [&] {
            for (int left = a_.between(1, 4); left > 0; --left) {
                const uint64_t choice = dice_.below(depth > 1 ? 9 : 8);
                if (choice < 2) use();
                else if (choice < 4) update();
                else if (choice < 6) a_.when(test(), update);
                else if (choice == 6) a_.when(test(), update, update);
                else if (choice == 7) a_.when(test(), [&] { a_.add({Statement::Kind::stop}); });
                else recurrences(depth - 1, variables);
            }
        });
        use();
    }

    void statement(int depth) {
        const auto inner = [&] { statements(depth - 1); };
        switch (dice_.below(depth == 0 ? 9 : 21)) {
            case 0:
                a_.declare(index());
                break;
            case 1:
                return pointers_.push_back(a_.declare(address(u32)));
            case 2:
                return change();
            case 3:
                return leave();
            case 9:
            case 10:
                return a_.when(condition(), inner);
            case 11:
                return dice_.one_in(3)
                           ? a_.add({Statement::Kind::pick, {index() + 0}, a_.nested(inner), a_.nested(inner)})
                           : a_.when(condition(), inner, inner);
            case 12:
                return call(depth);
            case 13:
            case 14:
            case 15:
            case 16:
                return loop(depth);
            case 17:
            case 18:
                return array(depth);
            case 19:
            case 20:
                return recurrences(depth);
            default:
                return access();
        }
    }

    Author& a_;
    Dice& dice_;
    std::vector<Expr> pointers_;
    std::vector<Array> arrays_;
    int exits_ = 0;  // 1 where there may be a break, and 2 where also a continue
    bool gives_value_ = false;
};

}  // namespace

void write_wild(Author& author) {
    for (int64_t& scalar : author.kernel.scalars)
        if (author.dice.one_in(12)) scalar = author.one_of<int64_t>({0, -1, -7, 255, INT32_MAX, INT32_MIN, 1LL << 32});
    for (Window& window : author.kernel.windows)
        window.size = author.dice.between(1, author.dice.one_in(3) ? 300 : 4000);
    WildWriter writer(author);
    if (author.dice.one_in(5)) writer.share();
    writer.statements(author.between(1, 3), 2);
}

}  // namespace flotilla::test::generated
