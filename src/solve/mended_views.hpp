#pragma once

#include <vector>

#include "conebeam/fdk.hpp"

namespace conebeam {

/// A caller's line integrals, with every value finite. The caller's array is used in place if it is
/// finite already. Otherwise a copy on the host is mended, as a scan's views are.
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
