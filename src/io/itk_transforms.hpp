#pragma once

// What the parameters of ITK's kinds of transform mean, whichever file they came from.

#include <span>
#include <string>
#include <vector>

#include "conebeam/registration.hpp"

namespace conebeam {

/// One transform as ITK stores it.
struct ItkTransform {
  std::string kind;  ///< Such as "Euler3DTransform_double_3_3".
  std::vector<double> parameters;
  std::vector<double> fixed;
};

/// The one transform that a file's list amounts to. Throws InputError for a kind that is not read,
/// or the wrong number of parameters.
Transform compose_itk_transforms(std::span<const ItkTransform> list);

/// A grid as a B-spline's fixed parameters: size, origin, spacing and direction. And the reverse.
std::vector<double> itk_numbers_of(const Grid& grid);
Grid itk_grid_from(std::span<const double> numbers);

}  // namespace conebeam
