// Dynamic flats: reads the flats and the views for the fit of flat_patterns.hpp, and takes the
// fitted patterns out of each view as it is read.

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "calibrate/flat_patterns.hpp"
#include "calibrate/sampling.hpp"
#include "conebeam/error.hpp"
#include "conebeam/open_beam.hpp"
#include "scan/checks.hpp"
#include "scan/memory.hpp"
#include "scan/sources.hpp"
#include "support/cancel.hpp"
#include "support/pieces.hpp"
#include "views/flat_field.hpp"

namespace conebeam {
namespace flat_patterns {
namespace {

constexpr Index fewest_frames = 5;
constexpr Index most_frames = 64;
constexpr Index most_bins = Index{1} << 15;
constexpr Index views_at_once = 24;

/// Corrects each view to what it would have been if the beam had had the shape of the mean flat.
class ReshapedBeamSource final : public ProjectionSource {
 public:
  /// There is a column of `patterns` for each pattern, and one of `weights` for each view.
  ReshapedBeamSource(const Scan& scan, Eigen::MatrixXf patterns, Eigen::MatrixXf weights)
      : views_(scan.projections),
        dark_(scan.exposure->dark),
        patterns_(std::move(patterns)),
        weights_(std::move(weights)) {
    // A single dark value is expanded to one row, which is then used for every row.
    const Index columns = scan.geometry.detector().columns;
    if (dark_.size() == 1) dark_.resize(columns, scan.exposure->dark.front());
  }

  [[nodiscard]] SourceLayout layout() const override {
    SourceLayout layout = views_->layout();
    if (layout.sample == SampleType::uint16) layout.working_bytes += 2 * layout.detector.pixels();
    layout.sample = SampleType::float32;
    layout.held_bytes +=
        (patterns_.size() + weights_.size() + std::ssize(dark_)) * Index{sizeof(float)};
    return layout;
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const Index columns = views_->layout().detector.columns;
    auto* pixels = reinterpret_cast<float*>(out.data());
    read_floats(*views_, view, rows, std::span(pixels, rows.size() * columns));
    Eigen::ArrayXf excess(columns);
    for (Index at = rows.begin * columns; at < rows.end * columns; at += columns) {
      excess.setZero();
      for (Index k = 0; k < patterns_.cols(); ++k) {
        excess += weights_(k, view) * patterns_.col(k).segment(at, columns).array();
      }
      const Eigen::Map<const Eigen::ArrayXf> dark(&dark_[at % std::ssize(dark_)], columns);
      Eigen::Map<Eigen::ArrayXf> row(pixels + at - rows.begin * columns, columns);
      row = dark + (row - dark) * excess.exp();
    }
  }

 private:
  std::shared_ptr<const ProjectionSource> views_;
  std::vector<float> dark_;
  Eigen::MatrixXf patterns_;
  Eigen::MatrixXf weights_;
};

/// Returns at most `most` of the numbers below `count`, spread evenly.
std::vector<Index> evenly_among(Index count, Index most) {
  std::vector<Index> chosen(std::min(count, most));
  for (Index k = 0; k < std::ssize(chosen); ++k) chosen[k] = k * count / std::ssize(chosen);
  return chosen;
}

/// Fits dynamic flats to one scan. Call find_patterns(), estimate_gain() and apply() in that order.
class DynamicFlatFitter {
 public:
  DynamicFlatFitter(const Scan& scan, std::shared_ptr<const ProjectionSource> flats,
                    CalibrationLimits limits)
      : scan_(scan),
        flats_(std::move(flats)),
        limits_(limits),
        frames_(evenly_among(flats_->layout().views, most_frames)) {
    const auto [columns, rows] = scan.geometry.detector();
    const double excess = double(columns * rows) / most_bins;
    bin_.rows = std::min(Index(std::ceil(std::sqrt(excess))), rows);
    bin_.columns = std::min(Index(std::ceil(excess / double(bin_.rows))), columns);
    require_memory(0);
  }

  /// Finds the flats' principal components, and returns a fit for their weights. Returns nothing if
  /// no component stands above the noise.
  std::optional<WeightFit> find_patterns() {
    const Geometry geometry(scan_.geometry.detector(),
                            std::vector(flats_->layout().views, scan_.geometry.views().front()));
    const Scan flats =
        coarse({geometry, flats_, Exposure{scan_.exposure->flat, scan_.exposure->dark}});
    const Eigen::VectorXf beam = beam_of(flats);
    Eigen::MatrixXf frames = read(flats, frames_);
    // A frame's overall level comes from the source's drift, so it is kept out of the patterns.
    levels_ = frames.transpose() * beam / beam.sum();
    frames.rowwise() -= levels_.transpose();
    mixes_ = principal_mixes(frames, beam);
    if (mixes_.cols() == 0) return {};
    return WeightFit(flats.geometry.detector(), frames * mixes_, beam);
  }

  [[nodiscard]] Index count() const { return mixes_.cols(); }

  /// Lets the fit find the air in a sample of the views, and returns its median gain on that
  /// sample.
  double estimate_gain(WeightFit& fit) const {
    const Eigen::MatrixXf views =
        read(coarse(scan_), evenly_among(scan_.geometry.view_count(), views_at_once));
    fit.find_air(views);
    std::vector<float> gains(views.cols());
    tbb::parallel_for(Index{0}, views.cols(), [&](Index k) { gains[k] = fit(views.col(k)).gain; });
    return calibration::quantile(std::move(gains), 0.5);
  }

  [[nodiscard]] std::shared_ptr<const ProjectionSource> apply(const WeightFit& fit) const {
    require_memory(count() + 2);
    Eigen::MatrixXf weights = weights_of_views(fit);
    return std::make_shared<ReshapedBeamSource>(scan_, full_size_patterns(), std::move(weights));
  }

 private:
  /// Throws InputError unless the memory holds the copies of the exposure, the binned frames, and
  /// this number of full-size `images`.
  void require_memory(Index images) const {
    const Index pixels = scan_.geometry.detector().pixels();
    const Index small = 2 * std::max(std::ssize(frames_), views_at_once) + 4 * most_patterns;
    const Index floats = images * pixels + small * pixels / bin_.pixels();
    const Index bytes = 3 * host_bytes_of(scan_) + floats * Index{sizeof(float)};
    if (limits_.memory > 0 && bytes > limits_.memory) {
      throw InputError(fmt::format("the flats' patterns need --memory {}M or more",
                                   divide_up(bytes, Index{1} << 20)));
    }
  }

  [[nodiscard]] Scan coarse(Scan scan) const {
    return binned(std::move(scan), bin_.columns, bin_.rows);
  }

  [[nodiscard]] Eigen::MatrixXf read(const Scan& scan, std::span<const Index> views) const {
    const std::vector<float> values = calibration::read_line_integrals(scan, views, limits_);
    return Eigen::Map<const Eigen::MatrixXf>(values.data(), scan.geometry.detector().pixels(),
                                             std::ssize(views));
  }

  /// Each pixel's flat as a fraction of the brightest, or 0 where the beam is too dim to be of use.
  static Eigen::VectorXf beam_of(const Scan& scan) {
    std::vector<float> beam(scan.geometry.detector().pixels());
    for (Index pixel = 0; pixel < std::ssize(beam); ++pixel) {
      const float counts =
          value_of_pixel(scan.exposure->flat, pixel) - value_of_pixel(scan.exposure->dark, pixel);
      beam[pixel] = counts > 0 ? counts : 0;
    }
    const float bright = calibration::quantile(beam, 0.99);
    if (!(bright > 0)) throw InputError("the flats are no brighter than the dark");
    for (float& share : beam) share = share > 0.05F * bright ? std::min(share / bright, 1.0F) : 0;
    return Eigen::Map<const Eigen::VectorXf>(beam.data(), std::ssize(beam));
  }

  [[nodiscard]] Eigen::MatrixXf weights_of_views(const WeightFit& fit) const {
    const Scan scan = coarse(scan_);
    const Index total = scan.geometry.view_count();
    const std::vector<Index> all = evenly_among(total, total);
    Eigen::MatrixXf weights(count(), total);
    for_each_piece({0, total}, views_at_once, [&](Range some) {
      const Eigen::MatrixXf views = read(scan, std::span(all).subspan(some.begin, some.size()));
      calibration::run_within(limits_, [&] {
        tbb::parallel_for(Index{0}, some.size(), [&](Index k) {
          weights.col(some.begin + k) = fit(views.col(k)).weights;
        });
      });
    });
    return weights;
  }

  /// Computes the patterns at full size, from the same mixes of the frames as the binned patterns.
  /// A pixel with no beam contributes nothing.
  [[nodiscard]] Eigen::MatrixXf full_size_patterns() const {
    const Detector size = scan_.geometry.detector();
    Eigen::MatrixXf patterns = Eigen::MatrixXf::Zero(size.pixels(), count());
    std::vector<float> frame(size.pixels());
    const auto add_row = [&](Index j, Index row) {
      const Band tables =
          flat_field_tables(&*scan_.exposure, size.columns, {row, row + 1}, {0, size.columns});
      for (Index x = 0, at = row * size.columns; x < size.columns; ++x, ++at) {
        const float value = -std::log((frame[at] - tables.dark[x]) * tables.gain[x]) - levels_[j];
        if (std::abs(value) < 2) patterns.row(at) += value * mixes_.row(j);
      }
    };
    calibration::run_within(limits_, [&] {
      for (Index j = 0; j < std::ssize(frames_); ++j) {
        check_cancelled();
        read_floats(*flats_, frames_[j], {0, size.rows}, frame);
        tbb::parallel_for(Index{0}, size.rows, [&](Index row) { add_row(j, row); });
      }
    });
    return patterns;
  }

  const Scan& scan_;
  std::shared_ptr<const ProjectionSource> flats_;
  CalibrationLimits limits_;
  std::vector<Index> frames_;  ///< The indices of the flat frames that are used.
  Detector bin_;
  Eigen::VectorXf levels_;  ///< The mean line integral of each of those frames.
  Eigen::MatrixXf mixes_;
};

void check_frames(const Scan& scan, const ProjectionSource* flats) {
  const Index frames = flats != nullptr && scan.exposure ? flats->layout().views : 0;
  if (frames < fewest_frames) {
    throw InputError(fmt::format(
        "it takes at least {} flat frames to show how the beam changes, and the scan has {}",
        fewest_frames, frames));
  }
  validate(scan);
  if (flats->layout().detector != scan.geometry.detector()) {
    throw InputError("the flat frames do not have the size of the views");
  }
}

}  // namespace
}  // namespace flat_patterns

DynamicFlats fit_dynamic_flats(const Scan& scan,
                               const std::shared_ptr<const ProjectionSource>& flats,
                               const DynamicFlatSearch& search) {
  using namespace flat_patterns;
  check_frames(scan, flats.get());
  DynamicFlatFitter fitter(scan, flats, search.limits);
  std::optional<WeightFit> fit = fitter.find_patterns();
  double gain = 0;
  if (fit)
    calibration::run_within(search.limits,
                            [&] { gain = std::max(fitter.estimate_gain(*fit), 0.0); });
  DynamicFlats found{scan};
  if (!fit) {
    found.note = "the flats differ only by their noise and strength, so no view gets its own";
  } else if (gain < search.least_gain) {
    found.note = fmt::format(
        "dynamic flats would take only {:.0f}% of the unevenness out of the views, and are not "
        "used",
        100 * gain);
  } else {
    found.scan.projections = fitter.apply(*fit);
    found.components = fitter.count();
    found.note = fmt::format(
        "each view's flat is fitted to {}, with {} of the flats' principal components; that takes "
        "out {:.0f}% of its unevenness",
        fit->has_air() ? "its air" : "make it smoothest", found.components, 100 * gain);
  }
  if (scan.exposure->view_scale.empty()) {
    if (auto drifting = find_drift(found.scan, search.limits)) {
      found.scan.exposure->view_scale = std::move(drifting->view_scale);
    }
  }
  return found;
}

}  // namespace conebeam
