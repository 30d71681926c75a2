#include "host/session/connection.hpp"

#include <algorithm>
#include <cerrno>

#include "host/session/process.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/version.hpp"
#include "runtime/exec/staging.hpp"
#include "runtime/link/silence.hpp"
#include "runtime/link/socket.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

std::unique_ptr<Connection> Connection::open() {
    const std::string name = settings::socket.value();
    Descriptor socket = name.empty() ? Descriptor() : connect_socket(name);
    return std::unique_ptr<Connection>(socket ? new Connection(std::move(socket)) : nullptr);
}

Connection::Connection(Descriptor socket) : link_(std::move(socket)) { welcome_ = attach(); }

void Connection::reopen() {
    link_ = Link(connect_socket(settings::socket.value()));
    const auto place = [](const DeviceFacts& device) { return std::pair(device.rank, device.slot); };
    require(std::ranges::equal(attach().devices, welcome_.devices, {}, place, place), status_lost,
            "the devices have changed since this process was forked");
}

msg::Welcome Connection::attach() {
    const SharedRef rings = SharedMemory::create(Link::rings_size());
    link_.use_staging(create_staging());
    const ClientId job{static_cast<uint32_t>(std::strtoul(settings::job.value().c_str(), nullptr, 10))};
    const msg::Attach details{rings->name(), link_.staging()->name(), job, program_invocation_short_name};
    link_.send({.to = NodeId::host}, msg::Hello{build_name(), wire::encode(details)});

    Message answer = first_message();
    if (const auto* refusal = std::get_if<msg::Refusal>(&answer)) throw Error(status_lost, refusal->reason);
    auto& welcome = std::get<msg::Welcome>(answer);
    welcome.one_device.enabled |= settings::one_device.enabled();
    if (welcome.shared) link_.use_rings(rings, Link::End::client);
    neighbours_ = {welcome.neighbours.begin(), welcome.neighbours.end()};
    report_stray_driver_variables(welcome.devices);
    return std::move(welcome);
}

Message Connection::first_message() {
    constexpr Nanos patience = 20'000_ms;
    WakefulClock clock(1000_ms);
    while (!link_.closed() && clock.advance(now()) < patience) {
        link_.flush();
        pollfd interest = link_.interest();
        poll(&interest, 1, 100);
        link_.read();
        if (const std::optional<Frame> frame = link_.next()) return frame->decode();
    }
    fail(status_lost, "the host rank at {} does not answer", settings::socket.value());
}

void Connection::send(NodeId to, Message&& message, Payload payload) {
    link_.send({ClientId::none, NodeId::application, to, payload}, message);
}

}  // namespace flotilla
