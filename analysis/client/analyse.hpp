// From a program's source to what is known of it, by way of the cache, the analyser and the driver. Any thread may
// call, but never one of the application's process.
#pragma once
#include <functional>

#include "analysis/client/helper.hpp"
#include "analysis/client/protocol.hpp"

namespace flotilla::analysis {

// The compiler that builds the program. As it is at first, it stands for Clang itself.
struct Compiler {
    std::string identity;  // differs if the answers may
    uint32_t address_bits = 64;
    uint64_t parameter_bytes = 1024;
    std::string added_options;  // that it may take from its variables
    // Answers every question, or throws Error.
    std::function<DriverAnswers(const std::string& options, const DriverQuestions&, const Patience&)> ask;
    bool cpu = false;
};

// Empty if programs can be analysed on this machine; else a sentence on what is missing or turned off. This one may
// also be called in the application.
std::string why_no_analysis();

// Whatever goes wrong becomes the findings' `failure`.
Findings analyse(const std::vector<programs::Source>& units, const Compiler& compiler = {},
                 const std::stop_token& stop = {}, programs::Addressing addressing = programs::Addressing::shifted);

}  // namespace flotilla::analysis
