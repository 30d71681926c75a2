#include "compute-node/node/tenancy.hpp"

#include "runtime/protocol/codec.hpp"
#include "runtime/protocol/questions.hpp"

namespace flotilla {

namespace {

constexpr size_t printed_piece = 1_MiB;

}  // namespace

Tenancy::Tenancy(ClientId client, Hardware& hardware, MemoryLedger& ledger, Mailbox& mailbox,
                 const TransferTuning& tuning)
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
      replayer_(mailbox.self(), gate_, *this,
                {std::bind_front(&Tenancy::report, this),
                 [this](NodeId parent, Mark&& mark, bool urgent) { reporter_.add(parent, std::move(mark), urgent); }},
                tuning) {}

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
    if (!device.direct()) device.exporter().begin();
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
        for (const Step& step : batch->steps)
            if (const auto* request = std::get_if<op::Allocate>(&step.operation)) warm_up(request->device);
    } else if (const auto* marks = std::get_if<msg::Marks>(&message)) {
        has_printed_ = has_printed_ || marks->printed;
    }
    if (replayer_.handle(from, message)) return;
    if (const auto* request = std::get_if<msg::OpenLink>(&message)) return open_link(*request);
    if (const auto* questions = std::get_if<msg::Questions>(&message)) return pass_on(*questions);
    const auto* question = std::get_if<msg::Question>(&message);
    expect(question != nullptr, "a message of kind {} is out of place", message.index());
    answer(*question);
}

void Tenancy::answer(const msg::Question& question) {
    warm_up(hardware_.device(question.device).facts().slot);
    const auto reply = [&mailbox = mailbox_, &doorbell = hardware_.doorbell, client = client_,
                        id = question.id](Bytes body) {
        mailbox.send(client, NodeId::application, msg::Answer{id, std::move(body)});
        doorbell.ring();
    };
    if (question.topic == Topic::addresses)
        reply(wire::encode(driver_.grant(question.device, wire::decode<AddressRequest>(question.body))));
    else hardware_.programs.ask(client_, question.device, question.body, reply);
}

void Tenancy::pass_on(const msg::Questions& questions) {
    for (auto& [child, asked] : branches_of(questions.asked, mailbox_.self()))
        send(child, msg::Questions{std::move(asked), questions.body}, {}, nullptr);
    for (const msg::Questions::Asked& asked : questions.asked)
        if (asked.rank == mailbox_.self()) answer({asked.id, asked.device, questions.body});
}

void Tenancy::report(const Step& step, Outcome&& outcome, bool urgent) {
    // Only the kernel with which a failure began has a reason.
    if (const auto* run = std::get_if<op::Run>(&step.operation);
        run != nullptr && !run->guards.empty() && outcome.status == CL_INVALID_KERNEL_ARGS && !outcome.reason.empty())
        mailbox_.send(client_, NodeId::host, msg::Violation{job(), outcome.reason});
    reporter_.add(std::move(outcome), urgent);
}

// A kernel's end must not overtake its text, which goes through the host rank to keep its order among ranks.
void Tenancy::send_news(NodeId to, Message&& news) {
    if (auto* marks = std::get_if<msg::Marks>(&news)) marks->printed = has_printed_;
    if (has_printed_ && to == NodeId::application) mailbox_.send(client_, to, news);
    else send(to, std::move(news), {}, nullptr);
}

bool Tenancy::poll() {
    bool active = executor_.poll();
    if (reporter_.holds_news() && reporter_.send_if_due(now(), std::bind_front(&Tenancy::send_news, this)))
        active = true;
    return (link_ && link_->flush()) || active;
}

void Tenancy::tidy() {
    executor_.tidy();
    driver_.tidy();
}

msg::ClientLoad Tenancy::load(bool list_waiting) const {
    msg::ClientLoad load{client_, {}, executor_.unfinished()};
    for (uint32_t slot = 0; slot < hardware_.devices.size(); ++slot)
        load.devices.push_back({driver_.used(DeviceSlot{slot}), executor_.kernels_on(DeviceSlot{slot})});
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

GpuDirect* Tenancy::gpu_direct() {
    return std::ranges::all_of(hardware_.devices, &Device::direct) ? nullptr : &direct_;
}

// Each client has its own, so that none can see what another moved.
const SharedRef& Tenancy::staging() {
    if (!staging_) mailbox_.set_staging(client_, staging_ = hardware_.take_staging());
    return staging_;
}

}  // namespace flotilla
