// A site's *tables*: small arrays that its writes' addresses are looked up in. Where their least and greatest values
// alone keep the pieces' writes apart, reading them serves as well as an inspection, and costs a round trip. So they
// may change with every launch.
#pragma once
#include "host/partitioner/pass.hpp"
#include "host/partitioner/ticket.hpp"

namespace flotilla::partition {

class Tables {
public:
    struct Request {
        Launch& launch;
        Site& site;
        const Situation& situation;
        bool by_cost = true;
        bool checks_access = false;
    };
    // With `pass` or `after`, it is to be asked again once that has ended.
    struct Answer {
        WatchRef watch;  // the launch has been given bounds, which hold until this trips
        std::shared_ptr<Pass> pass;
        std::weak_ptr<Command> after;
    };
    Answer ask(const Request& request);

    // For the pass of the latest answer.
    void begun(const TicketRef& pass) { pass_ = pass; }
    // The launch of the latest answer's bounds has this plan.
    void used_for(const Plan& plan, const Site& site);

private:
    class Reading;

    bool is_promising(const Request& request, const std::vector<Binding>& tables);
    Answer pause(const Site& site);

    std::shared_ptr<Reading> reading_;
    std::weak_ptr<Ticket> pass_;
    std::vector<Launch::Bounds> bounds_;  // the latest that kept the pieces apart
    bool promising_ = false;
    uint64_t paused_until_ = 0;  // by the site's launches
    uint32_t pauses_ = 0;
    uint32_t whole_in_a_row_ = 0;
};

}  // namespace flotilla::partition
