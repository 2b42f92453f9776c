#include "job/finishing.hpp"

namespace conebeam::job {

Finishing::Finishing(VolumeSink& next, const ScanOptions& options, const Geometry& geometry,
                     const Grid& grid, Range slices)
    : first_(&next) {
  if (options.hu) first_ = &hounsfield_.emplace(*first_, *options.hu);
  if (options.mask.value_or(false)) first_ = &mask_.emplace(*first_, geometry, grid);
  if (const auto how = options.smoothing())
    first_ = &smoothing_.emplace(*first_, grid, *how, slices);
}

void Finishing::prepare(FdkOptions& method, const ScanOptions& options, const Grid& grid,
                        Range slices) {
  method.slices = slices;
  method.sink_slices = int(options.hu.has_value()) + int(options.mask.value_or(false));
  const auto how = options.smoothing();
  if (!how) return;
  method.slices = SmoothingSink::needs(grid, *how, slices);
  method.sink_bytes = SmoothingSink::bytes(grid, *how);
}

}  // namespace conebeam::job
