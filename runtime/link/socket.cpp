#include "runtime/link/socket.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstddef>

#include "runtime/base/error.hpp"

namespace flotilla {

namespace {

struct SocketAddress {
    sockaddr_un address{AF_UNIX, {}};
    socklen_t size = 0;

    explicit SocketAddress(const std::string& name) {
        require(!name.empty() && name.size() < sizeof address.sun_path, CL_INVALID_VALUE,
                "the socket's name must have 1 to {} bytes: {}", sizeof address.sun_path - 1, name);
        name.copy(address.sun_path, name.size());
        if (name[0] == '@') address.sun_path[0] = '\0';
        size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
    }
    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }
};

Descriptor new_socket() {
    return Descriptor(check_system(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "create a socket"));
}

ucred peer_of(const Descriptor& socket) {
    ucred peer{0, static_cast<uid_t>(-1), 0};
    socklen_t size = sizeof peer;
    getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

}  // namespace

Descriptor connect_socket(const std::string& name) {
    const SocketAddress address(name);
    Descriptor socket = new_socket();
    if (connect(socket.get(), address.get(), address.size) != 0) return {};
    // Root is let through because sshd may hold a forwarded socket.
    const uid_t owner = peer_of(socket).uid;
    return owner == geteuid() || owner == 0 ? std::move(socket) : Descriptor();
}

Listener::Listener(std::string name) : name_(std::move(name)), socket_(new_socket()) {
    const SocketAddress address(name_);
    struct stat file {};
    if (name_[0] != '@' && lstat(name_.c_str(), &file) == 0) {
        require(S_ISSOCK(file.st_mode), CL_INVALID_VALUE, "{} exists and is not a socket", name_);
        require(!connect_socket(name_), CL_INVALID_VALUE, "another pool is listening on {}", name_);
        unlink(name_.c_str());
    }
    check_system(bind(socket_.get(), address.get(), address.size), "listen on " + name_);
    if (name_[0] != '@') chmod(name_.c_str(), S_IRUSR | S_IWUSR);
    check_system(listen(socket_.get(), SOMAXCONN), "listen on " + name_);
}

Listener::~Listener() {
    if (name_[0] != '@') unlink(name_.c_str());
}

Listener::Caller Listener::accept() const {
    Descriptor socket(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) return {};
    const ucred peer = peer_of(socket);
    return {std::move(socket), peer.pid, peer.uid == geteuid()};
}

}  // namespace flotilla
