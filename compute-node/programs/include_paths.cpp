#include "compute-node/programs/include_paths.hpp"

#include <fcntl.h>

#include <algorithm>
#include <fstream>

namespace flotilla {
namespace {

bool is_here_too(const programs::SourceText& file) {
    std::error_code failed;
    if (std::filesystem::file_size(file.name, failed) != file.content.size()) return false;
    std::string content(file.content.size(), '\0');
    std::ifstream stream(file.name, std::ios::binary);
    return stream.read(content.data(), static_cast<std::streamsize>(content.size())) && content == file.content;
}

bool is_all_here(const programs::Source& source) {
    std::error_code failed;
    const auto leads_alike = [&](const auto& link) {
        return std::filesystem::canonical(link.first, failed) == link.second;
    };
    const auto is_folder = [&](const std::string& path) { return std::filesystem::is_directory(path, failed); };
    return std::ranges::all_of(source.files, is_here_too) && std::ranges::all_of(source.links, leads_alike) &&
           std::ranges::all_of(source.passed_folders, is_folder);
}

}  // namespace

IncludePaths::Mirror::~Mirror() {
    std::error_code ignored;
    if (!root.empty()) std::filesystem::remove_all(root, ignored);
}

IncludePaths::IncludePaths(const programs::Source& source) {
    if (!is_all_here(source)) make_mirror(source);
    // After a mirror, the real folders still serve includes whose names the application could not work out.
    for (const std::string& folder : source.folders) search(folder);

    // A driver's cache may look at the main text and the options only, and so miss a change in a header.
    size_t digest = 0;
    for (const programs::SourceText& file : source.files) digest = digest * 31 + std::hash<std::string>()(file.content);
    for (const auto& [link, target] : source.links) digest = digest * 31 + std::hash<std::string>()(link + target);
    if (!source.files.empty()) options_ += text("-D FLOTILLA_HEADERS={} ", digest);
}

void IncludePaths::make_mirror(const programs::Source& source) {
    std::string root = std::filesystem::absolute(std::filesystem::temp_directory_path() / "flotilla-headers-XXXXXX");
    check_system(mkdtemp(root.data()) == nullptr ? -1 : 0, "make a folder for a program's headers");
    mirror_.root = root;
    for (const programs::SourceText& file : source.files) {
        const std::filesystem::path path = mirrored(file.name);
        std::filesystem::create_directories(path.parent_path());
        std::ofstream stream(path, std::ios::binary);
        stream << content_of(file) << std::flush;
        require(stream.good(), CL_OUT_OF_RESOURCES, "cannot write {}", path.string());
    }
    for (const std::string& folder : source.folders) {
        std::filesystem::create_directories(mirrored(folder));
        search(mirrored(folder));
    }
    for (const std::string& folder : source.passed_folders) std::filesystem::create_directories(mirrored(folder));
    for (const auto& [link, target] : source.links) {
        std::filesystem::create_directories(mirrored(link).parent_path());
        std::filesystem::create_symlink(mirrored(target), mirrored(link));
    }
}

std::filesystem::path IncludePaths::mirrored(const std::string& path) const {
    // Normalising from the root drops every "..", so no path leads out of the mirror.
    return mirror_.root / ("/" / std::filesystem::path(path)).lexically_normal().relative_path();
}

void IncludePaths::search(const std::string& folder) {
    Descriptor opened(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!opened) return;
    if (folder.find_first_of(" \t\r\n\"'\\") == std::string::npos) {
        options_ += text("-I {} ", folder);
        return;
    }
    // Drivers disagree on quoting, so such a folder goes by a name that needs none.
    options_ += text("-I /proc/{}/fd/{} ", getpid(), opened.get());
    open_folders_.push_back(std::move(opened));
}

std::string IncludePaths::content_of(const programs::SourceText& file) const {
    std::string content;
    size_t copied = 0;
    for (const size_t at : file.absolute_includes) {
        require(copied <= at && at <= file.content.size(), CL_INVALID_VALUE, "an include lies outside its file");
        content.append(file.content, copied, at - copied).append(mirror_.root);
        copied = at;
    }
    return content.append(file.content, copied);
}

std::string IncludePaths::without_mirror(std::string log) const {
    if (mirror_.root.empty()) return log;
    for (size_t at = 0; (at = log.find(mirror_.root, at)) != std::string::npos;) log.erase(at, mirror_.root.size());
    return log;
}

}  // namespace flotilla
