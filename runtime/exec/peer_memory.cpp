#include "runtime/exec/peer_memory.hpp"

namespace flotilla {

namespace {

constexpr size_t most_mappings = 4096;
// Pages that a process has touched count as its own, for `top` and for some batch systems, until it forgets them.
constexpr uint64_t most_touched = 320_MiB;

}  // namespace

PeerMemory::Mapping& PeerMemory::mapping_of(const SharedName& name) {
    if (const auto found = mapped_.find(name.token); found != mapped_.end()) return found->second;
    sweep();
    SharedRef memory = SharedMemory::open(name);
    require(memory != nullptr, status_lost, "cannot map the memory of process {}", name.pid);
    if (mapped_.size() >= most_mappings) mapped_.erase(mapped_.begin());
    return mapped_[name.token] = {std::move(memory)};
}

SharedRef PeerMemory::open(const Window& window, uint64_t size) {
    Mapping& mapping = mapping_of(window.memory);
    mapping.memory->part(window.offset, size);
    if (window.pinnable) return mapping.memory;
    const Range range = Range::sized(window.offset, size);
    uint64_t added = 0;
    mapping.touched.visit(range, [&](Range part, bool touched) { added += touched ? 0 : part.size(); });
    if (added > 0 && touched_ + added > most_touched) {
        for (auto& [token, other] : mapped_)
            if (std::exchange(other.touched, {}).size() > 1) other.memory->forget_pages();
        touched_ = 0;
        added = size;
    }
    touched_ += added;
    mapping.touched.update(range, [](bool& touched) { touched = true; });
    return mapping.memory;
}

void PeerMemory::sweep() {
    std::erase_if(mapped_, [](const auto& entry) { return entry.second.memory->abandoned(); });
}

}  // namespace flotilla
