// A command's folders in $TMPDIR and /dev/shm.
#pragma once
#include "launcher/system/files.hpp"

namespace flotilla::launcher {

class PrivateFolders {
public:
    // Also removes those of earlier commands whose processes were all killed at once.
    void create();
    bool exist() const;
    void remove() const;

    const Path& scratch() const { return scratch_; }
    const Path& shared_memory() const { return shared_memory_; }

private:
    Path scratch_;
    Path shared_memory_;
    Descriptor claim_;  // locked for as long as this process or its keeper lives
};

}  // namespace flotilla::launcher
