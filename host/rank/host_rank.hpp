// The host rank: lets clients in, routes their frames unread, and decides when a rank is lost. It belongs to whichever
// thread holds the transport, and never blocks.
#pragma once
#include <list>

#include "host/rank/arbiter.hpp"
#include "host/rank/control_desk.hpp"
#include "runtime/link/silence.hpp"
#include "runtime/link/socket.hpp"

namespace flotilla {

class HostRank : public FrameHandler {
public:
    struct Options {
        Nanos timeout = 0;
        bool pool = false;  // or else the job ends if nobody connects
        bool launched_by_site = false;
    };

    HostRank(Transport& transport, const Listener& listener, Cluster cluster, Options options);

    void deliver(const Frame& frame) override;
    Landing landing(const Envelope& envelope) override;
    void drained(const Envelope& envelope) override;
    void unreachable(NodeId rank, const std::string& how) override { lose(rank, how); }

    // Tells whether anything happened.
    bool poll();
    void flush();

    // Has clients wake the rank, and gives what to sleep on. Poll once more before sleeping.
    std::vector<pollfd> arm();
    void disarm();
    // A client's ring is full or a rank is dying, and nothing will tell when that is over.
    bool backlogged() const;

    // Sends every rank a Shutdown.
    void stop();
    void print_waiting() { desk_.print_waiting(); }

private:
    // Of a rank on this machine, which has been killed.
    struct DyingRank {
        msg::Lost lost;
        SharedName memory;
        Nanos deadline = 0;
    };

    std::vector<pollfd> sockets() const;
    void check_sockets();
    void tick(Nanos time);
    bool serve(Client& client);
    void handle(Client& client, const Frame& frame);
    void send_lent(Client& client, const msg::Lend& lend) const;
    void greet(Client& client, const msg::Hello& hello);
    void attach(Client& client, const msg::Attach& attach, msg::Welcome& welcome);
    void hear_of_death(const control::RankDied& died);
    void ask_to_stop(Client& client);
    void keep_spans(const Client& client, const std::vector<control::Span>& spans);
    void expel(Client& client, const std::string& reason);
    void remove(Client& client);
    void hear_report(NodeId by, const msg::Unreachable& report);
    std::string describe_loss(NodeId rank, const std::string& how) const;
    std::optional<SharedName> local_name(NodeId rank) const;
    void look_for_deaths();
    void lose(NodeId rank, const std::string& how);
    void announce_losses(Nanos time);
    void announce(const msg::Lost& lost);

    const Listener& listener_;
    Roster roster_;
    CensusTaker census_{roster_};
    ControlDesk desk_{roster_, census_};
    Options options_;
    Arbiter arbiter_;
    WakefulClock clock_{2 * heartbeat_period(options_.timeout)};  // the arbiter's
    std::optional<Nanos> give_up_at_;
    std::optional<Nanos> stop_at_;  // should the pool's recorder not stop it before
    std::list<Client> connections_;
    std::list<DyingRank> dying_;
    ClientId last_client_{};
    Nanos next_socket_check_ = 0;
    Nanos next_tick_ = 0;
    bool stopped_ = false;
};

// For a job that cannot start: gives the reason to the first who calls, within a minute.
void refuse_first_caller(const Listener& listener, const std::string& reason);

}  // namespace flotilla
