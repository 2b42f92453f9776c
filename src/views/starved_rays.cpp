#include "views/starved_rays.hpp"

#include <algorithm>
#include <cmath>

#include "scan/sources.hpp"
#include "support/cancel.hpp"
#include "views/flat_field.hpp"

namespace conebeam {
namespace {

/// Which pixels read no signal above the dark image, in a sample of the views.
struct ZeroSignalPixels {
  static constexpr Index sampled_views = 16;

  std::vector<bool> is_live;   ///< For each pixel: it got a signal in some view.
  std::vector<bool> is_blank;  ///< For each pixel: it got no signal in some view.
  float least_signal = INFINITY;

  explicit ZeroSignalPixels(const Scan& scan) {
    const Detector size = scan.geometry.detector();
    const Index views = scan.geometry.view_count();
    std::vector<float> samples(size.pixels());
    is_live.resize(samples.size());
    is_blank.resize(samples.size());
    for (Index view = 0; view < views; view += std::max<Index>(views / sampled_views, 1)) {
      check_cancelled();
      read_floats(*scan.projections, view, {0, size.rows}, samples);
      for (Index k = 0; k < size.pixels(); ++k) {
        const float signal = samples[k] - value_of_pixel(scan.exposure->dark, k);
        (signal > 0 ? is_live : is_blank)[k] = true;
        if (signal > 0) least_signal = std::min(least_signal, signal);
      }
    }
  }

  [[nodiscard]] bool shows_starvation() const {
    for (std::size_t k = 0; k < is_live.size(); ++k) {
      if (is_live[k] && is_blank[k]) return true;
    }
    return false;
  }
};

}  // namespace

Scan with_starved_rays_darkest(Scan scan) {
  if (!scan.exposure) return scan;
  const ZeroSignalPixels blanks(scan);
  if (!blanks.shows_starvation()) return scan;

  // No more than this share of the open beam is added, so that rays through tissue hardly change.
  constexpr float most_added = 5e-5F;
  std::vector<float> darks(blanks.is_live.size());
  for (Index k = 0; k < std::ssize(darks); ++k) {
    const float dark = value_of_pixel(scan.exposure->dark, k);
    const float beam = value_of_pixel(scan.exposure->flat, k) - dark;
    const bool is_dead = !blanks.is_live[k] || !(beam > 0);
    darks[k] = is_dead ? dark : dark - std::min(blanks.least_signal / 2, most_added * beam);
  }
  scan.exposure->dark = std::move(darks);
  return scan;
}

}  // namespace conebeam
