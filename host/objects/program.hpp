// A program. Its kernels own it. Any thread may use it, and no lock is held while a rank builds.
#pragma once
#include "host/objects/context.hpp"
#include "host/programs/build.hpp"

namespace flotilla::api {

using Devices = std::vector<Device*>;

// As the application gave them.
struct BuildOptions {
    BuildOptions() = default;
    explicit BuildOptions(const char* given) : text(given != nullptr ? given : ""), null(given == nullptr) {}

    std::string text;
    bool null = true;
};

class Program : public Counted<_cl_program> {
public:
    enum class Made : uint8_t { from_source, from_il, from_binary, by_linking };

    // The program on one member of one of its devices.
    struct Part {
        Device* device = nullptr;
        std::shared_ptr<const Binary> given;  // to clCreateProgramWithBinary
        BuildRef build;                       // the latest, which may have failed
        BuildOptions options;                 // of that build
        bool building = false;

        cl_build_status status() const;
        cl_program_binary_type type() const;
        // Null if the type is none.
        OriginRef origin() const;
        // As the application gets it; empty if the type is none.
        Bytes binary() const;
        // Ranks always ask their driver for it, but the application sees it only as it would without them.
        bool shows_argument_info() const;
    };

    // `content` is the source or the IL.
    Program(Context& context, Made made, const Devices& devices, std::string content = {});
    Program(Context& context, const Devices& devices, const std::vector<std::shared_ptr<const Binary>>& binaries);

    Context& context() const { return *context_; }
    Made made() const { return made_; }
    const Devices& devices() const { return devices_; }
    const std::string& content() const { return content_; }

    // The handle's device. Throws CL_INVALID_DEVICE unless it is one of the program's.
    Device& device(cl_device_id handle) const;
    // That of a member, or the one that speaks for a device's members. It is empty for any other device.
    Part part(const Device& device) const;
    // For each device that is `wanted`. Devices of one kind that have the same program share one.
    std::vector<std::shared_ptr<const Bytes>> binaries(const std::function<bool(size_t position)>& wanted) const;
    // In the order of its devices' members. Throws CL_INVALID_PROGRAM_EXECUTABLE if there is none.
    std::vector<BuildRef> executables() const;

    // Each throws Error if the work cannot begin. Else it gives the builds, one of which may have failed. The loss of
    // a member is no failure while its device has others.
    std::vector<BuildRef> build(const Devices& devices, const BuildOptions& options);
    std::vector<BuildRef> compile(const Devices& devices, const BuildOptions& options,
                                  const std::vector<programs::SourceText>& headers);
    std::vector<BuildRef> link(const std::vector<const Program*>& inputs, const BuildOptions& options);

    void specialise(cl_uint id, Bytes value);

    // What launches remember of it.
    Attachments& attachments() const { return attachments_; }

    // The program cannot be built again while a copy of this is alive, as one is in each kernel.
    std::shared_ptr<Program> attach();

private:
    size_t position_of(const Device& member) const;
    bool can_spare(const Device& member) const;
    std::vector<BuildRef> from_content(const Devices& devices, const BuildOptions& options,
                                       const std::vector<programs::SourceText>& headers, bool compile_only);
    std::vector<BuildRef> run(std::vector<BuildOrder> orders, const BuildOptions& options);

    std::shared_ptr<Context> context_;
    Made made_;
    Devices devices_;
    std::string content_;

    mutable std::mutex mutex_;
    std::vector<Part> parts_;
    std::map<cl_uint, Bytes> constants_;
    size_t kernels_ = 0;
    mutable Attachments attachments_;
};

// Reads what clCreateProgramWithBinary was given. Throws CL_INVALID_BINARY unless the device can load it.
std::shared_ptr<const Binary> load_binary(const Device& device, ByteView bytes);

// Throws CL_INVALID_OPERATION if no device takes IL, and else the driver's error if it refuses.
void check_il(const Devices& devices, const std::string& il, const std::map<cl_uint, Bytes>& constants);

}  // namespace flotilla::api
