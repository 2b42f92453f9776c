#include "io/containers/hdf5/reader_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>

#include "support/cancel.hpp"
#include "support/module.hpp"

namespace conebeam::scanners::hdf5 {

using images::Path;
using images::refuse;

/// A running hdf5-reader process, and the socket to it.
class ChildProcess {
 public:
  /// Thrown when the process has ended unexpectedly.
  struct Ended {
    int status;  ///< The status from waitpid(), or 0 if the host program has already collected it.
  };

  explicit ChildProcess(const Path& program) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail(program, errno);
    // If the socket took the number of a closed standard stream, it would receive our own messages.
    socket_ = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int error = socket_ < 0 ? errno : spawn(program, ends[1]);
    for (const int end : ends) close(end);
    if (error == 0) return;
    close(socket_);
    fail(program, error);
  }
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  ~ChildProcess() {
    close(socket_);
    if (has_ended(WNOHANG)) return;
    kill(process_, SIGKILL);
    has_ended(0);
  }

  /// A failure is ignored here, because receive() reports a child that has ended.
  void send(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (count < 0 && errno != EINTR) return;
      if (count > 0) bytes.remove_prefix(count);
    }
  }

  void receive(std::span<std::byte> out) {
    while (!out.empty()) {
      check_cancelled();
      pollfd wanted{.fd = socket_, .events = POLLIN};
      if (poll(&wanted, 1, 100) <= 0) {
        // A dead child's end of the socket stays open if another thread forked while the child
        // started.
        if (has_ended(WNOHANG)) throw Ended{status_};
        continue;
      }
      const ssize_t count = recv(socket_, out.data(), out.size(), 0);
      if (count > 0) {
        out = out.subspan(count);
      } else if (count == 0 || errno != EINTR) {
        shutdown(socket_, SHUT_RDWR);
        has_ended(0);
        throw Ended{status_};
      }
    }
  }

 private:
  [[noreturn]] static void fail(const Path& program, int error) {
    throw Error(fmt::format("{} cannot be started: {}", program.string(),
                            std::generic_category().message(error)));
  }

  /// Returns 0, or the number of an error.
  int spawn(const Path& program, int its_end) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, its_end, STDIN_FILENO);
    // In its own process group, the child does not get the Ctrl-C that is meant for this process.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    std::string name = program.string();
    const std::array<char*, 2> arguments{name.data(), nullptr};
    const int error =
        posix_spawn(&process_, name.c_str(), &actions, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
  }

  bool has_ended(int options) {
    while (process_ != 0) {
      const pid_t found = waitpid(process_, &status_, options);
      if (found == 0) return false;
      if (found > 0 || errno != EINTR) process_ = 0;
    }
    return true;
  }

  int socket_ = -1;
  pid_t process_ = 0;
  int status_ = 0;
};

namespace {

/// Sends a request and receives its answer. Returns the reason if the request is refused.
std::optional<std::string> send_request(ChildProcess& child, Request request,
                                        const std::string& object, const std::string& attribute,
                                        const ReaderProcess::AnswerBuffer& answer_buffer) {
  request.object_bytes = object.size();
  request.attribute_bytes = attribute.size();
  child.send(std::string(reinterpret_cast<const char*>(&request), sizeof request) + object +
             attribute);
  Reply reply;
  child.receive(std::as_writable_bytes(std::span(&reply, 1)));
  if (reply.refused == 0) {
    if (reply.bytes > 0) child.receive(answer_buffer(reply));
    return {};
  }
  std::string reason(std::min<std::uint64_t>(reply.bytes, 1 << 20), '\0');
  child.receive(std::as_writable_bytes(std::span(reason)));
  return reason;
}

/// Throws Error if the reader ended for a cause that lies outside the file.
void throw_if_external_failure(const Path& path, int status) {
  constexpr int unloadable = 127;
  if (WIFEXITED(status) && WEXITSTATUS(status) == unloadable) {
    throw Error("hdf5-reader cannot be started: a library that it needs is missing");
  }
  if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM)) {
    throw Error(path.string() + ": its reader, hdf5-reader, was killed; is memory short?");
  }
}

}  // namespace

struct ReaderProcess::Session {
  pid_t owner = getpid();
  std::mutex mutex;
  std::optional<ChildProcess> child;
  std::string damage;  ///< Why the file crashed a reader. Such a file is not tried again.
};

ReaderProcess::ReaderProcess(Path path)
    : path_(std::move(path)),
      absolute_(std::filesystem::absolute(path_)),
      stamp_(absolute_),
      session_(new Session) {}

ReaderProcess::~ReaderProcess() {
  if (session_.load()->owner == getpid()) delete session_.load();
}

/// A forked child must not touch its parent's session, whose mutex may be locked for ever.
ReaderProcess::Session& ReaderProcess::own_session() const {
  Session* current = session_;
  if (current->owner == getpid()) return *current;
  auto fresh = std::make_unique<Session>();
  return session_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

void ReaderProcess::ask(const Request& request, const std::string& object,
                        const std::string& attribute, const AnswerBuffer& answer_buffer) const {
  Session& session = own_session();
  const std::scoped_lock lock(session.mutex);
  if (!session.damage.empty()) refuse(path_, "{}", session.damage);
  std::optional<std::string> refusal;
  try {
    if (!session.child) {
      const Path program = library_folder() / "conebeam" / "hdf5-reader";
      if (!exists(program)) refuse(path_, "this build cannot read HDF5");
      stamp_.check(absolute_);
      refusal = send_request(session.child.emplace(program), {RequestKind::open}, absolute_, {},
                             answer_buffer);
      if (refusal) session.damage = *refusal;
    }
    if (!refusal) refusal = send_request(*session.child, request, object, attribute, answer_buffer);
  } catch (const ChildProcess::Ended& ended) {
    session.child.reset();
    throw_if_external_failure(path_, ended.status);
    refusal = session.damage =
        fmt::format("is damaged: HDF5 cannot get through {}; restore it from a copy", object);
  } catch (...) {
    session.child.reset();  // An answer is still on its way, so the next request starts afresh.
    throw;
  }
  if (refusal) refuse(path_, "{}", *refusal);
}

std::string ReaderProcess::ask(RequestKind kind, const std::string& object,
                               const std::string& attribute) const {
  std::string answer;
  ask({kind}, object, attribute, [&](const Reply& reply) {
    if (reply.bytes > 1 << 26) refuse(path_, "{} is damaged", object);
    answer.resize(reply.bytes);
    return std::as_writable_bytes(std::span(answer));
  });
  return answer;
}

}  // namespace conebeam::scanners::hdf5
