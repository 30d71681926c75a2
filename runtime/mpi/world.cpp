#include "runtime/mpi/world.hpp"

#include <dlfcn.h>
#include <link.h>
#include <mpi.h>
#include <sched.h>
#if defined(OPEN_MPI)
#include <mpi-ext.h>
#endif

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "runtime/base/strings.hpp"
#include "runtime/base/text.hpp"

namespace flotilla {

namespace {

void check_mpi(int code, const char* call) {
    if (code == MPI_SUCCESS) return;
    // The class, since MPICH's text for a code is a stack of many lines.
    int kind = MPI_ERR_UNKNOWN;
    int length = 0;
    std::string meaning(MPI_MAX_ERROR_STRING, '\0');
    if (MPI_Error_class(code, &kind) != MPI_SUCCESS || MPI_Error_string(kind, meaning.data(), &length) != MPI_SUCCESS)
        throw NetworkError(text("{} returned {}", call, code));
    throw NetworkError(text("{} failed with '{}'", call, meaning.c_str()));
}

bool may_use_ucx() {
    const char* layer = std::getenv("OMPI_MCA_pml");
    return layer == nullptr || (layer[0] == '^') != (std::strstr(layer, "ucx") != nullptr);
}

// Its path, or nothing.
const char* loaded(const char* library) {
    const auto look = [](dl_phdr_info* object, size_t, void* wanted) {
        const char*& name = *static_cast<const char**>(wanted);
        if (std::strstr(object->dlpi_name, name) == nullptr) return 0;
        name = object->dlpi_name;
        return 1;
    };
    return dl_iterate_phdr(look, static_cast<void*>(&library)) != 0 ? library : nullptr;
}

// MPI answers only for itself. A UCX that takes a GPU's address for the host's crashes.
std::string ucx_obstacle(const char* library) {
    const char* list = std::getenv("UCX_TLS");
    const auto copies = [](const std::string& name) { return name == "cuda" || name == "cuda_copy" || name == "all"; };
    if (loaded("libuct_cuda") == nullptr ||
        (list != nullptr && std::ranges::any_of(split_at(list, "^,"), copies) == (list[0] == '^')))
        return "UCX lacks cuda_copy, or UCX_TLS leaves it out";

    // Its cache of the kinds of memory has known of cuMemMap since 1.18.
    unsigned major = 0, minor = 0, release = 0;
    using GetVersion = void (*)(unsigned*, unsigned*, unsigned*);
    if (void* call = dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), "ucp_get_version"))
        reinterpret_cast<GetVersion>(call)(&major, &minor, &release);
    const char* cache = std::getenv("UCX_MEMTYPE_CACHE");
    if (std::pair(major, minor) < std::pair(1U, 18U) && (cache == nullptr || cache[0] != 'n'))
        return "UCX before 1.18 needs -x UCX_MEMTYPE_CACHE=n";
    return {};
}

// Two threads take turns at MPI. Before 4.1.7 and 5.0.4, Open MPI tells UCX so only at the highest level, which costs
// locks and is therefore not asked for where UCX is ruled out.
int thread_level() {
#if defined(OMPI_MAJOR_VERSION)
    constexpr int version = (OMPI_MAJOR_VERSION * 100 + OMPI_MINOR_VERSION) * 100 + OMPI_RELEASE_VERSION;
    if (may_use_ucx() && (version < 40107 || (version >= 50000 && version < 50004))) return MPI_THREAD_MULTIPLE;
#endif
    return MPI_THREAD_SERIALIZED;
}

// With fault tolerance, Open MPI fails every probe for any rank until a death that it has noticed is acknowledged.
bool acknowledge_death([[maybe_unused]] int code) {
#if defined(OMPI_HAVE_MPI_EXT_FTMPI)
    int acknowledged = 0;
    if (code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_PROC_FAILED_PENDING)
        return MPIX_Comm_ack_failed(MPI_COMM_WORLD, std::numeric_limits<int>::max(), &acknowledged) == MPI_SUCCESS;
#endif
    return false;
}

// MPI_Request is a pointer in Open MPI, and an int in MPICH.
union Handle {
    Network::Request ours{};
    MPI_Request theirs;
};

class MpiWorld : public Network {
public:
    MpiWorld() {
        int provided = 0;
        check_mpi(MPI_Init_thread(nullptr, nullptr, thread_level(), &provided), "MPI_Init_thread");
        if (provided < MPI_THREAD_SERIALIZED) throw NetworkError("this MPI does not offer MPI_THREAD_SERIALIZED");
        // From MPI 4 on, errors that belong to no communicator go to the second.
        for (MPI_Comm communicator : {MPI_COMM_WORLD, MPI_COMM_SELF})
            check_mpi(MPI_Comm_set_errhandler(communicator, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
        check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &rank_), "MPI_Comm_rank");
        check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &size_), "MPI_Comm_size");
    }

    uint32_t rank() const override { return static_cast<uint32_t>(rank_); }
    uint32_t size() const override { return static_cast<uint32_t>(size_); }

    // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the caller tests these requests.
    Request send(uint32_t to, Channel channel, ByteView bytes) override {
        Handle handle;
        check_mpi(MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, static_cast<int>(to),
                            static_cast<int>(channel), MPI_COMM_WORLD, &handle.theirs),
                  "MPI_Isend");
        return std::bit_cast<Request>(handle);
    }

    Request receive(uint32_t from, Channel channel, ByteSpan into) override {
        Handle handle;
        check_mpi(MPI_Irecv(into.data(), static_cast<int>(into.size()), MPI_BYTE, static_cast<int>(from),
                            static_cast<int>(channel), MPI_COMM_WORLD, &handle.theirs),
                  "MPI_Irecv");
        return std::bit_cast<Request>(handle);
    }

    Request accept(ByteSpan into) override {
        Handle handle;
        check_mpi(MPI_Imrecv(into.data(), static_cast<int>(into.size()), MPI_BYTE, &matched_, &handle.theirs),
                  "MPI_Imrecv");
        return std::bit_cast<Request>(handle);
    }
    // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

    std::optional<Arrival> probe(Channel channel) override {
        int found = 0;
        int bytes = 0;
        MPI_Status status;
        const int code =
            MPI_Improbe(MPI_ANY_SOURCE, static_cast<int>(channel), MPI_COMM_WORLD, &found, &matched_, &status);
        if (code != MPI_SUCCESS && acknowledge_death(code)) return {};
        check_mpi(code, "MPI_Improbe");
        if (found == 0) return {};
        check_mpi(MPI_Get_count(&status, MPI_BYTE, &bytes), "MPI_Get_count");
        return Arrival{static_cast<uint32_t>(status.MPI_SOURCE), static_cast<size_t>(bytes)};
    }

    bool done(Request request) override {
        auto handle = std::bit_cast<Handle>(request);
        return test(handle.theirs);
    }

    // Open MPI and MPICH have this call, but not in every version.
    std::string gpu_obstacle() const override {
        const auto query = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
        if (query == nullptr || query() == 0) return "this MPI is not CUDA-aware, or has that turned off";
        const char* ucx = may_use_ucx() ? loaded("libucp") : nullptr;
        return ucx != nullptr ? ucx_obstacle(ucx) : "";
    }

    // MPI wants every message received before the end, and UCX complains aloud of a last heartbeat.
    void meet() override {
        MPI_Request all_here = MPI_REQUEST_NULL;
        check_mpi(MPI_Ibarrier(MPI_COMM_WORLD, &all_here), "MPI_Ibarrier");
        for (bool last = false; !last; sched_yield()) {
            last = test(all_here);
            for (const Channel channel : {Channel::frames, Channel::payloads}) {
                while (const auto arrival = probe(channel)) {
                    Bytes dropped(arrival->size);
                    check_mpi(MPI_Mrecv(dropped.data(), static_cast<int>(dropped.size()), MPI_BYTE, &matched_,
                                        MPI_STATUS_IGNORE),
                              "MPI_Mrecv");
                }
            }
        }
    }

    void leave() override { check_mpi(MPI_Finalize(), "MPI_Finalize"); }

private:
    static bool test(MPI_Request& request) {
        int finished = 0;
        check_mpi(MPI_Test(&request, &finished, MPI_STATUS_IGNORE), "MPI_Test");
        return finished != 0;
    }

    int rank_ = 0;
    int size_ = 0;
    MPI_Message matched_ = MPI_MESSAGE_NULL;
};

}  // namespace

std::unique_ptr<Network> join_mpi_world() { return std::make_unique<MpiWorld>(); }

std::string mpi_library_version() {
    std::string version(MPI_MAX_LIBRARY_VERSION_STRING, '\0');
    int length = 0;
    check_mpi(MPI_Get_library_version(version.data(), &length), "MPI_Get_library_version");
    return version.substr(0, version.find('\0'));
}

}  // namespace flotilla
