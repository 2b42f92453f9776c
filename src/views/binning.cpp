// Binning. binned() returns an ordinary scan whose source bins on the host as it is read. A chain
// of stages recognises that source, reads the full-size views, and bins them on its device.

#include "views/binning.hpp"

#include <fmt/format.h>

#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"
#include "scan/checks.hpp"
#include "scan/memory.hpp"
#include "views/binning_kernels.hpp"
#include "views/chain.hpp"
#include "views/flat_field.hpp"

namespace conebeam {
namespace {

Detector size_in_bins(Detector whole, Detector bin) {
  return {whole.columns / bin.columns, whole.rows / bin.rows};
}

/// The means of the flat and the dark over the pixels of each bin that are not dead.
Exposure binned_exposure(const Exposure& whole, Detector detector, Detector bin) {
  const Detector size = size_in_bins(detector, bin);
  const auto means_of = [&](const std::vector<float>& image) {
    if (image.size() == 1) return image;
    std::vector<float> means(size.pixels());
    for (Index k = 0; k < size.pixels(); ++k) {
      const Index corner =
          k / size.columns * bin.rows * detector.columns + k % size.columns * bin.columns;
      double sum = 0;
      double count = 0;
      for (Index y = 0; y < bin.rows; ++y) {
        for (Index x = 0; x < bin.columns; ++x) {
          const Index pixel = corner + y * detector.columns + x;
          if (!(value_of_pixel(whole.flat, pixel) > value_of_pixel(whole.dark, pixel))) continue;
          sum += image[pixel];
          ++count;
        }
      }
      means[k] = float(sum / count);
    }
    return means;
  };
  return {means_of(whole.flat), means_of(whole.dark), whole.view_scale};
}

/// The exposures of one row of bins, from the flat-field tables of its detector rows. The result is
/// empty for line integrals, which have no tables.
std::vector<kernels::BinExposure> exposures_of(const Band& band, Index columns, Detector bin) {
  std::vector<kernels::BinExposure> all;
  if (band.gain.empty()) return all;
  all.reserve(columns / bin.columns);
  for (Index left = 0; left + bin.columns <= columns; left += bin.columns) {
    double beam = 0;
    double dark = 0;
    float floor = -INFINITY;
    for (Index y = 0; y < bin.rows; ++y) {
      for (Index k = y * columns + left; k < y * columns + left + bin.columns; ++k) {
        beam += 1 / band.gain[k];
        dark += band.dark[k];
        floor = std::max(floor, band.gain[k] > 0 ? band.dark[k] : INFINITY);
      }
    }
    all.push_back({float(beam), float(dark), floor});
  }
  return all;
}

/// The exposures of all bins, row by row.
std::vector<kernels::BinExposure> exposures_of(const Exposure& exposure, Detector whole,
                                               Detector bin) {
  const Detector size = size_in_bins(whole, bin);
  std::vector<kernels::BinExposure> all;
  all.reserve(size.pixels());
  for (Index y = 0; y < size.rows; ++y) {
    const Band band = flat_field_tables(&exposure, whole.columns,
                                        {y * bin.rows, (y + 1) * bin.rows}, {0, whole.columns});
    std::ranges::copy(exposures_of(band, whole.columns, bin), std::back_inserter(all));
  }
  return all;
}

class BinnedSource final : public ProjectionSource {
 public:
  BinnedSource(Scan scan, Detector bin_size)
      : whole(std::move(scan)), bin(bin_size), stored_(whole.projections->layout()) {
    if (!whole.exposure) return;
    exposure = binned_exposure(*whole.exposure, stored_.detector, bin);
    // Summing the exposures takes several times as long as binning a view, so they are cached if
    // the bins are few.
    constexpr Index few_bins = Index{1} << 16;
    const Index bins = size_in_bins(stored_.detector, bin).pixels();
    if (bins <= few_bins && bin.pixels() >= 16) {
      exposures_ = exposures_of(*whole.exposure, stored_.detector, bin);
    }
  }

  [[nodiscard]] SourceLayout layout() const override {
    SourceLayout layout = stored_;
    layout.detector = size_in_bins(stored_.detector, bin);
    layout.sample = SampleType::float32;
    layout.working_bytes +=
        (rows_at_once() * sample_bytes(stored_.sample) + 8) * bin.rows * stored_.detector.columns;
    layout.held_bytes = host_bytes_of(whole) + image_bytes(exposure) +
                        std::ssize(exposures_) * Index{sizeof(kernels::BinExposure)};
    return layout;
  }

  /// Gives mean intensities if the scan has an exposure, and otherwise mean line integrals.
  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const Index width = stored_.detector.columns;
    const Index bins = width / bin.columns;
    auto* pixel = reinterpret_cast<float*>(out.data());
    std::vector<std::byte> samples;
    for_each_piece(rows, rows_at_once(), [&](Range some) {
      samples.resize(some.size() * bin.rows * width * sample_bytes(stored_.sample));
      whole.projections->read(view, {some.begin * bin.rows, some.end * bin.rows}, samples);
      for (Index y = some.begin; y < some.end; ++y, pixel += bins) {
        const AnySamples first{samples.data(), stored_.sample};
        bin_row(first + (y - some.begin) * bin.rows * width, y, pixel);
      }
    });
  }

  const Scan whole;
  const Detector bin;
  std::optional<Exposure> exposure;  ///< The binned flat and dark images.

 private:
  /// The rows of bins per read. A source that reads bands is read in pieces that fit the CPU's
  /// cache.
  [[nodiscard]] Index rows_at_once() const {
    if (!stored_.reads_bands) return stored_.detector.rows / bin.rows;
    return std::max<Index>((Index{1} << 17) / (stored_.detector.columns * bin.rows), 1);
  }

  void bin_row(AnySamples samples, Index y, float* out) const {
    const Index width = stored_.detector.columns;
    const Index bins = width / bin.columns;
    constexpr int first_view = 0;
    kernels::BinMean mean{{.samples = samples,
                           .columns = int(width),
                           .rows = {y * bin.rows, (y + 1) * bin.rows},
                           .count = 1,
                           .views = &first_view,
                           .lights = &steady_light},
                          int(bin.columns),
                          int(bin.rows),
                          int(bins),
                          exposures_.empty() ? nullptr : &exposures_[y * bins]};
    // When the bins' exposures are cached, the per-pixel tables are needed only to mend a bad
    // pixel.
    Band band;
    const auto make_tables = [&] {
      if (!exposure || !band.gain.empty()) return;
      band = flat_field_tables(&*whole.exposure, width, mean.in.rows, {0, width});
      mean.in.dark = band.dark.data();
      mean.in.gain = band.gain.data();
    };
    std::vector<kernels::BinExposure> summed;
    if (exposure && exposures_.empty()) {
      make_tables();
      summed = exposures_of(band, width, bin);
      mean.exposures = summed.data();
    }
    for (int x = 0; x < bins; ++x) {
      out[x] = samples.type == SampleType::uint16 ? mean.plain_mean<std::uint16_t>({.x = x})
                                                  : mean.plain_mean<float>({.x = x});
      if (!is_good(out[x])) {
        make_tables();
        out[x] = mean.mending_mean({.x = x});
      }
      if (!exposure) continue;
      const float dark = value_of_pixel(exposure->dark, y * bins + x);
      out[x] = dark + out[x] * (value_of_pixel(exposure->flat, y * bins + x) - dark);
    }
  }

  SourceLayout stored_;
  std::vector<kernels::BinExposure> exposures_;  ///< Empty if they are summed for each read.
};

class BinningStage final : public ViewStage {
 public:
  BinningStage(Detector whole, Detector bin, const Exposure* exposure)
      : bin_(bin), size_(size_in_bins(whole, bin)) {
    if (exposure != nullptr) exposures_ = exposures_of(*exposure, whole, bin);
  }

  [[nodiscard]] Range needs(Range rows) const override {
    return {rows.begin * bin_.rows, rows.end * bin_.rows};
  }

  [[nodiscard]] bool takes_samples() const override { return true; }

  [[nodiscard]] Scratch scratch(Index /*rows*/, Index /*views*/) const override {
    const Index bytes = std::ssize(exposures_) * Index{sizeof(kernels::BinExposure)};
    return {bytes, bytes};
  }

  [[nodiscard]] Runner start(Queue& queue, Index /*rows*/, Index /*views*/) const override {
    const auto table = std::make_shared<QueueArray<kernels::BinExposure>>(queue, exposures_);
    return [&queue, table, this](const Stack& in, Range rows, float* out) {
      const kernels::BinMean mean{in, int(bin_.columns), int(bin_.rows), int(size_.columns),
                                  in.gain ? table->get() + rows.begin * size_.columns : nullptr};
      queue.for_each({size_.columns, rows.size(), in.count}, kernels::BinPixels{mean, out});
    };
  }

 private:
  Detector bin_;
  Detector size_;
  std::vector<kernels::BinExposure> exposures_;
};

/// Compares two images. NaN, which marks a dead bin, counts as equal to NaN.
bool same_image(const std::vector<float>& a, const std::vector<float>& b) {
  return std::ranges::equal(
      a, b, [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

void add_binning(const StageRequest& request, StageChain& chain) {
  if (!request.bin) return;
  const Detector whole = chain.program().detector;
  chain.append(std::make_shared<BinningStage>(whole, *request.bin, chain.program().exposure.get()),
               chain.geometry);
}

}  // namespace

Scan binned(Scan scan, Index columns, Index rows) {
  const Detector whole = scan.geometry.detector();
  if (columns < 1 || rows < 1 || columns > whole.columns || rows > whole.rows) {
    throw InputError(fmt::format("bins of {} x {} pixels do not fit views of {} x {}", columns,
                                 rows, whole.columns, whole.rows));
  }
  validate(scan);
  const Detector bin{columns, rows};
  std::vector<View> views = scan.geometry.views();
  for (View& view : views) {
    view.first_pixel = view.pixel(bin.middle_column(), bin.middle_row());
    view.column_step = double(columns) * view.column_step;
    view.row_step = double(rows) * view.row_step;
  }
  const auto source = std::make_shared<BinnedSource>(std::move(scan), bin);
  return {{size_in_bins(whole, bin), std::move(views)},
          source,
          source->exposure,
          source->whole.assumed_lengths,
          source->whole.doubts};
}

std::optional<Unbinned> unbinned(const Scan& scan) {
  const auto* source = dynamic_cast<const BinnedSource*>(scan.projections.get());
  if (source == nullptr || scan.exposure.has_value() != source->exposure.has_value()) return {};
  Unbinned found{source->whole, source->bin};
  found.scan.assumed_lengths = scan.assumed_lengths;
  if (!scan.exposure) return found;
  if (!same_image(scan.exposure->flat, source->exposure->flat) ||
      !same_image(scan.exposure->dark, source->exposure->dark)) {
    return {};
  }
  found.scan.exposure->view_scale = scan.exposure->view_scale;
  return found;
}

// --bin changes the geometry that everything else is planned on, so it acts when a scan is opened.
namespace stages {
extern const StageKind binning{{}, add_binning};
}

}  // namespace conebeam
