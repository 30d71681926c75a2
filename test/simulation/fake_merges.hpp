// What a recording variant and the kernels of host/partitioner/merge_kernels.hpp do, for a fake driver.
#pragma once
#include <map>

#include "analysis/summary/marks.hpp"
#include "fake_driver.hpp"

namespace flotilla::test {

// The memories of a launch, with its writes so far. It insists that no access lies outside them.
class KernelMemory {
public:
    explicit KernelMemory(const std::vector<ByteView>& memories) : memories_(memories) {}

    uint8_t byte(size_t memory, uint64_t at) const;
    uint32_t word(size_t memory, uint64_t at) const;
    void set_byte(size_t memory, uint64_t at, uint8_t value);
    void set_word(size_t memory, uint64_t at, uint32_t value);

    KernelWrite writes() const;

private:
    const std::vector<ByteView>& memories_;
    std::map<std::pair<size_t, uint64_t>, uint8_t> written_;
};

// For a word at `offset` from where its argument points.
void mark_word(KernelMemory& memory, size_t ledger, const analysis::MarkedWindow& window, uint64_t offset);

// For words that are stored, added to or made least.
uint32_t combined(uint64_t effect, uint32_t old, uint32_t value);
void run_merge_kernel(std::string_view name, const KernelCall& call, KernelMemory& memory);

}  // namespace flotilla::test
