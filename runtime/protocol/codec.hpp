// Turns plain structs into bytes and back. A field may be a number, an enum, a string, another plain struct, or a
// vector, array, map, pair, optional or variant of those. Decoding checks every length against the input.
#pragma once
#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "runtime/base/bytes.hpp"
#include "runtime/base/error.hpp"
#include "runtime/base/few.hpp"
#include "runtime/protocol/fields.hpp"

namespace flotilla::wire {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

// What is copied as it lies in memory: every bit pattern is a value of it.
template <class T>
inline constexpr bool is_raw = (std::is_arithmetic_v<T> && !std::is_same_v<T, bool>) || std::is_enum_v<T>;
template <class T, size_t count>
inline constexpr bool is_raw<std::array<T, count>> = is_raw<T>;

template <class T>
inline constexpr bool is_sequence = is_a<T, std::vector> || is_few<T> || is_a<T, std::basic_string>;

// Appends to a buffer, which has its final size once the writer is gone.
class Writer {
public:
    explicit Writer(Bytes& out) : out_(out), next_(out.data() + out.size()), end_(next_) {}
    Writer(const Writer&) = delete;
    ~Writer() { out_.resize(static_cast<size_t>(next_ - out_.data())); }

    template <class T>
    void put(const T& value) {
        if constexpr (is_raw<T> || std::is_same_v<T, bool>) {
            put_raw(&value, sizeof value);
        } else if constexpr (is_sequence<T> || is_a<T, std::map>) {
            put(static_cast<uint32_t>(value.size()));
            if constexpr (is_raw<typename T::value_type>) {
                if (!value.empty()) put_raw(value.data(), value.size() * sizeof value[0]);
            } else {
                for (const auto& element : value) put(element);
            }
        } else if constexpr (is_a<T, std::pair>) {
            put(value.first);
            put(value.second);
        } else if constexpr (is_a<T, std::optional>) {
            put(value.has_value());
            if (value) put(*value);
        } else if constexpr (is_a<T, std::variant>) {
            put(static_cast<uint8_t>(value.index()));
            std::visit([this](const auto& alternative) { this->put(alternative); }, value);
        } else {
            with_fields(value, [this](const auto&... fields) { (this->put(fields), ...); });
        }
    }

private:
    [[gnu::always_inline]] void put_raw(const void* data, size_t size) {
        if (static_cast<size_t>(end_ - next_) < size) grow(size);
        std::memcpy(std::exchange(next_, next_ + size), data, size);
    }

    [[gnu::noinline]] void grow(size_t size) {
        const auto used = static_cast<size_t>(next_ - out_.data());
        out_.resize(used + size + 512);
        next_ = out_.data() + used;
        end_ = out_.data() + out_.size();
    }

    Bytes& out_;
    std::byte* next_;
    std::byte* end_;
};

class Reader {
public:
    explicit Reader(ByteView in) : rest_(in) {}
    bool at_end() const { return rest_.empty(); }

    template <class T>
    void get(T& value) {
        if constexpr (is_raw<T>) {
            std::memcpy(&value, take(sizeof value), sizeof value);
        } else if constexpr (std::is_same_v<T, bool>) {
            value = next<uint8_t>() != 0;
        } else if constexpr (is_sequence<T>) {
            get_sequence(value);
        } else if constexpr (is_a<T, std::map>) {
            for (auto left = next<uint32_t>(); left > 0; --left) get(value[next<typename T::key_type>()]);
        } else if constexpr (is_a<T, std::pair>) {
            get(value.first);
            get(value.second);
        } else if constexpr (is_a<T, std::optional>) {
            if (next<bool>()) get(value.emplace());
        } else if constexpr (is_a<T, std::variant>) {
            get_alternative(value, next<uint8_t>());
        } else {
            with_fields(value, [this](auto&... fields) { (this->get(fields), ...); });
        }
    }

    template <class T>
    T next() {
        T value{};
        get(value);
        return value;
    }

private:
    const std::byte* take(size_t size) {
        require(size <= rest_.size(), CL_INVALID_VALUE, "the data ends in the middle of a field");
        return std::exchange(rest_, rest_.subspan(size)).data();
    }

    template <class T>
    void get_sequence(T& value) {
        const size_t count = next<uint32_t>();
        if constexpr (is_raw<typename T::value_type>) {
            const std::byte* data = take(count * sizeof value[0]);
            value.resize(count);
            if (count > 0) std::memcpy(value.data(), data, count * sizeof value[0]);
        } else {
            // The count is not trusted: memory grows only as elements really arrive.
            value.reserve(std::min<size_t>(count, 16));
            for (size_t i = 0; i < count; ++i) get(value.emplace_back());
        }
    }

    template <size_t tried = 0, class T>
    void get_alternative(T& value, size_t index) {
        if constexpr (tried == std::variant_size_v<T>) fail(CL_INVALID_VALUE, "there is no kind {}", index);
        else if (index == tried) get(value.template emplace<tried>());
        else get_alternative<tried + 1>(value, index);
    }

    ByteView rest_;
};

template <class T>
Bytes encode(const T& value) {
    Bytes out;
    Writer{out}.put(value);
    return out;
}

// Throws Error(CL_INVALID_VALUE) unless `in` is exactly one T.
template <class T>
T decode(ByteView in) {
    Reader reader{in};
    auto value = reader.next<T>();
    require(reader.at_end(), CL_INVALID_VALUE, "the data goes on after its last field");
    return value;
}

}  // namespace flotilla::wire
