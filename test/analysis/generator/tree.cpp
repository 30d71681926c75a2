#include "tree.hpp"

#include <cstring>

#include "riddles.hpp"
#include "runtime/base/bytes.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::test::generated {

const std::string preamble = std::string(riddle_macros) + R"(
typedef uint Word;
typedef struct { uint a; ushort b; uchar c, d; ulong e; } Cell;
typedef struct { char small; long limit; int step; } Params;
constant int table[8] = {0, 1, -1, 2, 5, -3, 1, 0};
#define PARAMETERS global Word* out, global Word* in, global Word* aux, int n, int m, uint w, long big, Params params, int2 pair
#define ARGUMENTS out, in, aux, n, m, w, big, params, pair
)";

namespace {

Type promoted(Type type) { return type.size < 4 && !type.is_pointer ? i32 : type; }

Type common(Type a, Type b) {
    a = promoted(a);
    b = promoted(b);
    return a.is_pointer || a.size > b.size ? a : b.size > a.size ? b : Type{a.size, a.is_signed && b.is_signed};
}

std::string name_of(Type type) {
    if (type.is_pointer) return "global " + name_of(type.pointee()) + "*";
    if (type == cell) return "Cell";
    const char* name = type.size == 1 ? "char" : type.size == 2 ? "short" : type.size == 4 ? "int" : "long";
    return text("{}{}", type.is_signed ? "" : "u", name);
}

std::string print(const Expr& e) {
    const auto part = [&](size_t index) { return print(e.operands[index]); };
    switch (e.kind) {
        case Expr::Kind::literal:
            if (!e.name.empty()) return e.name;
            return e.type == i32 && std::abs(e.number) <= INT32_MAX ? text("{}", e.number)
                                                                    : text("({}){}L", name_of(e.type), e.number);
        case Expr::Kind::variable:
            return e.name.empty() ? text("v{}", e.number) : e.name;
        case Expr::Kind::work_item:
            return text("{}({})", e.name, e.number);
        case Expr::Kind::cast:
            return text("(({}){})", name_of(e.type), part(0));
        case Expr::Kind::binary:
            return text("({} {} {})", part(0), e.name, part(1));
        case Expr::Kind::conditional:
            return text("({} ? {} : {})", part(0), part(1), part(2));
        case Expr::Kind::function: {
            std::string all = e.name + "(" + part(0);
            for (size_t index = 1; index < e.operands.size(); ++index) all += ", " + part(index);
            return all + ")";
        }
        case Expr::Kind::load:
            return e.number > 1 ? text("vload{}(0, {}).s{}", e.number, part(0), e.number - 1) : text("(*{})", part(0));
        case Expr::Kind::field:
            return text("(&{}->{})", part(0), cell_fields[static_cast<size_t>(e.number)].name);
        case Expr::Kind::table:
            return text("table[{}]", part(0));
        case Expr::Kind::element:
            return text("v{}[{}]", e.number, part(0));
        case Expr::Kind::shared:
            break;
    }
    return e.number == cells          ? text("shared.cells[{}]", part(0))
           : e.number == before_cells ? "shared.before"
                                      : "shared.after";
}

class Printer {
public:
    explicit Printer(const Kernel& kernel) : kernel_(kernel) {}

    std::string whole() {
        for (size_t index = 0; index < kernel_.helpers.size(); ++index) {
            const Helper& helper = kernel_.helpers[index];
            std::string more;
            for (const Expr& extra : helper.parameters) more += text(", {} {}", name_of(extra.type), print(extra));
            const char* result = helper.is_kernel ? "kernel void" : helper.gives_value ? "int" : "void";
            block(text("{} {}_helper{}(PARAMETERS{})", result, kernel_.name, index, more), helper.body);
        }
        line(text("kernel void {}(PARAMETERS) {{", kernel_.name));
        ++depth_;
        if (kernel_.has(Disguise::pragma)) line("#pragma OPENCL FP_CONTRACT OFF");
        else if (kernel_.has(Disguise::pragma_operator)) line("_Pragma(\"OPENCL FP_CONTRACT ON\")");
        if (kernel_.phases.size() > 1)
            line(text("local struct {{ uint before, cells[{}], after; }} shared;", most_group_size));
        if (kernel_.has(Disguise::shadows))
            line("{ typedef ushort Word; ulong16 flotilla_position = 1; int flotilla_map;");
        for (const Body& phase : kernel_.phases) {
            if (&phase != &kernel_.phases.front()) line("barrier(CLK_LOCAL_MEM_FENCE);");
            for (const Statement& each : phase) statement(each);
        }
        if (kernel_.has(Disguise::shadows)) line("}");
        if (kernel_.has(Disguise::calls)) {
            respell("get_global_id", "JOIN(get_global, _id)");
            respell("get_group_id", "JOIN(get_, group_id)");
            respell("get_num_groups", "SECOND_OF(__SSE2__, get_num_groups, 0)");
        }
        return all_ + "}\n";
    }

private:
    void respell(const std::string& name, const std::string& spelling) {
        for (size_t at = 0; (at = all_.find(name, at)) != std::string::npos; at += spelling.size())
            all_.replace(at, name.size(), spelling);
    }

    void line(const std::string& content) { all_ += std::string(4 * depth_, ' ') + content + "\n"; }

    void block(const std::string& head, const Body& body, const Body& more = {}, const std::string& tail = "") {
        line(head + " {");
        ++depth_;
        for (const Body* part : {&body, &more})
            for (const Statement& each : *part) statement(each);
        --depth_;
        line("}" + tail);
    }

    void statement(const Statement& s) {
        using enum Statement::Kind;
        const auto value = [&](size_t index) { return print(s.values[index]); };
        switch (s.kind) {
            case declare:
                return line(text("{} {} = {};", name_of(s.values[0].type), value(0), value(1)));
            case assign:
                return line(text("{} = {};", value(0), value(1)));
            case store:
                if (s.number <= 1) return line(text("*{} = {};", value(0), value(1)));
                return line(
                    text("vstore{0}(({1}{0})({2}), 0, {3});", s.number, name_of(s.values[1].type), value(1), value(0)));
            case copy:
                return line(text("*{} = *{};", value(0), value(1)));
            case atomic:
                return line(text("{}{}({}{});", s.number != 0 ? text("uint v{} = ", s.number) : "", s.name, value(0),
                                 s.values.size() > 1 ? ", " + value(1) : ""));
            case array: {
                std::string all = value(1);
                for (size_t index = 2; index < s.values.size(); ++index) all += ", " + value(index);
                return line(text("int v{}[] = {{{}}};", s.values[0].number, all));
            }
            case branch:
                block(text("if ({})", value(0)), s.body);
                if (!s.other.empty()) block("else", s.other);
                return;
            case pick:
                block(text("switch ({}) {{ case 0: case 2:", value(0)), s.body, {}, " break;");
                return block("default:", s.other, {}, " }");
            case loop: {
                std::string steps;
                for (const Statement& step : s.other)
                    steps += text("{}{} = {}", steps.empty() ? "" : ", ", print(step.values[0]), print(step.values[1]));
                return block(text("for (; {}; {})", value(0), steps), s.body);
            }
            case do_loop:
                return block("do", s.body, s.other, text(" while ({});", value(0)));
            case skip:
                return line("continue;");
            case stop:
                return line("break;");
            case leave:
                return line(s.values.empty() ? "return;" : text("return {};", value(0)));
            case call:
                break;
        }
        const Helper& helper = kernel_.helpers[static_cast<size_t>(s.number)];
        std::string more;
        for (size_t index = 0; index < helper.parameters.size(); ++index) more += ", " + value(index);
        const std::string result = helper.gives_value ? text("int {} = ", print(s.values.back())) : "";
        line(text("{}{}_helper{}(ARGUMENTS{});", result, kernel_.name, s.number, more));
    }

    const Kernel& kernel_;
    std::string all_;
    size_t depth_ = 0;
};

}  // namespace

Expr literal(Type type, int64_t value) { return {Expr::Kind::literal, type, value}; }

Expr argument(Slot slot) {
    static const std::pair<const char*, Type> all[] = {{"out", u32.pointer()},
                                                       {"in", u32.pointer()},
                                                       {"aux", u32.pointer()},
                                                       {"n", i32},
                                                       {"m", i32},
                                                       {"w", u32},
                                                       {"big", i64},
                                                       {"params.step", i32},
                                                       {"params.limit", i64},
                                                       {"params.small", i8},
                                                       {"pair.x", i32},
                                                       {"pair.y", i32}};
    return {Expr::Kind::variable, all[slot].second, slot, all[slot].first};
}

Expr work_item(const char* function, unsigned dimension) { return {Expr::Kind::work_item, u64, dimension, function}; }

Expr to(Type type, Expr value) {
    if (value.type == type) return value;
    return {Expr::Kind::cast, type, 0, "", {std::move(value)}};
}

Expr binary(const std::string& op, Expr a, Expr b) {
    const bool is_logical = op == "&&" || op == "||";
    const bool compares = op == "<" || op == "<=" || op == ">" || op == ">=" || op == "==" || op == "!=";
    const Type type = op == "<<" || op == ">>" ? promoted(a.type) : common(a.type, b.type);
    if (!is_logical && !type.is_pointer) {
        a = to(type, std::move(a));
        b = to(type, std::move(b));
    }
    return {Expr::Kind::binary, is_logical || compares ? i32 : type, 0, op, {std::move(a), std::move(b)}};
}

Expr conditional(Expr condition, Expr then, Expr otherwise) {
    const Type type = common(then.type, otherwise.type);
    return {Expr::Kind::conditional,
            type,
            0,
            "",
            {std::move(condition), to(type, std::move(then)), to(type, std::move(otherwise))}};
}

Expr function(const std::string& name, std::vector<Expr> arguments) {
    Type type = i32;
    for (const Expr& given : arguments) type = common(type, given.type);
    if (name.ends_with("24")) type.size = 4;
    for (Expr& given : arguments) given = to(type, std::move(given));
    return {Expr::Kind::function, name == "abs" ? Type{type.size} : type, 0, name, std::move(arguments)};
}

Expr load(Expr pointer, int lanes) {
    const Type type = pointer.type.pointee();
    return {Expr::Kind::load, type, lanes, "", {std::move(pointer)}};
}

Expr field(Expr pointer, size_t index) {
    return {
        Expr::Kind::field, cell_fields[index].type.pointer(), static_cast<int64_t>(index), "", {std::move(pointer)}};
}

Expr shared(Member member, Expr index) { return {Expr::Kind::shared, u32, member, "", {std::move(index)}}; }

std::vector<Bytes> Kernel::values() const {
    const auto bytes = [](const auto& value) { return copy_of(&value, sizeof value); };
    const auto narrow = [&](Slot slot) { return static_cast<int32_t>(scalars[slot]); };
    Params params;
    std::memset(&params, 0, sizeof params);
    params.small = static_cast<int8_t>(scalars[params_small]);
    params.limit = scalars[params_limit];
    params.step = narrow(params_step);
    return {bytes(narrow(n)),    bytes(narrow(m)), bytes(narrow(w)),
            bytes(scalars[big]), bytes(params),    bytes(std::array{narrow(pair_x), narrow(pair_y)})};
}

std::string source_of(const Kernel& kernel) { return Printer(kernel).whole(); }

}  // namespace flotilla::test::generated
