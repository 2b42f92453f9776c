#include "viewer/access.hpp"

#include <algorithm>
#include <optional>

#include "conebeam/error.hpp"
#include "io/text.hpp"

namespace conebeam::viewer {
namespace {

/// Whether a Host header names this computer. The check defeats DNS rebinding: another site can
/// make its name resolve to this computer, but its requests still carry that name. Any port is
/// accepted, because a tunnel may change it.
bool is_loopback(std::string_view host) {
  const std::size_t colon = host.find_last_not_of("0123456789");
  if (colon != host.npos && host[colon] == ':') host = host.substr(0, colon);
  return host == "127.0.0.1" || host == "[::1]" || lower(host) == "localhost";
}

/// Compares in constant time, so that timing does not reveal how much of a guess was right.
bool starts_with_secret(std::string_view text, std::string_view secret) {
  if (text.size() < secret.size()) return false;
  int difference = 0;
  for (std::size_t k = 0; k < secret.size(); ++k) difference |= text[k] ^ secret[k];
  return difference == 0;
}

std::optional<Response> refusal_of(const Request& request, const std::string& start) {
  constexpr std::size_t most_headers = 100;
  const Fields& headers = request.headers;
  const auto any_but = [&](const char* name, const std::string& allowed) {
    const auto [first, last] = headers.equal_range(name);
    return std::any_of(first, last, [&](const auto& field) { return field.second != allowed; });
  };
  if (headers.size() > most_headers) return Response{431, "there are too many headers"};
  if (any_but("content-length", "0") || headers.contains("transfer-encoding")) {
    return Response{413, "the viewer takes no request with a body"};
  }
  if (headers.contains("range")) return Response{416, "the viewer serves no ranges"};
  if (headers.count("host") != 1) return Response{400, "a request must name one host"};
  const std::string& host = headers.find("host")->second;
  if (!is_loopback(host)) return Response{403, "the viewer answers only to localhost"};
  if (any_but("origin", "http://" + host)) {
    return Response{403, "the viewer answers only to its own page"};
  }
  if (!starts_with_secret(request.path, start)) {
    return Response{403, "open the whole address that 'conebeam view' printed"};
  }
  return {};
}

Response attempt(const Handler& handler, const Request& request) try {
  return handler(request);
} catch (const InputError& fault) {
  return {400, fault.what()};
} catch (const Cancelled&) {
  return {409, "a later request has taken this one's place"};
} catch (const std::bad_alloc&) {
  return {500, "out of memory"};
} catch (const std::exception& fault) {
  return {500, fault.what()};
}

}  // namespace

Handler guarded(std::string token, Handler inner) {
  return [start = "/" + std::move(token) + "/", inner = std::move(inner)](Request request) {
    std::optional<Response> response = refusal_of(request, start);
    if (!response) {
      request.path.erase(0, start.size());
      response = attempt(inner, request);
    }
    response->headers = {{"Cache-Control", "no-store"},
                         {"Content-Security-Policy",
                          "default-src 'self'; base-uri 'none'; form-action 'none'; "
                          "frame-ancestors 'none'"},
                         {"Referrer-Policy", "same-origin"},
                         {"X-Content-Type-Options", "nosniff"}};
    return std::move(*response);
  };
}

}  // namespace conebeam::viewer
