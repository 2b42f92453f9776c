#pragma once

#include <memory>
#include <optional>
#include <string>

#include "conebeam/fdk.hpp"

namespace conebeam {

struct MetalSearch {
  std::optional<double> water;      ///< In 1/mm. Default: the object's main material.
  std::optional<double> threshold;  ///< In HU. Default: above any bone or tooth, and the noise.
};

struct FoundMetal {
  std::shared_ptr<const MetalEstimate> estimate;  ///< Null if there is no metal.
  /// The reason why metal cannot be found in this scan. The numbers below are then meaningless.
  std::optional<std::string> obstacle;
  std::string cure = "leave it out";  ///< What the user can do about the obstacle.
  double water = 0;                   ///< In 1/mm, or 0 if there is no object.
  double threshold = 0;               ///< In HU.
  double voxel = 0;                   ///< The trial volume's voxel width, in mm.
  Index pieces = 0;
  double volume = 0;  ///< In mm³.
  double share_of_object = 0;
  double share_of_rays = 0;  ///< The fraction of the rays through the object that are replaced.
};

/// Finds the metal in trial volumes of a scan, which have the options' corrections, and makes the
/// prior for the rest of the object. Throws InputError if FDK cannot reconstruct the scan.
FoundMetal find_metal(const Scan& scan, const MetalSearch& search, const FdkOptions& options);

}  // namespace conebeam
