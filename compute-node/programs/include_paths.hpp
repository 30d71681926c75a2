// Lets the driver find a source's includes as the application saw them. One build's thread owns it.
#pragma once
#include <filesystem>

#include "runtime/base/descriptor.hpp"
#include "runtime/protocol/programs.hpp"

namespace flotilla {

// Where this rank does not see the application's files, they are mirrored in a temporary folder while this lives.
class IncludePaths {
public:
    explicit IncludePaths(const programs::Source& source);

    // The -I options and their like, each followed by a space.
    const std::string& options() const { return options_; }
    // The text to compile, with its absolute includes turned to the mirror.
    std::string content_of(const programs::SourceText& file) const;
    // A build log, with the paths that the application knows.
    std::string without_mirror(std::string log) const;

private:
    struct Mirror {
        Mirror() = default;
        Mirror(const Mirror&) = delete;
        ~Mirror();
        std::string root;  // empty if there is none
    };

    void make_mirror(const programs::Source& source);
    std::filesystem::path mirrored(const std::string& path) const;
    void search(const std::string& folder);

    Mirror mirror_;
    std::vector<Descriptor> open_folders_;
    std::string options_;
};

}  // namespace flotilla
