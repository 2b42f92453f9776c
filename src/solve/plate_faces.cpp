#include "solve/plate_faces.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/order_statistics.hpp"

namespace conebeam {
namespace {

/// Sums the squares of each slice.
struct SliceEnergies final : VolumeSink {
  explicit SliceEnergies(Index slices) : energies(slices) {}

  void write(Index z, std::span<const float> slice) override {
    energies[z] = std::inner_product(slice.begin(), slice.end(), slice.begin(), 0.0);
  }

  std::vector<double> energies;
};

}  // namespace

std::optional<Diagnostic> doubt_of_thickness(const SolvedVolume& solved) {
  constexpr double piled_up = 1.5;  // In multiples of the median slice's energy.
  const Index depth = solved.wanted[2];
  if (depth < 4) return {};
  SliceEnergies slices(depth);
  solved.write(slices);
  std::vector<double>& energies = slices.energies;
  const auto middle = energies.begin() + depth / 2;
  double face = 0;
  if (std::max_element(energies.begin(), middle) == energies.begin()) face = energies.front();
  if (std::max_element(middle, energies.end()) == energies.end() - 1) {
    face = std::max(face, energies.back());
  }
  if (!(face > piled_up * value_at_rank(energies, (depth - 1) / 2))) return {};
  return Diagnostic{
      "the object seems to be thicker than the grid, since it piles up in the outermost slices",
      "give a --size with more slices, or --confine if the object lies within the grid",
      Severity::doubt};
}

}  // namespace conebeam
