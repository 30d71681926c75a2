#include "host/session/connection.hpp"

#include <algorithm>
#include <cerrno>
#include <thread>

#include "host/session/process.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/version.hpp"
#include "runtime/exec/staging.hpp"
#include "runtime/link/silence.hpp"
#include "runtime/link/socket.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

namespace {

// Each takes two of the program's descriptors, and a look at each poll.
constexpr size_t most_direct_links = 64;

}  // namespace

std::unique_ptr<Connection> Connection::open() {
    const std::string name = settings::socket.value();
    Descriptor socket = name.empty() ? Descriptor() : connect_socket(name);
    return std::unique_ptr<Connection>(socket ? new Connection(std::move(socket)) : nullptr);
}

Connection::Connection(Descriptor socket) : link_(std::move(socket)) { welcome_ = attach(); }

void Connection::reopen() {
    doorbell_ = Doorbell();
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

Link* Connection::open_link(NodeId rank) {
    const auto neighbour = welcome_.neighbours.find(rank);
    if (neighbour == welcome_.neighbours.end() || rank == NodeId{0} || link_.closed() ||
        direct_.size() >= std::min(most_direct_links, descriptor_limit() / 16))
        return &link_;
    try {
        std::optional<Doorbell> doorbell = Doorbell::open(neighbour->second);
        if (!doorbell) return &link_;
        const SharedRef rings = SharedMemory::create(Link::rings_size());
        link_.send({ClientId::none, NodeId::application, rank},
                   msg::OpenLink{rings->name(), doorbell_.name(), staging()->name()});
        return &direct_.emplace_back(rank, Link(rings, Link::End::client, std::move(*doorbell))).second;
    } catch (const Error&) {
        return &link_;  // the program has used up its descriptors
    }
}

Link& Connection::link_to(NodeId node) {
    if (node == NodeId::host || node == NodeId::application) return link_;
    if (number(node) >= links_.size()) links_.resize(number(node) + 1);
    Link*& link = links_[number(node)];
    if (link == nullptr) link = open_link(node);
    return *link;
}

// The application's bytes reach MPI only through memory that it shares with the host rank.
void Connection::send(NodeId to, Message&& message, Payload payload, Lent /*lent*/) {
    Link& link = link_to(to);
    if (&link != &link_ && link.backlog() == 0) unflushed_.push_back(&link);
    link.send({ClientId::none, NodeId::application, to, payload}, message);
}

// What a rank wrote before it was lost is taken before the news of its loss.
bool Connection::receive(const std::function<void(NodeId, Message&)>& handle) {
    bool any = more_from_host_ = link_.read();
    heard_host_ = heard_host_ || any;
    for (auto& [rank, link] : direct_) {
        if (!link.read()) continue;
        any = true;
        while (const std::optional<Frame> frame = link.next()) {
            Message message = frame->decode();
            handle(rank, message);
        }
    }
    while (const std::optional<Frame> frame = link_.next()) {
        Message message = frame->decode();
        handle(frame->envelope.from, message);
    }
    return any;
}

void Connection::close() {
    link_.close();
    links_.clear();
    unflushed_.clear();
    direct_.clear();
}

void Connection::end_neighbours(Nanos grace) const {
    const auto wait = [this](Nanos limit) {
        const Nanos deadline = now() + limit;
        for (const auto& [rank, doorbell] : welcome_.neighbours)
            while (!SharedMemory::is_gone(doorbell.flag) && now() < deadline)
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
    };
    wait(grace);
    for (const auto& [rank, doorbell] : welcome_.neighbours) SharedMemory::kill_owner(doorbell.flag);
    wait(welcome_.timeout / 10);
}

void Connection::leave_to_parent() {
    close();
    link_ = Link({});
    doorbell_.close();
}

bool Connection::flush() {
    bool any = link_.flush();
    for (Link* link : unflushed_) any = link->write() || any;
    for (Link* link : unflushed_) link->wake();
    std::erase_if(unflushed_, [](const Link* link) { return link->backlog() == 0; });
    return any;
}

bool Connection::backlogged() const { return link_.backlog() > 0 || !unflushed_.empty(); }

void Connection::arm() {
    link_.arm();
    doorbell_.arm();
}

void Connection::disarm() {
    link_.disarm();
    doorbell_.disarm();
}

void Connection::take_wake_ups() {
    link_.check_socket();
    doorbell_.silence();
}

}  // namespace flotilla
