#include "align/reprojection.hpp"

#include "align/priors.hpp"
#include "align/search.hpp"

namespace conebeam::alignment {
Reprojection::Reprojection(const Geometry& geometry, bool truncated, const ShiftSearch& search)
    : surroundings_(geometry, truncated),
      padded_(geometry.view_count() * surroundings_.padded.pixels()),
      volume_(surroundings_.grid.voxels()),
      result_(geometry.view_count() * surroundings_.measured.pixels()),
      fdk_({surroundings_.padded_geometry(geometry), array_source(padded_, surroundings_.padded)},
           surroundings_.grid, fdk_options_of(search)),
      projector_(geometry, surroundings_.grid, projector_options_of(search)) {}

void Reprojection::set_view(Index view, std::span<const float> pixels) {
  surroundings_.pad(pixels, &padded_[view * surroundings_.padded.pixels()]);
}

const float* Reprojection::given_row(Index view, Index row) const {
  return &padded_[(view * surroundings_.padded.rows + surroundings_.top + row) *
                      surroundings_.padded.columns +
                  surroundings_.left];
}

void Reprojection::run(bool flattened) {
  fdk_.run(volume_);
  if (flattened) flatten(volume_, surroundings_.grid.size[0]);
  keep_positive_discs(volume_, surroundings_.grid.size[0]);
  projector_.forward(volume_, result_);
}

const float* Reprojection::result_row(Index view, Index row) const {
  return &result_[(view * surroundings_.measured.rows + row) * surroundings_.measured.columns];
}

}  // namespace conebeam::alignment
