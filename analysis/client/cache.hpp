// Results by a hash of what they came from: in this process, and in the user's cache folder. Any thread and any number
// of processes may use it. An entry that is damaged, or cannot be read or written, is as good as none.
#pragma once
#include <optional>
#include <string>

#include "runtime/base/bytes.hpp"

namespace flotilla::analysis::cache {

std::string key_of(ByteView inputs);

std::optional<Bytes> find(const std::string& key);
void keep(const std::string& key, const Bytes& result);

}  // namespace flotilla::analysis::cache
