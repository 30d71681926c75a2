// A value for each of some steps. Steps are numbered in order and end in about that order, so they are kept in pages:
// a hash table's allocations and cache misses were a fifth of the cost of planning.
#pragma once
#include <array>
#include <deque>
#include <memory>
#include <optional>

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
    void add(StepId step, Value&& value) {
        const uint64_t wanted = number(step) / page_size;
        if (pages_.empty()) first_page_ = wanted;
        for (; wanted < first_page_; --first_page_) pages_.emplace_front();
        if (wanted - first_page_ >= pages_.size()) pages_.resize(wanted - first_page_ + 1);
        std::unique_ptr<Page>& page = pages_[wanted - first_page_];
        if (!page) page = spare_ ? std::move(spare_) : std::make_unique<Page>();
        page->slots[number(step) % page_size].emplace(std::move(value));
        ++page->used;
        ++size_;
    }

    // The step has a value.
    void erase(StepId step) {
        std::unique_ptr<Page>& page = pages_[number(step) / page_size - first_page_];
        page->slots[number(step) % page_size].reset();
        --size_;
        if (--page->used > 0) return;
        spare_ = std::move(page);
        for (; !pages_.empty() && !pages_.front(); ++first_page_) pages_.pop_front();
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

    std::deque<std::unique_ptr<Page>> pages_;
    uint64_t first_page_ = 0;
    std::unique_ptr<Page> spare_;
    size_t size_ = 0;
};

}  // namespace flotilla
