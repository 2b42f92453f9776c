#include "physics/bowtie.hpp"

#include <algorithm>
#include <cmath>

#include "align/view_stack.hpp"
#include "calibrate/sampling.hpp"
#include "views/flat_field.hpp"

namespace conebeam::physics {
namespace {

/// A flat that falls by less than this fraction may show only the detector's own gain and the
/// anode's heel effect. A bowtie absorbs over half of the beam at its thick ends.
constexpr float least_bowtie = 0.35F;

/// A bowtie's profile is smooth, so this many samples along each side of the detector describe it.
constexpr Index samples_across = 32;

/// Smooths out the gain variations of single pixels and of their amplifiers.
std::vector<float> smoothed(std::vector<float> image, Detector size) {
  const Detector few{std::min(size.columns, samples_across), std::min(size.rows, samples_across)};
  const double across = double(size.columns) / double(few.columns);
  const double down = double(size.rows) / double(few.rows);
  std::vector<float> coarse(few.pixels());
  alignment::resample(image, size, coarse, few, {{across, down}});
  alignment::resample(coarse, few, image, size, {{1 / across, 1 / down}});
  return image;
}

/// Returns flat − dark. A dead pixel takes the value of the pixel before it.
std::vector<float> open_beam_of(const Scan& scan) {
  std::vector<float> beam(scan.geometry.detector().pixels());
  float last = 0;
  for (Index k = 0; k < std::ssize(beam); ++k) {
    const float own = scan.exposure->flat[k] - value_of_pixel(scan.exposure->dark, k);
    beam[k] = last = std::isfinite(own) && own > 0 ? own : last;
  }
  return beam;
}

}  // namespace

CoarseImages bowtie_transmission(const Scan& scan) {
  CoarseImages none{{1, 1}, {1}};
  if (!scan.exposure || scan.exposure->flat.size() == 1) return none;
  const Detector size = scan.geometry.detector();
  CoarseImages shares{size, smoothed(open_beam_of(scan), size)};

  // An unfiltered beam falls as cos³ towards the edges, unless the detector has evened that out.
  const float brightest = calibration::quantile(shares.values, 0.98);
  const View& view = scan.geometry.views().front();
  for (Index row = 0; row < size.rows; ++row) {
    for (Index column = 0; column < size.columns; ++column) {
      const double cosine = dot(unit(view.ray(double(column), double(row))), view.normal());
      float& share = shares.values[row * size.columns + column];
      share =
          std::clamp(float(share / (brightest * std::pow(cosine, 3))), least_transmission, 1.0F);
    }
  }
  return brightest > 0 && std::ranges::min(shares.values) < 1 - least_bowtie ? shares : none;
}

CoarseImages bowtie_thickness(CoarseImages transmission, const Spectrum& spectrum) {
  for (float& value : transmission.values) {
    value = float(spectrum.thickness_for(materials::aluminium, -std::log(value)));
  }
  return transmission;
}

}  // namespace conebeam::physics
