#include "runtime/base/settings.hpp"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <vector>

#include "runtime/base/error.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::settings {

bool Setting::is_any_of(std::string_view words) const {
    std::vector<std::string> list;
    boost::split(list, words, boost::is_space());
    return std::ranges::count(list, boost::to_lower_copy(boost::trim_copy(value()))) > 0;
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
