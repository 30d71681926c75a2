#include "analysis/frontend/invocation.hpp"

#include <clang/AST/DeclarationName.h>
#include <clang/Frontend/Utils.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <algorithm>
#include <filesystem>

#include "analysis/frontend/driver_watch.hpp"
#include "analysis/sources/options.hpp"
#include "analysis/versions/clang.hpp"

namespace flotilla::analysis {
namespace {

constexpr const char* main_folder = "/flotilla-source";
constexpr const char* main_name = "source";
constexpr const char* header_folder = "/flotilla-headers";
constexpr const char* prelude_path = "/flotilla-prelude.h";

// A driver may take more than OpenCL C 1.2 without being told to.
std::string default_standard(const DriverAnswers& answers) {
    const auto version = answers.macros.find("__OPENCL_C_VERSION__");
    const std::string said = version != answers.macros.end() ? version->second.value_or("") : "";
    return said == "300" ? "-cl-std=CL3.0" : said == "200" ? "-cl-std=CL2.0" : "-cl-std=CL1.2";
}

// NVIDIA's compiler takes `asm`, and registers that SPIR does not have. The text keeps its length.
bool has_plain_asm(const std::string& source) {
    static const llvm::Regex statement(
        "(^|[^_[:alnum:]])asm[[:space:]]*(volatile|__volatile__)?[[:space:]]*\\([[:space:]]*\"");
    return source.find("asm") != std::string::npos && statement.match(source);
}

std::string with_common_registers(llvm::StringRef source) {
    std::string changed = source.str();
    for (const char* start : {"\"=", "\"+"})
        for (size_t at = source.find(start); at != llvm::StringRef::npos; at = source.find(start, at + 1))
            if (llvm::StringRef rest = source.substr(at + 2);
                !rest.empty() && llvm::StringRef("fdlh").contains(rest.front()) && starts_with(rest.substr(1), "\"") &&
                starts_with(rest.substr(2).ltrim(), "("))
                changed[at + 2] = 'r';
    return changed;
}

std::vector<std::string> arguments_for(const Unit& unit) {
    // With -O0, Clang would drop the bodies of inline functions, and mark the rest as not to be optimised.
    std::vector<std::string> arguments;
    for (const programs::Option& option : programs::split_options(
             "-x cl -O1 -disable-llvm-passes -disable-lifetime-markers -relaxed-aliasing "
             "-disable-llvm-verifier -debug-info-kind=line-tables-only "
             "-cl-kernel-arg-info -fdeclare-opencl-builtins -nostdsysteminc -nobuiltininc -fno-spell-checking "
             "-fno-caret-diagnostics -w -Wno-int-conversion -Wno-implicit-int -ferror-limit 100"))
        arguments.push_back(option.word);
    arguments.insert(arguments.end(), {"-triple", unit.dialect.address_bits == 32 ? "spir" : "spir64", "-include",
                                       prelude_path, "-I", header_folder, default_standard(unit.dialect.answers)});
    for (const std::string& folder : unit.source.folders) arguments.push_back("-I" + folder);
    if (has_plain_asm(unit.source.main.content)) arguments.emplace_back("-fgnu-keywords");
    if (has_float_literals(unit)) arguments.emplace_back("-cl-single-precision-constant");
    for (const programs::Option& given : programs::split_options(unit.source.options)) {
        const std::string& option = given.word;
        const auto begins = [&](const char* start) { return option.starts_with(start); };
        require(!begins("-cl-std=CLC++") && !begins("-cl-std=clc++"), CL_INVALID_BUILD_OPTIONS,
                "C++ for OpenCL is not analysed");
        if (begins("-D") || begins("-U") || begins("-cl-std=")) arguments.push_back(option);
        else
            require(std::ranges::any_of(std::array{"-cl-", "-W", "-w", "-g", "-O", "-nv-"}, begins),
                    CL_INVALID_BUILD_OPTIONS, "the analysis does not know the build option {}", option);
    }
    return arguments;
}

// Clang lets such a one at its preprocessor, whatever the action.
class WatchSetter : public clang::DependencyCollector {
public:
    WatchSetter(const Unit& unit, Assumptions& assumed) : unit_(unit), assumed_(assumed) {}

    void attachToPreprocessor(clang::Preprocessor& preprocessor) override {
        watch_for_driver(preprocessor, unit_, assumed_);
    }

private:
    const Unit& unit_;
    Assumptions& assumed_;
};

// Files are kept by their real paths, so a name has to be followed through the application's symbolic links.
class LinkedFiles : public llvm::vfs::ProxyFileSystem {
public:
    LinkedFiles(llvm::IntrusiveRefCntPtr<FileSystem> files, const std::map<std::string, std::string>& links)
        : ProxyFileSystem(std::move(files)), links_(links) {}

    llvm::ErrorOr<llvm::vfs::Status> status(const llvm::Twine& path) override {
        const auto found = ProxyFileSystem::status(real_path(path));
        return found ? llvm::vfs::Status::copyWithNewName(*found, path) : found;
    }

    llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(const llvm::Twine& path) override {
        return llvm::vfs::File::getWithPath(ProxyFileSystem::openFileForRead(real_path(path)), path);
    }

private:
    std::string real_path(const llvm::Twine& path) const {
        std::filesystem::path here = main_folder;
        for (const std::filesystem::path& step : std::filesystem::path(path.str())) {
            if (step == "..") here = here.parent_path();
            else if (!step.empty() && step != ".") here /= step;
            if (const auto link = links_.find(here); link != links_.end()) here = link->second;
        }
        return here;
    }

    const std::map<std::string, std::string>& links_;
};

class FirstError : public clang::DiagnosticConsumer {
public:
    explicit FirstError(std::set<std::string>& unknown) : unknown_(unknown) {}

    void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
        DiagnosticConsumer::HandleDiagnostic(level, diagnostic);
        if (level < clang::DiagnosticsEngine::Error) return;
        if (diagnostic.getNumArgs() > 0) note_name(diagnostic);
        if (!message_.empty()) return;
        llvm::SmallString<128> said;
        diagnostic.FormatDiagnostic(said);
        if (diagnostic.hasSourceManager() && diagnostic.getLocation().isValid())
            message_ = describe(diagnostic.getSourceManager(), diagnostic.getLocation()) + ": ";
        message_ += said.str();
    }

    const std::string& message() const { return message_; }

private:
    void note_name(const clang::Diagnostic& diagnostic) {
        const clang::IdentifierInfo* name = nullptr;
        if (diagnostic.getArgKind(0) == clang::DiagnosticsEngine::ak_identifierinfo)
            name = diagnostic.getArgIdentifier(0);
        if (diagnostic.getArgKind(0) == clang::DiagnosticsEngine::ak_declarationname)
            name = clang::DeclarationName::getFromOpaqueInteger(diagnostic.getRawArg(0)).getAsIdentifierInfo();
        if (name != nullptr && !starts_with(name->getName(), answer_prefix)) unknown_.insert(name->getName().str());
    }

    std::set<std::string>& unknown_;
    std::string message_;
};

}  // namespace

void run_clang(const Unit& unit, clang::FrontendAction& action, Builtins builtins, Assumptions* assumed) {
    Assumptions unwanted;
    Assumptions& noted = assumed != nullptr ? *assumed : unwanted;
    const programs::Source& source = unit.source;
    require(source.il.empty(), CL_INVALID_PROGRAM, "the program came as IL, and only source is analysed");
    const auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
    files->setCurrentWorkingDirectory(main_folder);
    const auto add = [&](const std::string& path, llvm::StringRef content) {
        // What is only preprocessed may go to the driver.
        const std::string seen = action.usesPreprocessorOnly() ? content.str() : with_common_registers(content);
        files->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(seen, path));
    };
    // Drivers read a source up to its first null.
    add(main_name, source.main.content.c_str());
    add(prelude_path, prelude_for(unit, builtins));
    for (const programs::SourceText& header : source.headers)
        add(text("{}/{}", header_folder, header.name), header.content.c_str());
    for (const programs::SourceText& file : source.files) add(file.name, file.content);
    // A folder is there only if something is in it, and a link to a file may be all that one has.
    for (const std::string& folder : source.folders) add(folder + "/.flotilla", "");
    for (const auto& [link, target] : source.links) add(link + ".flotilla", "");

    const std::vector<std::string> arguments = arguments_for(unit);
    std::vector<const char*> pointers{main_name};
    for (const std::string& argument : arguments) pointers.push_back(argument.c_str());
    FirstError errors(noted.macros);
    clang::CompilerInstance compiler;
    const auto linked = llvm::makeIntrusiveRefCnt<LinkedFiles>(files, source.links);
    report_to(compiler, errors, *linked);
    bool succeeded =
        clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), pointers, compiler.getDiagnostics());
    if (succeeded) {
        report_to(compiler, errors, *linked);
        compiler.setFileManager(new clang::FileManager(compiler.getFileSystemOpts(), linked));
        compiler.addDependencyCollector(std::make_shared<WatchSetter>(unit, noted));
        succeeded = compiler.ExecuteAction(action);
    }
    require(succeeded, CL_BUILD_PROGRAM_FAILURE, "Clang does not take the source: {}", errors.message());
}

bool is_in_program(const clang::SourceManager& sources, clang::SourceLocation location) {
    if (location.isInvalid()) return false;
    const auto file = sources.getFileEntryRefForID(sources.getFileID(sources.getExpansionLoc(location)));
    return file && file->getName() != prelude_path;
}

std::string describe(const clang::SourceManager& sources, clang::SourceLocation location) {
    const clang::PresumedLoc place = sources.getPresumedLoc(sources.getExpansionLoc(location));
    if (place.isInvalid()) return "an unknown line";
    const std::string file = llvm::sys::path::filename(place.getFilename()).str();
    return file == main_name ? text("line {}", place.getLine()) : text("line {} of {}", place.getLine(), file);
}

Unit with_content(const Unit& unit, std::string content) {
    Unit made{.dialect = unit.dialect};
    made.source.main.content = std::move(content);
    made.source.options = unit.source.options;
    // Nothing pastes names any more, and edits must find them in the text.
    std::erase_if(made.dialect.answers.macros, [](const auto& macro) {
        return macro.second == macro.first || macro.second == std::string(renaming_prefix) + macro.first;
    });
    return made;
}

}  // namespace flotilla::analysis
