// Files, with errors that name them, and where Flotilla's own parts lie.
#pragma once
#include <filesystem>
#include <string>

#include "runtime/base/descriptor.hpp"

namespace flotilla::launcher {

using Path = std::filesystem::path;

Descriptor open_file(const Path& path, int flags);
Descriptor create_file(const Path& path);  // empty, for writing
std::string read_all(int descriptor, const Path& name);
std::string read_file(const Path& path);
void write_all(int descriptor, std::string_view bytes, const Path& name);
void print(std::string_view output);

// Copies a file of any size to a descriptor, with `tag` before each line.
void copy_lines(const Path& from, int to, std::string_view tag);

// These are found from the running program, so the tree works wherever it is moved.
Path own_program();
Path rank_program();
Path icd_library();
Path python_folder();

std::string machine_name();

}  // namespace flotilla::launcher
