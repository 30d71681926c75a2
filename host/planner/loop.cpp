#include "host/planner/loop.hpp"

#include <boost/container_hash/hash.hpp>

namespace flotilla {

namespace {

constexpr size_t longest_period = 512;
// It bounds the memory of the plans, and the time that catching up takes.
constexpr size_t most_kept_steps = 131072;
constexpr size_t most_kept_reads = 4096;

bool serves(const SplitPlan& plan, const task::Split& split) {
    return std::ranges::equal(plan.kernels, split.pieces, [](const BoundKernel& a, const task::Split::Piece& b) {
        return a.device == b.device && a.bindings == b.launch.bindings;
    });
}

bool same_launch(const SplitPlan& some, const SplitPlan& other) {
    return &some == &other ||
           std::ranges::equal(some.kernels, other.kernels, [](const BoundKernel& a, const BoundKernel& b) {
               return a.device == b.device && a.bindings == b.bindings;
           });
}

// Two periods on paper, in which no step ends, so that the second shows all that a step can have to wait for.
class Rehearsal {
public:
    explicit Rehearsal(size_t slots) : slots_(slots) {
        for (size_t step = 0; step < 2 * slots; ++step) graph_.emit(NodeId{0}, op::Join{}, {});
    }

    // Steps are counted from zero.
    void record(size_t step, const Operand& bytes, Access access) {
        uses_[bytes.holder].record(bytes.region, 0, {access}, StepId{step + 1}, NodeId{0}, graph_);
    }

    // Calls `visit(slot, kind)`.
    template <class Visit>
    void visit_waits(const Operand& bytes, Access access, Visit visit) {
        Waits waits;
        uses_[bytes.holder].collect_waits(bytes.region, 0, {access}, waits);
        while (!waits.empty()) {
            const auto [step, kind] = waits.back();
            waits.pop_back();
            if (number(step) <= 2 * slots_) {
                visit(static_cast<uint32_t>((number(step) - 1) % slots_), kind);
                continue;
            }
            for (const Wait& folded : graph_.output()[number(step) - 1].step.waits)
                waits.push_back({folded.step, kind});
        }
    }

private:
    size_t slots_;
    StepGraph graph_;
    std::unordered_map<const Holder*, Uses> uses_;
};

}  // namespace

size_t Loop::hash_of(const task::Split& split) {
    size_t hash = split.pieces.size();
    for (const task::Split::Piece* piece : {&split.pieces.front(), &split.pieces.back()}) {
        for (const Binding& binding : piece->launch.bindings) {
            const Accesses& accesses = binding.accesses;
            const Range hull = (accesses.may_write.empty() ? accesses.may_read : accesses.may_write).hull();
            for (const uint64_t value : {uint64_t{number(binding.root)}, hull.begin, hull.end})
                boost::hash_combine(hash, value * 0x9E3779B97F4A7C15);
        }
    }
    return hash;
}

bool Loop::has_seen(size_t hash) {
    if (seen_.size() == 8 * longest_period) seen_.clear();
    return !seen_.insert(hash).second;
}

Loop::Launch* Loop::repeat(const task::Split& split, size_t hash) {
    if (std::ranges::any_of(reads_, [&](StepId step) { return graph_.running(step); })) end();
    reads_.clear();
    if (period_ == 0 || !serves(*earlier(period_).plan, split)) {
        catch_up();
        period_ = period_before(split, hash);
        if (period_ == 0) return nullptr;
        link_slots();
    }
    skip_finished_periods();
    forget_oldest();
    const Launch& last_time = earlier(period_);
    Launch& launch = launches_.emplace_back(Launch{last_time.plan, {}, std::make_shared<Fate>(), hash});
    launch.steps.reserve(last_time.steps.size());
    steps_ += last_time.steps.size();
    ++unrecorded_;
    ++repeated_launches_;
    return &launch;
}

Waits Loop::waits(size_t ahead) const {
    const Slot& slot = slots_[next_slot_ + ahead];
    Waits all;
    for (const Wait& wait : slot.outer_waits) all.push_back(wait);
    for (const auto& [other, kind] : slot.waits) all.push_back({slots_[other].latest, kind});
    return all;
}

void Loop::emitted(StepId step) {
    launches_.back().steps.push_back(slots_[next_slot_].latest = step);
    if (++next_slot_ == slots_.size()) next_slot_ = 0;
}

size_t Loop::period_before(const task::Split& split, size_t hash) const {
    for (size_t period = 1; period <= std::min(longest_period, launches_.size() / 2); ++period) {
        bool repeats = earlier(period).hash == hash;
        for (size_t back = 1; repeats && back <= period; ++back)
            repeats = earlier(back).hash == earlier(back + period).hash;
        repeats = repeats && serves(*earlier(period).plan, split);
        for (size_t back = 1; repeats && back <= period; ++back)
            repeats = same_launch(*earlier(back).plan, *earlier(back + period).plan);
        if (repeats) return period;
    }
    return 0;
}

// Whatever a step conflicts with, a step of the last period does too, or comes after it. Bytes that the loop only reads
// are the exception: their producers are the outer waits.
void Loop::link_slots() {
    std::vector<StepId> last_period;
    for (size_t back = period_; back > 0; --back)
        last_period.insert(last_period.end(), earlier(back).steps.begin(), earlier(back).steps.end());
    slots_.clear();
    for (const StepId step : last_period) slots_.push_back({step});
    next_slot_ = 0;

    Rehearsal rehearsal(slots_.size());
    const auto need = [&](size_t step, const Operand& bytes, Access access) {
        if (step < slots_.size()) return;
        Slot& slot = slots_[step - slots_.size()];
        rehearsal.visit_waits(bytes, access, [&](uint32_t other, WaitKind kind) {
            for (auto& [known, kinds] : slot.waits)
                if (known == other) return void(kinds = kinds | kind);
            slot.waits.push_back({other, kind});
        });
        Dependencies now;
        mover_.depend(bytes, {access}, now);
        for (const Wait& wait : now.waits)
            if (graph_.running(wait.step) && !std::ranges::binary_search(last_period, wait.step))
                slot.outer_waits.push_back(wait);
    };
    for (size_t step = 0, turn = 0; turn < 2 * period_; ++turn) {
        const SplitPlan& plan = *earlier(period_ - turn % period_).plan;
        for (const Replication& replication : plan.replications) {
            for (const Hop& hop : replication) {
                need(step, hop.from, Access::read);
                need(step + 1, hop.to, Access::overwrite);
                rehearsal.record(step++, hop.from, Access::read);
                rehearsal.record(step++, hop.to, Access::overwrite);
            }
        }
        for (const BoundKernel& kernel : plan.kernels) {
            kernel.visit_needs([&](const Operand& bytes, Access access) { need(step, bytes, access); });
            kernel.visit_uses([&](const Operand& bytes, Access access) { rehearsal.record(step, bytes, access); });
            ++step;
        }
    }
}

void Loop::add(Launch&& planned) {
    steps_ += planned.steps.size();
    launches_.push_back(std::move(planned));
    forget_oldest();
}

// A failure would have ended the loop, so they are done.
void Loop::skip_finished_periods() {
    const auto running = [&](StepId step) { return graph_.running(step); };
    for (; unrecorded_ > 0 && unrecorded_ >= period_; unrecorded_ -= period_) {
        for (size_t back = unrecorded_ - period_ + 1; back <= unrecorded_; ++back)
            if (std::any_of(earlier(back).steps.rbegin(), earlier(back).steps.rend(), running)) return;
    }
}

void Loop::forget_oldest() {
    while (launches_.size() > period_ &&
           (steps_ > most_kept_steps || launches_.size() > std::max(unrecorded_, 2 * longest_period))) {
        if (unrecorded_ == launches_.size()) record_(earlier(unrecorded_--));
        steps_ -= launches_.front().steps.size();
        launches_.pop_front();
    }
}

void Loop::catch_up() {
    skip_finished_periods();
    while (unrecorded_ > 0) record_(earlier(unrecorded_--));
}

void Loop::end() {
    if (launches_.empty()) return;
    catch_up();
    launches_.clear();
    slots_.clear();
    reads_.clear();
    steps_ = period_ = 0;
}

void Loop::pause_for(std::span<const StepId> read) {
    if (reads_.size() + read.size() > most_kept_reads) end();
    if (!launches_.empty()) reads_.insert(reads_.end(), read.begin(), read.end());
}

}  // namespace flotilla
