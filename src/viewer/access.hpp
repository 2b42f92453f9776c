#pragma once

#include <string>

#include "viewer/http.hpp"

namespace conebeam::viewer {

/// Wraps a handler so that it receives only plain requests that come from the viewer's own page and
/// whose paths start with /TOKEN/. The wrapper removes that prefix, and turns exceptions into
/// responses.
Handler guarded(std::string token, Handler inner);

}  // namespace conebeam::viewer
