#include "fbp/transpose.hpp"

#include <complex>
#include <kissfft/kissfft.hh>

#include "conebeam/error.hpp"
#include "device/space.hpp"
#include "fbp/fill_kernels.hpp"
#include "fbp/transpose_kernels.hpp"
#include "geometry/laminography.hpp"
#include "views/detector_rows.hpp"
#include "views/resampling.hpp"

namespace conebeam {
namespace {

/// The filter's impulse response: the weight of column x in filtered column k, for each k − x. The
/// job's convolution is circular.
std::vector<float> taps_of(const FdkJob& job) {
  const Index length = std::ssize(job.response);
  const std::vector<std::complex<double>> response(job.response.begin(), job.response.end());
  std::vector<std::complex<double>> kernel(length);
  kissfft<double>(length, true).transform(response.data(), kernel.data());
  std::vector<float> taps;
  for (Index offset = 1 - job.detector.columns; offset < job.filtered_columns; ++offset) {
    taps.push_back(float(kernel[std::abs(offset - job.left_margin) % length].real()));
  }
  return taps;
}

std::vector<float> runs_of(const OutsideFill& fill) {
  std::vector<float> ends;
  ends.reserve(2 * fill.grid.size[1] * fill.grid.size[2]);
  for (Index z = 0; z < fill.grid.size[2]; ++z) {
    for (const Range run : fill.field.runs(fill.grid, z)) {
      ends.insert(ends.end(), {float(run.begin), float(run.end)});
    }
  }
  return ends;
}

ViewSums::Cost cost_of(const TransposedProblem& problem) {
  const FdkJob& job = problem.forward.job;
  const Index filtered = job.filtered_columns * job.detector.rows;
  const Index floats =
      filtered + 2 * job.table_length + (problem.maps.empty() ? 0 : job.detector.pixels());
  constexpr Index tables =
      sizeof(ProjectionMatrix) + sizeof(RayWeights) + sizeof(kernels::PixelMap);
  return {floats * Index{sizeof(float)} + tables,
          10 * (double(job.slice_voxels()) * double(job.size[2]) +
                double(filtered) * double(std::ranges::max(job.size)))};
}

}  // namespace

TransposedProblem::TransposedProblem(const Scan& scan, const Grid& grid, const FdkOptions& options)
    : forward(pose_problem(scan, grid, options)),
      given(scan.geometry.detector()),
      taps(taps_of(forward.job)) {
  if (forward.helix) {
    throw InputError("FDK as an operator cannot take a helix: use the projector, or a plain FDK");
  }
  const Geometry rolled = forward.orbit.sideways ? turned(scan).geometry : scan.geometry;
  upright = rolled.detector();
  // Without corrections, levelling is the only stage that the chain can hold.
  if (forward.chain.segments.size() > 1) maps = pixel_maps(rolled, forward.chain.geometry);
  if (forward.orbit.roll <= max_filtered_roll || expects_plate(forward.orbit)) {
    beyond = kernels::BeyondColumns::repeated;
  }
  if (forward.fill) runs = runs_of(*forward.fill);
}

Index TransposedProblem::host_bytes() const {
  constexpr Index per_view =
      3 * sizeof(View) + sizeof(ProjectionMatrix) + sizeof(RayWeights) + sizeof(kernels::PixelMap);
  return per_view * std::ssize(forward.job.matrices) +
         (std::ssize(taps) + std::ssize(runs) + forward.job.table_length) * Index{sizeof(float)};
}

TransposeTask::TransposeTask(const TransposedProblem& problem, const ArrayRef<const float>& volume,
                             const ArrayRef<float>& views)
    : ViewSums(volume, problem.forward.job.size, views, std::ssize(problem.forward.job.matrices),
               cost_of(problem)),
      problem_(problem) {
  resident.host = problem.host_bytes();
}

Index TransposeTask::tile_bytes(Index slices) const {
  const Size3 size = problem_.forward.job.size;
  const Index masked = problem_.runs.empty() ? 0 : (size[0] + 2) * size[1] * slices;
  return (masked + std::ssize(problem_.taps)) * Index{sizeof(float)};
}

ViewSums::AddPiece TransposeTask::start_tile(Queue& queue, const Piece& tile) const {
  const auto taps = std::make_shared<QueueArray<float>>(queue, problem_.taps);
  std::shared_ptr<float[]> masked;
  if (!problem_.runs.empty()) {
    const auto [width, height, slices] = problem_.forward.job.size;
    const Space slab(queue, {width, height, tile.slices.size()});
    const QueueArray<float> runs(
        queue, std::span(problem_.runs)
                   .subspan(2 * height * tile.slices.begin, 2 * height * tile.slices.size()));
    masked = queue.allocate(slab.size());
    slab.assign(masked.get(), tile.voxels);
    slab.each(kernels::FillOutside{masked.get(), runs.get(), int(height)});
  }
  return [this, &queue, taps, masked](Piece piece) {
    if (masked) piece.voxels = masked.get();
    add(queue, piece, taps->get());
  };
}

void TransposeTask::add(Queue& queue, const Piece& piece, const float* taps) const {
  const FdkJob& job = problem_.forward.job;
  const auto [columns, rows] = job.detector;
  const Index count = piece.views.size();
  const auto upload = [&]<class T>(const std::vector<T>& all) {
    return QueueArray<T>(queue, std::span(all).subspan(piece.views.begin, count));
  };
  const auto matrices = upload(job.matrices);
  const auto weights = upload(job.weights);
  const QueueArray<float> tables(queue, count * job.table_length);
  {
    std::vector<float> on_host(count * job.table_length);
    for (Index k = 0; k < count; ++k) {
      problem_.forward.fill_table(
          piece.views.begin + k,
          std::span(on_host).subspan(k * job.table_length, job.table_length));
    }
    tables.write(on_host);
  }

  const Memory filtered = queue.allocate(job.filtered_columns * rows * count);
  const VolumeSlab slab{piece.voxels, int(job.size[0]), int(job.size[1]), int(piece.slices.size()),
                        int(piece.slices.begin)};
  queue.for_each({job.filtered_columns, rows, count},
                 kernels::GatherVoxels{slab, matrices.get(), filtered.get()});

  const auto filter_into = [&](kernels::ViewLayout out) {
    queue.for_each({columns, rows, count},
                   kernels::FilterAndWeight{filtered.get(), int(job.filtered_columns), int(rows),
                                            taps + columns - 1, weights.get(), tables.get(),
                                            int(job.table_length), out});
  };
  // Pixel (x, y) of a turned view is pixel (columns − 1 − y, x) of the given one.
  const Detector given = problem_.given;
  const kernels::ViewLayout out =
      problem_.forward.orbit.sideways
          ? kernels::ViewLayout{piece.sums + given.columns - 1, given.columns, -1, given.pixels()}
          : kernels::ViewLayout{piece.sums, 1, given.columns, given.pixels()};
  if (problem_.maps.empty()) return filter_into(out);

  const auto maps = upload(problem_.maps);
  const Memory level = Space(queue, {columns, rows, count}).make();
  filter_into({level.get(), 1, columns, columns * rows});
  const Detector upright = problem_.upright;
  queue.for_each({upright.columns, upright.rows, count},
                 kernels::GatherResampled{level.get(), job.detector, upright, maps.get(),
                                          problem_.beyond, out});
}

}  // namespace conebeam
