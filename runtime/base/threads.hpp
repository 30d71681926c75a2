#pragma once
#include <functional>
#include <thread>

namespace flotilla {

// A named thread that takes no asynchronous signal, so that the application's handlers run on its own threads.
std::thread start_thread(const char* name, std::function<void()> loop);

// With short time slices, this thread takes its core from a busy one as soon as it is woken. Linux before 6.12 ignores
// them. Asking for what the thread asked for last, at first ordinary ones, costs nothing.
enum class Slices { ordinary, brief };
void ask_for(Slices slices);

// How many cores this process may run on.
size_t usable_cores();

}  // namespace flotilla
