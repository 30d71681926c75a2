#include "analysis/client/analyse.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <charconv>

#include "analysis/client/cache.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/version.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::analysis {
namespace {

constexpr int most_rounds = 12;
constexpr size_t most_kept_answers = 4096;
// A helper gives way to other work, so it may take this many times its processor time.
constexpr Nanos waiting_factor = 6;
// Sanitizers reserve terabytes of addresses.
constexpr uint64_t analyser_memory = std::string_view(FLOTILLA_SANITIZE).empty() ? 2_GiB : 0;

std::filesystem::path analyser_program() {
    const std::string chosen = settings::analyser.value();
    return chosen.empty() ? helper_folder() / "flotilla-analyser" : std::filesystem::path(chosen);
}

uint32_t analyser_seconds() {
    const std::string value = settings::analysis_seconds.value();
    uint16_t seconds = 0;
    const char* end = std::from_chars(value.data(), value.data() + value.size(), seconds).ptr;
    require(seconds > 0 && *end == '\0', CL_INVALID_VALUE, "{} is '{}', which is no number of seconds from 1 to 65535",
            settings::analysis_seconds.name, value);
    return seconds;
}

// Another build of the analyser has another size or time.
std::string build_of(const std::filesystem::path& program) {
    struct stat file {};
    check_system(stat(program.c_str(), &file), "find the analyser");
    return text("{} {} {}.{}", version(), file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

class Inquiry {
public:
    Inquiry(const std::vector<programs::Source>& units, const Compiler& compiler, const std::stop_token& stop,
            programs::Addressing addressing)
        : compiler_(compiler),
          limits_{analyser_seconds(), analyser_memory},
          patience_{stop, now() + waiting_factor * 1000_ms * static_cast<Nanos>(limits_.cpu_seconds)},
          setting_(text("{}\n{}\n{}", build_of(analyser_program()), compiler.identity, limits_.cpu_seconds)),
          request_{.addressing = addressing} {
        for (const programs::Source& source : units)
            request_.units.push_back({source,
                                      {compiler.address_bits,
                                       compiler.parameter_bytes,
                                       bool(compiler.ask),
                                       {},
                                       compiler.added_options,
                                       compiler.cpu}});
    }

    Findings run() {
        patience_.check("the analysis");
        const std::string key = key_for(request_);
        if (const std::optional<Bytes> known = cache::find(key)) return wire::decode<Findings>(*known);
        Findings findings;
        try {
            findings = go_through_rounds();
        } catch (const Error& error) {
            if (error.status() != status_lasting) throw;
            findings.failure = error.what();
        }
        cache::keep(key, wire::encode(findings));
        return findings;
    }

private:
    template <class T>
    std::string key_for(const T& input) const {
        Bytes inputs = wire::encode(setting_);
        wire::Writer{inputs}.put(input);
        return cache::key_of(inputs);
    }

    Findings go_through_rounds() {
        for (int round = 0; round < most_rounds; ++round) {
            auto reply =
                wire::decode<Reply>(run_helper(analyser_program(), wire::encode(request_), limits_, patience_));
            if (auto* findings = std::get_if<Findings>(&reply)) return std::move(*findings);
            const auto& questions = std::get<std::vector<DriverQuestions>>(reply);
            for (size_t i = 0; i < request_.units.size(); ++i) answer(questions.at(i), request_.units[i]);
        }
        fail(status_lasting, "the program's conditionals still depend on the driver after {} rounds of questions",
             most_rounds);
    }

    // The unit gets only what it asked for, so that its findings do not depend on what other programs asked before.
    void answer(const DriverQuestions& questions, Unit& unit) const {
        if (questions.empty()) return;
        const std::string key =
            key_for(std::pair(std::string("answers"), std::pair(unit.source.options, questions.hidden)));
        const std::optional<Bytes> kept = cache::find(key);
        auto known = kept ? wire::decode<DriverAnswers>(*kept) : DriverAnswers();
        if (known.macros.size() + known.records.size() > most_kept_answers) known = {};

        DriverQuestions open = questions;
        std::erase_if(open.macros, [&](const std::string& name) { return known.macros.contains(name); });
        std::erase_if(open.records, [&](const auto& record) { return known.records.contains(record.first); });
        if (!open.empty()) {
            DriverAnswers fresh = ask_driver(unit.source.options, open);
            known.macros.merge(fresh.macros);
            known.records.merge(fresh.records);
            cache::keep(key, wire::encode(known));
        }
        DriverAnswers& answers = unit.dialect.answers;
        if (!questions.macros.empty()) answers.hidden = questions.hidden;
        for (const std::string& name : questions.macros) answers.macros[name] = known.macros.at(name);
        for (const auto& [record, members] : questions.records) answers.records[record] = known.records.at(record);
    }

    DriverAnswers ask_driver(const std::string& options, const DriverQuestions& questions) const {
        try {
            return compiler_.ask(options, questions, patience_);
        } catch (const Error& error) {
            fail(CL_OUT_OF_RESOURCES, "the driver could not be asked about the program's macros and structs: {}",
                 error.what());
        }
    }

    const Compiler& compiler_;
    HelperLimits limits_;
    Patience patience_;
    std::string setting_;  // all that results depend on, besides the program
    Request request_;
};

}  // namespace

std::string why_no_analysis() {
    if (!settings::analysis.enabled()) return text("{} has turned the analysis off", settings::analysis.name);
    const std::filesystem::path program = analyser_program();
    if (access(program.c_str(), X_OK) == 0) return {};
    return text(
        "there is no analyser at {}: build Flotilla where Clang and LLVM 15 to 22 are installed, with their headers",
        program.string());
}

Findings analyse(const std::vector<programs::Source>& units, const Compiler& compiler, const std::stop_token& stop,
                 programs::Addressing addressing) {
    try {
        const std::string missing = why_no_analysis();
        require(missing.empty(), CL_INVALID_OPERATION, "{}", missing);
        return Inquiry(units, compiler, stop, addressing).run();
    } catch (const std::exception& failure) {
        return {.failure = failure.what(), .passing = true};
    }
}

}  // namespace flotilla::analysis
