// The web server, by cpp-httplib.

#include <httplib.h>
#include <sys/socket.h>

#include <atomic>
#include <thread>

#include "io/text.hpp"
#include "viewer/http.hpp"

namespace conebeam::viewer {
namespace {

class HttplibServer final : public HttpServer {
 public:
  HttplibServer(int port, const Handler& handler) {
    // By default the library lets other programs listen on the same port.
    server_.set_socket_options([this](int socket) {
      constexpr int yes = 1;
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
      socket_ = socket;
    });
    server_.set_tcp_nodelay(true);
    server_.set_read_timeout(1);
    // A body is never read, so nothing that follows one on its connection can be trusted.
    server_.set_keep_alive_max_count(1);
    server_.new_task_queue = [] { return new httplib::ThreadPool(threads); };
    server_.set_pre_routing_handler([handler](const httplib::Request& in, httplib::Response& out) {
      Request request{in.method, in.path, {in.params.begin(), in.params.end()}};
      for (const auto& [name, value] : in.headers) request.headers.emplace(lower(name), value);
      Response response = handler(request);
      out.status = response.status;
      out.body = std::move(response.body);
      out.set_header("Content-Type", response.type);
      for (const auto& [name, value] : response.headers) out.set_header(name, value);
      return httplib::Server::HandlerResponse::Handled;
    });

    const std::string loopback = "127.0.0.1";
    port_ = port == 0                              ? server_.bind_to_any_port(loopback)
            : server_.bind_to_port(loopback, port) ? port
                                                   : -1;
    if (port_ < 0) return;
    // The library's backlog is too short for the burst of requests when a page loads.
    ::listen(socket_, SOMAXCONN);
    thread_ = std::jthread([this] {
      server_.listen_after_bind();
      ended_ = true;
    });
    // Wait for the server to start, because stop() has no effect before then.
    while (!server_.is_running() && !ended_) std::this_thread::yield();
  }

  ~HttplibServer() override { server_.stop(); }

  [[nodiscard]] int port() const override { return port_; }

 private:
  static constexpr int threads = 16;  ///< A browser opens up to six connections.

  httplib::Server server_;
  int socket_ = -1;
  int port_ = -1;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace

extern "C" void conebeam_serve(int port, const Handler& handler,
                               std::unique_ptr<HttpServer>& server) {
  server = std::make_unique<HttplibServer>(port, handler);
  if (server->port() < 0) server.reset();
}

}  // namespace conebeam::viewer
