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
    std::string_view choices = {};  // with spaces between; none if any value will do

    std::string value() const {
        const char* set = std::getenv(name);
        return set != nullptr && *set != '\0' ? set : fallback;
    }
    bool is_any_of(std::string_view words) const;  // in any letter case
    bool enabled() const { return !is_any_of("0 no off false"); }
};

inline constexpr std::string_view switch_words = "0 no off false 1 yes on true";

inline constexpr Setting socket{"FLOTILLA_SOCKET", "", "the host rank's socket; `flotilla run` sets it"};
inline constexpr Setting job{"FLOTILLA_JOB", "0", "the run that a program belongs to; `flotilla run` sets it"};
inline constexpr Setting log{"FLOTILLA_LOG", "notice",
                             "off, notice, error (or 1: the reason for each error code) or debug",
                             "off notice 0 error 1 debug"};
inline constexpr Setting trust_const{
    "FLOTILLA_TRUST_CONST", "0", "1 trusts const and CL_MEM_READ_ONLY where the analysis proves nothing", switch_words};
inline constexpr Setting trust_maps{"FLOTILLA_TRUST_MAPS", "0",
                                    "1 assumes that a CPU's CL_MEM_USE_HOST_PTR memory is touched only while mapped",
                                    switch_words};
inline constexpr Setting direct_memory{"FLOTILLA_DIRECT_MEMORY", "1", "0 moves a CPU device's bytes through its driver",
                                       switch_words};
inline constexpr Setting one_device{"FLOTILLA_ONE_DEVICE", "0",
                                    "1 shows a program its devices as one, as --one-device does", switch_words};
inline constexpr Setting svm{"FLOTILLA_SVM", "matched",
                             "SVM and USM: matched (where a device has the program's addresses), arguments (on other "
                             "devices too, for kernels that follow no stored pointer) or off",
                             "matched arguments off"};
inline constexpr Setting analysis{"FLOTILLA_ANALYSIS", "1", "0 turns the analysis of kernels off", switch_words};
inline constexpr Setting analysis_seconds{"FLOTILLA_ANALYSIS_SECONDS", "10",
                                          "the processor time that the analyser may take for a program"};
inline constexpr Setting analyser{"FLOTILLA_ANALYSER", "", "the analyser to run instead of the installed one"};

inline constexpr std::array all{socket, job,        log,      trust_const,      trust_maps, direct_memory,
                                svm,    one_device, analysis, analysis_seconds, analyser};

// Throws Error for a value that is none of its choices. The log level changes no result, so it only gets a line.
void check();

}  // namespace flotilla::settings
