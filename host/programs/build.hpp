// Compiles, links and builds on the ranks. Any thread may use all of this, but none that holds the session's lock.
#pragma once
#include "host/objects/attachments.hpp"
#include "host/programs/piece_support.hpp"

namespace flotilla::api {

// Whether a program has variables in global memory, of which each device would change a copy of its own.
enum class Variables : uint8_t { none, perhaps, some };

// What one compile, link or build gave on one device, whose rank keeps the program while this lives. It never changes.
class Build {
public:
    // `twin` is the same program on another device of the same kind, if there is one.
    Build(const Device& device, ProgramId id, programs::Built result, OriginRef origin, BuildRef twin,
          AnalysisRef analysis, Nanos took);
    Build(const Build&) = delete;
    ~Build();

    const Device& device() const { return device_; }
    ProgramId id() const { return id_; }
    const programs::Built& result() const { return result_; }
    const OriginRef& origin() const { return origin_; }
    bool succeeded() const { return result_.status == CL_SUCCESS; }
    bool is_executable() const { return result_.type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE; }
    // Whether the driver seems to have had it in its cache: its twin, which came first, was hardly slower.
    bool was_cached() const { return twin_ && twin_->took_ < 3 * took_ / 2; }
    // Whether a launch's last work-groups may be smaller than the others.
    bool allows_partial_groups() const { return partial_groups_; }

    // Only for an executable of the application's. Unless it `waits` for the analysis, it may not know yet.
    Variables variables(bool waits) const;

    // The kernel's position in the result.
    std::optional<uint32_t> find_kernel(std::string_view name) const;
    programs::Signatures signatures() const;
    // Fetched on first use.
    const Bytes& native_binary() const;
    // Only for an executable of the application's.
    PieceSupport& pieces(Addressing addressing = Addressing::shifted) const { return *pieces_[number(addressing)]; }

    // What launches remember of its kernels.
    Attachments& attachments() const { return attachments_; }

private:
    const Device& device_;
    ProgramId id_;
    programs::Built result_;
    OriginRef origin_;
    BuildRef twin_;
    bool partial_groups_;
    Nanos took_;

    std::vector<std::unique_ptr<PieceSupport>> pieces_;
    mutable Attachments attachments_;
    mutable std::mutex binary_mutex_;
    mutable Bytes binary_;
};

struct BuildOrder {
    const Device* device = nullptr;
    OriginRef origin;  // orders with the same one make the same program
    std::function<programs::Recipe()> recipe;
    std::optional<std::string> link_options;  // if the recipe links what was compiled before
    bool alone = false;                       // it has nothing to gain from another device's build, as from a binary
    AnalysisRef analysis;                     // for a program of the application's
};

// Gives a build for each order, in which a failure is only a status. The compiler runs once for each kind of device,
// so an object or a library may lie on another device than the order's.
std::vector<BuildRef> carry_out(const std::vector<BuildOrder>& orders);

// Builds an executable from the origin's source on each device. Throws Error, with the log, if that fails. If it
// is `cached` by drivers that share builds that way, no device waits for another.
std::vector<BuildRef> build_origin(const OriginRef& origin, const std::vector<const Device*>& devices,
                                   bool cached = false);

// The same for a program of Flotilla's own. A rank that is lost meanwhile costs the others nothing.
struct Attempt {
    BuildRef build;
    std::string failure;  // if that is null
};
std::vector<Attempt> build_on_survivors(const OriginRef& origin, const std::vector<const Device*>& devices,
                                        bool cached = false);

// How a link on `device` names an object or a library.
std::variant<ProgramId, Bytes> link_input(const Build& input, const Device& device);

// Waits for the answer to a question that is answered with programs::Data. Throws Error if the driver refuses.
Bytes ask_driver(const Device& device, const programs::Question& question);

}  // namespace flotilla::api
