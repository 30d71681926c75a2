#include "launcher/system/environment.hpp"

#include <unistd.h>

namespace flotilla::launcher {

Environment own_environment() {
    Environment environment;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view pair = *entry;
        const size_t equals = pair.find('=');
        if (equals != std::string_view::npos) environment.emplace(pair.substr(0, equals), pair.substr(equals + 1));
    }
    return environment;
}

std::string lookup(const Environment& environment, const std::string& name) {
    const auto found = environment.find(name);
    return found != environment.end() ? found->second : "";
}

}  // namespace flotilla::launcher
