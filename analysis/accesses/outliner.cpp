#include <deque>
#include <utility>

#include "analysis/accesses/flow.hpp"

namespace flotilla::analysis {

namespace {

class Outliner {
public:
    explicit Outliner(Flow& flow) : flow_(flow), graph_(flow.graph) {}

    Outline run() {
        for (const FlowLoop& loop : flow_.loops)
            for (const Carried& value : loop.recurrent) recurrent_[value.unknown] = &value;
        for (const FlowLoop& loop : flow_.loops) {
            for (const LoopTest& test : loop.solved.tests) mark_needed({test.start, test.step, test.limit});
            for (const NodeId id : loop.unset) mark_needed({id});
        }
        for (const Stretch& stretch : flow_.stretches) {
            for (const Load& load : stretch.loads)
                if (graph_.bits(load.value) == 32 && is_multiple_of_four(load.offset))
                    words_[load.value] = load.argument;
            for (const auto& [condition, access] : stretch.accesses) {
                const auto& [x, y, z] = access.pixel.coordinates;
                mark_needed({access.offset, access.count, x, y, z});
            }
        }
        place_accesses();
        place_work();
        for (const Scope* scope : outermost_) emit(*scope);
        // Each of these may name more of either kind.
        for (size_t values = 0; values < recurrences_.size() || outline_.loops.size() < loop_order_.size();) {
            if (outline_.loops.size() < loop_order_.size()) emit_loop(loop_order_[outline_.loops.size()]);
            else emit_recurrence(*recurrences_[values++]);
        }
        for (size_t index = 0; index < loop_order_.size(); ++index)
            if (!outline_.loops[index].systems.empty()) outline_.loops[index].varying = varying_in(loop_order_[index]);
        join_systems(outline_);
        return std::move(outline_);
    }

private:
    struct Scope {
        CodeBlock block;
        std::vector<const Scope*> inner;
    };
    using ScopeKey = std::tuple<uint32_t, NodeId, bool>;

    bool is_multiple_of_four(NodeId id, int depth = 8) const {
        const Node node = graph_[graph_.defined(id)];
        const auto is = [&](NodeId operand) { return depth > 0 && is_multiple_of_four(operand, depth - 1); };
        switch (node.op) {
            case Op::constant:
                return node.number % 4 == 0;
            case Op::truncate:
            case Op::zero_extend:
            case Op::sign_extend:
                return is(node.a);
            case Op::add:
            case Op::subtract:
                return is(node.a) && is(node.b);
            case Op::multiply:
                return is(node.b) || is(node.a);
            default:
                return false;
        }
    }

    void mark_needed(std::initializer_list<NodeId> ids) {
        for (const NodeId given : ids) {
            if (given == none) continue;
            const NodeId id = graph_.defined(given);
            if (std::exchange(needed_[id], true)) continue;
            const Node node = graph_[id];
            const int count = operand_count(node.op);
            mark_needed({count > 0 ? node.a : none, count > 1 ? node.b : none, count > 2 ? node.c : none});
            if (const auto found = recurrent_.find(id); found != recurrent_.end())
                mark_needed({found->second->first, found->second->next});
        }
    }

    // Whether it depends on an unknown that no address does, so that testing it would tell nothing.
    bool is_idle(NodeId given) {
        const NodeId id = graph_.defined(given);
        if (needed_[id]) return false;
        if (const auto found = idle_.find(id); found != idle_.end()) return found->second;
        const Node node = graph_[id];
        const int count = operand_count(node.op);
        const bool idle = node.op == Op::unknown || (count > 0 && is_idle(node.a)) || (count > 1 && is_idle(node.b)) ||
                          (count > 2 && is_idle(node.c));
        return idle_[id] = idle;
    }

    NodeId possibly(NodeId condition) {
        return graph_.forget(condition, false, [&](NodeId atom) { return is_idle(atom); });
    }
    NodeId surely(NodeId condition) {
        return graph_.forget(condition, true, [&](NodeId atom) { return is_idle(atom); });
    }

    Scope& scope(uint32_t loop, NodeId condition, bool certain = true) {
        const auto [entry, is_new] = scopes_.try_emplace({loop, condition, certain});
        Scope& made = entry->second;
        if (!is_new) return made;
        made.block = {.loop = loop, .condition = condition, .certain = certain};
        if (loop == none) {
            outermost_.push_back(&made);
            return made;
        }
        const FlowLoop& around = flow_.loops[loop];
        for (size_t index = 0; index < around.solved.tests.size(); ++index) {
            const LoopTest& test = around.solved.tests[index];
            if (graph_.implies(condition, graph_.literal(test.comparison, test.outcome)))
                made.block.passed |= 1U << index;
        }
        const NodeId entered = possibly(around.entered);
        scope(around.parent, entered, entered == around.entered).inner.push_back(&made);
        return made;
    }

    // Accesses to the same bytes become one, so that a store in both arms of an `if` is certain.
    void place_accesses() {
        struct Merged {
            uint32_t loop;
            Access access;
            NodeId may = Graph::no;
            NodeId must = Graph::no;
        };
        std::deque<Merged> all;
        std::map<std::tuple<uint32_t, uint32_t, Effect, NodeId, uint32_t, NodeId, NodeId, uint32_t, Pixel>, Merged*>
            by_bytes;
        for (const Stretch& stretch : flow_.stretches) {
            for (const auto& [condition, access] : stretch.accesses) {
                Merged*& merged = by_bytes[{stretch.loop, access.argument, access.effect, access.offset, access.size,
                                            access.count, access.stride, access.stored.size, access.pixel}];
                if (merged == nullptr) merged = &all.emplace_back(Merged{stretch.loop, access});
                merged->may = graph_.either(merged->may, possibly(condition));
                if (access.certain) merged->must = graph_.either(merged->must, condition);
            }
        }
        for (auto& [loop, access, may, must] : all) {
            must = surely(must);
            access.certain = true;
            if (must != Graph::no) scope(loop, must).block.accesses.push_back(access);
            access.certain = false;
            if (may != must) scope(loop, may).block.accesses.push_back(access);
        }
    }

    // A condition is not worth evaluating for the estimate alone: its work goes to the nearest one that is kept.
    void place_work() {
        for (const Stretch& stretch : flow_.stretches) {
            if (stretch.condition == Graph::no) continue;
            NodeId condition = stretch.loop == none ? Graph::yes : tests_of(flow_.loops[stretch.loop].solved);
            for (const Stretch* outer = &stretch; outer->loop == stretch.loop;) {
                if (const NodeId own = possibly(outer->condition); scopes_.contains({stretch.loop, own, true})) {
                    condition = own;
                    break;
                }
                if (outer->dominator == none) break;
                outer = &flow_.stretches[outer->dominator];
            }
            Work& work = scope(stretch.loop, condition).block.work;
            work.operations += stretch.work.operations;
            work.loaded += stretch.work.loaded;
            work.stored += stretch.work.stored;
        }
    }

    NodeId tests_of(const Loop& loop) {
        NodeId all = Graph::yes;
        for (const LoopTest& test : loop.tests) all = graph_.both(all, graph_.literal(test.comparison, test.outcome));
        return all;
    }

    NodeId emit(NodeId given) { return given == none ? none : flow_.roots.emplace_back(emit_node(given)); }

    NodeId emit_node(NodeId given) {
        const NodeId id = graph_.defined(given);
        if (const auto found = new_ids_.find(id); found != new_ids_.end()) return found->second;
        Node node = graph_[id];
        if (node.op == Op::select && node.b == Graph::yes && node.c == Graph::no) return emit_node(node.a);
        const int count = operand_count(node.op);
        if (count > 0) node.a = emit_node(node.a);
        if (count > 1) node.b = emit_node(node.b);
        if (count > 2) node.c = emit_node(node.c);
        if (node.op == Op::unknown)
            node = {.op = Op::unknown, .bits = node.bits, .number = graph_.has_overflowed(id) ? no_wrap : 0};
        if (const auto found = words_.find(id); found != words_.end()) node.c = found->second + 1;
        if (const auto found = recurrent_.find(id); found != recurrent_.end()) {
            node.a = loop_id(graph_.loop_of(id)) + 1;
            recurrences_.push_back(found->second);
        }
        if (node.op == Op::counter || node.op == Op::rounds) node.number = loop_id(static_cast<uint32_t>(node.number));
        outline_.nodes.push_back(node);
        old_ids_.push_back(id);
        return new_ids_[id] = static_cast<NodeId>(outline_.nodes.size() - 1);
    }

    uint32_t loop_id(uint32_t loop) {
        if (loop == none) return none;
        const auto [entry, is_new] = new_loops_.try_emplace(loop, loop_order_.size());
        if (is_new) loop_order_.push_back(loop);
        return entry->second;
    }

    void emit_loop(uint32_t index) {
        Loop loop = flow_.loops[index].solved;
        for (LoopTest& test : loop.tests)
            for (NodeId* id : {&test.start, &test.step, &test.limit, &test.comparison}) *id = emit(*id);
        outline_.loops.push_back(std::move(loop));
    }

    void emit_recurrence(const Carried& value) {
        const uint32_t index = graph_.loop_of(value.unknown);
        Loop& loop = outline_.loops[loop_id(index)];
        loop.counter = emit(graph_.leaf(Op::counter, 64, index));
        loop.systems.push_back({{emit(value.unknown), emit(value.first), emit(value.next)}});
    }

    std::vector<NodeId> varying_in(uint32_t loop) const {
        std::vector<bool> varies;
        std::vector<NodeId> all;
        for (NodeId id = 0; id < outline_.nodes.size(); ++id) {
            const Node& node = outline_.nodes[id];
            const int count = operand_count(node.op);
            const uint32_t own = node.op == Op::unknown                            ? graph_.loop_of(old_ids_[id])
                                 : node.op == Op::counter || node.op == Op::rounds ? loop_order_[node.number]
                                                                                   : none;
            varies.push_back(flow_.lies_in(own, loop) || (count > 0 && varies[node.a]) ||
                             (count > 1 && varies[node.b]) || (count > 2 && varies[node.c]));
            if (varies.back()) all.push_back(id);
        }
        return all;
    }

    void emit(const Scope& scope) {
        CodeBlock block = scope.block;
        block.loop = loop_id(block.loop);
        block.condition = emit(block.condition);
        for (Access& access : block.accesses) {
            for (NodeId* id : {&access.offset, &access.count, &access.stride, &access.pixel.sampler}) *id = emit(*id);
            for (NodeId& id : access.pixel.coordinates) id = emit(id);
        }
        const size_t index = outline_.blocks.size();
        outline_.blocks.push_back(std::move(block));
        for (const Scope* inner : scope.inner) emit(*inner);
        outline_.blocks[index].end = static_cast<uint32_t>(outline_.blocks.size());
    }

    Flow& flow_;
    Graph& graph_;
    std::unordered_map<NodeId, bool> needed_;
    std::unordered_map<NodeId, bool> idle_;
    std::unordered_map<NodeId, uint32_t> words_;  // the argument that each was loaded from
    std::map<ScopeKey, Scope> scopes_;
    std::vector<const Scope*> outermost_;
    std::unordered_map<NodeId, const Carried*> recurrent_;  // by their unknowns
    std::vector<const Carried*> recurrences_;               // those that the outline has
    std::unordered_map<NodeId, NodeId> new_ids_;
    std::vector<NodeId> old_ids_;
    std::map<uint32_t, uint32_t> new_loops_;
    std::vector<uint32_t> loop_order_;
    Outline outline_;
};

}  // namespace

Outline make_outline(Flow& flow) { return Outliner(flow).run(); }

}  // namespace flotilla::analysis
