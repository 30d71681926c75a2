#include "compute-node/node/tenancy.hpp"

#include "runtime/exec/staging.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

namespace {

// The longest that a completion which nobody seems to wait for is held back.
constexpr Nanos batch_time = 200_us;
constexpr size_t printed_piece = 1_MiB;

}  // namespace

Tenancy::Tenancy(ClientId client, Hardware& hardware, MemoryLedger& ledger, Mailbox& mailbox)
    : client_(client),
      hardware_(hardware),
      mailbox_(mailbox),
      driver_(hardware, client,
              [this](const std::string& printed) {
                  for (size_t sent = 0; sent < printed.size(); sent += printed_piece)
                      send(NodeId::application, msg::Printed{printed.substr(sent, printed_piece)}, {});
                  mailbox_.send(client_, NodeId::host, msg::Echo{});
              }),
      gate_(driver_, hardware, ledger,
            [this](DeviceSlot device, uint64_t bytes) {
                mailbox_.send(client_, NodeId::host, msg::Lease{mailbox_.self(), device, bytes});
            }),
      executor_(mailbox.self(), gate_, *this,
                [this](const Step& step, Outcome&& outcome, bool urgent) { report(step, std::move(outcome), urgent); }),
      kernels_(hardware.devices.size()) {}

void Tenancy::handle(NodeId from, Message& message) {
    if (const auto* batch = std::get_if<msg::Steps>(&message))
        for (const Step& step : batch->steps)
            if (const auto* run = std::get_if<op::Run>(&step.operation))
                ++kernels_[number(hardware_.device(run->device).facts().slot)];
    if (executor_.handle(from, message)) return;
    const auto* question = std::get_if<msg::Question>(&message);
    expect(question != nullptr, "a message of kind {} is out of place", message.index());
    hardware_.device(question->device);
    const auto answer = [&mailbox = mailbox_, &doorbell = hardware_.doorbell, client = client_,
                         id = question->id](Bytes body) {
        mailbox.send(client, NodeId::application, msg::Answer{id, std::move(body)});
        doorbell.ring();
    };
    if (question->topic == Topic::addresses)
        answer(wire::encode(driver_.grant(question->device, wire::decode<AddressRequest>(question->body))));
    else hardware_.programs.ask(client_, question->device, question->body, answer);
}

void Tenancy::report(const Step& step, Outcome&& outcome, bool urgent) {
    if (const auto* run = std::get_if<op::Run>(&step.operation)) {
        --kernels_[number(run->device)];
        // Only the kernel with which a failure began has a reason.
        if (!run->guards.empty() && outcome.status == CL_INVALID_KERNEL_ARGS && !outcome.reason.empty())
            mailbox_.send(client_, NodeId::host, msg::Violation{job(), outcome.reason});
    }
    if (outcome.status == CL_SUCCESS && !step.timed) batch_.succeeded.push_back(step.id);
    else batch_.outcomes.push_back(std::move(outcome));
    batch_urgent_ = batch_urgent_ || urgent;
    if (batch_since_ == 0) batch_since_ = now();
}

bool Tenancy::poll() {
    const bool active = executor_.poll();
    if (!batching()) return active;
    batch_.sent = now();
    if (!batch_urgent_ && batch_.sent - batch_since_ < batch_time) return active;
    send(NodeId::application, std::exchange(batch_, {}), {});
    batch_since_ = 0;
    batch_urgent_ = false;
    return true;
}

void Tenancy::tidy() {
    executor_.tidy();
    driver_.tidy();
}

msg::ClientLoad Tenancy::load(bool list_waiting) const {
    msg::ClientLoad load{client_, {}, executor_.unfinished()};
    for (uint32_t slot = 0; slot < kernels_.size(); ++slot)
        load.devices.push_back({driver_.used(DeviceSlot{slot}), kernels_[slot]});
    if (list_waiting)
        for (const Step* step : executor_.oldest(5)) load.waiting.push_back(executor_.describe(*step));
    return load;
}

void Tenancy::send(NodeId to, Message&& message, Payload payload) {
    expect(to == NodeId::application || number(to) < mailbox_.ranks(), "there is no rank {}", number(to));
    mailbox_.send(client_, to, message, payload);
}

bool Tenancy::shares_memory(NodeId with) const {
    return with == NodeId::application ? opened_.shares_memory && mailbox_.shares_memory(NodeId{0})
                                       : mailbox_.shares_memory(with);
}

// Each client has its own, so that none can see what another moved.
const SharedRef& Tenancy::staging() {
    if (!staging_) mailbox_.set_staging(client_, staging_ = create_staging());
    return staging_;
}

}  // namespace flotilla
