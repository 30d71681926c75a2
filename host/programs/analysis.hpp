// What the analyser found in one program, for one kind of device. A rank works it out after the driver's build, and the
// answer is read by whoever first looks for it. Any thread may use it.
#pragma once
#include <atomic>
#include <future>

#include "analysis/client/protocol.hpp"
#include "analysis/summary/summary.hpp"
#include "host/objects/platform.hpp"
#include "host/programs/binary.hpp"

namespace flotilla::api {

using OriginRef = std::shared_ptr<const Origin>;

using programs::Addressing;

class Analysis {
public:
    struct Result {
        analysis::Findings findings;
        analysis::ProgramSummary summary;  // empty if the findings are a failure
    };

    // `stored` is what a binary carried, if anything.
    Analysis(OriginRef origin, Bytes stored, Addressing addressing = Addressing::shifted);
    Analysis(const Analysis&) = delete;
    ~Analysis();

    // Has the device's rank begin, unless one has already. It must be called before any of the rest.
    void start(const Device& device);

    // Null until it is known. This one may be called under the session's lock.
    const Result* if_ready();
    const Result& wait();

    // Waits, and gives what a binary is to carry.
    Bytes to_store();

    // Those that give the other variants, in the order of Addressing. Each is started only if it is wanted.
    const std::vector<std::shared_ptr<Analysis>>& others() const { return others_; }

private:
    void ask(const Device& device);
    void read_answer();
    void settle(analysis::Findings findings);

    const OriginRef origin_;
    const Addressing addressing_;
    std::vector<std::shared_ptr<Analysis>> others_;
    std::atomic<bool> ready_ = false;
    Result result_;  // constant once it is ready

    std::mutex mutex_;
    Bytes stored_;
    const Device* asked_ = nullptr;
    programs::AnalysisId id_{};
    std::future<Bytes> answer_;
};

using AnalysisRef = std::shared_ptr<Analysis>;

// Gives nothing for the findings of another build of Flotilla, since they can be made again. Throws Error if they are
// damaged.
std::optional<analysis::Findings> read_stored_findings(ByteView stored);

}  // namespace flotilla::api
