#include "runtime/base/text.hpp"

namespace flotilla {

std::string format_text(fmt::string_view pattern, fmt::format_args arguments) {
    return fmt::vformat(pattern, arguments);
}

}  // namespace flotilla
