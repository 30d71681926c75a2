#include "runtime/protocol/templates.hpp"

#include "runtime/protocol/messages.hpp"

namespace flotilla {

Step instantiate(const TemplateStep& model, StepId first, const Variation& variation) {
    Step step = model.step;
    step.id = first + number(step.id);
    step.urgent = model.of_command && variation.urgent;
    step.timed = step.timed || (model.of_command && variation.timed);
    if (auto* send = std::get_if<op::Send>(&step.operation)) {
        send->receive = first + number(send->receive);
    } else if (auto* fill = std::get_if<op::Fill>(&step.operation); fill != nullptr && !variation.pattern.empty()) {
        expect(variation.pattern.size() == fill->pattern.size(), "a replay changes the size of a pattern");
        fill->pattern = variation.pattern;
    } else if (auto* run = std::get_if<op::Run>(&step.operation); run != nullptr && model.takes_values) {
        for (const auto& [index, value] : variation.values) {
            expect(index < run->call.arguments.size(), "a replay names argument {}, which is not there", index);
            run->call.arguments[index] = value;
        }
    }
    return step;
}

}  // namespace flotilla
