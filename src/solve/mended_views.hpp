#pragma once

#include <vector>

#include "conebeam/fdk.hpp"

namespace conebeam {

/// A caller's line integrals, with no value that is not finite. They are used in place if they have
/// none. Otherwise a copy on the host is mended, as a scan's views are.
struct MendedViews {
  /// `scan` reads the `given` array. Throws InputError if nearly all its values are bad.
  MendedViews(const ArrayRef<const float>& given, const Scan& scan, const FdkOptions& options);
  MendedViews(const MendedViews&) = delete;
  MendedViews& operator=(const MendedViews&) = delete;

  std::vector<float> copy;
  ArrayRef<const float> array;
  Index bad_pixels = 0;
};

}  // namespace conebeam
