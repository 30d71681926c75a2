// Drivers write a kernel's printf output to this process's standard output, which is captured here so that it can go to
// the application. The progress loop owns it.
#pragma once
#include <deque>
#include <memory>
#include <string>

namespace flotilla {

class PrintedText {
public:
    PrintedText();

    // What has been written since the last call.
    std::string take();

    // The output does not say whose it is, so only one client at a time runs kernels that may print.
    bool try_begin(const void* client);
    void end() { --printing_; }
    void stop_waiting(const void* client) { std::erase(waiting_, client); }

private:
    struct Capture;

    std::shared_ptr<Capture> capture_;
    const void* owner_ = nullptr;
    size_t printing_ = 0;
    std::deque<const void*> waiting_;
};

}  // namespace flotilla
