// A broken client: `faults-rogue SOCKET MISTAKE OTHER_CLIENT` sends a pool what no working ICD sends, and prints the
// reason that it is given for being closed.
#include <sys/socket.h>

#include <functional>
#include <iostream>

#include "runtime/base/limits.hpp"
#include "runtime/base/version.hpp"
#include "runtime/link/link.hpp"
#include "runtime/link/socket.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {
namespace {

constexpr Envelope for_host{.to = NodeId::host};
constexpr Envelope for_rank{.to = NodeId{1}};

Bytes framed(const Envelope& envelope, const Message& message) {
    Bytes stream;
    append_frame(stream, envelope, message);
    return stream;
}

Bytes garbage_for(const Envelope& envelope) {
    Bytes stream;
    append_frame(stream, envelope, ByteView(Bytes(100, std::byte{0xEE})));
    return stream;
}

Bytes steps(std::vector<Operation> operations, ClientId posing_as = ClientId::none) {
    msg::Steps batch;
    for (Operation& operation : operations)
        batch.steps.push_back({.id = StepId{batch.steps.size() + 1}, .operation = std::move(operation)});
    return framed({posing_as, NodeId::application, for_rank.to}, batch);
}

Bytes mistake(const std::string& name, ClientId other) {
    const op::Allocate own{AllocationId{1}, DeviceSlot{0}, 4096};
    const auto fill = [&](uint64_t offset) { return op::Fill{{own.allocation, {{offset, 4096}}}, Bytes(1)}; };
    const std::map<std::string, std::function<Bytes()>> mistakes{
        {"truncated",
         [] {
             Bytes stream = garbage_for(for_rank);
             stream.pop_back();
             return stream;
         }},
        {"oversized",
         [] {
             Bytes stream = garbage_for(for_rank);
             const uint32_t size = limits::frame_size + 1;
             std::memcpy(stream.data(), &size, sizeof size);
             return stream;
         }},
        {"garbage-for-host", [] { return garbage_for(for_host); }},
        {"garbage-for-rank", [] { return garbage_for(for_rank); }},
        {"no-such-rank", [] { return garbage_for({.to = NodeId{99}}); }},
        {"no-such-device",
         [] {
             return steps({op::Allocate{AllocationId{1}, DeviceSlot{99}, 4096}});
         }},
        {"posing-as-host",
         [] {
             return framed({ClientId::none, NodeId::host, for_rank.to}, msg::Shutdown{});
         }},
        {"out-of-bounds",
         [&] {
             return steps({own, fill(1_GiB)});
         }},
        {"writing-anothers", [&] { return steps({fill(0)}, other); }},
        {"reading-anothers", [&] {
             return steps({op::Send{fill(0).to, NodeId::application, StepId{1}}}, other);
         }}};
    return mistakes.at(name)();
}

int misbehave(const std::string& socket_name, const std::string& name, ClientId other) {
    Descriptor connected = connect_socket(socket_name);
    const int socket = connected.get();
    Link link(std::move(connected));
    const auto send_all = [&](const Bytes& bytes) {
        check_system(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL), "send");
    };
    const Bytes attach = wire::encode(msg::Attach{.program = "faults-rogue"});
    send_all(framed(for_host, msg::Hello{name == "other-version" ? "0.0.1"
                                         : name == "other-build" ? version() + "+000000000000"
                                                                 : build_name(),
                                         attach}));

    while (!link.closed()) {
        pollfd interest = link.interest();
        poll(&interest, 1, -1);
        link.read();
        while (const std::optional<Frame> frame = link.next()) {
            const Message message = frame->decode();
            if (const auto* refusal = std::get_if<msg::Refusal>(&message)) std::cout << refusal->reason << '\n';
            const auto* parcel = std::get_if<msg::Parcel>(&message);
            require(parcel == nullptr || parcel->bytes.empty(), CL_INVALID_VALUE, "the pool gave bytes away");
            if (!std::holds_alternative<msg::Welcome>(message)) continue;
            send_all(mistake(name, other));
            if (name == "truncated") shutdown(socket, SHUT_WR);
        }
    }
    return 0;
}

}  // namespace
}  // namespace flotilla

int main(int argc, char** argv) {
    try {
        const std::vector<std::string> words(argv, argv + argc);
        return flotilla::misbehave(words.at(1), words.at(2), flotilla::ClientId(std::stoul(words.at(3))));
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
