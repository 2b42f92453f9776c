// Phase retrieval from one distance, for an object of one material (Paganin, Mayo, Gureyev, Miller
// and Wilkins, J. Microscopy 206, 33, 2002). With T a view's transmission, its line integrals are
//
//     p = −ln F⁻¹[ F[T] / (1 + π λ D (δ/β) |f|²) ]
//
// where λ is the wavelength, D the distance from the object to the detector, and f the spatial
// frequency in cycles per length. By the Fresnel scaling theorem, a cone beam of magnification M
// is a parallel one in which both the pixel and D are M times smaller.

#include <fmt/format.h>
#include <tbb/parallel_for.h>

#include <complex>
#include <kissfft/kissfft.hh>

#include "conebeam/error.hpp"
#include "support/photons.hpp"
#include "views/chain.hpp"
#include "views/paganin_kernels.hpp"

namespace conebeam::stages {
namespace {

/// The frequency of a transform's entry k, in cycles per pixel.
double frequency_of(Index k, Index length) {
  return double(std::min(k, length - k)) / double(length);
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

  [[nodiscard]] Index scratch_bytes(Index rows, Index views) const override {
    const Size3 box = padded_box(rows, views);
    return floats_in(box) * Index{sizeof(float)} + ImageFilter::bytes(box);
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
  /// Past ten lengths lies under 10⁻⁴ of the kernel. The rest is for the ripple that it has when ℓ
  /// is less than a pixel.
  static Index margin_for(double length) { return 12 + Index(std::ceil(10 * length)); }

  static Index floats_in(Size3 box) { return 2 * box[0] * box[1] * box[2]; }

  [[nodiscard]] Size3 padded_box(Index rows, Index views) const {
    return {ImageFilter::side_for(detector_.columns + 2 * margin_.columns),
            ImageFilter::side_for(rows + 2 * margin_.rows), divide_up(views, 2)};
  }

  /// The filter as ImageFilter takes it, with its kernel cut off beyond the margin of rows. A row's
  /// result is then the same in whatever band it is computed, and so under any budget.
  [[nodiscard]] std::vector<float> response(Index width, Index height) const {
    using Values = std::vector<std::complex<double>>;
    const Index samples = transform_length(8 * margin_.rows);
    const kissfft<double> to_kernel(samples, true);
    const kissfft<double> to_response(height, false);
    const auto term = [&](int axis, Index k, Index length) {
      return std::pow(2 * std::numbers::pi * lengths_.at(axis) * frequency_of(k, length), 2);
    };

    std::vector<float> all(width * height);
    tbb::parallel_for(Index{0}, width / 2 + 1, [&](Index x) {
      Values exact(samples);
      for (Index y = 0; y < samples; ++y)
        exact[y] = 1 / (1 + term(0, x, width) + term(1, y, samples));
      Values kernel(samples);
      to_kernel.transform(exact.data(), kernel.data());

      // The middle tap takes what is cut off, so that a view without change down its columns is
      // exact.
      Values taps(height);
      taps[0] = exact[0];
      for (Index d = 1; d <= margin_.rows; ++d) {
        taps[d] = taps[height - d] = kernel[d] / double(samples);
        taps[0] -= 2.0 * taps[d];
      }
      Values cut(height);
      to_response.transform(taps.data(), cut.data());
      for (Index y = 0; y < height; ++y) {
        all[x * height + y] = all[(width - x) % width * height + y] =
            float(cut[y].real() / double(width * height));
      }
    });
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
  // pixel's size at the object is the same for both.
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

/// The filter's width in pixels depends on true lengths, so none that it needs may be made up.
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
    throw InputError(
        fmt::format("--paganin would smooth over {:.3g} pixels, which is more than the detector "
                    "has: check that "
                    "--energy is in keV, and that --propagation and --pixel are in mm",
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
