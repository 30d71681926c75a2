#include "runtime/link/control_client.hpp"

#include "runtime/base/version.hpp"
#include "runtime/link/link.hpp"
#include "runtime/link/silence.hpp"
#include "runtime/link/socket.hpp"

namespace flotilla {

struct ControlClient::State {
    Link link;
    WakefulClock clock{1500_ms};
    Nanos heard = 0;
    Nanos timeout = 120'000_ms;  // for drivers to start; the welcome gives the job's own
};

std::optional<ControlClient> ControlClient::connect(const std::string& socket) {
    Descriptor connected = connect_socket(socket);
    if (!connected) return std::nullopt;
    auto state = std::make_unique<State>(State{Link(std::move(connected))});
    state->link.send({.to = NodeId::host}, msg::Hello{build_name(), {}});
    state->link.flush();
    return ControlClient(std::move(state));
}

ControlClient::ControlClient(std::unique_ptr<State> state) : state_(std::move(state)) {}
ControlClient::ControlClient(ControlClient&&) noexcept = default;
ControlClient& ControlClient::operator=(ControlClient&&) noexcept = default;
ControlClient::~ControlClient() = default;

int ControlClient::descriptor() const { return state_->link.interest().fd; }
bool ControlClient::closed() const { return state_->link.closed(); }

void ControlClient::send(const control::Request& request) {
    state_->link.send({.to = NodeId::host}, msg::Control{request});
    state_->link.flush();
}

std::optional<control::Reply> ControlClient::poll() {
    Link& link = state_->link;
    Nanos time = state_->clock.advance(now());
    link.flush();
    do {
        while (const std::optional<Frame> frame = link.next()) {
            state_->heard = time;
            Message message = frame->decode();
            if (auto* answered = std::get_if<msg::Controlled>(&message)) return std::move(answered->reply);
            if (auto* refusal = std::get_if<msg::Refusal>(&message)) throw Error(status_lost, refusal->reason);
            if (auto* welcome = std::get_if<msg::Welcome>(&message)) {
                // Sooner than an application gives up, or that could end with nobody having said why.
                state_->timeout = welcome->timeout * 7 / 10;
                state_->clock = WakefulClock(2 * heartbeat_period(welcome->timeout));
                state_->heard = time = 0;
            }
        }
    } while (link.read());
    require(!link.closed(), status_lost, "the host rank has gone");
    require(time - state_->heard < state_->timeout, status_lost, "the host rank has fallen silent");
    return std::nullopt;
}

control::Reply ControlClient::wait_for_reply() {
    for (;;) {
        if (std::optional<control::Reply> reply = poll()) return std::move(*reply);
        pollfd interest = state_->link.interest();
        ::poll(&interest, 1, 200);
    }
}

}  // namespace flotilla
