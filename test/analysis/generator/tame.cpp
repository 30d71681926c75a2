// Kernels as people write them. Each work-item has bytes of its own to write, in one of many patterns.
#include <algorithm>
#include <bit>
#include <cstring>

#include "author.hpp"
#include "oracle.hpp"

namespace flotilla::test::generated {

namespace {

class TameWriter {
public:
    explicit TameWriter(Author& author)
        : a_(author), dice_(author.dice), kernel_(author.kernel), type_(author.index_type()) {
        for (const uint64_t size : kernel_.global()) items_ *= static_cast<int>(size);
    }

    void guards() {
        const Expr id = item();
        const Expr limit = size(n, a_.between(items_ / 2, items_ + 3));
        if (dice_.one_in(2)) a_.when(binary(">=", id, limit), [&] { a_.add({Statement::Kind::leave}); });
        a_.when(
            a_.condition(2, true), [&] { put(id); },
            [&] {
                if (dice_.one_in(2)) put(id);
            });
    }

    void loops() {
        const Expr id = item();
        const int length = a_.between(2, 6);
        const Expr first = a_.declare(id * size(m, length));
        Expr end = first + argument(m);
        if (dice_.one_in(2)) end = function("min", {end, size(n, items_ * length - a_.between(0, 9))});
        const Expr j = a_.declare(first);
        a_.loop(j, "<", end, a_.between(1, 2), [&] {
            if (dice_.one_in(4))
                a_.when(a_.condition(1, true), [&] {
                    a_.add({a_.one_of({Statement::Kind::skip, Statement::Kind::stop})});
                });
            put(j);
        });
    }

    // Columns of a matrix, or planes of a structure of arrays.
    void strides() {
        const Expr id = item();
        const int spacing = a_.between(1, 3);
        const Expr pitch = size(params_step, items_ * spacing + a_.between(0, 5));
        const Expr row = a_.declare(0);
        a_.loop(row, "<", size(m, a_.between(1, 5)), 1, [&] { put(row * pitch + id * spacing); });
    }

    void grid_strides() {
        const Expr i = item();
        a_.loop(i, "<", size(n, a_.between(items_, 5 * items_)), size(m, items_), [&] { put(i); });
    }

    void triangles() {
        shrink();
        const Expr i = item();
        const Expr width = size(n, items_ + a_.between(0, 2));
        const bool upper = dice_.one_in(2);
        const Expr j = a_.declare(upper ? i + a_.between(0, 1) : to(type_, 0));
        a_.loop(j, upper ? "<" : "<=", upper ? width : i, 1, [&] {
            put(i * width + j);
            if (dice_.one_in(2)) put(j * width + i);
        });
    }

    // A tile goes through local memory, and each work-group may write one result of its own.
    void groups() {
        const Expr place = a_.declare(position("get_local_id", "get_local_size"));
        const Expr group = a_.declare(position("get_group_id", "get_num_groups"));
        const int count = static_cast<int>(kernel_.local[0] * kernel_.local[1] * kernel_.local[2]);
        a_.assign(shared(cells, place), value());
        a_.barrier();
        const Expr other = shared(cells, count - 1 - place);
        a_.store(argument(out) + (group * count + place), other);
        if (dice_.one_in(2)) a_.when(binary("==", place, 0), [&] { a_.store(argument(aux) + group, other); });
    }

    void division() {
        const Expr id = item();
        const bool by_bits = dice_.one_in(3);
        const int width = by_bits ? 8 : a_.between(2, 11);
        const Expr x = a_.declare(by_bits ? binary("&", id, 7) : id % size(w, width));
        const Expr y = a_.declare(by_bits ? binary(">>", id, 3) : id / argument(w));
        put(dice_.one_in(2) ? y * size(m, width + a_.between(0, 3)) + x : x * size(m, items_ / width + 1) + y);
    }

    void negative() {
        const Expr id = to(i32, item());
        const Expr end = a_.declare(argument(out) + size(n, 3 * items_));
        if (dice_.one_in(2)) return a_.store(end + (-1 - id * a_.between(1, 3)), value());
        const Expr j = a_.declare(2);
        a_.loop(j, ">=", 0, -1, [&] { a_.store(end - id * 3 - j - 1, value()); });
    }

    void wrapping() {
        const Expr id = to(u32, item());
        const int shift = a_.between(1, 9);
        const Expr below = a_.declare(id + literal(u32, -shift));
        switch (dice_.below(3)) {
            case 0:
                return put((id + shift) % size(w, items_));
            case 1:
                return a_.when(below < size(w, items_ - 2), [&] { put(below); });
            default:
                return items_ <= 256 ? put(to(u8, below)) : put(below + shift);
        }
    }

    void helpers() {
        const Expr id = a_.call({.gives_value = true}, {}, [&](const std::vector<Expr>&) {
            a_.add({Statement::Kind::leave, {to(i32, item())}});
        });
        const Expr target = argument(out) + a_.scalar();
        a_.call({.is_kernel = dice_.one_in(3)}, {target, id}, [&](const std::vector<Expr>& given) {
            if (dice_.one_in(2)) a_.when(a_.condition(1, true), [&] { a_.add({Statement::Kind::leave}); });
            a_.store(given[0] + given[1], value());
        });
    }

    void structs() {
        const Expr id = item();
        const Expr own = to(cell.pointer(), argument(out)) + (id + argument(params_small));
        a_.when(id < size(params_limit, items_ - a_.between(0, 3)), [&] {
            if (dice_.one_in(2))
                a_.add({Statement::Kind::copy, {own, to(cell.pointer(), argument(in)) + a_.index(1, true)}});
            for (int left = a_.between(1, 3); left > 0; --left) {
                const Expr part = field(own, dice_.below(cell_fields.size()));
                a_.store(part, value());
            }
        });
    }

    void vectors() {
        const Expr id = item();
        const int lanes = a_.one_of({2, 3, 4, 8});
        const Expr from = load(argument(in) + a_.index(1, true), lanes);
        a_.store(to(a_.one_of({u8, u16, u32}).pointer(), argument(out)) + id * lanes, from, lanes);
    }

    void pointers() {
        const Expr id = item();
        const Expr pointer = a_.declare(argument(out) + id * size(m, a_.between(1, 5)));
        const Expr end = a_.declare(pointer + argument(m));
        a_.loop(
            pointer, a_.one_of({"<", "!="}), end, 1, [&] { a_.store(pointer, value()); }, dice_.one_in(3));
    }

    // Two arguments are one buffer, which is updated in place.
    void aliased() {
        kernel_.windows[aux].root = kernel_.windows[out].root;
        const Expr id = item();
        const Expr own = a_.declare(id * 2);
        a_.store(argument(out) + own, load(argument(aux) + own) + value());
        a_.store(argument(aux) + own + 1, load(argument(aux) + own) + load(argument(out) + own + 1));
    }

    // One argument starts within another.
    void overlapping() {
        constexpr int words = 256;  // a multiple of every device's alignment for sub-buffers
        kernel_.windows[aux] = {kernel_.windows[out].root, words * sizeof(uint32_t)};
        const Expr id = item();
        a_.store(argument(out) + id + words, value());
        a_.store(argument(aux) + id, load(argument(aux) + id) * 3 + value());
    }

    void macros() {
        const Expr id = item();
        const Expr riddle = a_.riddle();
        put(dice_.one_in(2) ? id * (riddle + 1) : id + riddle * 9);
    }

    void dimensions() {
        const Expr id = item();
        put(id + a_.riddle(false) * size(n, items_));
    }

    // The upper ids overflow when they are scaled, and a compiler may cancel that against scaling them back.
    void overflows() {
        const Expr id = to(i32, item());
        const int bits = std::max(2, static_cast<int>(std::bit_width(static_cast<unsigned>(items_ - 1))));
        const int shift = 32 - bits;
        const auto there_and_back = [&](const Expr& value) {
            const Expr scaled = a_.declare(value * (1 << shift));
            const Expr back = dice_.one_in(2) ? scaled / (1 << shift) : binary(">>", scaled, shift);
            return dice_.one_in(3) ? conditional(back < (1 << (bits - 1)), value, value - (1 << bits)) : back;
        };
        const auto in_helper = [&](const std::vector<Expr>& given) {
            a_.add({Statement::Kind::leave, {there_and_back(given[0])}});
        };
        const Expr place = dice_.one_in(2) ? there_and_back(id) : a_.call({.gives_value = true}, {id}, in_helper);
        a_.store(argument(out) + (place + (1 << bits)), load(argument(in) + id) + id);
    }

    // The data choose the place, so that no analysis can bound it.
    void scatters() {
        const Expr id = item();
        const Expr turn = load(argument(in) + a_.between(0, 50));
        if (dice_.one_in(3)) return a_.when(a_.condition(1, true), [&] { a_.store(argument(out) + turn % 4, 1); });
        const Expr index = (id * 1009 + turn % 997) % size(w, items_ + a_.between(0, 30));
        if (dice_.one_in(2)) return put(index);
        const Expr term = a_.declare(value());
        const Expr place = a_.declare(argument(out) + index * a_.one_of({1, 1, 40}));
        a_.store(place, binary(a_.one_of({"+", "-"}), load(place), term));
    }

    // The first and the last element are among the neighbours, and a fifth of them are markers for none.
    void neighbours() {
        const Expr id = to(u32, item());
        const Expr count = size(w, items_ + a_.between(0, 9));
        Expr index = a_.declare(load(argument(in) + id));
        for (int level = a_.between(0, 2); level > 0; --level)
            index = a_.declare(load(argument(in) + (id + index % 5)));
        const Expr near = (id + index % 4) % count;
        const Expr other = a_.declare(to(i32, conditional(index % 16 < 2, (index % 2) * (count - 1), near)));
        const Expr marked = a_.declare(conditional(binary("==", index % 5, 0), a_.one_of({-1, -2}), other));
        const auto visit = [&] {
            if (dice_.one_in(3))
                return a_.add({.kind = Statement::Kind::atomic,
                               .values = {argument(out) + marked, load(argument(aux) + id)},
                               .name = a_.one_of({"atomic_add", "atomic_max", "atomic_xor"})});
            a_.store(argument(out) + id, load(argument(aux) + marked));
        };
        a_.when(binary(">=", marked, 0), [&] {
            if (dice_.one_in(2)) a_.when(binary("&", load(argument(aux) + id), 16), visit);
            else visit();
        });
    }

    // Each row starts where a table says, and ends where the next one starts, unless other data end it sooner.
    void rows() {
        const Expr id = to(u32, item());
        const int length = a_.between(2, 6);
        const auto start = [&](const Expr& row) { return row * length + load(argument(in) + row) / 256 % length; };
        const Expr end = a_.declare(start(id + 1));
        const Expr k = a_.declare(start(id));
        a_.loop(k, "<", end, 1, [&] {
            const Expr entry = a_.declare(load(argument(aux) + (k + load(argument(in) + k) % 8)));
            if (dice_.one_in(3)) a_.when(binary("==", entry % 8, 0), [&] { a_.add({Statement::Kind::stop}); });
            a_.store(argument(out) + k, entry);
        });
    }

    void atomics() {
        item();
        if (dice_.one_in(3)) return a_.when(a_.condition(1, true), [&] { append(); });
        for (const Slot buffer : {out, aux}) {
            const Type type = a_.one_of({u32, i32});
            const std::string name = a_.one_of({"add", "sub", "inc", "dec", "min", "max", "and", "or", "xor"});
            const Expr bin = dice_.one_in(3) ? a_.index(1, true) : value() % a_.scalar();
            Statement update{.kind = Statement::Kind::atomic,
                             .values = {to(type.pointer(), argument(buffer)) + bin},
                             .name = "atomic_" + name};
            if (name != "inc" && name != "dec") update.values.push_back(to(type, value()));
            a_.add(update);
            if (dice_.one_in(2)) return;
        }
    }

    // Work-items that lie far apart store the bytes and the halves of one word.
    void mixed_widths() {
        const Expr id = to(u32, item());
        const Expr words = size(w, (items_ + 2) / 3);
        const Expr turn = dice_.one_in(2) ? load(argument(in)) % 64 : to(u32, 0);
        const Expr word = a_.declare(argument(out) + (id + turn) % words);
        const Expr part = a_.declare(id / words);
        a_.when(
            part < 2, [&] { a_.store(to(u8.pointer(), word) + part, value()); },
            [&] { a_.store(to(u16.pointer(), word) + 1, value()); });
    }

    // Each plane is written at a neighbour, whose place a private array has.
    void private_arrays() {
        const Expr id = to(i32, item());
        const int length = a_.between(2, 5);
        const bool filled_by_loop = dice_.one_in(2);
        std::vector<Expr> places(static_cast<size_t>(length), 0);
        for (Expr& place : places)
            if (!filled_by_loop) place = (id + a_.between(0, 9)) % items_;
        const Array array = a_.declare_array(places);
        if (filled_by_loop) {
            const Expr k = a_.declare(0);
            a_.loop(k, "<", length, 1, [&] { a_.assign(array[k], (id + k * a_.between(1, 3)) % items_); });
        }
        const Expr plane = a_.declare(0);
        a_.loop(plane, "<", dice_.one_in(3) ? size(m, length) : length, 1, [&] { put(plane * items_ + array[plane]); });
    }

    // What a loop has found decides a write after it.
    void left_values() {
        const Expr id = to(i32, item());
        const int length = a_.between(1, 5);
        const Expr found = a_.declare(0);
        const Expr k = a_.declare(0);
        const uint64_t way = dice_.below(3);
        a_.loop(k, "<", size(m, length), 1, [&] {
            if (way == 0) a_.assign(found, binary("&&", k < id % 8, id % 8 < 12 - k));
            else a_.when(value() % 3 < 1, [&] { a_.assign(found, way == 1 ? k : found + 1); });
            if (dice_.one_in(3)) a_.when(binary("==", k, argument(m) - 1), [&] { a_.add({Statement::Kind::stop}); });
        });
        if (way == 0) a_.when(found, [&] { put(id); });
        else put(id * (length + 1) + found);
    }

    // A cursor goes through a field of its own, there and back.
    void cursors() {
        const Expr id = to(i32, item());
        const int width = a_.between(1, 5);
        const Expr area = a_.declare(size(m, width) * a_.between(1, 4));
        const Expr at = a_.declare(id * area);
        const Expr heading = a_.declare(1);
        const Expr ahead = a_.declare(argument(m));
        const Expr left = a_.declare(area);
        a_.scope.clear();
        a_.loop(left, ">", 0, -1, [&] {
            put(at);
            a_.assign(ahead, ahead - 1);
            a_.when(
                0 < ahead, [&] { a_.assign(at, at + heading); },
                [&] {
                    a_.assign(at, at + argument(m));
                    a_.assign(heading, 0 - heading);
                    a_.assign(ahead, argument(m));
                });
        });
    }

    // A work-group's first item works out where the group's bytes lie, and tells the others.
    void local_sizes() {
        const Expr place = a_.declare(position("get_local_id", "get_local_size"));
        const int count = static_cast<int>(kernel_.local[0] * kernel_.local[1] * kernel_.local[2]);
        const Expr pitch = size(m, a_.between(1, 4));
        a_.assign(shared(cells, place), value());
        a_.when(binary("==", place, 0), [&] {
            a_.assign(shared(before_cells), pitch);
            a_.assign(shared(after_cells), position("get_group_id", "get_num_groups") * count * pitch);
        });
        a_.barrier();
        a_.store(argument(out) + (shared(after_cells) + place * shared(before_cells)),
                 shared(cells, count - 1 - place));
    }

private:
    Expr size(Slot slot, int number) {
        kernel_.scalars[slot] = std::max(number, 1);
        return argument(slot);
    }

    // The entries are all alike, since their order is free. The counter starts from whatever its buffer holds.
    void append() {
        const Bytes contents = first_contents(aux, largest_root);
        int word = a_.between(0, 9);
        uint32_t old = 0;
        do std::memcpy(&old, &contents[sizeof old * static_cast<size_t>(++word)], sizeof old);
        while (old >= 1U << 30);
        const Expr ticket{Expr::Kind::variable, u32, kernel_.slots++};
        a_.add({Statement::Kind::atomic,
                {argument(aux) + word, to(u32, a_.between(1, 2))},
                {},
                {},
                static_cast<int>(ticket.number),
                "atomic_add"});
        const int lanes = a_.between(1, 4);
        const Expr list = to(a_.one_of({u8, u16, u32}).pointer(), argument(out));
        const auto store = [&] {
            a_.store(list + (to(i64, ticket) - static_cast<int>(old)) * lanes, argument(big), lanes);
        };
        if (dice_.one_in(2)) return store();
        const int end = static_cast<int>(old) + a_.between(1, 2 * items_);
        a_.when(binary(a_.one_of({"<", "<="}), ticket, dice_.one_in(2) ? size(w, end) : Expr(end)), store);
    }

    void shrink() {
        for (size_t d = 1; d < 3; ++d) kernel_.local[d] = kernel_.groups[d] = 1;
        kernel_.local[0] = std::min<uint64_t>(kernel_.local[0], 4);
        items_ = static_cast<int>(kernel_.global()[0]);
    }

    // Counts through all dimensions, in either order.
    template <class Coordinate>
    Expr linear(const Coordinate& coordinate, const char* size_function) {
        const bool backwards = dice_.one_in(4);
        const auto dimension = [&](unsigned step) { return backwards ? step : kernel_.dimensions - 1 - step; };
        Expr sum = coordinate(dimension(0));
        for (unsigned step = 1; step < kernel_.dimensions; ++step)
            sum = sum * to(type_, work_item(size_function, dimension(step))) + coordinate(dimension(step));
        return sum;
    }

    Expr position(const char* id_function, const char* size_function) {
        return linear([&](unsigned d) { return to(type_, work_item(id_function, d)); }, size_function);
    }

    // A number for each work-item, from 0 on.
    Expr item() {
        const auto coordinate = [&](unsigned d) {
            const auto ask = [&](const char* function) { return to(type_, work_item(function, d)); };
            if (dice_.one_in(4)) return a_.declare(ask("get_group_id") * ask("get_local_size") + ask("get_local_id"));
            return a_.declare(kernel_.offset[d] == 0 ? ask("get_global_id")
                                                     : ask("get_global_id") - ask("get_global_offset"));
        };
        return a_.declare(linear(coordinate, "get_global_size"));
    }

    Expr value() {
        Expr sum = to(u32, a_.atom());
        for (int left = a_.between(1, 2); left > 0; --left)
            sum = sum * 31 + load(argument(in) + a_.index(a_.between(0, 2), true));
        if (!dice_.one_in(4)) return sum;
        const Expr total = a_.declare(sum);
        a_.scope.pop_back();
        const Expr k = a_.declare(0);
        a_.loop(k, "<", a_.between(1, 4), 1,
                [&] { a_.assign(total, total * 7 + load(argument(in) + a_.index(1, true))); });
        return total;
    }

    void put(const Expr& index) {
        const Expr place = argument(out) + index;
        const Expr stored = value();
        a_.store(place, dice_.one_in(3) ? load(place) + stored : stored);
    }

    Author& a_;
    Dice& dice_;
    Kernel& kernel_;
    Type type_;
    int items_ = 1;
};

constexpr std::pair<const char*, void (TameWriter::*)()> writers[] = {{"guards", &TameWriter::guards},
                                                                      {"loops", &TameWriter::loops},
                                                                      {"strides", &TameWriter::strides},
                                                                      {"grid_strides", &TameWriter::grid_strides},
                                                                      {"triangles", &TameWriter::triangles},
                                                                      {"groups", &TameWriter::groups},
                                                                      {"division", &TameWriter::division},
                                                                      {"negative", &TameWriter::negative},
                                                                      {"wrapping", &TameWriter::wrapping},
                                                                      {"helpers", &TameWriter::helpers},
                                                                      {"structs", &TameWriter::structs},
                                                                      {"vectors", &TameWriter::vectors},
                                                                      {"pointers", &TameWriter::pointers},
                                                                      {"aliased", &TameWriter::aliased},
                                                                      {"overlapping", &TameWriter::overlapping},
                                                                      {"macros", &TameWriter::macros},
                                                                      {"dimensions", &TameWriter::dimensions},
                                                                      {"overflows", &TameWriter::overflows},
                                                                      {"scatters", &TameWriter::scatters},
                                                                      {"neighbours", &TameWriter::neighbours},
                                                                      {"rows", &TameWriter::rows},
                                                                      {"atomics", &TameWriter::atomics},
                                                                      {"mixed_widths", &TameWriter::mixed_widths},
                                                                      {"private_arrays", &TameWriter::private_arrays},
                                                                      {"left_values", &TameWriter::left_values},
                                                                      {"cursors", &TameWriter::cursors},
                                                                      {"local_sizes", &TameWriter::local_sizes}};

}  // namespace

std::vector<std::string> tame_kinds() {
    std::vector<std::string> kinds;
    for (const auto& [kind, write] : writers) kinds.emplace_back(kind);
    return kinds;
}

void write_tame(Author& author, const std::string& kind) {
    TameWriter writer(author);
    for (const auto& [name, write] : writers)
        if (name == kind) (writer.*write)();
}

}  // namespace flotilla::test::generated
