// A value for each of some steps. Steps are numbered in order and end in about that order, so they are kept in pages:
// a hash table's allocations and cache misses would be a fifth of the cost of planning.
#pragma once
#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/base/ids.hpp"

namespace flotilla {

template <class Value>
class StepTable {
public:
    size_t size() const { return size_; }

    // Null if it has none.
    Value* find(StepId step) const {
        const uint64_t index = number(step) / page_size - first_page_;
        if (index >= pages_.size() || !pages_[index]) return nullptr;
        std::optional<Value>& slot = pages_[index]->slots[number(step) % page_size];
        return slot ? &*slot : nullptr;
    }

    // The step has no value yet.
    Value& add(StepId step) {
        const uint64_t wanted = number(step) / page_size;
        if (wanted - first_page_ >= pages_.size()) make_room_for(wanted);
        std::unique_ptr<Page>& page = pages_[wanted - first_page_];
        if (!page) page = spare_ ? std::move(spare_) : std::make_unique<Page>();
        ++page->used;
        ++size_;
        return page->slots[number(step) % page_size].emplace();
    }

    // The step has a value.
    void erase(StepId step) {
        std::unique_ptr<Page>& page = pages_[number(step) / page_size - first_page_];
        page->slots[number(step) % page_size].reset();
        --size_;
        if (--page->used == 0) spare_ = std::move(page);
    }

    // In the order of the steps.
    template <class Visit>
    void for_each(Visit visit) const {
        for (uint64_t index = 0; index < pages_.size(); ++index)
            for (uint64_t slot = 0; pages_[index] && slot < page_size; ++slot)
                if (const std::optional<Value>& value = pages_[index]->slots[slot])
                    visit(StepId{(first_page_ + index) * page_size + slot}, *value);
    }

private:
    // A step that never ends costs a pointer for each later page.
    static constexpr uint64_t page_size = 64;

    struct Page {
        std::array<std::optional<Value>, page_size> slots;
        uint64_t used = 0;
    };

    // It leaves as much room again, so that moving the pages costs little for each.
    void make_room_for(uint64_t wanted) {
        uint64_t first = wanted;
        uint64_t last = wanted;
        for (uint64_t index = 0; index < pages_.size(); ++index) {
            if (!pages_[index]) continue;
            first = std::min(first, first_page_ + index);
            last = std::max(last, first_page_ + index);
        }
        std::vector<std::unique_ptr<Page>> moved(2 * (last - first) + 16);
        for (uint64_t index = 0; index < pages_.size(); ++index)
            if (pages_[index]) moved[first_page_ + index - first] = std::move(pages_[index]);
        pages_ = std::move(moved);
        first_page_ = first;
    }

    std::vector<std::unique_ptr<Page>> pages_;
    uint64_t first_page_ = 0;
    std::unique_ptr<Page> spare_;
    size_t size_ = 0;
};

}  // namespace flotilla
