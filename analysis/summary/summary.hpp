// What the analysis proved about a program's kernels. Plain values with no LLVM in them; any thread may read them.
#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "analysis/summary/idiom.hpp"
#include "analysis/summary/inspector.hpp"
#include "analysis/summary/outline.hpp"
#include "runtime/base/bytes.hpp"

namespace flotilla::analysis {

struct Place {
    std::string file;   // empty for the main source
    uint32_t line = 0;  // 0 if it is not known

    bool operator==(const Place&) const = default;
};

enum class ObstacleKind : uint8_t {
    atomic,
    volatile_access,
    fence,
    assembly,
    unknown_function,
    stored_pointer,
    compared_pointers,
    pointer_as_integer,
    unknown_pointer,
    pipe,
    program_variable,
    too_large,
};

// What makes a kernel run whole, whatever its launch. `why` and `remedy` in describe.hpp put it into words.
struct Obstacle {
    ObstacleKind kind = ObstacleKind::too_large;
    Place place;
    std::string subject;  // the function, argument or variable concerned; may be empty
};

enum class ArgumentKind : uint8_t { value, buffer, image, sampler, other };
enum class ImageType : uint8_t { other, line, of_buffer, array_1d, plane, array_2d, volume };

struct ArgumentSummary {
    std::string name;
    ArgumentKind kind = ArgumentKind::other;
    bool read = false;  // by any launch at all; an atomic both reads and writes
    bool written = false;
    bool decides = false;    // a value that `evaluate` looks at
    bool hints = false;      // one that it looks at too, but only for the outline's gist
    bool looked_up = false;  // a buffer whose words `evaluate` can use the bounds of
    ImageType image = ImageType::other;
    Idiom idiom;
};

struct KernelSummary {
    std::string name;
    Place place;
    std::optional<Obstacle> obstacle;
    std::optional<Obstacle> stray_pointer;  // why it may follow or leave a pointer that is stored in memory
    bool shiftable = false;                 // it cannot tell where its buffers lie
    bool traced = true;        // each access was traced to its argument; or else all count as read and written
    bool sees_groups = false;  // it can tell how its work-items are grouped
    std::vector<ArgumentSummary> arguments;
    std::vector<Place> places;
    Outline outline;
    std::optional<Inspector> inspector;  // for the addresses that the outline may not hold
    // It is only loops that stride by the global size along the first axis, and their rounds share nothing but memory.
    bool strides_by_grid = false;
    bool prints = false;
    std::optional<Place> float_sum;  // where it adds floating-point numbers atomically
};

// Whether a built-in function of this name lets a kernel tell how its work-items are grouped.
inline bool tells_of_groups(std::string_view name) {
    const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    return has("local") || has("group") || has("barrier");
}

struct ProgramSummary {
    bool has_program_variables = false;  // then every kernel has an obstacle, too
    std::vector<KernelSummary> kernels;

    // Null if there is no such kernel.
    const KernelSummary* find(std::string_view kernel) const;
};

// A summary can be made again from its source, so one of another version is dropped, not migrated.
inline constexpr uint32_t summary_version = 10;
inline constexpr size_t largest_summary = 16_MiB;

Bytes encode(const ProgramSummary& summary);

// Throws Error(CL_INVALID_VALUE) for another version, more than `largest_summary` bytes, or anything that `evaluate`
// and `describe` could not safely be given.
ProgramSummary decode_summary(ByteView bytes);

}  // namespace flotilla::analysis
