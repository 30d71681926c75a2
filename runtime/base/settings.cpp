#include "runtime/base/settings.hpp"

#include <algorithm>

#include "runtime/base/error.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::settings {

bool Setting::is_any_of(std::string_view words) const {
    return std::ranges::count(split_at(words, " "), lower_case(trimmed(value()))) > 0;
}

void check() {
    for (const Setting& setting : all) {
        if (setting.choices.empty() || setting.is_any_of(setting.choices)) continue;
        const std::string cause =
            text("{} is '{}', which is none of: {}", setting.name, setting.value(), setting.choices);
        if (std::string_view(setting.name) != log.name) throw Error(CL_INVALID_VALUE, cause);
        write_log_line(cause + "; it counts as error");
    }
}

}  // namespace flotilla::settings
