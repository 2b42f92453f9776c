#pragma once

#include "views/stack.hpp"

namespace conebeam::kernels {

/// The noise is measured in runs of this many columns.
inline constexpr int noise_run = 48;

CONEBEAM_HOST_DEVICE inline int noise_runs(int columns) {
  return columns < 2 * noise_run ? 1 : columns / noise_run;
}

/// A band of one view. Pixels outside it read as NaN, which comparisons and fmax() ignore.
struct ViewBand {
  const float* pixels;
  int columns, rows;

  CONEBEAM_HOST_DEVICE float operator()(int x, int y) const {
    return x >= 0 && x < columns && y >= 0 && y < rows ? pixels[Index{y} * columns + x] : NAN;
  }
};

/// The standard deviation of the noise in some columns of a row, from second differences over `lag`
/// columns. The largest differences come from edges and specks, and are left out. A lag of 1 would
/// underestimate the noise, since the scintillator correlates adjacent pixels.
template <class Row>
CONEBEAM_HOST_DEVICE float noise_of(const Row& row, int first, int end, int lag) {
  float mean = INFINITY;
  for (int pass = 0; pass < 3; ++pass) {
    float sum = 0;
    int count = 0;
    for (int x = first; x < end; ++x) {
      const float size = fabs(2 * row(x) - row(x - lag) - row(x + lag));
      sum += size <= 3.5F * mean ? size : 0;
      count += int(size <= 3.5F * mean);
    }
    mean = sum / float(count > 0 ? count : 1);
  }
  // The mean absolute second difference of Gaussian noise is √(12 / π) σ ≈ 1.95 σ.
  return mean / 1.95F;
}

struct MeasureRunNoise {
  Stack in;
  float* sigmas;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const ViewBand p{static_cast<const float*>(in.samples.first) + in.at(0, 0, e.z), in.columns,
                     int(in.rows.size())};
    const int end = e.x + 1 == noise_runs(in.columns) ? in.columns : (e.x + 1) * noise_run;
    sigmas[e.at] = noise_of([&](int x) { return p(x, e.y); }, e.x * noise_run, end, 2);
  }
};

/// Replaces specks. A pixel belongs to a speck if it stands out from every pixel on the outline of
/// a square around it, and if the two previous views show nothing like it nearby. Edges and lines
/// fail the first test, since they cross every such square. Small parts of the object fail the
/// second.
struct RemoveSpots {
  static constexpr int widest = 5;           ///< The radius of the largest square.
  static constexpr int margin = widest + 1;  ///< The rows that the kernel reads on either side.

  Stack in;
  const float* sigmas;
  const float* history;  ///< The last views of earlier calls. View k of a run is at k % 2.
  int known;             ///< The number of views of this run that came in earlier calls.
  int travel;  ///< The columns by which the object may move per view, or 0 if that is too many.
  float threshold;  ///< By how many σ a speck must stand out.
  int skipped;      ///< The number of margin rows above the first output row.
  bool as_transmission;
  float* out;

  /// A pixel that may be a speck. `sign` is 1 if its line integral lies above its surroundings (a
  /// dark speck), and −1 if it lies below them (a bright speck).
  struct SpeckCandidate {
    int x, y, z;
    float sign;
    float sigma;
  };

  [[nodiscard]] CONEBEAM_HOST_DEVICE ViewBand view(int z) const {
    const float* const pixels = z >= 0
                                    ? static_cast<const float*>(in.samples.first) + in.at(0, 0, z)
                                    : history + in.at(0, 0, (known + z) % 2);
    return {pixels, in.columns, int(in.rows.size())};
  }

  /// Calls `visit` with the offset of one pixel of each opposite pair on a square.
  template <class Visit>
  CONEBEAM_HOST_DEVICE static void for_each_pair(int radius, const Visit& visit) {
    for (int k = -radius; k < radius; ++k) {
      visit(k, -radius);
      visit(radius, k);
    }
  }

  /// How far a pixel stands out from the four pixels at distance d, or NaN if there are none.
  CONEBEAM_HOST_DEVICE static float height_over_four(const ViewBand& p, int x, int y, float sign,
                                                     int d) {
    return sign * p(x, y) - fmax(fmax(sign * p(x - d, y), sign * p(x + d, y)),
                                 fmax(sign * p(x, y - d), sign * p(x, y + d)));
  }

  CONEBEAM_HOST_DEVICE static float height_over_square(const ViewBand& p, const SpeckCandidate& s,
                                                       int radius) {
    float highest = NAN;
    for_each_pair(radius, [&](int dx, int dy) {
      highest = fmax(highest, fmax(s.sign * p(s.x + dx, s.y + dy), s.sign * p(s.x - dx, s.y - dy)));
    });
    return s.sign * p(s.x, s.y) - highest;
  }

  /// The least difference between opposite pixels of the square. It is NaN if there are none.
  CONEBEAM_HOST_DEVICE static float least_opposite_difference(const ViewBand& p,
                                                              const SpeckCandidate& s, int radius) {
    float least = NAN;
    for_each_pair(radius, [&](int dx, int dy) {
      least = fmin(least, fabs(p(s.x + dx, s.y + dy) - p(s.x - dx, s.y - dy)));
    });
    return least;
  }

  /// Interpolates between opposite pixels of the square. Pairs that agree get the most weight, so
  /// an edge that passes through is continued along its own direction.
  CONEBEAM_HOST_DEVICE static float background(const ViewBand& p, const SpeckCandidate& s,
                                               int radius) {
    const float scale = fmax(least_opposite_difference(p, s, radius), 2 * s.sigma) + 1e-12F;
    float sum = 0;
    float weights = 0;
    for_each_pair(radius, [&](int dx, int dy) {
      const float a = p(s.x + dx, s.y + dy);
      const float b = p(s.x - dx, s.y - dy);
      if (!is_good(fmax(a, b))) return;
      const bool paired = is_good(a - b);
      const float unlike = paired ? (a - b) / scale : 10;
      const float weight = 1 / ((1 + unlike * unlike) * (1 + unlike * unlike));
      sum += weight * (paired ? (a + b) / 2 : fmax(a, b));
      weights += weight;
    });
    return sum / weights;
  }

  /// Whether the earlier views show a peak that may have moved here.
  [[nodiscard]] CONEBEAM_HOST_DEVICE bool was_seen(const SpeckCandidate& s, int radius,
                                                   float height) const {
    const auto shows = [&](int ago, int x, int y, float share) {
      return height_over_four(view(s.z - ago), x, y, s.sign, radius) > share * height;
    };
    for (int y = s.y - 1; y <= s.y + 1; ++y) {
      for (int dx = -travel; dx <= travel; ++dx) {
        if (!shows(1, s.x + dx, y, 0.35F)) continue;
        if (known + s.z == 1) return true;
        for (int k = 0; k < 9; ++k) {
          if (shows(2, s.x + 2 * dx + k % 3 - 1, s.y + k / 3 - 1, 0.2F)) return true;
        }
      }
    }
    return false;
  }

  /// Whether one pixel stands out while its neighbours do not at all. No object's shadow is so
  /// sharp, so this needs no other view.
  CONEBEAM_HOST_DEVICE static bool is_lone_pixel(const ViewBand& p, const SpeckCandidate& s,
                                                 float height) {
    const float level = s.sign * p(s.x, s.y) - height;
    const float outer = s.sign * background(p, s, 2);
    return p.rows > 2 && level - outer < 0.1F * height;
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE bool is_speck(const ViewBand& p, const SpeckCandidate& s,
                                                   int radius, float height) const {
    // The top of a broad shadow stands out too, but there the values keep falling beyond the
    // square.
    const auto falls_on = [&](int way) {
      return s.sign * (p(s.x + way * radius, s.y) - p(s.x + 2 * way * radius, s.y));
    };
    if (fmin(falls_on(-1), falls_on(1)) > 0.5F * height) return false;
    // Beside a speck on a slope, a good pixel can look like a dip with one very high side.
    if (least_opposite_difference(p, s, radius) > height) return false;
    const bool lone = radius == 1 && is_lone_pixel(p, s, height);
    if (travel > 0 && known + s.z > 0) {
      // A hot pixel also shows in the previous view, but at exactly the same position.
      const bool stays = height_over_four(view(s.z - 1), s.x, s.y, s.sign, 1) > 0.8F * height;
      return (lone && stays && s.sign < 0) || !was_seen(s, radius, height);
    }
    // Without an earlier view, a dark speck may be a real grain. A bright speck may be a real pore,
    // unless it lowers the line integral more than a pore could in an object 40 pixels thick.
    return s.sign < 0 && (lone || height > 0.05F * float(radius) * (p(s.x, s.y) + height));
  }

  /// The least height that counts as a speck in noise of this σ. In a band of few rows, the square
  /// lacks its top and bottom and noise stands out more easily, so the threshold is raised.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float least_height(float sigma, float value) const {
    return (in.rows.size() > 4 ? 1 : 1.4F) * threshold * sigma + 1e-3F * fabs(value) + 1e-6F;
  }

  /// The local noise, from the two previous views, which do not have the speck. The object mostly
  /// cancels in their difference, which therefore also reveals noise as coarse as the square.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float earlier_noise(const SpeckCandidate& s,
                                                         int radius) const {
    const ViewBand a = view(s.z - 1);
    const ViewBand b = view(s.z - 2);
    const auto nearby = [&](const auto& row, int reach, int lag) {
      return noise_of(row, s.x - reach, s.x + reach + 1, lag);
    };
    const float fine = fmin(nearby([&](int x) { return a(x, s.y); }, 8, 2),
                            nearby([&](int x) { return b(x, s.y); }, 8, 2));
    const auto change = [&](int x) { return a(x, s.y) - b(x, s.y); };
    return fmax(fine, nearby(change, 16, radius + 1) / 1.41F);
  }

  /// Decides on a pixel that stands out by `height` from the square of this radius. Returns the
  /// background if the pixel is a speck, and its own value otherwise.
  [[nodiscard]] CONEBEAM_HOST_DEVICE float despeckled(const ViewBand& p, SpeckCandidate s,
                                                      int radius, float height) const {
    // The scintillator may have blurred the speck, so the square grows while the values keep
    // falling.
    for (; radius < widest; ++radius) {
      const float further = height_over_square(p, s, radius + 1);
      if (!(further > 1.05F * height + s.sigma)) break;
      height = further;
    }
    const float value = p(s.x, s.y);
    if (known + s.z >= 2) s.sigma = fmax(s.sigma, earlier_noise(s, radius));
    const bool speck = height > least_height(s.sigma, value) && is_speck(p, s, radius, height);
    return speck ? background(p, s, radius) : value;
  }

  [[nodiscard]] CONEBEAM_HOST_DEVICE float cleaned(int x, int y, int z) const {
    const ViewBand p = view(z);
    const float value = p(x, y);
    const int runs = noise_runs(in.columns);
    const int run = x / noise_run < runs ? x / noise_run : runs - 1;
    const float sigma = sigmas[(Index{z} * p.rows + y) * runs + run];
    const float least = least_height(sigma, value);
    for (int radius = 1; radius <= widest; ++radius) {
      // The two pixels at this radius in the same row rule out most pixels cheaply.
      const float left = value - p(x - radius, y);
      const float right = value - p(x + radius, y);
      if (!(fmin(left, right) > least || fmax(left, right) < -least)) continue;
      const SpeckCandidate suspect{x, y, z, fmin(left, right) > 0 ? 1.0F : -1.0F, sigma};
      const float height = height_over_square(p, suspect, radius);
      if (height > least) return despeckled(p, suspect, radius, height);
    }
    return value;
  }

  CONEBEAM_HOST_DEVICE void operator()(Element e) const {
    const float value = cleaned(e.x, skipped + e.y, e.z);
    out[e.at] = as_transmission ? exp(-value) : value;
  }
};

struct KeepView {
  const float* pixels;
  float* history;

  CONEBEAM_HOST_DEVICE void operator()(Element e) const { history[e.at] = pixels[e.at]; }
};

using spots_list = KernelList<MeasureRunNoise, RemoveSpots, KeepView>;

}  // namespace conebeam::kernels
