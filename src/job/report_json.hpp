#pragma once

#include <string>

#include "conebeam/registration.hpp"
#include "job/monitor.hpp"

// The reports that have no to_json() in the public API. Scripts rely on the keys of all of them.

namespace conebeam::job {

/// Text in quotes, as JSON writes it.
std::string json_string(const std::string& text);

std::string registration_json(const Registration& result, const Monitor& monitor, double wall_s);

}  // namespace conebeam::job
