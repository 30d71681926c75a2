#include "analysis/client/cache.hpp"

#include <unistd.h>

#include <algorithm>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/nil_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <random>

#include "runtime/base/limits.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::analysis::cache {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t most_in_process = 16_MiB;
constexpr uint64_t most_on_disk = 256_MiB;

struct Entry {
    std::string key;
    std::string checksum;
    Bytes result;
};

class Recent {
public:
    std::optional<Bytes> find(const std::string& key) {
        const std::lock_guard lock(mutex_);
        const auto found = results_.find(key);
        return found != results_.end() ? std::optional(found->second) : std::nullopt;
    }

    void keep(const std::string& key, const Bytes& result) {
        const std::lock_guard lock(mutex_);
        if ((size_ += result.size()) > most_in_process) {
            results_.clear();
            size_ = result.size();
        }
        results_[key] = result;
    }

private:
    std::mutex mutex_;
    std::map<std::string, Bytes> results_;
    uint64_t size_ = 0;
};

Recent& recent() {
    static Recent results;
    return results;
}

// Empty if the user has none.
fs::path cache_folder() {
    for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", ""}, std::pair{"HOME", ".cache"}})
        if (const char* base = std::getenv(variable); base != nullptr && *base == '/')
            return fs::path(base) / below / "flotilla" / "analysis";
    return {};
}

void remove_oldest(const fs::path& folder) {
    std::multimap<fs::file_time_type, fs::directory_entry, std::greater<>> by_age;
    std::error_code failed;
    for (const fs::directory_entry& file : fs::directory_iterator(folder))
        by_age.emplace(file.last_write_time(failed), file);
    uint64_t kept = 0;
    for (const auto& [time, file] : by_age) {
        const uint64_t size = file.file_size(failed);
        if (!failed && (kept += round_up(size, 4_KiB)) > most_on_disk) fs::remove(file, failed);
    }
}

}  // namespace

std::string key_of(ByteView inputs) {
    return to_string(boost::uuids::name_generator_sha1(boost::uuids::nil_uuid())(inputs.data(), inputs.size()));
}

std::optional<Bytes> find(const std::string& key) {
    if (std::optional<Bytes> result = recent().find(key)) return result;
    const fs::path folder = cache_folder();
    std::error_code failed;
    const uint64_t size = fs::file_size(folder / key, failed);
    if (folder.empty() || failed || size > limits::program_size) return std::nullopt;
    Bytes content(size);
    std::ifstream(folder / key, std::ios::binary)
        .read(reinterpret_cast<char*>(content.data()), static_cast<std::streamsize>(size));
    try {
        auto entry = wire::decode<Entry>(content);
        if (entry.key != key || entry.checksum != key_of(entry.result)) return std::nullopt;
        return std::move(entry.result);
    } catch (const Error&) {
        return std::nullopt;
    }
}

void keep(const std::string& key, const Bytes& result) {
    recent().keep(key, result);
    const fs::path folder = cache_folder();
    if (folder.empty()) return;
    const Bytes content = wire::encode(Entry{key, key_of(result), result});
    // Machines may share the folder, so no id of a process would do.
    const fs::path draft = folder / text("{}.{:x}", key, std::random_device()());
    try {
        // Entries hold users' source.
        if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
        std::ofstream(draft, std::ios::binary)
            .write(reinterpret_cast<const char*>(content.data()), static_cast<std::streamsize>(content.size()));
        fs::rename(draft, folder / key);
        // One key in sixteen pays for a look at the whole folder.
        if (key.front() == '0') remove_oldest(folder);
    } catch (const fs::filesystem_error&) {
        unlink(draft.c_str());
    }
}

}  // namespace flotilla::analysis::cache
