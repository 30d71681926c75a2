#include "compute-node/programs/analyses.hpp"

#include "compute-node/programs/probe.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

Analyses::~Analyses() {
    for (const auto& [id, stop] : started_) call_off(id);
}

void Analyses::start(const NativeDevice& device, programs::Analyse order, std::function<void(Bytes)> answer) {
    // They end in the order that they began.
    while (!started_.empty() && started_.begin()->second.expired()) started_.erase(started_.begin());
    const auto stop = std::make_shared<std::stop_source>();
    started_[order.id] = stop;
    worker_.post([&device, asked = std::move(order), reply = std::move(answer), stop] {
        reply(wire::encode(analysis::analyse(asked.units, compiler_of(device), stop->get_token(), asked.addressing)));
    });
}

void Analyses::call_off(programs::AnalysisId id) {
    const auto found = started_.find(id);
    if (found == started_.end()) return;
    if (const auto stop = found->second.lock()) stop->request_stop();
}

}  // namespace flotilla
