// What a launch needs in order to run in pieces: the kernel's summary, and a call for each piece. Any thread may use
// it. Only the functions that say so must not be called under the session's lock.
#pragma once
#include "analysis/summary/evaluate.hpp"
#include "host/objects/kernel.hpp"

namespace flotilla::api {

// Null until the analysis has ended, one way or the other. From then on it costs one atomic load, and the result lives
// as long as the build.
inline const KernelAnalysis* analysis_if_ready(const KernelCode& code) {
    return code.build->pieces().analysis_if_ready(code.index);
}

// Not under the session's lock.
const KernelAnalysis& await_analysis(const KernelCode& code);

// Whether unshifted pieces need the variant, if the launch is cut along the axes whose bits are set.
bool needs_variant(const KernelAnalysis& analysis, const KernelCall& whole, uint8_t cut_axes);

// Starts to build the variant on each of these builds' devices, once and in the background, after the analysis. Gives
// user events, none if all is ready, which complete without an error whatever happens. Not under the session's lock.
inline std::vector<CommandRef> request_variants(const std::vector<BuildRef>& builds,
                                                Addressing addressing = Addressing::shifted) {
    return PieceSupport::request_variants(builds, addressing);
}

// Null until the variant has been requested, and built or given up. It can run unless it has a `failure`.
inline const VariantCode* variant_if_ready(const KernelCode& code, Addressing addressing = Addressing::shifted) {
    return code.build->pieces(addressing).variant_if_ready(code.index);
}

// The call that runs some work-groups of `whole` with the program as it is. `whole` has a local size, and may be a call
// for another device. The box is not empty, and may reach past the launch.
KernelCall piece_call(const KernelCode& code, KernelCall whole, const analysis::Groups& groups);

// The same with the variant, which must be ready; it throws Error if that failed. Hidden arguments follow the kernel's.
// `shifts` is empty, or has an entry for each of the kernel's arguments: where the memory that the piece is given
// begins, in bytes from the start of the argument. Those need KernelAnalysis::takes_shifts.
KernelCall variant_piece_call(const KernelCode& code, KernelCall whole, const analysis::Groups& groups,
                              std::span<const int64_t> shifts = {}, Addressing addressing = Addressing::shifted);

// The same with the packed variant, which is slower, for a piece that holds only some stretches of its arguments.
// `packings` has an entry for each of the kernel's arguments: its stretches in ascending order, or none if it is given
// as it is. They must be what is touched, widened to whole blocks of analysis::stretch_unit bytes as far as the
// argument goes, and be moved by a multiple of that. The blocks may be counted from the start of the argument's root.
KernelCall packed_piece_call(const KernelCode& code, KernelCall whole, const analysis::Groups& groups,
                             std::span<const partition::Packing> packings, Addressing addressing = Addressing::packed);

// What those two are to be given for a recording variant. See partition::Code::Memory.
KernelCall with_marking(const KernelCode& code, KernelCall whole, Addressing addressing,
                        std::span<const analysis::MarkedWindow> windows);

}  // namespace flotilla::api
