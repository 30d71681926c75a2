#include "analysis/accesses/translate.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>

#include "analysis/accesses/conversions.hpp"
#include "analysis/accesses/effects.hpp"
#include "analysis/accesses/loads.hpp"

namespace flotilla::analysis {

namespace {

class Translation {
public:
    Translation(llvm::Function& function, KernelSummary& kernel, Flow& flow)
        : function_(function),
          flow_(flow),
          graph_(flow.graph),
          dominators_(function),
          loops_(dominators_),
          operands_(graph_, function.getParent()->getDataLayout()),
          effects_(kernel, graph_, operands_, function.getParent()->getDataLayout()) {}

    void run(Branches branches) {
        for (const llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function_)) {
            Stretch stretch = branches == Branches::followed ? enter(*block) : enter_blindly(*block);
            for (const llvm::Instruction& instruction : *block) {
                if (llvm::isa<llvm::PHINode>(instruction)) continue;
                operands_.translate(instruction);
                note_loads(instruction, graph_, operands_, stretch);
                conversions_.note(instruction, stretch);
                if (stretch.condition != Graph::no) effects_.add(instruction, stretch);
            }
            if (branches == Branches::followed) leave(*block);
            stretches_[block] = static_cast<uint32_t>(flow_.stretches.size());
            flow_.stretches.push_back(std::move(stretch));
        }
        for (const llvm::Loop* loop : loop_order_) close(*loop);
    }

private:
    using Edge = std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>;

    uint32_t index_of(const llvm::Loop* loop) const { return loop == nullptr ? none : loop_indices_.at(loop); }

    // Blocks come after all that lead to them, but for a loop's way back. A jump into a loop's middle breaks that.
    NodeId condition_of(const llvm::BasicBlock* block) const {
        const auto found = stretches_.find(block);
        if (found == stretches_.end()) throw TooComplex();
        return flow_.stretches[found->second].condition;
    }

    // In terms of a round of `around`, which has both ends in it.
    NodeId condition_of(Edge edge, const llvm::Loop* around) {
        const NodeId reached = condition_of(edge.first);
        const llvm::Loop* left = loops_.getLoopFor(edge.first);
        if (left == around) return graph_.both(reached, taken_.at(edge));
        while (left->getParentLoop() != around) left = left->getParentLoop();
        return graph_.both(flow_.loops[index_of(left)].entered, exits_.at({left, edge}));
    }

    Stretch enter_blindly(const llvm::BasicBlock& block) {
        for (const llvm::PHINode& phi : block.phis()) operands_.make_unknown(phi);
        return {.condition = graph_.unknown(1)};
    }

    Stretch enter(const llvm::BasicBlock& block) {
        if (block.isEntryBlock()) return {.condition = Graph::yes};
        const llvm::Loop* loop = loops_.getLoopFor(&block);
        const uint32_t dominator = stretches_.at(dominators_.getNode(&block)->getIDom()->getBlock());
        if (loop != nullptr && loop->getHeader() == &block) {
            open(*loop);
            return {index_of(loop), dominator, Graph::yes};
        }
        graph_.set_current_loop(index_of(loop));
        std::map<const llvm::BasicBlock*, NodeId> ways;
        NodeId condition = Graph::no;
        for (const llvm::BasicBlock* before : llvm::predecessors(&block))
            condition = graph_.either(condition, ways[before] = condition_of({before, &block}, loop));
        for (const llvm::PHINode& phi : block.phis()) {
            llvm::SmallVector<Alternative> alternatives;
            for (const llvm::Use& value : phi.incoming_values())
                alternatives.push_back({graph_.simplify(ways.at(phi.getIncomingBlock(value)), condition), value});
            operands_.choose(phi, alternatives);
            conversions_.note_choice(phi, alternatives);
        }
        return {index_of(loop), dominator, condition};
    }

    void leave(const llvm::BasicBlock& block) {
        NodeId left = Graph::yes;
        const auto go = [&](const llvm::BasicBlock* to, NodeId condition) {
            NodeId& taken = taken_.try_emplace({&block, to}, Graph::no).first->second;
            taken = graph_.either(taken, graph_.both(left, condition));
            left = graph_.both(left, graph_.negate(condition));
        };
        const llvm::Instruction* last = block.getTerminator();
        if (const auto* branch = llvm::dyn_cast<llvm::BranchInst>(last)) {
            if (branch->isConditional()) go(branch->getSuccessor(0), operands_.integer(branch->getCondition()));
            go(branch->getSuccessor(branch->getNumSuccessors() - 1), Graph::yes);
        } else if (const auto* choice = llvm::dyn_cast<llvm::SwitchInst>(last)) {
            const Lanes value = operands_.lanes(choice->getCondition());
            if (value.empty()) throw TooComplex();
            for (const auto& label : choice->cases())
                go(label.getCaseSuccessor(),
                   graph_.apply(Op::equal, value[0], operands_.integer(label.getCaseValue())));
            go(choice->getDefaultDest(), Graph::yes);
        } else if (last->getNumSuccessors() > 0) {
            throw TooComplex();
        }
    }

    void open(const llvm::Loop& loop) {
        if (loop.getLoopPreheader() == nullptr || loop.getLoopLatch() == nullptr || loop.getLoopDepth() > deepest_loop)
            throw TooComplex();
        loop_indices_[&loop] = static_cast<uint32_t>(flow_.loops.size());
        loop_order_.push_back(&loop);
        flow_.loops.push_back({index_of(loop.getParentLoop()), condition_of(loop.getLoopPreheader())});

        // It leaves by just one of its exits. Which one is known only once all of its blocks have been seen.
        graph_.set_current_loop(index_of(loop.getParentLoop()));
        llvm::SmallVector<llvm::Loop::Edge> edges;
        loop.getExitEdges(edges);
        NodeId left = Graph::yes;
        for (const llvm::Loop::Edge& edge : edges) {
            const NodeId chosen = &edge == &edges.back() ? Graph::yes : graph_.unknown(1);
            if (chosen != Graph::yes) open_exits_[&loop].emplace_back(edge, graph_[chosen].a);
            NodeId& exit = exits_.try_emplace({&loop, edge}, Graph::no).first->second;
            exit = graph_.either(exit, graph_.both(left, chosen));
            left = graph_.both(left, graph_.negate(chosen));
        }

        graph_.set_current_loop(index_of(&loop));
        for (const llvm::PHINode& phi : loop.getHeader()->phis()) operands_.make_unknown(phi);
    }

    void close(const llvm::Loop& loop) {
        graph_.set_current_loop(index_of(&loop));
        FlowLoop& closed = flow_.loops[index_of(&loop)];
        closed.repeats = condition_of({loop.getLoopLatch(), loop.getHeader()}, &loop);
        // After a loop, its values are those of its last round.
        for (const auto& [edge, atom] : open_exits_[&loop]) graph_.define(atom, condition_of(edge, &loop));
        for (const llvm::PHINode& phi : loop.getHeader()->phis()) {
            const Lanes own = operands_.lanes(&phi);
            const Lanes first = operands_.lanes(phi.getIncomingValueForBlock(loop.getLoopPreheader()));
            const Lanes next = operands_.lanes(phi.getIncomingValueForBlock(loop.getLoopLatch()));
            for (size_t lane = 0; lane < own.size(); ++lane)
                if (graph_.bits(own[lane]) > 1) closed.carried.push_back({own[lane], first[lane], next[lane]});
        }
    }

    llvm::Function& function_;
    Flow& flow_;
    Graph& graph_;
    llvm::DominatorTree dominators_;
    llvm::LoopInfo loops_;
    Operands operands_;
    Effects effects_;
    Conversions conversions_{flow_, operands_};
    std::map<const llvm::BasicBlock*, uint32_t> stretches_;
    std::map<const llvm::Loop*, uint32_t> loop_indices_;
    std::vector<const llvm::Loop*> loop_order_;
    std::map<Edge, NodeId> taken_;  // once its start is reached
    std::map<std::pair<const llvm::Loop*, Edge>, NodeId> exits_;
    std::map<const llvm::Loop*, std::vector<std::pair<Edge, NodeId>>>
        open_exits_;  // with the atom that stands for each
};

}  // namespace

Flow translate(llvm::Function& function, Branches branches, KernelSummary& kernel) {
    Flow flow;
    Translation(function, kernel, flow).run(branches);
    return flow;
}

}  // namespace flotilla::analysis
