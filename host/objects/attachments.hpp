#pragma once
#include <memory>
#include <mutex>
#include <typeindex>
#include <unordered_map>

namespace flotilla::api {

// The base of objects that extensions keep state for. Any thread may use it.
class Attachments {
public:
    // Made on first use. It must not own the object.
    template <class State>
    State& attachment() {
        const std::lock_guard lock(attachment_mutex_);
        auto& slot = attachments_[typeid(State)];
        if (!slot) slot = std::make_shared<State>();
        return *static_cast<State*>(slot.get());
    }

protected:
    void drop_attachments() { attachments_.clear(); }

private:
    std::mutex attachment_mutex_;
    std::unordered_map<std::type_index, std::shared_ptr<void>> attachments_;
};

}  // namespace flotilla::api
