// Phase retrieval from one distance, for an object of one material (Paganin, Mayo, Gureyev, Miller
// and Wilkins, J. Microscopy 206, 33, 2002). With T a view's transmission, its line integrals are
//
//     p = −ln F⁻¹[ F[T] / (1 + π λ D (δ/β) |f|²) ]
//
// where λ is the wavelength, D the distance from the object to the detector, and f the spatial
// frequency in cycles per length. By the Fresnel scaling theorem, a cone beam of magnification M
// is a parallel one in which both the pixel and D are M times smaller.
//
// Cut off at the highest frequency that the pixels hold, that filter has negative taps. The air
// beside a dense object would then leave ripples in its shadow, which the logarithm magnifies. So
// f² is replaced by a periodic function that follows it closely, as laplacian_term() explains.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/error.hpp"
#include "support/photons.hpp"
#include "views/chain.hpp"
#include "views/paganin_kernels.hpp"

namespace conebeam::stages {
namespace {

/// The periodic approximation of (2π ℓ f)² along one axis, for ℓ in pixels and f in cycles per
/// pixel.
///
/// With s = sin²(π f), the series of arcsin² gives (π f)² = s + s²/3 + 8s³/45 + …. The first term
/// is the finite-difference Laplacian (Paganin and others, J. Optics 22, 115607, 2020), and its
/// kernel is positive for every ℓ. The next two terms keep the kernel positive only once ℓ is a
/// whole pixel, so they are faded in as ℓ goes from half a pixel to one.
double laplacian_term(double length, double frequency) {
  const double s = std::pow(std::sin(std::numbers::pi * frequency), 2);
  const double fade = std::clamp(2 * length - 1, 0.0, 1.0);
  return 4 * length * length * (s + fade * (s * s / 3 + 8 * s * s * s / 45));
}

class Paganin final : public ViewStage {
 public:
  /// The filter is 1 / (1 + (2π ℓ f)²), and its kernel falls as exp(−r / ℓ). `lengths` has ℓ in
  /// columns and in rows.
  Paganin(Detector detector, std::array<double, 2> lengths)
      : detector_(detector),
        lengths_(lengths),
        margin_{margin_for(lengths[0]), detector.rows == 1 ? 0 : margin_for(lengths[1])} {}

  [[nodiscard]] Range needs(Range rows) const override {
    return overlap({rows.begin - margin_.rows, rows.end + margin_.rows}, {0, detector_.rows});
  }

  [[nodiscard]] Scratch scratch(Index rows, Index views) const override {
    const Size3 box = padded_box(rows, views);
    const Index response_bytes = box[0] * box[1] * Index{sizeof(float)};
    return {floats_in(box) * Index{sizeof(float)} + ImageFilter::bytes(box), 2 * response_bytes};
  }

  [[nodiscard]] Runner start(Queue& queue, Index most_rows, Index views) const override {
    const Size3 box = padded_box(most_rows, views);
    const std::shared_ptr<float[]> images = queue.allocate(floats_in(box));
    const std::shared_ptr<ImageFilter> filter = queue.image_filter(box, response(box[0], box[1]));
    const auto left = int(margin_.columns);
    const auto top = int(margin_.rows);
    return [=, &queue](const Stack& in, Range rows, float* out) {
      const auto input_top = int(top + in.rows.begin - rows.begin);
      queue.for_each(box, kernels::PadTransmission{in, left, input_top, images.get()});
      filter->apply(images.get());
      queue.for_each(
          {in.columns, rows.size(), in.count},
          kernels::CropLogarithm{images.get(), int(box[0]), int(box[1]), left, top, out});
    };
  }

 private:
  /// Along an axis, the kernel falls by about exp(−acosh(1 + 1 / 2ℓ²)) per pixel. Less than 10⁻⁶ of
  /// it lies beyond the margin, so the result does not depend on the bands or the memory budget.
  static Index margin_for(double length) {
    return Index(std::ceil(14 / std::acosh(1 + 0.5 / (length * length))));
  }

  static Index floats_in(Size3 box) { return 2 * box[0] * box[1] * box[2]; }

  [[nodiscard]] Size3 padded_box(Index rows, Index views) const {
    return {ImageFilter::side_for(detector_.columns + 2 * margin_.columns),
            ImageFilter::side_for(rows + 2 * margin_.rows), divide_up(views, 2)};
  }

  /// The filter's frequency response, laid out and normalised as ImageFilter expects.
  [[nodiscard]] std::vector<float> response(Index width, Index height) const {
    const auto terms = [&](Index count, double length) {
      std::vector<double> all(count);
      for (Index k = 0; k < count; ++k) all[k] = laplacian_term(length, double(k) / double(count));
      return all;
    };
    const std::vector<double> along_y = terms(height, lengths_[1]);
    std::vector<float> all;
    all.reserve(width * height);
    for (const double x : terms(width, lengths_[0])) {
      for (const double y : along_y) all.push_back(float(1 / (1 + x + y) / double(width * height)));
    }
    return all;
  }

  Detector detector_;
  std::array<double, 2> lengths_;
  Detector margin_;  ///< The columns and rows that the kernel reaches to either side.
};

/// The parallel beam that gives the same images as a scan's own beam. Lengths are in mm.
struct EquivalentBeam {
  double distance;
  std::array<double, 2> pixel;
};

EquivalentBeam equivalent_beam(const Geometry& geometry, std::optional<double> propagation) {
  const View& view = geometry.views().front();
  const std::array pitch{norm(view.column_step), norm(view.row_step)};
  if (geometry.parallel()) {
    if (propagation) return {*propagation, pitch};
    throw InputError(
        "--paganin needs --propagation for a parallel beam: the distance in mm from the object to "
        "the detector");
  }
  // A geometry may describe a virtual detector, so --propagation may differ from its distance. The
  // pixel's size at the object is the same for the virtual and the real detector.
  const Orbit orbit = unwound_orbit(geometry);
  const double to_object = orbit.source_axis;
  const double to_detector = propagation.value_or(orbit.source_detector - to_object);
  if (!(to_detector > 1e-6 * to_object)) {
    throw InputError(
        "--paganin needs --propagation, because the geometry's detector is not behind the object");
  }
  const double shrink = to_object / orbit.source_detector;
  return {to_detector * to_object / (to_object + to_detector),
          {pitch[0] * shrink, pitch[1] * shrink}};
}

/// The filter's width in pixels depends on true lengths, so this refuses lengths that are assumed.
void require_true_lengths(const StageRequest& request) {
  switch (request.assumed_lengths) {
    case AssumedLengths::none:
      return;
    case AssumedLengths::pitch:
      throw InputError("--paganin needs --pixel: the scan does not state its pitch in mm");
    case AssumedLengths::detector_distance:
      if (request.option("propagation")) return;
      throw InputError(
          "--paganin needs --propagation or --pixel: matrices do not say how far away the detector "
          "is");
    case AssumedLengths::all:
      throw InputError(
          "--paganin needs --pixel, with --parallel or with --source-axis and --source-detector: "
          "the scanner's file has only placeholders for its distances");
  }
}

void add_paganin(const StageRequest& request, StageChain& chain) {
  const double delta_over_beta = request.option("paganin").value_or(0);
  if (delta_over_beta == 0) return;
  const std::optional<double> energy = request.option("energy");
  if (!energy) throw InputError("--paganin needs --energy: the beam's mean energy in keV");
  require_true_lengths(request);
  const auto [distance, pixel] = equivalent_beam(chain.geometry, request.option("propagation"));

  const double wavelength = planck_times_light / *energy;
  const double length = std::sqrt(wavelength * distance * delta_over_beta / (4 * std::numbers::pi));
  const Detector detector = chain.geometry.detector();
  const double longest = length / std::min(pixel[0], pixel[1]);
  if (!(longest <= double(std::max(detector.columns, detector.rows)))) {
    throw InputError(fmt::format(
        "--paganin would smooth over {:.3g} pixels, which is more than the detector "
        "has: check that --energy is in keV, and that --propagation and --pixel are in mm",
        longest));
  }
  chain.append(
      std::make_shared<Paganin>(detector, std::array{length / pixel[0], length / pixel[1]}),
      chain.geometry);
  chain.notes.push_back(fmt::format(
      "phase retrieval at {:.5g} keV, over {} {:.4g} mm, smooths over {:.3g} pixels of {:.4g} mm",
      *energy, chain.geometry.parallel() ? "a distance of" : "an effective distance of", distance,
      length / pixel[0], pixel[0]));
}

constexpr Option paganin_options[]{
    {{"Corrections", "paganin", "DELTA_BETA",
      "Retrieve the phase, for a material with this ratio of delta to beta"},
     ByName{},
     limits::not_negative},
    {{"Corrections", "energy", "KEV", "The beam's mean energy, for --paganin"},
     ByName{},
     limits::positive},
    {{"Corrections", "propagation", "MM",
      "From the object to the detector, for --paganin (default: a cone beam's own)"},
     ByName{},
     limits::positive}};

}  // namespace

extern const StageKind paganin{paganin_options, add_paganin};

}  // namespace conebeam::stages
