#include "compute-node/programs/program_service.hpp"

#include <malloc.h>
#include <unistd.h>

#include "compute-node/programs/analyses.hpp"
#include "compute-node/programs/native_program.hpp"
#include "compute-node/programs/workers.hpp"
#include "runtime/base/overloaded.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {
// One client's programs on one device. The progress loop and the workers share it.
class ProgramTable {
public:
    using Program = std::shared_ptr<const NativeProgram>;

    // A program that is still being made is there as null.
    void reserve(ProgramId id) {
        const std::lock_guard lock(mutex_);
        require(programs_.emplace(id, nullptr).second, CL_INVALID_PROGRAM, "program {} exists already", number(id));
    }

    void settle(ProgramId id, Program program) {
        const std::lock_guard lock(mutex_);
        if (program) programs_[id] = std::move(program);
        else programs_.erase(id);
    }

    Program get(ProgramId id) {
        const std::lock_guard lock(mutex_);
        const auto found = programs_.find(id);
        require(found != programs_.end() && found->second, CL_INVALID_PROGRAM, "there is no program {}", number(id));
        return found->second;
    }

    Program take(ProgramId id) {
        Program program = get(id);
        settle(id, nullptr);
        return program;
    }

private:
    std::mutex mutex_;
    NativePrograms programs_;
};

const NativeKernel& kernel_at(const NativeProgram& program, uint32_t index) {
    require(index < program.kernels.size(), CL_INVALID_KERNEL, "the program has no kernel {}", index);
    return program.kernels[index];
}

Status status_of(const std::exception& failure) {
    const auto* error = dynamic_cast<const Error*>(&failure);
    return error != nullptr ? error->status() : CL_OUT_OF_RESOURCES;
}

// Checks a question on the progress loop, and gives the slow work that answers it.
struct QuestionHandler {
    using Work = std::function<Bytes()>;

    const NativeDevice* device;
    std::shared_ptr<ProgramTable> table;

    Work operator()(programs::Make&& order) const {
        NativePrograms inputs;
        if (const auto* link = std::get_if<programs::Link>(&order.recipe))
            for (const auto& input : link->inputs)
                if (const auto* id = std::get_if<ProgramId>(&input)) inputs[*id] = table->get(*id);
        table->reserve(order.program);
        return [*this, asked = std::move(order), linked = std::move(inputs)] {
            const auto made = std::make_shared<NativeProgram>();
            programs::Built built;
            try {
                built = make_program(*device, asked, linked, *made);
            } catch (const std::exception& failure) {
                built = {status_of(failure), failure.what()};
            }
            table->settle(asked.program, built.status == CL_SUCCESS ? made : nullptr);
            return wire::encode(built);
        };
    }

    Work operator()(programs::CheckIl&& question) const {
        return data_from([on = device, source = std::move(question.source)] {
            program_from_il(*on, source);
            return Bytes{};
        });
    }

    Work operator()(const programs::GetBinary& question) const {
        return data_from([program = table->get(question.program)] { return binary_of(*program); });
    }

    Work operator()(const programs::GetSubGroupInfo& question) const {
        ProgramTable::Program program = table->get(question.program);
        cl_kernel kernel = kernel_at(*program, question.kernel).handle.get();
        return data_from([on = device, program, kernel, question] { return sub_group_info(*on, kernel, question); });
    }

    Work operator()(const programs::Release& question) const {
        return data_from([last_reference = table->take(question.program)] { return Bytes{}; });
    }

    static Work data_from(Work work) {
        return [get = std::move(work)] {
            try {
                return wire::encode(programs::Data{CL_SUCCESS, get()});
            } catch (const std::exception& failure) {
                return wire::encode(programs::Data{status_of(failure)});
            }
        };
    }
};

struct ProgramService::State {
    const std::shared_ptr<ProgramTable>& table(ClientId client, DeviceSlot device) {
        require(number(device) < devices.size(), CL_INVALID_DEVICE, "the rank has no device {}", number(device));
        auto& tables = clients[client];
        while (tables.size() < devices.size()) tables.push_back(std::make_shared<ProgramTable>());
        return tables[number(device)];
    }

    // Each launch looks its kernel up several times, and a table has a lock.
    struct Latest {
        std::tuple<ClientId, DeviceSlot, ProgramId> key;
        ProgramTable::Program program;
    };

    std::span<const NativeDevice> devices;
    Latest latest;
    std::map<ClientId, std::vector<std::shared_ptr<ProgramTable>>> clients;
    std::map<ClientId, std::shared_ptr<Analyses>> analyses;
    Workers workers;
};

ProgramService::ProgramService(std::span<const NativeDevice> devices) : state_(std::make_unique<State>()) {
    state_->devices = devices;
    // Drivers look for includes in the working directory first, where a file could hide the application's own.
    if (!devices.empty()) check_system(chdir("/"), "leave the working directory");
}

ProgramService::~ProgramService() = default;

void ProgramService::ask(ClientId client, DeviceSlot device, ByteView question, Answer answer) {
    state_->latest = {};
    const auto& table = state_->table(client, device);
    const QuestionHandler handler{&state_->devices[number(device)], table};
    std::shared_ptr<Analyses>& analyses = state_->analyses[client];
    if (!analyses) analyses = std::make_shared<Analyses>();
    const Overloaded take{
        [&](programs::Analyse order) { analyses->start(*handler.device, std::move(order), std::move(answer)); },
        [&](programs::CallOffAnalysis order) {
            analyses->call_off(order.id);
            answer(wire::encode(programs::Data{}));
        },
        [&](auto other) {
            state_->workers.run([work = handler(std::move(other)), reply = std::move(answer)] { reply(work()); });
        }};
    std::visit(take, wire::decode<programs::Question>(question));
}

const NativeKernel& ProgramService::kernel(ClientId client, DeviceSlot device, ProgramId program, uint32_t index) {
    State::Latest& latest = state_->latest;
    if (const std::tuple key(client, device, program); !latest.program || latest.key != key)
        latest = {key, state_->table(client, device)->get(program)};
    return kernel_at(*latest.program, index);
}

void ProgramService::drop(ClientId client) {
    state_->latest = {};
    if (auto analyses = state_->analyses.extract(client))
        state_->workers.run([last_reference = std::move(analyses.mapped())] {});
    auto entry = state_->clients.extract(client);
    // Releasing a program can wait for the driver's compiler, so a worker lets go of them.
    if (!entry) return;
    state_->workers.run([last_references = std::move(entry.mapped())]() mutable {
        last_references.clear();
        malloc_trim(0);  // compilers leave holes in the heap of each thread that they ran on
    });
}

}  // namespace flotilla
