// For --forecast: what the model expects of the program's launches on other numbers of members. It keeps a sample of
// each loop, and has the search plan that on members that do not exist, with the times that this run has measured.
// Times are in nanoseconds.
#pragma once
#include "host/partitioner/ticket.hpp"
#include "runtime/protocol/control.hpp"

namespace flotilla::partition {

class Forecast {
public:
    Forecast(const Planner& planner, control::Forecasting request) : planner_(planner), request_(std::move(request)) {}

    // For each command of the one device, in their order. A launch comes with its ticket.
    void add(uint64_t signature, const Occurrence& command, const Launch* launch = nullptr, Ticket* ticket = nullptr);
    void completed(const Ticket& ticket, std::span<const KernelTime> kernels);

    // One for each number of members, for the whole run so far. None if nothing has changed since the last call.
    std::vector<control::ForecastTally> take();

    // A command, with nothing that keeps the program's objects alive.
    struct Sample {
        Occurrence occurrence;
        KernelRef kernel;  // null unless it is a launch
        Launch launch;     // without its code
        std::vector<RootShape> roots;
    };
    using SampleRef = std::shared_ptr<const Sample>;
    // Of a site's launches so far.
    struct Times {
        SiteRef site;
        uint64_t launches = 0;
        double guessed = 0;
        double measured = 0;
    };
    using SiteTimes = std::unordered_map<const Site*, Times>;
    struct Verdict {
        double ratio = 1;  // of the time there to one member's
        std::string limiting_kernel;
        control::Reason limit;
    };

private:
    // A loop, or all that is in none.
    struct Account {
        std::vector<SampleRef> samples;  // the round that is weighed comes last
        size_t round = 0;
        double one_member = 0;
        double weighed_at = 0;
        std::vector<Verdict> verdicts;
    };

    void weigh(Account& account, bool is_loop) const;

    const Planner& planner_;
    const control::Forecasting request_;
    History history_;
    std::deque<SampleRef> latest_;
    std::map<uint64_t, Account> accounts_;  // by their loops' ids
    SiteTimes times_;
    bool changed_ = false;
};

}  // namespace flotilla::partition
