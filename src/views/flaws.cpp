#include "views/flaws.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "device/device_group.hpp"
#include "support/cancel.hpp"
#include "support/host.hpp"
#include "support/order_statistics.hpp"
#include "views/binning.hpp"
#include "views/chain_runner.hpp"
#include "views/sinogram_survey.hpp"
#include "views/spots.hpp"
#include "views/survey.hpp"

namespace conebeam {
namespace {

/// Plans and runs a chain's surveys, for the given rows of the chain's output.
void survey(StageChain& chain, Range rows, const FdkOptions& options) {
  const DeviceGroup device(options.device, {"surveys"});
  const Queues queues = device.queues();
  Surveys surveys(chain, rows, views_by_angle(chain.geometry));
  const MemoryUse resident{.host = chain.held_bytes + surveys.table_bytes()};
  surveys.plan(chain, queues,
               {options.memory, options.device_memory, options.threads, options.processes,
                resident + surveys.least(chain, *queues.front())},
               resident);
  surveys.run(chain, queues, {});
}

class StripeSurvey final : public SinogramSurvey {
 public:
  /// The measurements of the rows seen so far.
  struct StripeTotals {
    std::mutex mutex;
    std::vector<float> rms;
    std::vector<float> noise;
    StripeLevel level;
  };

  /// Dense stripes are alike in all rows and are the slowest to find, so at most 16 or so rows are
  /// searched for them.
  StripeSurvey(const SinogramSurvey::Axis& axis, Range rows, StripeTotals& tally)
      : SinogramSurvey(axis), dense_every_(divide_up(rows.size(), 16)), tally_(tally) {}

  [[nodiscard]] Wants wants() const override {
    return {.views = 360, .working_bytes = working_bytes()};
  }

  void conclude_row(std::span<const float> sums, RowFindings& findings) override {
    stripes::Sinogram sinogram = sinogram_of(sums, findings);
    // The mean absolute second difference of Gaussian noise is √(12 / π) σ ≈ 1.95 σ. Noise-free
    // data are assumed to be accurate to a thousandth of their range.
    float noise = 0;
    float peak = 0;
    const stripes::Profile roughness = stripes::median_across(sinogram.roughness);
    const stripes::Profile mean = stripes::median_across(sinogram.means);
    Index good = 0;
    for (Index c = 0; c < sinogram.columns(); ++c) {
      if (!is_good(roughness[c] + mean[c])) continue;
      noise += roughness[c];
      peak = std::max(peak, std::abs(mean[c]));
      ++good;
    }
    if (good == 0) return;
    noise =
        noise / float(good) / (1.95F * std::sqrt(float(findings.views))) + 1e-3F * peak + 1e-30F;

    const bool with_dense = findings.row % dense_every_ == 0;
    const stripes::Stripes found = find_stripes(std::move(sinogram), with_dense);
    const std::scoped_lock lock(tally_.mutex);
    tally_.level.faulty_pixels += std::ranges::count(found.faulty, true);
    tally_.level.rows_with_bands += Index(found.tallest_band > 8 * noise);
    tally_.level.tallest_band =
        std::max<double>(tally_.level.tallest_band, found.tallest_band / noise);
    if (!with_dense) return;
    // The median ignores a few strong stripes, and any trace of the object's outline.
    stripes::Profile bends = std::abs(stripes::second_difference(found.steady, 2));
    const float usual_bend = upper_median(bends);
    tally_.rms.push_back(stripes::sigma_per_median * usual_bend / std::sqrt(6.0F));
    tally_.noise.push_back(noise);
  }

 private:
  Index dense_every_;
  StripeTotals& tally_;
};

}  // namespace

SpotCount count_spots(const Scan& scan, const FdkOptions& options) {
  constexpr double far_beyond_noise = 8;
  constexpr Index run_length = 8;
  constexpr Index enough_pixels = Index{1} << 22;
  const std::optional<Unbinned> whole = unbinned(scan);
  const StageChain plain(whole ? whole->scan : scan, {}, nullptr);
  const Detector detector = plain.geometry.detector();
  const Index views = plain.geometry.view_count();
  const Index band_rows = std::min<Index>(detector.rows, 64);
  const Index band_pixels = band_rows * detector.columns;
  const Index runs =
      std::min(views / run_length, divide_up(enough_pixels, run_length * band_pixels));

  // The stage sees each band as a whole detector, one view at a time.
  const DeviceGroup cpu("cpu", {});
  const Queues queues = cpu.queues();
  Queue& queue = *queues.front();
  SpotCount count;
  with_own_arena(thread_count(options.threads), [&] {
    ChainRunner reader(queue, plain.segments, {band_rows, 1, true});
    const auto stage = spot_stage(plain.geometry, detector, far_beyond_noise);
    const ViewStage::Runner remove = stage->start(queue, band_rows, 1);
    std::vector<float> samples(band_pixels);
    std::vector<float> before(band_pixels);
    std::vector<float> after(band_pixels);
    const auto bytes =
        std::as_writable_bytes(std::span(samples)).first(band_rows * plain.program().row_bytes());
    for (Index run = 0; run < runs; ++run) {
      check_cancelled();
      // Multiples of the golden ratio spread the bands evenly over the detector.
      const double height = std::fmod(0.5 + 0.618 * double(run), 1.0);
      const auto top = Index(height * double(detector.rows - band_rows + 1));
      const Range rows{top, top + band_rows};
      for (Index k = 0; k < run_length; ++k) {
        const Index view = run * views / runs + k;
        plain.source->read(view, rows, bytes);
        reader.correct(bytes.data(), {view, view + 1}, rows, before.data());
        Stack in = reader.stack(bytes.data(), {view, view + 1}, rows);
        in.samples = {before.data(), SampleType::float32};
        remove(in, rows, after.data());
        queue.finish();
        if (k < 2) continue;  // These have no earlier views to be checked against.
        count.pixels += band_pixels;
        for (Index at = 0; at < band_pixels; ++at) {
          count.spots += Index(std::abs(before[at] - after[at]) > 0.05F);
        }
      }
    }
  });
  return count;
}

StripeLevel measure_stripes(const Scan& scan, Range rows, const FdkOptions& options) {
  const Corrections& given = options.corrections;
  StageChain chain(scan, {.outliers = given.outliers, .spots = given.spots}, nullptr);
  StripeSurvey::StripeTotals tally;
  const SinogramSurvey::Axis axis(chain.geometry);
  chain.add_survey([&] { return std::make_unique<StripeSurvey>(axis, rows, tally); });
  survey(chain, rows, options);
  tally.level.rows = rows.size();
  if (tally.rms.empty()) return tally.level;
  tally.level.rms = upper_median(tally.rms);
  tally.level.noise = upper_median(tally.noise);
  return tally.level;
}

}  // namespace conebeam
