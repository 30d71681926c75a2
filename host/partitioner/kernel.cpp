#include "host/partitioner/kernel.hpp"

#include "analysis/summary/describe.hpp"

namespace flotilla::partition {

LimitRef limit_of(std::string_view what, const analysis::Place* place) {
    if (place == nullptr) return std::make_shared<const Limit>(Limit{std::string(what)});
    return std::make_shared<const Limit>(Limit{text("{}: {}", analysis::describe(*place), what), *place});
}

LimitRef continued(const Limit& limit, std::string_view clause) {
    return std::make_shared<const Limit>(Limit{text("{}, {}", limit.text, clause), limit.place});
}

bool Launch::is_annotated() const {
    return std::ranges::any_of(whole.bindings, &Binding::promised) ||
           std::ranges::any_of(slices, [](const auto& slice) { return slice.has_value(); });
}

}  // namespace flotilla::partition
