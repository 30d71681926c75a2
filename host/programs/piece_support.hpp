// What one executable has for running in pieces: its kernels' analyses, and a variant. Its Build owns it, and any
// thread may use it. Launches use it through host/objects/piece.hpp.
#pragma once
#include "host/programs/analysis.hpp"

namespace flotilla::api {

class Build;
using BuildRef = std::shared_ptr<const Build>;

struct KernelAnalysis {
    const analysis::KernelSummary* summary = nullptr;
    std::string no_summary;  // why, if there is none
    const analysis::VariantKernel* variant = nullptr;
    std::string no_variant;
    uint8_t asked_axes = 7;  // a bit for each axis along which the original can tell a piece from the whole

    bool takes_shifts() const { return variant != nullptr && variant->hidden == analysis::Hidden::shifts; }
};

// One kernel in the built variant.
struct VariantCode {
    ProgramId program{};
    uint32_t index = 0;
    std::string failure;  // why it cannot run, if it cannot
    bool requires_group = false;
};

class PieceSupport {
public:
    PieceSupport(const Build& build, AnalysisRef analysis) : build_(build), analysis_(std::move(analysis)) {}

    Analysis& analysis() const { return *analysis_; }

    // By the kernel's position in the build. Null until it is known.
    const KernelAnalysis* analysis_if_ready(uint32_t kernel) {
        return analysed_.load(std::memory_order_acquire) || take_result() ? &kernels_[kernel] : nullptr;
    }
    const VariantCode* variant_if_ready(uint32_t kernel) const {
        return built_.load(std::memory_order_acquire) ? &variants_[kernel] : nullptr;
    }

    // Starts to build those variants that nobody has asked for yet. Gives the events of those that are not ready.
    static std::vector<CommandRef> request_variants(const std::vector<BuildRef>& builds, Addressing addressing);

private:
    bool take_result();
    static void build_variants(const std::vector<BuildRef>& originals, Addressing addressing);
    void take_variant(BuildRef variant, const std::string& failure);

    const Build& build_;
    const AnalysisRef analysis_;

    std::once_flag analysing_;
    std::atomic<bool> analysed_ = false;
    std::vector<KernelAnalysis> kernels_;

    CommandRef requested_;  // under a lock that all requests share
    std::atomic<bool> built_ = false;
    BuildRef variant_;
    std::vector<VariantCode> variants_;
};

}  // namespace flotilla::api
