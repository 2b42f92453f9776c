#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace conebeam {

/// Options under the names that the command gives them, as in {{"paganin", 320}, {"energy", 20}}.
/// A switch is 1 or 0.
using OptionsByName = std::map<std::string, double, std::less<>>;

struct ScatterEstimate;
struct MetalEstimate;

/// Estimates from trial reconstructions of one scan. Only choose_corrections() makes them.
struct Estimates {
  std::shared_ptr<const ScatterEstimate> scatter;
  std::shared_ptr<const MetalEstimate> metal;
};

/// The corrections that are applied to the views before the ramp filter. docs/corrections.md gives
/// their order. Dead and non-finite pixels are always repaired.
struct Corrections {
  /// Repairs pixels that are stuck, and pixels that stand out from their row in a single view.
  bool outliers = false;

  /// The fraction of the signal behind the object that is scatter, from 0 to below 1. The scatter
  /// is subtracted as a constant across each view.
  double scatter = 0;

  /// Removes stripes from the sinograms, which would otherwise become rings about the axis.
  bool rings = false;

  /// The coefficients c₀, c₁, ... of a polynomial: a line integral p becomes c₀ + c₁p + c₂p² + ...
  /// There may be up to 8, and an empty list turns the correction off.
  std::vector<double> beam_hardening{};

  /// Extrapolates each row that ends inside the object, with a cylinder that is fitted to that end.
  /// By default, FDK does so if a sample of the rows shows truncation.
  std::optional<bool> truncation{};

  /// An alternative to `truncation` that follows RTK. Each weighted row is extended at both ends
  /// with its own mirror image, tapered to zero. This is the length of each extension as a fraction
  /// of the row, from 0 to 1.
  double mirror_pad = 0;

  /// The corrections of docs/corrections.md that have no field above, such as phase retrieval.
  OptionsByName by_name{};

  /// The strength of `rings`. At 1, it removes as much as the data call for.
  double ring_strength = 1;

  /// Replaces bright and dark specks in single views, clusters included, that the noise cannot
  /// explain.
  bool spots = false;

  /// Subtracts the scatter that photon transport predicts, and corrects the beam hardening of the
  /// spectrum. This correction and `metal` need `estimates`, so take the options from
  /// choose_corrections(), or use run().
  bool auto_scatter = false;

  /// Replaces the trace of metal in the views, and puts the metal back into the volume.
  bool metal = false;

  Estimates estimates{};
};

}  // namespace conebeam
