// The one writer behind every clGet...Info call.
#pragma once
#include <cstring>
#include <string>
#include <type_traits>

#include "runtime/base/error.hpp"

namespace flotilla::api {

// The last three arguments of such a call.
struct Info {
    size_t capacity = 0;
    void* destination = nullptr;
    size_t* size_result = nullptr;

    void bytes(const void* data, size_t size) const {
        if (destination != nullptr) {
            require(capacity >= size, CL_INVALID_VALUE, "the answer takes {} bytes, not {}", size, capacity);
            if (size > 0) std::memcpy(destination, data, size);
        }
        if (size_result != nullptr) *size_result = size;
    }

    // The type is spelled out at each use, as in the specification's tables.
    template <class T>
    void value(std::type_identity_t<T> answer) const {
        bytes(&answer, sizeof(T));  // NOLINT(bugprone-sizeof-expression): handles are pointers
    }

    template <class Container>
    void list(const Container& answers) const {
        bytes(answers.data(),
              answers.size() * sizeof(typename Container::value_type));  // NOLINT(bugprone-sizeof-expression)
    }

    void string(const std::string& answer) const { bytes(answer.c_str(), answer.size() + 1); }
};

[[noreturn]] inline void unknown_query(cl_uint query) { fail(CL_INVALID_VALUE, "{:#x} is not a known query", query); }

}  // namespace flotilla::api
