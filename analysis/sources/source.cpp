#include "analysis/sources/source.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "analysis/sources/macros.hpp"
#include "analysis/sources/options.hpp"
#include "runtime/base/limits.hpp"

namespace flotilla::programs {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

void read_options(std::string_view options, Source& source) {
    for (const Option& option : split_options(options)) {
        if (!option.word.starts_with("-I") || option.word == "-I") {
            source.options += option.typed;
            continue;
        }
        std::error_code failed;
        const fs::path path = fs::canonical(option.word.substr(2), failed);
        if (!failed) source.folders.push_back(path);
    }
}

Macros macros_of(std::string_view options) {
    Macros macros;
    for (const Option& option : split_options(options)) {
        if (!option.word.starts_with("-D")) continue;
        macros.add_option(option.typed.substr(option.typed.find('D') + 1));
        macros.add_option(option.word.substr(2));
    }
    return macros;
}

struct IncludeLine {
    size_t at = 0;          // of the name
    std::string_view name;  // empty if a macro gives it
};

// Conditions and comments are not looked at: a file too many does no harm. __has_include counts too.
std::vector<IncludeLine> include_lines(std::string_view content) {
    constexpr std::string_view word = "include";
    std::vector<IncludeLine> lines;
    for (size_t at = 1; (at = content.find(word, at)) != std::string_view::npos; at += word.size()) {
        const size_t before = content.find_last_not_of(" \t", at - 1);
        const bool is_query = content.substr(0, at).ends_with("__has_");
        if (!is_query && (before == std::string_view::npos || content[before] != '#')) continue;
        const size_t open = content.find_first_not_of(" \t\\\r\n(", at + word.size());
        if (open == std::string_view::npos) break;
        const bool literal = content[open] == '"' || content[open] == '<';
        if (is_query && !literal) continue;
        const size_t close = content.find_first_of(content[open] == '<' ? ">\n" : "\"\n", open + 1);
        lines.push_back({open + 1, literal ? content.substr(open + 1, close - open - 1) : std::string_view()});
    }
    return lines;
}

class IncludeWalk {
public:
    explicit IncludeWalk(Source& source) : source_(source) {}

    void run() {
        count(source_.main.content.size());
        if (include_lines(source_.main.content).empty()) return;
        // Drivers look in the working directory before the -I folders.
        std::error_code failed;
        if (const fs::path here = fs::current_path(failed); !failed)
            source_.folders.insert(source_.folders.begin(), here);

        unfollowed_.push_back({&source_.main});
        for (SourceText& header : source_.headers) {
            count(header.content.size());
            unfollowed_.push_back({&header});
        }
        // A file that a macro names may define another such macro.
        while (!unfollowed_.empty()) {
            while (!unfollowed_.empty())
                for (const Visit& visit : std::exchange(unfollowed_, {})) follow(visit);
            follow_macros();
        }
        spell_out_absolute_names();
        for (SourceText* text : texts_) note_absolute_includes(*text);
        for (auto& [name, file] : files_) source_.files.push_back(std::move(file));
    }

private:
    // A file that is reached through a link includes from the link's folder.
    struct Visit {
        SourceText* file = nullptr;
        fs::path folder;
    };
    struct MacroInclude {
        Visit visit;
        size_t at = 0;
        std::set<std::string> found;  // the names that it may stand for and that exist

        std::string_view operand() const { return rest_of_directive(std::string_view(visit.file->content).substr(at)); }
    };

    void follow(const Visit& visit) {
        const std::string& content = visit.file->content;
        if (texts_.insert(visit.file).second) unscanned_.push_back(visit.file);
        for (const IncludeLine& line : include_lines(content)) {
            if (line.name.empty()) macro_includes_.push_back({visit, line.at - 1});
            else include(line.name, content[line.at - 1], visit.folder);
        }
    }

    void follow_macros() {
        if (macro_includes_.empty()) return;
        if (!macros_) macros_ = macros_of(source_.options);
        for (const SourceText* text : std::exchange(unscanned_, {})) macros_->add_directives(text->content);
        for (MacroInclude& line : macro_includes_)
            for (const std::string& name : macros_->header_names(line.operand()))
                if (include(name.substr(1, name.size() - 2), name.front(), line.visit.folder)) line.found.insert(name);
    }

    // A rank can redirect an absolute name only if it is written out.
    void spell_out_absolute_names() {
        std::map<std::pair<size_t, SourceText*>, MacroInclude, std::greater<>> last_first;
        for (const MacroInclude& line : macro_includes_)
            last_first.try_emplace({line.at, line.visit.file}, line)
                .first->second.found.insert(line.found.begin(), line.found.end());
        for (const auto& [place, line] : last_first) {
            if (line.found.size() != 1 || line.found.begin()->at(1) != '/') continue;
            const std::string_view operand = line.operand().substr(0, line.operand().find("/*"));
            const std::string kept_lines(static_cast<size_t>(std::ranges::count(operand, '\n')), '\n');
            line.visit.file->content.replace(line.at, operand.size(), " " + *line.found.begin() + kept_lines);
        }
    }

    void note_absolute_includes(SourceText& text) {
        for (const IncludeLine& line : include_lines(text.content))
            if (line.name.starts_with('/') && is_readable(line.name))
                text.absolute_includes.push_back(static_cast<uint32_t>(line.at));
    }

    // False if there is no such file.
    bool include(std::string_view name, char bracket, const fs::path& own_folder) {
        if (name.starts_with('/')) return want(name);
        // A name in angle brackets passes the file's own folder over.
        const bool beside = !own_folder.empty() && want(own_folder / name);
        if (beside && bracket == '"') return true;
        return std::ranges::any_of(source_.folders, [&](const fs::path folder) { return want(folder / name); });
    }

    static bool is_readable(const fs::path& path) {
        std::error_code failed;
        return fs::is_regular_file(path, failed) && access(path.c_str(), R_OK) == 0;
    }

    bool want(const fs::path& path) {
        if (!asked_.contains(path) && !is_readable(path)) return false;
        if (!asked_.insert(path).second) return true;
        const fs::path folder = resolve({}, path.parent_path()), real = resolve(folder, path.filename());
        if (!seen_.insert(folder / path.filename()).second) return true;
        if (!files_.contains(real)) files_[real] = read(real);
        unfollowed_.push_back({&files_[real], folder});
        return true;
    }

    // Walks from a real path to another, and notes what the way depends on.
    fs::path resolve(fs::path here, const fs::path& way) {
        for (const fs::path& step : way) {
            if (step == "..") {
                if (std::ranges::count(source_.passed_folders, here.string()) == 0)
                    source_.passed_folders.push_back(here);
                here = here.parent_path();
            } else if (!step.empty() && step != ".") {
                here /= step;
                if (!fs::is_symlink(here)) continue;
                const fs::path target = fs::canonical(here);
                source_.links[std::exchange(here, target)] = target;
            }
        }
        return here;
    }

    SourceText read(const fs::path& path) {
        const size_t size = fs::file_size(path);
        count(size);
        SourceText file{path, std::string(size, '\0')};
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

    Source& source_;
    std::map<fs::path, SourceText> files_;  // by their real paths
    std::set<SourceText*> texts_;           // those, the main text and the header programs
    std::set<fs::path> asked_;
    std::set<fs::path> seen_;  // a real folder and a name in it
    std::vector<Visit> unfollowed_;
    std::vector<const SourceText*> unscanned_;  // for definitions
    std::vector<MacroInclude> macro_includes_;
    std::optional<Macros> macros_;
    uint64_t total_ = 0;
};

}  // namespace

Source gather_source(std::string main, std::string_view options, std::vector<SourceText> headers) {
    Source source;
    source.main.content = std::move(main);
    source.headers = std::move(headers);
    read_options(options, source);
    IncludeWalk(source).run();
    return source;
}

bool may_mention(const Source& source, std::string_view name) {
    const auto mentions = [&](const SourceText& file) {
        if (file.content.find(name) != std::string::npos) return true;
        const std::vector<IncludeLine> lines = include_lines(file.content);
        return std::any_of(lines.begin(), lines.end(), [](const IncludeLine& line) { return line.name.empty(); });
    };
    return !source.il.empty() || source.options.find(name) != std::string::npos || mentions(source.main) ||
           std::any_of(source.headers.begin(), source.headers.end(), mentions) ||
           std::any_of(source.files.begin(), source.files.end(), mentions);
}

void prepend(Source& source, std::string_view prelude) {
    std::string& content = source.main.content;
    const size_t size_before = content.size();
    content.replace(0, content.starts_with(byte_order_mark) ? byte_order_mark.size() : 0,
                    text("{}\n#line 1\n", prelude));
    for (uint32_t& at : source.main.absolute_includes) at += static_cast<uint32_t>(content.size() - size_before);
}

}  // namespace flotilla::programs
