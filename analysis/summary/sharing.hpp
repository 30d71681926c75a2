// How a kernel's arguments will be shared out among the members, and at what cost, as far as its source tells.
#pragma once
#include <span>

#include "analysis/summary/notation.hpp"

namespace flotilla::analysis {

// An access, with the blocks around it from the outermost in.
struct AccessSite {
    const Access* access;
    std::vector<const CodeBlock*> blocks;
};

class SharingText {
public:
    SharingText(const KernelSummary& kernel, const Notation& notation, std::span<const AccessSite> sites);

    // A line, or nothing for an argument that is not used.
    std::string of(uint32_t argument) const;

private:
    // A bit for each dimension whose id decides where an access is, or whether it is made.
    uint8_t axes_of(const AccessSite& site) const;
    std::string line_of(const AccessSite& site) const;
    std::string of_writes(const AccessSite& site) const;
    std::string of_inspection(const AccessSite& site) const;
    std::string of_cut(uint32_t argument, uint8_t axes) const;

    const KernelSummary& kernel_;
    const Notation& notation_;
    std::span<const AccessSite> sites_;
    std::vector<uint8_t> axes_;  // for each node
    uint8_t used_axes_ = 0;
};

}  // namespace flotilla::analysis
