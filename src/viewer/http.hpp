#pragma once

// The little that the viewer needs of a web server.

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace conebeam::viewer {

using Fields = std::multimap<std::string, std::string, std::less<>>;

/// No request to the viewer has a body.
struct Request {
  std::string method;
  std::string path;
  Fields query;
  Fields headers;  ///< Their names are in lower case.
};

struct Response {
  int status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  Fields headers{};
};

/// A handler is called on several threads at once, and must not throw.
using Handler = std::function<Response(const Request&)>;

/// Listens on 127.0.0.1 until it is destroyed, which waits for the handlers that are at work.
class HttpServer {
 public:
  virtual ~HttpServer() = default;
  [[nodiscard]] virtual int port() const = 0;
};

/// The entry `conebeam_serve` of the module "http". It leaves `server` null if the port is taken.
using Serve = void(int port, const Handler& handler, std::unique_ptr<HttpServer>& server);

}  // namespace conebeam::viewer
