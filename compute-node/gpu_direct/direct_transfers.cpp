#include "compute-node/gpu_direct/direct_transfers.hpp"

#include <bit>

#include "runtime/base/log.hpp"
#include "runtime/exec/blocks.hpp"

namespace flotilla {

DirectTransfers::~DirectTransfers() {
    if (!slots_.empty()) hardware_.reaper.post([kept = std::make_shared<decltype(slots_)>(std::move(slots_))] {});
}

std::string DirectTransfers::obstacle(const Allocation& allocation, NodeId peer) {
    if (allocation.host) return "the bytes lie in the host's memory";
    if (mode_ == control::GpuDirect::off) return "--gpu-direct is off";
    if (allocation.image) return "the bytes are an image's";
    Exporter& exporter = allocation.device->exporter();
    return mailbox_.shares_memory(peer) ? exporter.obstacle()
                                        : exporter.obstacle_to_mpi(mode_ == control::GpuDirect::on);
}

const Lessee& DirectTransfers::lessee(NodeId rank) {
    Lessee& found = links_.peers[rank].lessee;
    if (found.socket.empty()) found.socket = lease_socket(mailbox_.doorbell_of(rank));
    return found;
}

Allocation& DirectTransfers::slot_on(Device& device, uint32_t slot) {
    if (const auto found = slots_.find({&device, slot}); found != slots_.end()) return found->second;
    return slots_.emplace(std::pair(&device, slot), allocate_exported(device, slot_size)).first->second;
}

Lent DirectTransfers::offer(const Location& from, NodeId to, msg::Offer& offer) {
    Allocation& allocation = driver_.allocation(from);
    std::string& failure = links_.peers[to].not_to;
    std::string why = obstacle(allocation, to);
    try {
        if (why.empty() && failure.empty()) {
            const bool near = mailbox_.shares_memory(to);
            if (near) allocation.device->exporter().lease_sample(lessee(to));
            if (!allocation.exported || Packer::pays_for(from.blocks)) return nullptr;
            if (near) offer.exported = {allocation.exported->lease_to(lessee(to), client_), from.blocks};
            return !near && is_one_run(from.blocks) ? allocation.exported->address(from.blocks[0].offset) : nullptr;
        }
    } catch (const Error& error) {
        failure = error.what();
    }
    offer.indirect = why.empty() ? failure : std::move(why);
    return nullptr;
}

GpuDirect::Packed DirectTransfers::pack(const Location& from, Range part, uint32_t slot, NodeId to, Work work) {
    const Allocation& source = driver_.allocation(from);
    const std::string why = obstacle(source, to);
    require(why.empty(), CL_INVALID_OPERATION, "{}", why);
    Allocation& target = slot_on(*source.device, slot);
    const std::vector<Block> run{{0, part.size()}};
    Packed packed;
    if (mailbox_.shares_memory(to)) packed.window = {target.exported->lease_to(lessee(to), client_), run};
    else packed.address = target.exported->address(0);
    driver_.copy(source, slice(from.blocks, part), target, run, std::move(work));
    return packed;
}

Race& DirectTransfers::race_of(NodeId from, const msg::Offer& offer) {
    const bool near = mailbox_.shares_memory(from);
    return links_.races[{near ? from : NodeId::host, near && !offer.exported,
                         std::bit_width(std::min(offer.size, Race::largest_trial) - 1)}];
}

GpuDirect::Leg DirectTransfers::choose(const Location& to, NodeId from, const msg::Offer& offer, uint64_t left) {
    const Allocation& allocation = driver_.allocation(to);
    if (allocation.host || offer.addressable) return {left};
    std::string why = obstacle(allocation, from);
    if (why.empty()) why = offer.indirect.value_or(links_.peers[from].not_from);
    if (!why.empty()) return {left, false, std::move(why)};
    if (mode_ == control::GpuDirect::on) return {left, true, "--gpu-direct is on"};

    const Race& race = race_of(from, offer);
    const auto [direct, trial] = race.next();
    // The rest of a transfer is no sample of its size.
    const bool measured = left >= std::min(offer.size, Race::largest_trial);
    if (trial && measured) return {std::min(left, Race::largest_trial), direct, "both ways are being tried", true};
    return {left, race.rate(true) >= race.rate(false), "that way was measured to be faster", measured};
}

void DirectTransfers::record(NodeId from, const msg::Offer& offer, const Leg& leg, Nanos time) {
    race_of(from, offer).record(leg.direct, leg.size, time);
}

void DirectTransfers::give_up(NodeId from, const std::string& why) {
    log(LogLevel::error, "bytes from rank {} now go through the host's memory: {}", number(from), why);
    links_.peers[from].not_from = why.empty() ? "a copy has failed" : why;
}

void DirectTransfers::pull(NodeId from, const GpuWindow& source, const Location& to, Range part, Work work) {
    const Allocation& target = driver_.allocation(to);
    require(links_.imports.has_value(), CL_INVALID_OPERATION, "this rank takes no memory of other GPUs");
    const std::shared_ptr<const Allocation> theirs = links_.imports->open(from, client_, source.memory, *target.device);
    check_blocks(source.blocks, theirs->size);
    work.done = [theirs, done = std::move(work.done)](const WorkResult& result) { done(result); };
    driver_.copy(*theirs, source.blocks, target, slice(to.blocks, part), std::move(work));
}

void DirectTransfers::expect_payload(const Location& to, uint32_t slot) {
    mailbox_.set_gpu_slot(client_, slot, slot_on(*driver_.allocation(to).device, slot).exported->address(0));
}

void DirectTransfers::unpack(uint32_t slot, const Location& to, Range part, Work work) {
    const Allocation& target = driver_.allocation(to);
    driver_.copy(slot_on(*target.device, slot), {{0, part.size()}}, target, slice(to.blocks, part), std::move(work));
}

}  // namespace flotilla
