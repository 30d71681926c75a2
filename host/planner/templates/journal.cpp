#include "host/planner/templates/journal.hpp"

#include "host/planner/mover.hpp"

namespace flotilla {

namespace {

constexpr StepId first_need_mark{uint64_t{1} << 63};

}  // namespace

Wait Journal::mark_of(Need&& need) {
    needs.push_back(std::move(need));
    return {first_need_mark + (needs.size() - 1)};
}

size_t Journal::add(NodeId node, const Operation& operation, const Dependencies& dependencies, StepFlags flags,
                    RootId root) {
    Emitted& emitted = steps.emplace_back(Emitted{node, {}, operation, dependencies, flags, root});
    erase_where(emitted.dependencies.waits, [&](const Wait& wait) {
        if (wait.step == turn_mark.step) emitted.in_turn = true;
        else if (wait.step == events_mark.step) emitted.carries_events = true;
        else if (wait.step >= first_need_mark)
            emitted.needs.push_back(static_cast<uint32_t>(number(wait.step) - number(first_need_mark)));
        return wait.step < first_ || wait.step >= first_need_mark;
    });
    return steps.size() - 1;
}

void Playback::play(const Journal::Effect& effect) {
    if (const auto* used = std::get_if<Journal::Used>(&effect)) {
        mover_.record(counterpart(used->bytes), used->intent, counterpart(used->step));
    } else if (const auto* written = std::get_if<Journal::Written>(&effect)) {
        if (std::exchange(writer_, written->step) != written->step)
            writer_fate_ =
                writes_ && written->one_of_several ? std::make_shared<Fate>(Fate{.command = writes_}) : writes_;
        mover_.record_write(counterpart(written->bytes), written->overwritten, counterpart(written->step),
                            writer_fate_);
    } else {
        const auto& [bytes, recorded] = std::get<Journal::Copied>(effect);
        Arrivals arrivals;
        for (const auto& [holder, step] : recorded)
            arrivals.emplace_back(counterpart(bytes.at(holder)).holder, counterpart(step));
        mover_.record_copies(counterpart(bytes), arrivals, writes_ ? std::make_shared<Fate>() : nullptr);
    }
}

}  // namespace flotilla
