#pragma once

#include "conebeam/grid.hpp"
#include "rtkfdk/flags.hpp"

namespace conebeam::cli::rtkfdk {

/// The grid that rtkfdk writes.
Grid grid_of(const Flags& flags);

}  // namespace conebeam::cli::rtkfdk
