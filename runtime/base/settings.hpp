// The environment variables that Flotilla reads, each declared once with its default and its help.
#pragma once
#include <array>
#include <cstdlib>
#include <string>

namespace flotilla::settings {

struct Setting {
    const char* name;
    const char* fallback;
    const char* help;

    std::string value() const {
        const char* set = std::getenv(name);
        return set != nullptr && *set != '\0' ? set : fallback;
    }
};

inline constexpr Setting socket{"FLOTILLA_SOCKET", "", "the host rank's socket; `flotilla run` sets it"};
inline constexpr Setting job{"FLOTILLA_JOB", "0", "the run that a program belongs to; `flotilla run` sets it"};
inline constexpr Setting log{"FLOTILLA_LOG", "notice",
                             "off, notice, error (or 1: the reason for each error code) or debug"};
inline constexpr Setting trust_const{"FLOTILLA_TRUST_CONST", "1",
                                     "0 assumes that kernels write their const arguments too"};

inline constexpr Setting direct_memory{"FLOTILLA_DIRECT_MEMORY", "1",
                                       "0 moves a CPU device's bytes through its driver"};

inline constexpr std::array all{socket, job, log, trust_const, direct_memory};

}  // namespace flotilla::settings
