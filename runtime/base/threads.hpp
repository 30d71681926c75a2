#pragma once
#include <functional>
#include <thread>

namespace flotilla {

// A named thread that takes no asynchronous signal, so that the application's handlers run on its own threads.
std::thread start_thread(const char* name, std::function<void()> loop);

// Lets this thread take its core from a busy one as soon as it is woken. Linux before 6.12 ignores it.
void ask_for_short_slices();

// How many cores this process may run on.
size_t usable_cores();

}  // namespace flotilla
