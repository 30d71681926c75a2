#include "host/programs/analysis.hpp"

#include "runtime/base/log.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/version.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::api {
namespace {

// The first field says who may read the second.
struct StoredFindings {
    std::string writer;
    Bytes findings;
};

const Device* available_like(const Device& lost) {
    const std::vector<DeviceFacts>& devices = session().devices();
    for (uint32_t i = 0; i < devices.size(); ++i)
        if (devices[i].kind == lost.facts().kind && session().available(DeviceId{i}))
            return &Platform::instance()->device(DeviceId{i});
    return nullptr;
}

}  // namespace

Analysis::Analysis(OriginRef origin, Bytes stored, Addressing addressing)
    : origin_(std::move(origin)), addressing_(addressing), stored_(std::move(stored)) {
    for (uint8_t other = 1; addressing == Addressing::shifted && other < programs::addressings; ++other)
        others_.push_back(std::make_shared<Analysis>(origin_, Bytes(), Addressing{other}));
}

Analysis::~Analysis() {
    try {
        if (!ready_ && asked_ != nullptr)
            session().ask(asked_->id(), wire::encode(programs::Question(programs::CallOffAnalysis{id_})));
    } catch (const std::exception& failure) {
        log(LogLevel::debug, "an analysis could not be called off: {}", failure.what());
    }
}

void Analysis::start(const Device& device) {
    static const bool enabled = settings::analysis.enabled();
    const std::lock_guard lock(mutex_);
    if (ready_ || asked_ != nullptr) return;
    if (!enabled) return settle({text("{} has turned the analysis off", settings::analysis.name), true});
    if (!origin_->has_source()) return settle({"the program has no source: it came as IL or as a driver's own binary"});
    if (device.facts().native<cl_bool>(CL_DEVICE_ENDIAN_LITTLE) == CL_FALSE)
        return settle({"programs for big-endian devices are not analysed"});
    try {
        if (auto findings = read_stored_findings(std::exchange(stored_, {}))) return settle(std::move(*findings));
    } catch (const Error& error) {
        log(LogLevel::debug, "a binary's analysis is made again: {}", error.what());
    }
    ask(device);
}

void Analysis::ask(const Device& device) {
    static std::atomic<uint64_t> last_id = 0;
    id_ = programs::AnalysisId{++last_id};
    try {
        answer_ = session().ask(device.id(),
                                wire::encode(programs::Question(programs::Analyse{id_, origin_->units, addressing_})));
        asked_ = &device;
    } catch (const Error& error) {
        settle({error.what(), true});
    }
}

const Analysis::Result* Analysis::if_ready() {
    if (ready_.load(std::memory_order_acquire)) return &result_;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock && answer_.valid() && answer_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
        read_answer();
    return ready_ ? &result_ : nullptr;
}

const Analysis::Result& Analysis::wait() {
    if (ready_.load(std::memory_order_acquire)) return result_;
    const std::lock_guard lock(mutex_);
    while (!ready_) {
        if (answer_.valid()) read_answer();
        else if (const Device* other = available_like(*asked_)) ask(*other);
        else settle({"the rank that analysed the program is lost", true});
    }
    return result_;
}

// Leaves neither an answer nor a result if the rank is lost.
void Analysis::read_answer() {
    std::future<Bytes> answer = std::exchange(answer_, {});
    try {
        settle(wire::decode<analysis::Findings>(answer.get()));
    } catch (const Error& error) {
        if (error.status() != status_lost) settle({error.what(), true});
    }
}

void Analysis::settle(analysis::Findings findings) {
    if (findings.failure.empty()) result_.summary = analysis::decode_summary(findings.summary);
    else log(LogLevel::debug, "a program is not analysed: {}", findings.failure);
    result_.findings = std::move(findings);
    ready_.store(true, std::memory_order_release);
}

Bytes Analysis::to_store() {
    const analysis::Findings& findings = wait().findings;
    return findings.passing ? Bytes() : wire::encode(StoredFindings{build_name(), wire::encode(findings)});
}

std::optional<analysis::Findings> read_stored_findings(ByteView stored) {
    if (stored.empty()) return std::nullopt;
    const auto envelope = wire::decode<StoredFindings>(stored);
    if (envelope.writer != build_name()) return std::nullopt;
    return wire::decode<analysis::Findings>(envelope.findings);
}

}  // namespace flotilla::api
