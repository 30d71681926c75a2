#include "host/session/root.hpp"

#include "host/session/state.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/exec/host_storage.hpp"

namespace flotilla {

// Outlives the root until its last step has finished.
struct Root::State {
    bool pinned = false;
    std::byte* mirror = nullptr;
    std::optional<HostStorage> storage;
    std::vector<std::function<void()>> callbacks;

    void allocate(uint64_t size, bool share) { mirror = storage.emplace(size, pinned || share).data(); }
    SharedRef shared() const { return storage ? storage->shared() : nullptr; }

    void announce_mirror(Session::State& session, RootId root, bool holds_content) const {
        const SharedRef memory = shared();
        session.core.planner().set_mirror(root, reinterpret_cast<uintptr_t>(mirror), holds_content,
                                          memory ? &memory->name() : nullptr);
        if (memory) session.driver.offer(memory, pinned);
    }
    std::byte* obtain_mirror(Session::State& session, RootId root, uint64_t size) {
        if (mirror != nullptr) return mirror;
        allocate(size, session.shares_mirrors);
        announce_mirror(session, root, false);
        return mirror;
    }
    void run_callbacks() const {
        for (auto callback = callbacks.rbegin(); callback != callbacks.rend(); ++callback) (*callback)();
    }
};

Root::Root(Session& session, const RootShape& shape, const MirrorOptions& options)
    : session_(session), shape_(shape), state_(std::make_shared<State>()) {
    shape_.host_copy = options.host_copy.has_value();
    state_->pinned = options.pinned;
    state_->mirror = static_cast<std::byte*>(options.adopt);
    // The mirror of a host's copy gets each part of the content before a command uses that.
    if (options.adopt == nullptr && (options.initialise || (options.host_copy && !options.blank))) {
        state_->allocate(shape.size, session.state_->shares_mirrors);
        if (options.initialise) options.initialise(state_->mirror);
    }
    Session::State& shared = *session.state_;
    const Session::State::Call call(shared);
    require(shared.host_loss.empty(), status_lost, "{}", shared.host_loss);
    require(shared.core.planner().storage().root_count() < limits::memory_objects, CL_OUT_OF_HOST_MEMORY,
            "a program may have at most {} memory objects", limits::memory_objects);
    id_ = shared.core.create_root(shape_);
    if (state_->mirror != nullptr) state_->announce_mirror(shared, id_, !options.blank);
    if (survival::Survivor* const survivor = shared.core.survivor();
        survivor != nullptr && state_->mirror != nullptr && !options.blank && !options.host_copy)
        survivor->note_first_content(id_);
    if (!options.host_copy) return;
    auto make_mirror = [state = state_, &shared, id = id_, size = shape.size] {
        return state->obtain_mirror(shared, id, size);
    };
    shared.core.commands().host_memory().add(
        id_, shape, std::make_unique<HostCopy>(*options.host_copy, options.blank, std::move(make_mirror)));
}

Root::~Root() {
    Session::State& shared = *session_.state_;
    {
        Session::State::Call call(shared);
        // A second run can make a root again, but not its mirror.
        if (const survival::Survivor* const survivor = shared.core.survivor())
            call.wait_until([&] {
                const bool settled = !survivor->paused() && shared.core.commands().host_memory().settle(id_);
                if (shared.core.dispatch()) shared.doorbell.ring();
                return settled;
            });
        const SharedRef memory = state_->shared();
        if (memory) {
            shared.driver.withdraw(memory);
            shared.snapshot.remove_all_in(Range::sized(address_of(memory->data()), memory->size()));
        }
        // Ranks may yet have to open a mirror that is a device's storage.
        const bool everywhere = !state_->callbacks.empty() || (memory && shared.shares_mirrors);
        if (shared.core.release_root(id_, everywhere, [state = state_] { state->run_callbacks(); })) return;
    }
    state_->run_callbacks();
}

std::byte* Root::mirror() {
    const Session::State::Call call(*session_.state_);
    return state_->obtain_mirror(*session_.state_, id_, shape_.size);
}

void Root::note_mapping(Range range, bool mapped) {
    Session::State& shared = *session_.state_;
    const std::lock_guard lock(shared.mutex);
    const SharedRef memory = state_->shared();
    if (!memory) return;
    const Range addresses = Range::sized(address_of(memory->data()) + range.begin, range.size());
    if (mapped) shared.snapshot.add(addresses);
    else shared.snapshot.remove(addresses);
}

Status Root::await_uses() {
    Session::State::Call call(*session_.state_);
    SessionCore& core = session_.state_->core;
    Planner& planner = core.planner();
    call.wait_until([&] { return !core.commands().has_postponed(); });
    for (const Wait& use : planner.storage().uses_of(id_))
        call.wait_until([&] { return !planner.graph().running(use.step); });
    if (const survival::Survivor* const survivor = core.survivor())
        call.wait_until([&] { return !survivor->paused(); });
    return call.reveal({.joined = true, .turn = core.commands().completed_count()});
}

void Root::on_retired(std::function<void()> callback) {
    const Session::State::Call call(*session_.state_);
    state_->callbacks.push_back(std::move(callback));
}

}  // namespace flotilla
