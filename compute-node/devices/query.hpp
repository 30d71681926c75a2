// Typed answers from the native driver's clGet...Info calls: `query_text(clGetDeviceInfo, device, CL_DEVICE_NAME)`.
#pragma once
#include <CL/cl.h>

#include <cstring>
#include <optional>
#include <string>

#include "runtime/base/bytes.hpp"

namespace flotilla {

// Nothing if the driver refuses.
template <class Call, class... Keys>
std::optional<Bytes> query_bytes(Call call, Keys... keys) {
    size_t size = 0;
    if (call(keys..., 0, nullptr, &size) != CL_SUCCESS) return std::nullopt;
    Bytes answer(size);
    if (size > 0 && call(keys..., size, answer.data(), nullptr) != CL_SUCCESS) return std::nullopt;
    return answer;
}

// Empty if the driver refuses.
template <class Call, class... Keys>
std::string query_text(Call call, Keys... keys) {
    Bytes answer = query_bytes(call, keys...).value_or(Bytes{});
    answer.push_back(std::byte{0});
    return reinterpret_cast<const char*>(answer.data());
}

// Zero if the driver refuses.
template <class T, class Call, class... Keys>
T query_value(Call call, Keys... keys) {
    T answer{};
    return call(keys..., sizeof answer, &answer, nullptr) == CL_SUCCESS ? answer : T{};
}

// For calls that end in a capacity, an array and a count, such as clGetDeviceIDs. Empty if the driver refuses.
template <class T, class Call, class... Keys>
std::vector<T> query_list(Call call, Keys... keys) {
    cl_uint count = 0;
    if (call(keys..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
    std::vector<T> list(count);
    if (call(keys..., count, list.data(), nullptr) != CL_SUCCESS) return {};
    return list;
}

}  // namespace flotilla
