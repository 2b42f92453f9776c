#pragma once

#include <memory>

#include "conebeam/scan.hpp"

namespace conebeam {

/// Wraps a source in a cache of the rows that have been read, for work that reads them again. The
/// cache is emptied whenever it would exceed `bytes`. The source's layout does not count it.
std::shared_ptr<const ProjectionSource> with_row_cache(
    std::shared_ptr<const ProjectionSource> source, Index bytes);

}  // namespace conebeam
