#include "analysis/summary/inspector_call.hpp"

#include "analysis/summary/values.hpp"

namespace flotilla::analysis {

std::vector<inspection::Input> inputs_of(const Inspector& inspector, const Launch& launch) {
    Domain domain;
    const std::array<Form, 3> indices{Form::unknown(), Form::unknown(), Form::unknown()};
    Values values(inspector.uniform, launch, indices, domain);
    std::vector<inspection::Input> inputs;
    inputs.reserve(inspector.inputs.size());
    for (const NodeId id : inspector.inputs) {
        const Form form = values.integer(id, true);
        const unsigned bits = inspector.uniform.nodes[id].bits;
        if (form.is_constant()) inputs.push_back({as_unsigned(static_cast<uint64_t>(form.constant()), bits)});
        else inputs.push_back({.unknown = 1});
    }
    return inputs;
}

}  // namespace flotilla::analysis
