#include "views/resampling.hpp"

#include <algorithm>

#include "geometry/linear_algebra.hpp"
#include "views/chain.hpp"

namespace conebeam {
namespace {

using kernels::PixelMap;

PixelMap pixel_map(const View& measured, const View& target) {
  const auto on_target = [&](const LinearForm& form) {
    return PixelMap::Form{float(dot(form.gradient, target.column_step)),
                          float(dot(form.gradient, target.row_step)),
                          float(form(target.first_pixel))};
  };
  if (!measured.curved()) {
    const auto [column, row, depth] = measured.matrix();
    const double scale = 1 / depth(target.first_pixel);
    return {on_target(scale * column), on_target(scale * row), on_target(scale * depth)};
  }
  const auto [radius, offset] = measured.curve;
  const Vec3 away = measured.normal();
  const Vec3 along = unit(measured.row_step);
  const Vec3 across = unit(measured.column_step - dot(measured.column_step, along) * along);
  const auto of_ray = [&](Vec3 way) {
    return on_target(1 / measured.curve.radius * LinearForm{way, -dot(way, measured.source)});
  };
  const double distance = dot(measured.first_pixel - measured.source, away);
  const Vec3 touching = measured.source + distance * away + offset * across;
  const auto unrolled = [&](Vec3 per_mm) {
    return PixelMap::Form{float(measured.curve.radius * dot(per_mm, across)),
                          float(measured.curve.radius * dot(per_mm, along)),
                          float(dot(per_mm, touching - measured.first_pixel))};
  };
  const auto per_mm = dual_basis(measured.column_step, measured.row_step, away);
  return {.across = of_ray(across),
          .along = of_ray(along),
          .away = of_ray(away),
          .curved = true,
          .source_across = float(-offset / radius),
          .source_away = float(1 - distance / radius),
          .column = unrolled(per_mm[0]),
          .row = unrolled(per_mm[1])};
}

/// The largest offsets, upwards and downwards, from a target row to the measured rows that it
/// samples.
Range row_reach(std::span<const PixelMap> maps, Detector target) {
  // The shift is linear in the row, or nearly, and smooth along it.
  constexpr int pieces = 8;
  float least = 0;
  float most = 0;
  for (const PixelMap& map : maps) {
    for (int k = 0; k <= pieces; ++k) {
      const float x = float(k * (target.columns - 1)) / pieces;
      for (const float y : {0.0F, float(target.middle_row()), float(target.rows - 1)}) {
        const float shift = map(x, y).v - y;
        least = std::min(least, shift);
        most = std::max(most, shift);
      }
    }
  }
  const float margin = 4 + 0.05F * (most - least);
  const auto whole = [](float rows) { return Index(std::clamp<float>(rows, -1e6F, 1e6F)); };
  return {whole(least - margin), whole(most + margin)};
}

class Resampling final : public ViewStage {
 public:
  Resampling(const Geometry& measured, const Geometry& target, kernels::BeyondColumns beyond)
      : stored_rows_(measured.detector().rows),
        columns_(target.detector().columns),
        beyond_(beyond),
        maps_(pixel_maps(measured, target)),
        reach_(row_reach(maps_, target.detector())) {}

  [[nodiscard]] Range needs(Range rows) const override {
    const Index first = std::clamp<Index>(rows.begin + reach_.begin, 0, stored_rows_ - 1);
    return {first, std::clamp(rows.end + reach_.end, first + 1, stored_rows_)};
  }

  [[nodiscard]] Scratch scratch(Index /*rows*/, Index /*views*/) const override {
    return {Index(maps_.size() * sizeof(PixelMap))};
  }

  [[nodiscard]] Runner start(Queue& queue, Index /*rows*/, Index /*views*/) const override {
    const auto maps = std::make_shared<QueueArray<PixelMap>>(queue, maps_);
    return [&queue, maps, this](const Stack& in, Range rows, float* out) {
      queue.for_each({columns_, rows.size(), in.count},
                     kernels::ResampleRows{in, maps->get(), beyond_, int(rows.begin), out});
    };
  }

 private:
  Index stored_rows_;
  Index columns_;
  kernels::BeyondColumns beyond_;
  std::vector<PixelMap> maps_;
  Range reach_;
};

}  // namespace

std::vector<PixelMap> pixel_maps(const Geometry& measured, const Geometry& target) {
  std::vector<PixelMap> maps(measured.views().size());
  std::ranges::transform(measured.views(), target.views(), maps.begin(), pixel_map);
  return maps;
}

void append_resampling(StageChain& chain, Geometry target, kernels::BeyondColumns beyond) {
  const auto stage = std::make_shared<Resampling>(chain.geometry, target, beyond);
  chain.append(stage, std::move(target));
}

}  // namespace conebeam
