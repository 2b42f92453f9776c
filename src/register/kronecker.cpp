#include "register/kronecker.hpp"
#include "register/warp_kernels.hpp"

#include <algorithm>

namespace conebeam {
namespace {

std::array<int, 3> order_of_axes(Size3 from, Size3 to) {
  const bool grows = to[0] * to[1] * to[2] > from[0] * from[1] * from[2];
  return grows ? std::array{0, 1, 2} : std::array{2, 1, 0};
}

/// The number of floats in a field after the first of the three products, and after the second.
std::array<Index, 2> floats_between(Size3 size, Size3 to) {
  const std::array<int, 3> order = order_of_axes(size, to);
  std::array<Index, 2> floats{};
  for (int k = 0; k < 2; ++k) {
    size[order[k]] = to[order[k]];
    floats[k] = 3 * size[0] * size[1] * size[2];
  }
  return floats;
}

}  // namespace

BandedMatrix BandedMatrix::transposed() const {
  BandedMatrix result{std::ssize(rows), std::vector<Row>(columns)};
  for (Index i = 0; i < std::ssize(rows); ++i) {
    for (Index k = 0; k < std::ssize(rows[i].weights); ++k) {
      Row& row = result.rows[rows[i].first + k];
      if (row.weights.empty()) row.first = i;
      row.weights.resize(i - row.first + 1);
      row.weights.back() = rows[i].weights[k];
    }
  }
  return result;
}

BandedMatrix spline_basis(Index control_points, Index samples, double first, double step) {
  BandedMatrix basis{control_points};
  for (Index k = 0; k < samples; ++k) {
    const double place = first + double(k) * step;
    const Index cell = std::clamp<Index>(Index(place), 1, control_points - 3);
    float weights[4];
    cubic_weights(float(place - double(cell)), weights);
    basis.rows.push_back({cell - 1, {weights, weights + 4}});
  }
  return basis;
}

BandedMatrix subdivision(Index control_points) {
  BandedMatrix matrix{control_points};
  for (Index k = 0; k < 2 * control_points - 3; ++k) {
    matrix.rows.push_back(
        {k / 2, k % 2 == 0 ? std::vector{0.5F, 0.5F} : std::vector{0.125F, 0.75F, 0.125F}});
  }
  return matrix;
}

KroneckerProduct::KroneckerProduct(Queue& queue, const std::array<BandedMatrix, 3>& matrices)
    : queue_(queue) {
  for (int a = 0; a < 3; ++a) {
    const auto& rows = matrices[a].rows;
    from_[a] = matrices[a].columns;
    to_[a] = std::ssize(rows);
    for (const auto& row : rows) pitches_[a] = std::max(pitches_[a], 2 + int(row.weights.size()));
    std::vector<float> table(rows.size() * pitches_[a]);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      float* entry = &table[i * pitches_[a]];
      entry[0] = float(rows[i].first);
      entry[1] = float(rows[i].weights.size());
      std::ranges::copy(rows[i].weights, entry + 2);
    }
    tables_[a] = queue.allocate(std::ssize(table));
    queue.copy(table.data(), std::ssize(table), tables_[a].get());
  }
  order_ = order_of_axes(from_, to_);
  for (int k = 0; k < 2; ++k) between_[k] = queue.allocate(floats_between(from_, to_)[k]);
}

Index KroneckerProduct::floats(Size3 from, Size3 to) {
  const auto [first, second] = floats_between(from, to);
  return first + second;
}

void KroneckerProduct::apply(const float* in, float* out) const {
  Size3 size = from_;
  for (int k = 0; k < 3; ++k) {
    const int a = order_[k];
    size[a] = to_[a];
    const Size3 box =
        a == 2 ? Size3{size[0] * size[1], size[2], 3} : Size3{size[0], size[1], 3 * size[2]};
    float* result = k < 2 ? between_[k].get() : out;
    queue_.for_each(box, kernels::MultiplyBanded{result, in, tables_[a].get(), pitches_[a],
                                                 int(from_[a]), int(box[0]), int(box[1]), a > 0});
    in = result;
  }
}

}  // namespace conebeam
