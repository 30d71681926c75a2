// Unix sockets, named by a path or by an abstract name after an '@'. All are non-blocking and closed on exec.
#pragma once
#include <sys/types.h>

#include <string>

#include "runtime/base/descriptor.hpp"

namespace flotilla {

// Gives no descriptor if nobody listens, or if the listener is another user's.
Descriptor connect_socket(const std::string& name);

class Listener {
public:
    // Takes over a socket file that nobody listens on. Throws Error with a line for the user.
    explicit Listener(std::string name);
    Listener(const Listener&) = delete;
    ~Listener();

    int descriptor() const { return socket_.get(); }

    struct Caller {
        Descriptor socket;
        pid_t pid = 0;
        bool same_user = false;
    };
    // Its socket is empty if nobody is calling.
    Caller accept() const;

private:
    std::string name_;
    Descriptor socket_;
};

}  // namespace flotilla
