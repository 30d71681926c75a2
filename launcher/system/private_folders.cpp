#include "launcher/system/private_folders.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "launcher/system/environment.hpp"
#include "launcher/system/failure.hpp"

namespace flotilla::launcher {

namespace {

constexpr std::string_view folder_pattern = "flotilla-XXXXXX";

// A lock may not show on another machine that shares the folder, so each judges only its own.
Path claim_in(const Path& scratch) { return scratch / ("claim-" + machine_name()); }

Path in_memory(const Path& scratch) { return "/dev/shm" / scratch.filename(); }

bool is_own_folder(const Path& path) {
    struct stat folder {};
    return lstat(path.c_str(), &folder) == 0 && S_ISDIR(folder.st_mode) && folder.st_uid == geteuid();
}

void remove_unclaimed(const Path& temporary) {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(temporary, ignored)) {
        const std::string name = entry.path().filename();
        if (name.size() != folder_pattern.size() || !name.starts_with("flotilla-") || !is_own_folder(entry)) continue;
        const Descriptor claim(open(claim_in(entry).c_str(), O_RDWR | O_CLOEXEC));
        if (!claim || flock(claim.get(), LOCK_EX | LOCK_NB) != 0) continue;
        if (is_own_folder(in_memory(entry))) std::filesystem::remove_all(in_memory(entry), ignored);
        std::filesystem::remove_all(entry, ignored);
    }
}

}  // namespace

void PrivateFolders::create() {
    const std::string chosen = lookup(own_environment(), "TMPDIR");
    const Path temporary = std::filesystem::absolute(chosen.empty() ? "/tmp" : chosen);
    remove_unclaimed(temporary);
    std::string name = temporary / folder_pattern;
    const std::string doing = text("make a folder in {} (TMPDIR chooses another place)", temporary.string());
    check_system(mkdtemp(name.data()) != nullptr ? 0 : -1, doing);
    scratch_ = name;
    // It gets its name only once it is locked. Where there are no locks, nobody else ever removes the folder.
    claim_ = create_file(scratch_ / "claim");
    if (flock(claim_.get(), LOCK_EX) == 0) rename(scratch_ / "claim", claim_in(scratch_));
    shared_memory_ = mkdir(in_memory(scratch_).c_str(), 0700) == 0 ? in_memory(scratch_) : scratch_;
}

bool PrivateFolders::exist() const { return is_own_folder(scratch_); }

void PrivateFolders::remove() const {
    std::error_code ignored;
    std::filesystem::remove_all(shared_memory_, ignored);
    std::filesystem::remove_all(scratch_, ignored);
}

}  // namespace flotilla::launcher
