#pragma once

// The meaning of the parameters of ITK's transform classes, shared by the readers of all file
// formats.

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

/// Combines the transforms that a file lists into one. Throws InputError for an unsupported class
/// or a wrong number of parameters.
Transform compose_itk_transforms(std::span<const ItkTransform> list);

/// These convert a grid to and from a B-spline's fixed parameters: size, origin, spacing,
/// direction.
std::vector<double> itk_numbers_of(const Grid& grid);
Grid itk_grid_from(std::span<const double> numbers);

}  // namespace conebeam
