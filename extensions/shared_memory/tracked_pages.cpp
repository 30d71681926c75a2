#include "extensions/shared_memory/tracked_pages.hpp"

namespace flotilla::api {

namespace {

class Conditional : public Lowering {
public:
    Conditional(Task task, std::function<bool()> condition)
        : task_(std::move(task)), condition_(std::move(condition)) {}

    std::vector<Task> lower(Workspace&) override {
        return !condition_ || condition_() ? std::vector{task_} : std::vector<Task>();
    }

private:
    Task task_;
    std::function<bool()> condition_;
};

}  // namespace

TrackedPages::TrackedPages(Context& context, const RootShape& shape)
    : context_(context.shared_from_this()),
      pages_(shape.size),
      root_(std::make_shared<Root>(session(), shape, MirrorOptions{.adopt = pages_.unguarded().get(), .blank = true})),
      lane_(session().create_lane({.device = context.devices().front()->id(), .in_order = false})) {
    root_->on_retired([mirror = pages_.unguarded()] {});
}

Range TrackedPages::serve_fault(uint64_t offset) {
    const FaultPlan plan = pages_.plan_fault(offset);
    if (plan.right == Right::none) return {};
    const Access access = plan.right == Right::read ? Access::read : Access::read_write;
    // The window may take in lost bytes that the block does not, and the block may need a mapping too many.
    for (const Range blocks : {plan.window, plan.block}) {
        try {
            open(blocks, access, blocks == plan.window ? plan.ahead : Range());
            return blocks;
        } catch (const Error&) {
            continue;
        }
    }
    open(plan.gap, access);
    return plan.gap;
}

void TrackedPages::touch(Range range, Access access) {
    if (range.empty()) return;
    if (range.end == root_->shape().size) range.end = pages_.size();
    const uint64_t block = Pages::block_size();
    const Range outer{round_down(range.begin, block), round_up(range.end, block)};
    const Range inner{round_up(range.begin, block), round_down(range.end, block)};
    if (access != Access::overwrite || inner.empty())
        return open(outer, access == Access::read ? Access::read : Access::read_write);
    open({outer.begin, inner.begin}, Access::read_write);
    open({inner.end, outer.end}, Access::read_write);
    open(inner, Access::overwrite);
}

// If a command closes the pages meanwhile they stay closed, and the next access faults again.
void TrackedPages::open(Range blocks, Access access, Range ahead) {
    if (blocks.empty()) return;
    const uint64_t epoch = pages_.epoch();
    const CommandRef fetch = submit(task::Map{region(blocks), access});
    if (!ahead.empty()) submit(task::Map{region(ahead), Access::read});
    const Status status = session().wait(fetch);
    require(status == CL_SUCCESS, status, "the bytes were lost with a rank, or the command that wrote them failed");
    if (access == Access::read) pages_.open(blocks, Right::read, epoch);
    else submit(task::Unmap{region(blocks), access}, [=, this] { return pages_.open(blocks, Right::write, epoch); });
}

RootBox TrackedPages::region(Range blocks) const {
    return {root_->id(), Box::of(intersection(blocks, {0, root_->shape().size}))};
}

// `if_planning` runs under the session's lock before this returns, and may call the action off.
CommandRef TrackedPages::submit(Action&& action, std::function<bool()> if_planning) {
    // These tasks run in the application, but one that names a lost device is refused.
    const std::vector<Device*>& devices = context_->devices();
    const auto alive =
        std::find_if(devices.begin(), devices.end() - 1, [](const Device* device) { return device->is_available(); });
    Submission submission{.lanes = {&lane_, 1}, .observed = true, .name = "shared memory", .roots = {root_}};
    submission.lowering = std::make_shared<Conditional>(Task{(*alive)->available_member().id(), std::move(action)},
                                                        std::move(if_planning));
    return session().submit(std::move(submission));
}

}  // namespace flotilla::api
