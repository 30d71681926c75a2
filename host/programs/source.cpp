#include "host/programs/source.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "runtime/base/limits.hpp"

namespace flotilla::api {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// The next option as it was typed, with the spaces before it.
std::string_view take_option(std::string_view& rest) {
    size_t end = std::min(rest.find_first_not_of(" \t\r\n"), rest.size());
    for (bool quoted = false; end < rest.size() && (quoted || std::isspace(static_cast<uint8_t>(rest[end])) == 0);
         ++end)
        quoted ^= rest[end] == '"';
    return std::exchange(rest, rest.substr(end)).substr(0, end);
}

std::string unquoted(std::string_view option) {
    std::string bare(option.substr(std::min(option.find_first_not_of(" \t\r\n"), option.size())));
    std::erase(bare, '"');
    return bare;
}

void read_options(std::string_view rest, programs::Source& source) {
    while (!rest.empty()) {
        const std::string_view typed = take_option(rest);
        const std::string option = unquoted(typed);
        std::string folder;
        if (option.starts_with("-I")) folder = option == "-I" ? unquoted(take_option(rest)) : option.substr(2);
        if (folder.empty()) {
            source.options += typed;
            continue;
        }
        std::error_code failed;
        const fs::path path = fs::canonical(folder, failed);
        if (!failed) source.folders.push_back(path);
    }
}

struct IncludeLine {
    size_t at = 0;          // of the name
    std::string_view name;  // empty if a macro gives it
};

// Conditions and comments are not looked at: a file too many does no harm.
std::vector<IncludeLine> include_lines(std::string_view content) {
    constexpr std::string_view word = "include";
    std::vector<IncludeLine> lines;
    for (size_t at = 1; (at = content.find(word, at)) != std::string_view::npos; at += word.size()) {
        const size_t before = content.find_last_not_of(" \t", at - 1);
        if (before == std::string_view::npos || content[before] != '#') continue;
        const size_t open = content.find_first_not_of(" \t\\\r\n", at + word.size());
        if (open == std::string_view::npos) break;
        const bool literal = content[open] == '"' || content[open] == '<';
        const size_t close = content.find_first_of(content[open] == '<' ? ">\n" : "\"\n", open + 1);
        lines.push_back({open + 1, literal ? content.substr(open + 1, close - open - 1) : std::string_view()});
    }
    return lines;
}

class IncludeWalk {
public:
    explicit IncludeWalk(programs::Source& source) : source_(source) {}

    void run() {
        count(source_.main.content.size());
        if (include_lines(source_.main.content).empty()) return;
        // Drivers look in the working directory before the -I folders.
        std::error_code failed;
        if (const fs::path here = fs::current_path(failed); !failed)
            source_.folders.insert(source_.folders.begin(), here);

        follow(source_.main, {});
        for (programs::SourceText& header : source_.headers) {
            count(header.content.size());
            follow(header, {});
        }
        while (!unread_.empty()) {
            programs::SourceText file = read(unread_.back());
            unread_.pop_back();
            follow(file, fs::path(file.name).parent_path());
            source_.files.push_back(std::move(file));
        }
    }

private:
    void follow(programs::SourceText& file, const fs::path& own_folder) {
        for (const IncludeLine& line : include_lines(file.content)) {
            if (line.name.empty()) continue;
            if (line.name.front() == '/') {
                if (want(line.name)) file.absolute_includes.push_back(static_cast<uint32_t>(line.at));
                continue;
            }
            // A name in angle brackets passes the file's own folder over.
            const bool beside = !own_folder.empty() && want(own_folder / line.name);
            if (beside && file.content[line.at - 1] == '"') continue;
            for (const fs::path folder : source_.folders)
                if (want(folder / line.name)) break;
        }
    }

    // False if there is no such file.
    bool want(const fs::path& path) {
        std::error_code failed;
        if (!fs::is_regular_file(path, failed) || !std::ifstream(path)) return false;
        if (seen_.insert(path.lexically_normal()).second) unread_.push_back(path);
        return true;
    }

    programs::SourceText read(const fs::path& path) {
        const size_t size = fs::file_size(path);
        count(size);
        programs::SourceText file{path, std::string(size, '\0')};
        std::ifstream stream(path, std::ios::binary);
        stream.read(file.content.data(), static_cast<std::streamsize>(size));
        file.content.resize(static_cast<size_t>(stream.gcount()));
        return file;
    }

    void count(size_t size) {
        total_ += size;
        require(total_ <= limits::program_size, CL_OUT_OF_RESOURCES,
                "a source with its headers may take {} MiB at most", limits::program_size / 1_MiB);
    }

    programs::Source& source_;
    std::set<fs::path> seen_;
    std::vector<fs::path> unread_;
    uint64_t total_ = 0;
};

}  // namespace

programs::Source gather_source(std::string main, std::string_view options, std::vector<programs::SourceText> headers) {
    programs::Source source;
    source.main.content = std::move(main);
    source.headers = std::move(headers);
    read_options(options, source);
    IncludeWalk(source).run();
    return source;
}

bool may_mention(const programs::Source& source, std::string_view name) {
    const auto mentions = [&](const programs::SourceText& file) {
        if (file.content.find(name) != std::string::npos) return true;
        const std::vector<IncludeLine> lines = include_lines(file.content);
        return std::any_of(lines.begin(), lines.end(), [](const IncludeLine& line) { return line.name.empty(); });
    };
    return !source.il.empty() || source.options.find(name) != std::string::npos || mentions(source.main) ||
           std::any_of(source.headers.begin(), source.headers.end(), mentions) ||
           std::any_of(source.files.begin(), source.files.end(), mentions);
}

void prepend(programs::Source& source, std::string_view prelude) {
    std::string& content = source.main.content;
    const size_t size_before = content.size();
    content.replace(0, content.starts_with(byte_order_mark) ? byte_order_mark.size() : 0,
                    text("{}\n#line 1\n", prelude));
    for (uint32_t& at : source.main.absolute_includes) at += static_cast<uint32_t>(content.size() - size_before);
}

}  // namespace flotilla::api
