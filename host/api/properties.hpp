// Zero-ended lists of names and values.
#pragma once
#include <vector>

#include "runtime/base/error.hpp"

namespace flotilla::api {

// Calls `take(name, value)` for each pair; it returns whether it knows the name. Throws `invalid` for an unknown or
// repeated name. Gives the list as the info queries return it: with its zero, or empty if it is null.
template <class Property, class Take>
std::vector<Property> read_properties(const Property* list, Status invalid, Take take) {
    if (list == nullptr) return {};
    size_t end = 0;
    for (; list[end] != 0; end += 2) {
        for (size_t earlier = 0; earlier < end; earlier += 2)
            require(list[earlier] != list[end], invalid, "the property {:#x} is given twice", list[end]);
        require(take(list[end], list[end + 1]), invalid, "the property {:#x} is not supported here", list[end]);
    }
    return {list, list + end + 1};
}

template <class Property>
std::vector<Property> read_no_properties(const Property* list, Status invalid) {
    return read_properties(list, invalid, [](Property, Property) { return false; });
}

template <class Property>
bool boolean_property(Property value, Status invalid) {
    require(value == CL_TRUE || value == CL_FALSE, invalid, "{} is neither CL_TRUE nor CL_FALSE", value);
    return value == CL_TRUE;
}

}  // namespace flotilla::api
