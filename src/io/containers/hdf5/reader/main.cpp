// hdf5-reader answers the requests of protocol.hpp about one file, until its socket is closed.

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <string_view>

#include "io/containers/hdf5/reader/dataset.hpp"
#include "io/containers/hdf5/reader/fields.hpp"
#include "io/containers/hdf5/reader/watchdog.hpp"

namespace conebeam::scanners::hdf5 {
namespace {

/// Calls recv() or send() until all the bytes have passed. It ends the program if they cannot.
template <class Byte, class Call>
void transfer(Call call, Byte* bytes, std::size_t count) {
  while (count > 0) {
    const ssize_t done = call(STDIN_FILENO, bytes, count, MSG_NOSIGNAL);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) _exit(0);
    bytes += done;
    count -= done;
  }
}

std::string receive_string(std::size_t bytes) {
  std::string text(bytes, '\0');
  transfer(recv, text.data(), bytes);
  return text;
}

void reply(std::string_view answer, Reply head = {}) {
  limit_work(1e-9 * double(answer.size()));
  head.bytes = answer.size();
  transfer(send, reinterpret_cast<const char*>(&head), sizeof head);
  transfer(send, answer.data(), answer.size());
}

class Server {
 public:
  void answer(const Request& request, const std::string& object, const std::string& attribute) {
    const auto dataset = [&]() -> Dataset& {
      Dataset& wanted = datasets_.try_emplace(object, file_, object).first->second;
      // A job's memory budget has room for the caches of only one dataset.
      if (latest_ != nullptr && latest_ != &wanted) latest_->reopen();
      return *(latest_ = &wanted);
    };
    switch (request.kind) {
      case RequestKind::open:
        file_ = Handle(H5Fopen(object.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT));
        if (!file_.valid()) throw Refusal("is not HDF5, or is cut off, damaged or being written");
        return reply({});
      case RequestKind::has:
        return reply(has_link(file_, object) ? "1" : "");
      case RequestKind::children:
        return reply(list_children(file_, object));
      case RequestKind::text:
        return reply(read_string(file_, object, attribute));
      case RequestKind::numbers:
        return reply(read_doubles(file_, object, attribute));
      case RequestKind::storage:
        return reply({reinterpret_cast<const char*>(&dataset().storage), sizeof(Storage)});
      case RequestKind::file_path:
        return reply(dataset().file_path);
      case RequestKind::fault:
        return reply(dataset().fault);
      case RequestKind::chunks:
        dataset().read_chunks(request, pixels_);
        return reply({pixels_.data(), pixels_.size()});
      case RequestKind::floats:
      case RequestKind::counts:
        dataset().read_rows(
            request, request.kind == RequestKind::floats ? H5T_NATIVE_FLOAT : H5T_NATIVE_UINT16,
            pixels_);
        return reply({pixels_.data(), pixels_.size()});
    }
  }

 private:
  Handle file_{-1};
  std::map<std::string, Dataset> datasets_;
  Dataset* latest_ = nullptr;
  std::vector<char> pixels_;
};

[[noreturn]] void serve() {
  // What HDF5, its plug-ins or a crash would print is of no use to the user.
  const int nowhere = open("/dev/null", O_WRONLY);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(nowhere, stream);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const int buffer_bytes = 1 << 22;
  setsockopt(STDIN_FILENO, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
  for (Server server;;) {
    Request request;
    transfer(recv, reinterpret_cast<char*>(&request), sizeof request);
    const std::string object = receive_string(request.object_bytes);
    const std::string attribute = receive_string(request.attribute_bytes);
    limit_work();
    try {
      server.answer(request, object, attribute);
    } catch (const Refusal& refusal) {
      reply(refusal.what(), {.refused = 1});
    }
  }
}

}  // namespace
}  // namespace conebeam::scanners::hdf5

int main() { conebeam::scanners::hdf5::serve(); }
