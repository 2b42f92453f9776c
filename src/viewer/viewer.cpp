#include "conebeam/viewer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "conebeam/error.hpp"
#include "support/module.hpp"
#include "viewer/access.hpp"
#include "viewer/session.hpp"

namespace conebeam {
namespace viewer {
namespace {

/// Starts `xdg-open`, away from the terminal, so that a browser outlives Ctrl-C.
bool show_on_desktop(std::string file) {
  posix_spawn_file_actions_t streams{};
  ::posix_spawn_file_actions_init(&streams);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    ::posix_spawn_file_actions_addopen(&streams, stream, "/dev/null", O_RDWR, 0);
  }
  // The browser must not inherit the socket, or it would keep the port.
#if __GLIBC_PREREQ(2, 34)
  ::posix_spawn_file_actions_addclosefrom_np(&streams, STDERR_FILENO + 1);
#else
  std::error_code unlisted;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unlisted)) {
    const int open_file = std::stoi(entry.path().filename());
    if (open_file > STDERR_FILENO) ::posix_spawn_file_actions_addclose(&streams, open_file);
  }
#endif
  posix_spawnattr_t attributes{};
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::string program = "xdg-open";
  const std::array<char*, 3> words{program.data(), file.data(), nullptr};
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, words[0], &streams, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&streams);
  if (error == 0) std::thread([child] { ::waitpid(child, nullptr, 0); }).detach();
  return error == 0;
}

}  // namespace
}  // namespace viewer

struct Viewer::State {
  explicit State(const ViewJob& job) : session(job) {}

  ~State() {
    session.closing = true;
    session.task.cancel();
  }

  viewer::Session session;
  std::optional<images::Temporary> private_folder;
  std::unique_ptr<viewer::HttpServer> server;
};

Viewer::Viewer(const ViewJob& job) {
  if (job.port < 0 || job.port > 65535) {
    throw InputError(fmt::format("--port must be from 0 to 65535, not {}", job.port));
  }
  state_ = std::make_unique<State>(job);
  auto* const serve = module_entry<viewer::Serve>("http", "conebeam_serve");
  if (serve == nullptr) throw Error("this build has no viewer, because cpp-httplib was not found");
  const std::string token = images::Ticket::random_id();
  serve(job.port, viewer::guarded(token, std::bind_front(viewer::route, std::ref(state_->session))),
        state_->server);
  if (!state_->server) {
    throw InputError(fmt::format("--port {} is in use, or is not open to this user", job.port));
  }
  address_ = fmt::format("http://127.0.0.1:{}/{}/", state_->server->port(), token);
}

Viewer::~Viewer() = default;

void Viewer::close() { state_.reset(); }

bool Viewer::open_browser() {
  if (!state_) return false;
  // Other users can read a program's arguments, and the address holds the token. So the browser is
  // given a private file that leads there.
  const auto& folder =
      state_->private_folder.emplace(std::filesystem::temp_directory_path() / "conebeam-view")
          .path();
  if (::mkdir(folder.c_str(), 0700) != 0) return false;
  const std::filesystem::path file = folder / "open.html";
  std::ofstream(file) << fmt::format(
      R"(<!doctype html><meta http-equiv="refresh" content="0;url={0}"><a href="{0}">conebeam</a>)",
      address_);
  return viewer::show_on_desktop(file.string());
}

}  // namespace conebeam
