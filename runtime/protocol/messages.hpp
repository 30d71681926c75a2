// Every message between an application, the host rank and the compute ranks.
#pragma once
#include "runtime/base/clock.hpp"
#include "runtime/protocol/control.hpp"
#include "runtime/protocol/devices.hpp"
#include "runtime/protocol/templates.hpp"

namespace flotilla {

struct DoorbellName {
    SharedName flag;
    uint32_t pipe = 0;
};

// A position in shared memory.
struct Window {
    SharedName memory;
    uint64_t offset = 0;
    bool pinnable = false;  // it lives long and is used often enough for a device to pin it
};

// Bytes in a GPU's memory that its rank has exported to the rank that is told of them.
struct GpuWindow {
    uint64_t memory = 0;
    std::vector<Block> blocks;
};

// How a step ended.
struct Outcome {
    StepId step{};
    Status status = CL_SUCCESS;
    Ending ending = Ending::done;
    std::string reason;  // only where the failure began
    Nanos started = 0;
    Nanos ended = 0;
    uint64_t counted = 0;  // the bytes that such a Receive got
    Bytes gathered;        // what such a Send has read

    // Whether it says more than that the step is done.
    bool is_news() const { return status != CL_SUCCESS || ended != 0 || counted > 0 || !gathered.empty(); }
};

// All steps of a replay have ended, on a rank and on those below it.
struct Mark {
    StepId first{};
    bool alone = false;             // it stands for that rank only, and answers a replay that asked for this
    std::vector<Outcome> outcomes;  // those that are news
};

// What a question to a rank is about.
enum class Topic : uint8_t {
    programs,   // a programs::Question
    addresses,  // an AddressRequest, which is answered with whether it was granted
};

// The rank keeps addresses free for a client's SVM, until they are released or the client is gone.
struct AddressRequest {
    Range addresses;
    bool release = false;
};

namespace msg {

// Between a link's two ends.

// Hello and Refusal keep their layout and their place in Message for ever, so that versions can refuse each other.
struct Hello {
    std::string version;
    Bytes details;  // an Attach, from an application
};
struct Refusal {
    std::string reason;
};
struct Attach {
    SharedName rings;
    SharedName staging;
    ClientId job{};
    std::string program;
};
struct Welcome {
    bool shared = false;  // from now on frames go through the rings
    std::vector<DeviceFacts> devices;
    std::map<NodeId, DoorbellName> neighbours;  // the ranks that share memory with the application
    Nanos timeout = 0;
    bool trace = false;
    bool check_access = false;
    bool tally = false;
    control::OneDevice one_device;
    LinkRates links;
};
struct Alive {};
struct Control {
    control::Request request;
};
struct Controlled {
    control::Reply reply;
};
struct Spans {
    std::vector<control::Span> spans;
};
// To be added to those that were sent before, but a loop's takes the place of its last, and so do the forecasts.
struct Tallies {
    std::vector<control::KernelTally> kernels;
    std::vector<control::LoopTally> loops;
    uint64_t bytes_spilled = 0;
    std::vector<control::ForecastTally> forecasts;
};
// What the client may hold on a device that it shares with others. From a rank: what it needs to go on, or else zero.
struct Lease {
    NodeId rank{};
    DeviceSlot device{};
    uint64_t bytes = 0;
};

// Has the host rank send a chunk of an upload from where it lies, in place of a copy in the staging memory.
struct Lend {
    NodeId to{};
    StepId receive{};
    Range part;
    Window source;      // of the whole transfer
    uint32_t slot = 0;  // the receiver's
};

// Between an application and a compute rank.

// The first frame for a rank on the application's machine. All later ones go through the rings, and not the host rank.
struct OpenLink {
    SharedName rings;
    DoorbellName doorbell;
    SharedName staging;
};
struct Steps {
    std::vector<Step> steps;
    std::vector<StepId> forgotten;  // failed steps that the application has heard of: no later step names them
    uint64_t replays = 0;           // the rank's part in those with lower numbers comes first
};
// It takes the place of the one before.
struct Template {
    uint64_t replays = 0;  // as above
    uint64_t first = 0;    // the number of its first replay
    uint32_t period = 0;
    std::vector<TemplateCommand> commands;
    std::vector<TemplateStep> steps;
};
// One command of a loop. It goes down that command's tree, whose ranks pass it on unchanged.
struct Replay {
    uint64_t loop = 0;  // its template's `first`
    uint64_t number = 0;
    StepId first{};
    StepId unheard{};    // the application has the marks of all replays before this step
    bool alone = false;  // the tree has lost a rank: it is not to be passed on, and may have come before
    Variation variation;
};
struct Marks {
    std::vector<Mark> marks;
    Nanos sent = 0;        // on the sender's clock, like the outcomes' times
    bool printed = false;  // a kernel of the sender's or below it has printed
};
struct Progress {
    std::vector<StepId> succeeded;
    std::vector<Outcome> outcomes;
    Nanos sent = 0;  // on the rank's clock, like the outcomes' times
};
struct Question {
    uint64_t id = 0;
    DeviceSlot device{};
    Bytes body;
    Topic topic = Topic::programs;
};
// One question to the devices of many ranks. It goes down a tree, and each rank answers the application itself.
struct Questions {
    struct Asked {
        NodeId rank{};
        NodeId parent{};  // which stands before it in the list
        DeviceSlot device{};
        uint64_t id = 0;
    };
    std::vector<Asked> asked;
    Bytes body;
};

struct Answer {
    uint64_t id = 0;
    Bytes body;
};
struct Printed {
    std::string text;
};

// Between the two ends of a transfer.

// A whole small transfer, or the failure of any.
struct Parcel {
    StepId receive{};
    Status status = CL_SUCCESS;
    Bytes bytes;
    bool lost = false;  // the failure is that the bytes are spoiled or lost
};
// The sender of a large transfer is ready.
struct Offer {
    StepId receive{};
    StepId send{};
    bool addressable = false;  // the bytes lie in ordinary memory, not on a device
    std::optional<Window> source;
    uint64_t size = 0;
    std::optional<std::string> indirect;  // why they cannot go from GPU to GPU, if they cannot
    std::optional<GpuWindow> exported;
    std::optional<Location> own;  // where they lie, if the sender is the receiver
};
// The receiver has room for a part: in `target`, or else at `slot` of its staging memory, by way of the network.
struct Grant {
    StepId send{};
    Range part;
    std::optional<Window> target;
    uint32_t slot = 0;
    bool direct = false;  // it is to go from GPU to GPU
};
struct Filled {
    StepId receive{};
    uint64_t part = 0;  // its first byte
    Status status = CL_SUCCESS;
    std::optional<GpuWindow>
        packed;  // the receiver is to copy it from there, and then to answer that `slot` has drained
    uint32_t slot = 0;
    std::string declined;  // why it could not go from GPU to GPU after all
};
// The receiver wants nothing more.
struct Taken {
    StepId send{};
};
// A frame's payload has left the sender's staging memory.
struct Drained {
    uint32_t slot = 0;
};

// Between the host rank and compute ranks.

struct ClientOpened {
    ClientId job{};
    bool shares_memory = false;  // with the host rank
    std::optional<control::GpuDirect> gpu_direct;
};
struct ClientClosed {};
struct JobClosed {};
struct Expel {
    std::string reason;
};
struct Unreachable {
    NodeId rank{};
    bool withdrawn = false;  // it has answered after all
};
// --check-access has failed a kernel. An application sends it too, for --check-split.
struct Violation {
    ClientId job{};
    std::string reason;
};
// Also goes to applications.
struct Lost {
    NodeId rank{};
    std::string reason;
};
// An application answers too, with its waiting commands as one ClientLoad.
struct TakeCensus {
    uint64_t id = 0;
    bool list_waiting = false;
};
struct DeviceLoad {
    uint64_t used = 0;
    uint64_t kernels = 0;
};
struct ClientLoad {
    ClientId client{};
    std::vector<DeviceLoad> devices;  // by slot
    uint64_t steps = 0;
    std::vector<std::string> waiting;
};
struct Census {
    uint64_t id = 0;
    std::vector<ClientLoad> clients;
    std::map<ClientId, control::Traffic> jobs;
    control::Traffic total;
};
struct ProbeLink {
    NodeId peer{};
};
struct Echo {
    bool reply = false;
};
struct LinkProbed {
    control::LinkSpeed speed;
};
struct Shutdown {
    bool orderly = true;  // no rank was lost, so MPI_Finalize will return
};

}  // namespace msg

using Message =
    std::variant<msg::Hello, msg::Refusal, msg::Welcome, msg::Alive, msg::Control, msg::Controlled, msg::Spans,
                 msg::Lease, msg::Steps, msg::Progress, msg::Question, msg::Answer, msg::Printed, msg::Parcel,
                 msg::Offer, msg::Grant, msg::Filled, msg::Taken, msg::Drained, msg::ClientOpened, msg::ClientClosed,
                 msg::JobClosed, msg::Expel, msg::Unreachable, msg::Violation, msg::Lost, msg::TakeCensus, msg::Census,
                 msg::ProbeLink, msg::Echo, msg::LinkProbed, msg::Shutdown, msg::Tallies, msg::OpenLink, msg::Template,
                 msg::Replay, msg::Marks, msg::Lend, msg::Questions>;

// What no working peer sends. It closes the client, where an Error only fails a step.
class ProtocolError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

template <class... Args>
void expect(bool condition, fmt::format_string<Args...> reason, Args&&... arguments) {
    if (!condition) throw ProtocolError(format_text(unchecked(reason), fmt::make_format_args(arguments...)));
}

}  // namespace flotilla
