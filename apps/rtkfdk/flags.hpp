#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "conebeam/error.hpp"
#include "conebeam/types.hpp"

namespace conebeam::cli::rtkfdk {

/// The flags of RTK's rtkfdk, under their own names. docs/rtk.md says what becomes of each.
struct Flags {
  std::string geometry, output, hardware;
  bool verbose = false;

  std::string path, regexp;
  bool nsort = false;
  Index submatch = 0;
  std::vector<double> newdirection, neworigin, newspacing;
  std::vector<Index> lowercrop, uppercrop, binning;
  bool nolineint = false;
  std::optional<double> i0;
  double idark = 0;
  std::vector<double> wpc;

  bool nodisplaced = false;
  std::optional<double> short_gap;
  double pad = 0, hann = 0;
  bool force = false;

  std::vector<Index> size;
  std::vector<double> spacing, origin, direction;
  std::string like;

  // These change no voxel: they tune RTK's use of memory, or a step that is refused.
  bool lowmem = false;
  Index divisions = 1, subsetsize = 16;
  double multiplier = 1, airthres = 32000;

  // These are refused unless they ask for nothing.
  std::string config, signal, dvf;
  double hann_y = 0, spr = 0;
  std::optional<double> nonneg;
  std::vector<Index> radius;
  Index component = 0;
};

/// What a parser needs to offer one flag.
struct Flag {
  const char* group;
  const char* names;
  std::variant<bool*, Index*, double*, std::optional<double>*, std::string*, std::vector<Index>*,
               std::vector<double>*>
      value;
  const char* help;
  bool required = false;
};

/// Every flag, bound to its field.
std::vector<Flag> list_flags(Flags& flags);

/// Throws InputError, naming a flag that cannot be honoured whatever the scan.
void check(const Flags& flags);

/// Returns a value for each axis. Values that are not given come from `defaults`.
template <class T>
std::array<T, 3> per_axis(const char* flag, const std::vector<T>& given,
                          std::array<T, 3> defaults) {
  if (given.size() > 3) throw InputError(std::string(flag) + " takes at most 3 values");
  for (std::size_t a = 0; a < given.size(); ++a) defaults[a] = given[a];
  return defaults;
}

/// Returns a value for each axis. Missing values repeat the first, so `given` must not be empty.
template <class T>
std::array<T, 3> per_axis(const char* flag, const std::vector<T>& given) {
  return per_axis(flag, given, {given[0], given[0], given[0]});
}

inline Vec3 to_vec3(std::array<double, 3> values) { return {values[0], values[1], values[2]}; }

/// The columns of a matrix that is given row by row.
std::array<Vec3, 3> axes_of(const char* flag, const std::vector<double>& matrix);

void run(const Flags& flags);

}  // namespace conebeam::cli::rtkfdk
