#include "compute-node/node/tenancy.hpp"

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
                  has_printed_ = true;
                  for (size_t sent = 0; sent < printed.size(); sent += printed_piece)
                      mailbox_.send(client_, NodeId::application, msg::Printed{printed.substr(sent, printed_piece)});
                  mailbox_.send(client_, NodeId::host, msg::Echo{});
              }),
      gate_(driver_, hardware, ledger,
            [this](DeviceSlot device, uint64_t bytes) {
                mailbox_.send(client_, NodeId::host, msg::Lease{mailbox_.self(), device, bytes});
            }),
      executor_(mailbox.self(), gate_, *this,
                [this](const Step& step, Outcome&& outcome, bool urgent) { report(step, std::move(outcome), urgent); }),
      kernels_(hardware.devices.size()) {}

void Tenancy::open_link(const msg::OpenLink& request) {
    SharedRef rings = SharedMemory::open(request.rings);
    std::optional<Doorbell> doorbell = Doorbell::open(request.doorbell);
    expect(!link_ && rings && doorbell, "cannot open the link that the client offers");
    link_.emplace(std::move(rings), Link::End::rank, std::move(*doorbell));
    client_staging_ = executor_.memory_of_peer(request.staging);
}

void Tenancy::warm_up(DeviceSlot slot) {
    if (slot == DeviceSlot::memory || !warm_.insert(slot).second) return;
    Device& device = hardware_.device(slot);
    if (!device.pins_memory()) return;
    device.pin_ahead(staging());
    device.pin_ahead(client_staging_);
}

bool Tenancy::receive() {
    if (!link_ || !link_->read()) return false;
    while (const std::optional<Frame> frame = link_->next()) {
        Message message = frame->decode();
        handle(NodeId::application, message);
    }
    return true;
}

void Tenancy::handle(NodeId from, Message& message) {
    if (const auto* batch = std::get_if<msg::Steps>(&message)) {
        for (const Step& step : batch->steps) {
            if (const auto* run = std::get_if<op::Run>(&step.operation))
                ++kernels_[number(hardware_.device(run->device).facts().slot)];
            else if (const auto* request = std::get_if<op::Allocate>(&step.operation)) warm_up(request->device);
        }
    }
    if (executor_.handle(from, message)) return;
    if (const auto* request = std::get_if<msg::OpenLink>(&message)) return open_link(*request);
    const auto* question = std::get_if<msg::Question>(&message);
    expect(question != nullptr, "a message of kind {} is out of place", message.index());
    warm_up(hardware_.device(question->device).facts().slot);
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
    if (outcome.status == CL_SUCCESS && !step.timed && outcome.counted == 0) batch_.succeeded.push_back(step.id);
    else batch_.outcomes.push_back(std::move(outcome));
    batch_urgent_ = batch_urgent_ || urgent;
    if (batch_since_ == 0) batch_since_ = now();
}

void Tenancy::send_batch() {
    Message batch = std::exchange(batch_, {});
    // A kernel's end must not overtake its text, which goes through the host rank to keep its order among ranks.
    if (has_printed_) mailbox_.send(client_, NodeId::application, batch);
    else send(NodeId::application, std::move(batch), {}, nullptr);
    batch_since_ = 0;
    batch_urgent_ = false;
}

bool Tenancy::poll() {
    bool active = executor_.poll();
    if (batch_since_ != 0) batch_.sent = now();
    if (batch_since_ != 0 && (batch_urgent_ || batch_.sent - batch_since_ >= batch_time)) {
        send_batch();
        active = true;
    }
    return (link_ && link_->flush()) || active;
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

void Tenancy::send(NodeId to, Message&& message, Payload payload, Lent lent) {
    expect(to == NodeId::application || number(to) < mailbox_.ranks(), "there is no rank {}", number(to));
    if (to == NodeId::application && link_) link_->send({client_, mailbox_.self(), to}, message);
    else mailbox_.send(client_, to, message, payload, std::move(lent));
}

void Tenancy::hurry() {
    mailbox_.flush();
    if (link_) link_->flush();
}

bool Tenancy::shares_memory(NodeId with) const {
    return with == NodeId::application ? opened_.shares_memory && mailbox_.shares_memory(NodeId{0})
                                       : mailbox_.shares_memory(with);
}

// Each client has its own, so that none can see what another moved.
const SharedRef& Tenancy::staging() {
    if (!staging_) mailbox_.set_staging(client_, staging_ = hardware_.take_staging());
    return staging_;
}

}  // namespace flotilla
