#include "launcher/system/files.hpp"

#include <fcntl.h>

#include <array>
#include <csignal>

#include "launcher/system/failure.hpp"

namespace flotilla::launcher {

namespace {

template <class Take>
void for_each_block(int descriptor, const Path& name, Take take) {
    std::array<char, 65536> block{};
    const std::string doing = "read " + name.string();
    while (const long size = check_system(read(descriptor, block.data(), block.size()), doing))
        take(std::string_view(block.data(), static_cast<size_t>(size)));
}

Path private_folder() { return own_program().parent_path().parent_path() / FLOTILLA_PRIVATE_DIR; }

}  // namespace

Descriptor open_file(const Path& path, int flags) {
    const std::string doing = text("{} {}", (flags & O_ACCMODE) == O_RDONLY ? "read" : "write", path.string());
    return Descriptor(check_system(open(path.c_str(), flags | O_CLOEXEC, 0666), doing));
}

Descriptor create_file(const Path& path) { return open_file(path, O_WRONLY | O_CREAT | O_TRUNC); }

std::string read_all(int descriptor, const Path& name) {
    std::string content;
    for_each_block(descriptor, name, [&](std::string_view block) { content += block; });
    return content;
}

std::string read_file(const Path& path) { return read_all(open_file(path, O_RDONLY).get(), path); }

void write_all(int descriptor, std::string_view bytes, const Path& name) {
    const std::string doing = "write " + name.string();
    while (!bytes.empty()) {
        const long written = write(descriptor, bytes.data(), bytes.size());
        if (written < 0 && errno == EPIPE) throw Interrupted{SIGPIPE};
        bytes.remove_prefix(static_cast<size_t>(check_system(written, doing)));
    }
}

void print(std::string_view output) { write_all(STDOUT_FILENO, output, "standard output"); }

void copy_lines(const Path& from, int to, std::string_view tag) {
    bool line_start = true;
    for_each_block(open_file(from, O_RDONLY).get(), from, [&](std::string_view block) {
        if (tag.empty()) return write_all(to, block, "a job's output");
        std::string tagged;
        for (const char character : block) {
            if (line_start) tagged += tag;
            tagged += character;
            line_start = character == '\n';
        }
        write_all(to, tagged, "a job's output");
    });
}

Path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }
Path rank_program() { return private_folder() / "flotilla-rank"; }
Path icd_library() { return private_folder() / "libflotilla_icd.so"; }
Path python_folder() { return private_folder() / "python"; }

std::string machine_name() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

}  // namespace flotilla::launcher
