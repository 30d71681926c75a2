// `list[atomic_inc(count)] = ...`. Each piece may count from the counter's old value, and have its entries moved
// afterwards, if nothing but their places depends on the tickets.
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "analysis/accesses/idioms.hpp"
#include "analysis/accesses/operands.hpp"
#include "analysis/accesses/patterns.hpp"
#include "analysis/accesses/stores.hpp"
#include "analysis/summary/arithmetic.hpp"

namespace flotilla::analysis {

namespace {

// Also a loop's counter that starts at zero or more and goes up.
bool is_never_negative(const llvm::Value* value, const llvm::DataLayout& layout) {
    const auto* counter = llvm::dyn_cast<llvm::PHINode>(value);
    return llvm::isKnownNonNegative(value, layout) ||
           (counter != nullptr && llvm::all_of(counter->incoming_values(), [&](const llvm::Value* incoming) {
                const LinearSum next(incoming, layout);
                return next.constant >= 0 &&
                       (next.factors.empty() || (next.factors.size() == 1 && next.factor_of(counter) == 1));
            }));
}

bool may_count_down(const llvm::Instruction* use) {
    const llvm::StringRef operation = atomic_operation(use);
    if (operation != "add") return operation == "sub" || operation == "dec" || use->getType()->isPointerTy();
    const llvm::Value* amount = use->getOperand(1);
    return !is_never_negative(amount, use->getModule()->getDataLayout()) &&
           (builtin_of(*llvm::cast<llvm::CallBase>(use))->is_signed || llvm::isa<llvm::Constant>(amount));
}

struct ListStore {
    LinearSum address;
    uint64_t size = 0;
    std::optional<Capacity> capacity;
};

// Follows one ticket to all that is done with it.
class TicketUse {
public:
    TicketUse(llvm::Instruction& ticket, const llvm::DominatorTree& dominators,
              const llvm::PostDominatorTree& post_dominators)
        : ticket_(ticket),
          layout_(ticket.getModule()->getDataLayout()),
          dominators_(dominators),
          post_dominators_(post_dominators) {}

    // Nothing unless it serves only as an index of stores, and in tests of their capacity.
    std::optional<std::map<const llvm::Instruction*, ListStore>> stores() {
        std::vector<llvm::ICmpInst*> tests;
        std::set<const llvm::Instruction*> others;
        derived_.insert(&ticket_);
        for (std::vector<llvm::Value*> unseen{&ticket_}; !unseen.empty();) {
            llvm::Value* value = unseen.back();
            unseen.pop_back();
            for (llvm::User* user : value->users()) {
                if (auto* test = llvm::dyn_cast<llvm::ICmpInst>(user)) tests.push_back(test);
                else if (!is_linear(user) && as_copy_mark(user) == nullptr)
                    others.insert(llvm::cast<llvm::Instruction>(user));
                else if (derived_.insert(user).second) unseen.push_back(user);
            }
        }
        const bool fits = llvm::all_of(others, [&](const llvm::Instruction* use) { return add_store(*use); }) &&
                          llvm::all_of(tests, [&](llvm::ICmpInst* test) { return add_test(*test); });
        return fits ? std::optional(std::move(stores_)) : std::nullopt;
    }

private:
    LinearSum address_of(const llvm::Value* pointer) const {
        LinearSum address(pointer, layout_);
        for (const auto& [value, factor] : LinearSum(address).factors) {
            if (as_copy_mark(value) == nullptr) continue;
            address.factors.erase(value);
            address.add(as_copy_mark(value)->getArgOperand(0), factor, layout_);
        }
        return address;
    }

    bool rises_with_ticket(const LinearSum& sum) const {
        return sum.factor_of(&ticket_) > 0 && llvm::all_of(sum.factors, [&](const auto& term) {
                   return term.first == &ticket_ || !derived_.contains(term.first);
               });
    }

    bool add_store(const llvm::Instruction& use) {
        ListStore made;
        const llvm::Value* stored = nullptr;
        const auto* call = llvm::dyn_cast<llvm::CallBase>(&use);
        const std::optional<Builtin> builtin = call != nullptr ? builtin_of(*call) : std::nullopt;
        if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&use)) {
            stored = store->getValueOperand();
            made = {address_of(store->getPointerOperand()), layout_.getTypeStoreSize(stored->getType())};
        } else if (const auto* copy = llvm::dyn_cast<llvm::MemIntrinsic>(&use)) {
            const auto* length = llvm::dyn_cast<llvm::ConstantInt>(copy->getLength());
            if (length == nullptr) return false;
            stored = copy->getArgOperand(1);
            made = {address_of(copy->getRawDest()), length->getLimitedValue(UINT32_MAX)};
        } else if (builtin && builtin->name.starts_with("vstore") && !builtin->name.starts_with("vstorea") &&
                   call->arg_size() == 3) {
            const bool halves = builtin->name.starts_with("vstore_half");
            stored = call->getArgOperand(0);
            made = {address_of(call->getArgOperand(2)), uint64_t{halves ? 2 : builtin->scalar_size} * builtin->lanes};
            made.address.add(call->getArgOperand(1), static_cast<int64_t>(made.size), layout_);
        }
        if (stored == nullptr || derived_.contains(stored) || !rises_with_ticket(made.address)) return false;
        return made.address.buffer() != nullptr && stores_.emplace(&use, std::move(made)).second;
    }

    std::optional<Capacity> capacity_of(const llvm::Value* bound, llvm::ICmpInst::Predicate below) const {
        const auto bits_of = [](const llvm::Value* value) {
            return static_cast<uint8_t>(value->getType()->getIntegerBitWidth());
        };
        Capacity made{.compared = {bits_of(bound), llvm::ICmpInst::isSigned(below)},
                      .inclusive = llvm::ICmpInst::isLE(below)};
        made.given.is_signed = llvm::isa<llvm::SExtInst>(bound);
        if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(bound)) bound = llvm::cast<llvm::User>(bound)->getOperand(0);
        made.given.bits = bits_of(bound);
        const auto* load = llvm::dyn_cast<llvm::LoadInst>(bound);
        if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(bound)) {
            if (!constant->getValue().isIntN(31)) return std::nullopt;
            made.number = constant->getZExtValue();
        } else if (const auto* scalar = llvm::dyn_cast<llvm::Argument>(bound)) {
            made.argument = scalar->getArgNo();
        } else if (load != nullptr) {
            const LinearSum member(load->getPointerOperand(), layout_);
            const auto* record =
                member.factors.size() == 1 ? llvm::dyn_cast<llvm::Argument>(member.factors.begin()->first) : nullptr;
            if (record == nullptr || !record->hasByValAttr() || member.constant < 0) return std::nullopt;
            made.argument = record->getArgNo();
            made.number = static_cast<uint64_t>(member.constant);
        } else {
            return std::nullopt;
        }
        return made;
    }

    // A piece's tickets are too low, so it must pass the test whenever the right ticket would.
    bool add_test(llvm::ICmpInst& test) {
        const unsigned side = derived_.contains(test.getOperand(0)) ? 0 : 1;
        if (test.isEquality() || !test.getOperand(0)->getType()->isIntegerTy()) return false;
        llvm::ICmpInst::Predicate below = side == 0 ? test.getPredicate() : test.getSwappedPredicate();
        const bool negated = llvm::ICmpInst::isGT(below) || llvm::ICmpInst::isGE(below);
        if (negated) below = llvm::ICmpInst::getInversePredicate(below);

        const LinearSum entry(test.getOperand(side), layout_);
        const auto adds = [&](const auto& term) {
            return term.first == &ticket_ || (term.second > 0 && is_never_negative(term.first, layout_));
        };
        std::optional<Capacity> capacity = capacity_of(test.getOperand(1 - side), below);
        const auto branches = branches_on(&test);
        if (!capacity || !branches || !rises_with_ticket(entry) || entry.factor_of(&ticket_) != 1 ||
            entry.constant < 0 || !llvm::all_of(entry.factors, adds))
            return false;
        capacity->ahead = static_cast<uint64_t>(entry.constant);
        return llvm::all_of(*branches, [&](const BranchOn& each) {
            llvm::BasicBlock* other = each.branch->getSuccessor(each.branch->getSuccessor(0) == each.if_true ? 1 : 0);
            return add_guard({each.branch->getParent(), negated ? other : each.if_true}, entry, *capacity);
        });
    }

    // The branch may decide nothing but whether this ticket's stores happen.
    bool add_guard(const llvm::BasicBlockEdge& fits, const LinearSum& entry, const Capacity& capacity) {
        const llvm::DomTreeNode* after = post_dominators_.getNode(fits.getStart())->getIDom();
        const llvm::BasicBlock* join = after != nullptr ? after->getBlock() : nullptr;
        if (join == nullptr) return false;
        std::set<const llvm::BasicBlock*> decided{fits.getStart()};
        for (std::vector unseen{fits.getStart()}; !unseen.empty();) {
            const llvm::BasicBlock* block = unseen.back();
            unseen.pop_back();
            for (const llvm::BasicBlock* next : llvm::successors(block)) {
                if (next == fits.getStart()) return false;
                if (next == join || !decided.insert(next).second) continue;
                unseen.push_back(next);
                for (const llvm::Instruction& instruction : *next)
                    if (has_effect(instruction) && !derived_.contains(&instruction) &&
                        !(dominators_.dominates(fits, next) && limit_store(instruction, entry, capacity)))
                        return false;
            }
        }
        return llvm::all_of(join->phis(), [&](const llvm::PHINode& choice) {
            std::set<const llvm::Value*> values;
            for (const llvm::Use& value : choice.incoming_values())
                if (decided.contains(choice.getIncomingBlock(value))) values.insert(value);
            return choice.use_empty() || values.size() <= 1;
        });
    }

    // The store must lie within the entry whose number was tested.
    bool limit_store(const llvm::Instruction& instruction, const LinearSum& entry, Capacity capacity) {
        const auto found = stores_.find(&instruction);
        if (found == stores_.end() || found->second.capacity) return false;
        ListStore& store = found->second;
        const int64_t stride = store.address.factor_of(&ticket_);
        const auto is_scaled = [&](const auto& term) {
            return Wide{store.address.factor_of(term.first)} == Wide{stride} * term.second;
        };
        if (stride > INT32_MAX || entry.constant > INT32_MAX ||
            store.address.factors.size() != entry.factors.size() + 1 || !llvm::all_of(entry.factors, is_scaled))
            return false;
        const int64_t offset = store.address.constant - stride * entry.constant;
        const auto within = static_cast<int64_t>(floor_remainder(offset, stride));
        capacity.first = offset - within;
        store.capacity = capacity;
        return within + static_cast<int64_t>(store.size) <= stride;
    }

    llvm::Instruction& ticket_;
    const llvm::DataLayout& layout_;
    const llvm::DominatorTree& dominators_;
    const llvm::PostDominatorTree& post_dominators_;
    std::set<const llvm::Value*> derived_;
    std::map<const llvm::Instruction*, ListStore> stores_;
};

bool stores_only(llvm::Value* list, const std::set<const llvm::Instruction*>& stores) {
    return llvm::all_of(uses_of_pointer(list), [&](llvm::Instruction* use) {
        return stores.contains(use) || (as_copy_mark(use) != nullptr && stores_only(use, stores));
    });
}

}  // namespace

void find_appends(llvm::Function& function, KernelSummary& kernel) {
    const llvm::DataLayout& layout = function.getParent()->getDataLayout();
    std::vector<llvm::Instruction*> tickets;
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (const llvm::StringRef operation = atomic_operation(&instruction);
            (operation == "inc" || operation == "add") && instruction.getType()->isIntegerTy(32) &&
            !instruction.use_empty() && LinearSum(instruction.getOperand(0), layout).buffer() != nullptr)
            tickets.push_back(&instruction);
    if (tickets.empty()) return;

    const llvm::DominatorTree dominators(function);
    const llvm::PostDominatorTree post_dominators(function);
    std::map<unsigned, Idiom> lists;
    std::set<const llvm::Instruction*> all_stores;
    for (llvm::Instruction* ticket : tickets) {
        const auto stores = TicketUse(*ticket, dominators, post_dominators).stores();
        if (!stores) return;
        const LinearSum counter(ticket->getOperand(0), layout);
        Idiom list{.kind = Idiom::Kind::list, .counter = counter.buffer()->getArgNo()};
        if (counter.factors.size() == 1 && counter.constant >= 0) list.counter_offset = counter.constant;
        for (const auto& [instruction, store] : *stores) {
            if (store.address.factor_of(ticket) > INT32_MAX || !all_stores.insert(instruction).second ||
                (store.capacity && llvm::any_of(uses_of_pointer(function.getArg(list.counter)), may_count_down)))
                return;
            list.width = static_cast<uint32_t>(store.address.factor_of(ticket));
            list.capacity = store.capacity;
            if (lists.emplace(store.address.buffer()->getArgNo(), list).first->second != list) return;
        }
    }
    for (const auto& [argument, list] : lists)
        if (!stores_only(function.getArg(argument), all_stores)) return;
    for (const auto& [argument, list] : lists) kernel.arguments[argument].idiom = list;
    for (llvm::Instruction* ticket : tickets) tag_as_update(*ticket, {Effect::add, sizeof(uint32_t)});
}

}  // namespace flotilla::analysis
