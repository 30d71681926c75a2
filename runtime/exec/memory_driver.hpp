// A driver for storage in ordinary memory: all that the application has, and on a compute rank the spilled copies and
// the memory of CPU devices.
#pragma once
#include "runtime/exec/copy_pool.hpp"
#include "runtime/exec/driver.hpp"

namespace flotilla {

class MemoryDriver : public Driver {
public:
    explicit MemoryDriver(CopyPool& pool) : pool_(pool) {}

    bool can_follow(const Operation&, StreamId, bool) override { return false; }
    // Copy and Fill.
    StreamId start(const Operation& operation, Work work) override;
    StreamId load(const Location& from, Range part, const HostBytes& to, Work work) override;
    StreamId store(const Location& to, Range part, const HostBytes& from, Work work) override;
    bool poll() override { return pool_.poll(); }

protected:
    // Where a location's offsets count from.
    virtual std::byte* base_of(const Location& location) = 0;

private:
    StreamId run(CopyJob&& job, Work&& work);

    CopyPool& pool_;
};

}  // namespace flotilla
