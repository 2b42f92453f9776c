#include "fbp/view_derivative.hpp"

#include <algorithm>
#include <numbers>

namespace conebeam {
namespace {

Index pieces_of(Detector size) { return divide_up(size.columns, kernels::derivative_piece); }

}  // namespace

ViewDerivative::Tables::Tables(const HelicalDetector& detector, const HelicalField& field)
    : size(detector.size),
      stride(field.stride),
      column_pitch(float(detector.column_pitch / detector.distance)),
      row_pitch(float(detector.row_pitch / detector.distance)),
      rise(float(detector.rise)),
      factors(size.columns),
      neighbours(field.helix.turns.size()) {
  for (Index k = 0; k < size.columns; ++k) {
    const auto column = double(k);
    const double t = 2 * (column - size.middle_column()) / double(size.columns);
    factors[k] = {float(detector.u(column) / detector.distance),
                  float(detector.v(column, 0) / detector.distance),
                  float(0.5 + std::asin(t) / std::numbers::pi)};
  }
  const std::vector<double>& turns = field.helix.turns;
  for (Index view = stride; view + stride < std::ssize(turns); ++view) {
    const double near = radians(360 * (turns[view + stride / 2] - turns[view - stride / 2]));
    const double far = radians(360 * (turns[view + stride] - turns[view - stride]));
    // Richardson extrapolation combines two central differences. One alone would miss the motion of
    // small features far from the axis, which would then come out too strong or too faint.
    if (near > 1e-6) neighbours[view] = {float(4 / (3 * near)), float(-1 / (3 * far))};
  }
}

ViewDerivative::ViewDerivative(Queue& queue, const Tables& tables, Index batch_views)
    : queue_(queue),
      tables_(tables),
      factors_(queue, tables.factors),
      neighbours_(queue, tables.neighbours),
      earlier_(queue.allocate(2 * tables.stride * tables.size.pixels())),
      sums_(queue.allocate(batch_views * tables.size.rows * pieces_of(tables.size))),
      result_(queue.allocate(batch_views * tables.size.pixels())) {}

Index ViewDerivative::bytes(const Tables& tables, Index batch_views) {
  const Index floats = (batch_views + 2 * tables.stride) * tables.size.pixels() +
                       batch_views * tables.size.rows * pieces_of(tables.size) +
                       2 * std::ssize(tables.neighbours);
  return floats * Index{sizeof(float)} +
         tables.size.columns * Index{sizeof(kernels::DerivativeColumn)};
}

ViewDerivative::Ready ViewDerivative::apply(const std::byte* samples, Range arrived) {
  const Index stride = tables_.stride;
  const auto [columns, rows] = tables_.size;
  const auto* views = reinterpret_cast<const float*>(samples);
  const Index first = std::max(arrived.begin - stride, first_ + stride);
  const Range wanted{first, std::max(first, arrived.end - stride)};
  if (!wanted.empty()) {
    const kernels::ViewWindow in{.batch = views,
                                 .earlier = earlier_.get(),
                                 .first_in_batch = int(arrived.begin),
                                 .first_wanted = int(wanted.begin),
                                 .stride = int(stride),
                                 .columns = int(columns),
                                 .rows = int(rows),
                                 .factors = factors_.get(),
                                 .neighbours = neighbours_.get(),
                                 .column_pitch = tables_.column_pitch,
                                 .row_pitch = tables_.row_pitch,
                                 .rise = tables_.rise};
    const Size3 box{columns, rows, wanted.size()};
    const Index pieces = pieces_of(tables_.size);
    queue_.for_each(box, kernels::DerivativeTerms{in, result_.get()});
    queue_.for_each({pieces, rows, wanted.size()},
                    kernels::IntegratePieces{result_.get(), int(columns), int(rows), sums_.get()});
    queue_.for_each({rows, wanted.size(), 1}, kernels::AccumulatePieces{sums_.get(), int(pieces)});
    queue_.for_each(box, kernels::AddIntegrals{in, sums_.get(), int(pieces), result_.get()});
  }
  const Index pixels = columns * rows;
  for (Index view = std::max(arrived.begin, arrived.end - 2 * stride); view < arrived.end; ++view) {
    queue_.copy(views + (view - arrived.begin) * pixels, pixels,
                earlier_.get() + view % (2 * stride) * pixels);
  }
  queue_.finish();
  return {wanted, reinterpret_cast<const std::byte*>(result_.get())};
}

}  // namespace conebeam
