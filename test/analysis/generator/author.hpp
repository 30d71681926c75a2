// Writes random kernels: the means that both kinds of generator share.
#pragma once
#include <functional>

#include "dice.hpp"
#include "riddles.hpp"
#include "tree.hpp"

namespace flotilla::test::generated {

// A private array of ints.
struct Array {
    int first_slot = 0;
    int length = 0;

    Expr operator[](Expr index) const { return {Expr::Kind::element, i32, first_slot, "", {std::move(index), length}}; }
};

class Author {
public:
    // It chooses a launch and the scalars at once.
    Author(Dice& with_dice, const Solutions& solutions);

    void add(Statement statement) { body_->push_back(std::move(statement)); }
    Body nested(const std::function<void()>& write);
    void barrier();
    Expr declare(Expr value);
    Array declare_array(const std::vector<Expr>& values);
    void assign(const Expr& variable, Expr value);
    void store(Expr pointer, Expr value, int lanes = 1);
    void when(
        Expr condition, const std::function<void()>& then, const std::function<void()>& otherwise = [] {});
    // `variable` moves by `step` while it has `relation` to `limit`.
    void loop(const Expr& variable, const std::string& relation, Expr limit, Expr step,
              const std::function<void()>& write, bool tests_last = false);
    // Calls a new helper. `write` gets its extra parameters.
    Expr call(Helper helper, std::vector<Expr> arguments, const std::function<void(const std::vector<Expr>&)>& write);

    int between(int least, int most) {
        return least + static_cast<int>(dice.below(static_cast<uint64_t>(most - least) + 1));
    }
    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[dice.below(choices.size())];
    }
    Type index_type() { return one_of({i32, i32, i32, u32, i64, u64}); }
    Expr riddle(bool knowable = true);

    // Random expressions of the variables in scope. Tame ones seldom overflow or fall below zero.
    Expr scalar();
    Expr atom();
    Expr index(int depth, bool tame);
    Expr condition(int depth, bool tame);

    Dice& dice;
    Kernel kernel;
    std::vector<Expr> scope;

private:
    Solutions solutions_;
    Body* body_;
};

// Kernels whose results are defined, if the oracle finds nothing against them.
std::vector<std::string> tame_kinds();
void write_tame(Author& author, const std::string& kind);

// Any statements at all, with races, overflows and accesses outside of the buffers.
void write_wild(Author& author);

}  // namespace flotilla::test::generated
