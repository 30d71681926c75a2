#include "runtime/exec/memory_driver.hpp"

#include <bit>

namespace flotilla {

StreamId MemoryDriver::start(const Operation& operation, Work work) {
    if (const auto* copy = std::get_if<op::Copy>(&operation))
        return run({base_of(copy->from), base_of(copy->to), pair_up(copy->from.blocks, copy->to.blocks)},
                   std::move(work));
    const auto* fill = std::get_if<op::Fill>(&operation);
    expect(fill != nullptr && std::has_single_bit(fill->pattern.size()), "a step cannot run on plain memory");
    return run({nullptr, base_of(fill->to), pair_up(fill->to.blocks, fill->to.blocks), fill->pattern}, std::move(work));
}

StreamId MemoryDriver::load(const Location& from, Range part, const HostBytes& to, Work work) {
    return run({base_of(from), to.data, pair_up(slice(from.blocks, part), {{0, part.size()}})}, std::move(work));
}

StreamId MemoryDriver::store(const Location& to, Range part, const HostBytes& from, Work work) {
    return run({from.data, base_of(to), pair_up({{0, part.size()}}, slice(to.blocks, part))}, std::move(work));
}

StreamId MemoryDriver::run(CopyJob&& job, Work&& work) {
    job.done = [done = std::move(work.done)] { done({}); };
    pool_.add(std::move(job));
    return StreamId::none;
}

}  // namespace flotilla
