#include "io/scanners/camera_tiles.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/error.hpp"
#include "io/scanners/image_source.hpp"
#include "scan/sources.hpp"

namespace conebeam::scanners {
namespace {

/// The logarithms of the intensities about one seam, in short bands of rows from several views.
/// A difference in gain is then a constant, which a variance ignores.
class SeamSample {
 public:
  /// `column` is the first of the right tile, and `reach` columns are kept on each side of it.
  /// Column 0 joins the last tile to the first.
  SeamSample(const ProjectionSource& stored, Index column, Index reach) : reach_(reach) {
    constexpr Index views = 8;
    constexpr Index bands = 3;
    const SourceLayout layout = stored.layout();
    const auto [columns, rows] = layout.detector;
    band_rows_ = std::min<Index>(rows, 12);
    std::vector<float> band(band_rows_ * columns);
    for (Index k = 0; k < views * bands; ++k) {
      const Index first = (rows - band_rows_) * (k % bands + 1) / (bands + 1);
      read_floats(stored, k / bands * layout.views / views, {first, first + band_rows_}, band);
      for (Index row = 0; row < band_rows_; ++row) {
        for (Index i = column - reach; i < column + reach; ++i) {
          const float value = band[row * columns + (i + columns) % columns];
          logs_.push_back(value > 0 && std::isfinite(value) ? std::log(value) : std::nanf(""));
        }
      }
    }
  }

  struct Match {
    double misfit = 1;  ///< var(L − R) / (var L + var R): 0 if they agree, and 1 if unrelated.
    double gain = 1;    ///< exp(mean(R − L)).
    double level = 0;   ///< exp(mean(L)).
  };

  /// Compares L, the left tile's last `width` columns, with R, the matching columns of the right
  /// tile. R is chosen for an overlap of `overlap` columns, with the right tile's picture `drop`
  /// rows lower.
  [[nodiscard]] Match compare(Index width, Index overlap, Index drop = 0) const {
    double count = 0;
    std::array<double, 3> sums{};
    std::array<double, 3> squares{};
    for (Index row = 0; row < std::ssize(logs_) / (2 * reach_); ++row) {
      if (const Index other = row % band_rows_ + drop; other < 0 || other >= band_rows_) continue;
      const Index last = row * 2 * reach_ + reach_ - 1;
      for (Index i = last; i > last - width; --i) {
        const double left = logs_[i];
        const double right = logs_[i + drop * 2 * reach_ + overlap];
        if (std::isnan(right - left)) continue;
        ++count;
        const std::array terms{left, right, right - left};
        for (std::size_t k = 0; k < terms.size(); ++k) {
          sums[k] += terms[k];
          squares[k] += terms[k] * terms[k];
        }
      }
    }
    if (count == 0) return {};
    const auto variance = [&](int k) { return squares[k] / count - std::pow(sums[k] / count, 2); };
    const double spread = variance(0) + variance(1);
    return {spread > 1e-9 ? std::max(variance(2), 0.0) / spread : 1, std::exp(sums[2] / count),
            std::exp(sums[0] / count)};
  }

 private:
  Index reach_;
  Index band_rows_ = 0;
  std::vector<float> logs_;  ///< The samples, in rows of 2 × reach_ values.
};

Seam measure_seam(const ProjectionSource& stored, Index column, Index tile_columns, Index stated) {
  // A misfit is clearly better if it is below this fraction of another.
  constexpr double clearly = 0.9;
  constexpr double max_misfit = 0.25;
  constexpr double max_gain = 1.25;
  const Index least = std::max<Index>(stated / 2, 1);
  const Index most = std::min(2 * stated - least, tile_columns);
  const SeamSample sample(stored, column, most);
  // Every candidate is judged on the same columns of the left tile, and so on the same noise.
  const auto misfit = [&](Index overlap) { return sample.compare(least, overlap).misfit; };
  Index best = stated;
  double lowest = clearly * misfit(stated);
  for (Index overlap = least; overlap <= most; ++overlap) {
    if (const double value = misfit(overlap); value < lowest) {
      lowest = value;
      best = overlap;
    }
  }

  const auto fail = [&](const std::string& why) {
    throw InputError(fmt::format("the tiles that meet at column {} {}", column, why));
  };
  const SeamSample::Match match = sample.compare(best, best);
  if (match.misfit > max_misfit || (best != stated && (best == least || best == most))) {
    fail(fmt::format("do not show the same thing at any overlap from {} to {} columns", least,
                     most));
  }
  for (const Index drop : {-1, 1}) {
    if (sample.compare(best, best, drop).misfit < clearly * match.misfit) fail("are not level");
  }
  if (std::max(match.gain, 1 / match.gain) > max_gain) {
    fail(fmt::format("differ in brightness by a factor of {:.3g}", match.gain));
  }
  // If the tiles were stored from right to left, air would meet air here, which matches if the beam
  // is uneven along the axis. The image's outer edges would then match too, and show the object.
  constexpr double shadowed = 0.95;
  const SeamSample::Match outer = SeamSample(stored, 0, most).compare(stated, stated);
  if (outer.misfit < max_misfit && outer.level < shadowed * match.level &&
      outer.misfit < 4 * match.misfit + 0.01) {
    fail("seem to be in the wrong order: the image's outer edges match, and are darker");
  }
  return {best, match.gain};
}

class JoinedTiles final : public ProjectionSource {
 public:
  JoinedTiles(std::shared_ptr<const ProjectionSource> stored, std::vector<Seam> seams)
      : stored_(std::move(stored)),
        seams_(std::move(seams)),
        layout_(stored_->layout()),
        stored_columns_(layout_.detector.columns),
        tile_columns_(stored_columns_ / (std::ssize(seams_) + 1)) {
    layout_.working_bytes += layout_.detector.pixels() * sample_bytes(layout_.sample);
    std::vector<double> gains{1};
    for (const Seam& seam : seams_) {
      layout_.detector.columns -= seam.overlap;
      gains.push_back(gains.back() * seam.gain);
    }
    for (const double gain : gains) {
      weights_.insert(weights_.end(), tile_columns_, float(std::ranges::min(gains) / gain));
    }
    for (Index k = 0; k < std::ssize(seams_); ++k) {
      const Index edge = (k + 1) * tile_columns_;
      for (Index i = 0; i < seams_[k].overlap; ++i) {
        const float share = (float(i) + 0.5F) / float(seams_[k].overlap);
        weights_[edge + i] *= share;
        weights_[edge - 1 - i] *= share;
      }
    }
  }

  [[nodiscard]] SourceLayout layout() const override { return layout_; }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    if (layout_.sample == SampleType::uint16)
      return join(view, rows, as_samples<std::uint16_t>(out));
    join(view, rows, as_samples<float>(out));
  }

 private:
  template <class Sample>
  void join(Index view, Range rows, std::span<Sample> out) const {
    std::vector<Sample> tiles(rows.size() * stored_columns_);
    stored_->read(view, rows, std::as_writable_bytes(std::span(tiles)));
    constexpr float rounding = std::integral<Sample> ? 0.5F : 0;
    std::vector<float> line(layout_.detector.columns);
    for (Index row = 0; row < rows.size(); ++row) {
      std::ranges::fill(line, rounding);
      const Sample* pixels = &tiles[row * stored_columns_];
      Index shift = 0;
      for (Index tile = 0; tile <= std::ssize(seams_); ++tile) {
        if (tile > 0) shift += seams_[tile - 1].overlap;
        for (Index i = tile * tile_columns_; i < (tile + 1) * tile_columns_; ++i) {
          line[i - shift] += weights_[i] * float(pixels[i]);
        }
      }
      std::ranges::copy(line, &out[row * std::ssize(line)]);
    }
  }

  std::shared_ptr<const ProjectionSource> stored_;
  std::vector<Seam> seams_;
  SourceLayout layout_;
  Index stored_columns_;
  Index tile_columns_;
  std::vector<float> weights_;  ///< For each stored column: its tile's gain, and its fade.
};

}  // namespace

std::vector<Seam> measure_seams(const ProjectionSource& stored, Index tiles, Index stated_overlap) {
  const Index tile_columns = stored.layout().detector.columns / tiles;
  std::vector<Seam> seams;
  for (Index tile = 1; tile < tiles; ++tile) {
    seams.push_back(measure_seam(stored, tile * tile_columns, tile_columns, stated_overlap));
    if (tile > 1 && seams[tile - 2].overlap + seams[tile - 1].overlap > tile_columns) {
      throw InputError("three tiles overlap in one place");
    }
  }
  return seams;
}

std::shared_ptr<const ProjectionSource> joined_tiles(std::shared_ptr<const ProjectionSource> stored,
                                                     std::vector<Seam> seams) {
  return std::make_shared<JoinedTiles>(std::move(stored), std::move(seams));
}

}  // namespace conebeam::scanners
