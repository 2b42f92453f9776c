#include "metal/trial.hpp"

#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "conebeam/calibration.hpp"
#include "conebeam/error.hpp"
#include "fbp/preparation.hpp"
#include "run/budget.hpp"
#include "scan/memory.hpp"
#include "support/cancel.hpp"
#include "views/detector_rows.hpp"
#include "views/line_integrals.hpp"
#include "views/metal_estimate.hpp"

namespace conebeam::metal {
namespace {

/// A trial volume is as fine as `most_across` and `most_voxels` allow. Only a budget makes it
/// narrower than `enough_across` voxels, and nothing makes it narrower than `fewest_across`, where
/// a screw would be lost.
constexpr Index most_across = 512;
constexpr Index most_voxels = Index{1} << 24;
constexpr Index enough_across = 240;
constexpr Index fewest_across = 128;

constexpr double enough_views_per_turn = 360;

/// The memory per voxel, for a volume, the previous prior, the distance map and a byte mask.
constexpr Index bytes_per_voxel = 3 * sizeof(float) + 1;

/// Views whose first and last rows are repeated, as if the object went on unchanged.
class RepeatedEndRows final : public ProjectionSource {
 public:
  RepeatedEndRows(std::span<const float> pixels, Detector detector, Index added)
      : pixels_(pixels), detector_(detector), added_(added) {}

  [[nodiscard]] SourceLayout layout() const override {
    return {.detector = {detector_.columns, detector_.rows + 2 * added_},
            .views = std::ssize(pixels_) / detector_.pixels()};
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    const Index bytes = detector_.columns * Index{sizeof(float)};
    for (Index y = rows.begin; y < rows.end; ++y) {
      const Index row =
          view * detector_.rows + std::clamp<Index>(y - added_, 0, detector_.rows - 1);
      std::memcpy(&out[(y - rows.begin) * bytes], &pixels_[row * detector_.columns], bytes);
    }
  }

 private:
  std::span<const float> pixels_;
  Detector detector_;
  Index added_;
};

/// The scan in bins that are `bin` columns wide, and about as high.
Scan in_square_bins(const Scan& scan, Index bin) {
  const View& view = scan.geometry.views().front();
  const Index rows =
      std::clamp<Index>(std::lround(double(bin) * norm(view.column_step) / norm(view.row_step)), 1,
                        scan.geometry.detector().rows);
  return bin * rows > 1 ? binned(scan, bin, rows) : scan;
}

std::optional<std::string> obstacle_in(const Orbit& orbit, bool truncated) {
  if (orbit.path == OrbitPath::laminography) return "laminography smears it along the axis";
  if (orbit.coverage == Coverage::limited) return "an arc of under half a turn smears it";
  if (truncated && orbit.roll > max_filtered_roll) {
    return "truncated views on a rolled detector leave a rim that looks like it";
  }
  return {};
}

}  // namespace

TrialScan::TrialScan(const Scan& scan, const FdkOptions& options)
    : options_{.filter = Filter::shepp_logan,
               .device = options.device,
               .threads = options.threads,
               .memory = options.memory,
               .device_memory = options.device_memory,
               .processes = options.processes,
               .progress =
                   [tell = options.progress](double /*done*/) {
                     check_cancelled();
                     return !tell || tell(0);
                   },
               .force = true,
               .keep_outside = true} {
  const PreparedScan prepared = prepare_for_filter(scan, {});
  const Orbit& orbit = prepared.orbit;
  field_radius_ = orbit.field_radius;
  obstacle_ = obstacle_in(orbit, prepared.truncated);
  truncated_ = prepared.truncated && !obstacle_;
  // Metal beyond twice the field's radius is in under a third of the views, and is not sought. The
  // grid must also stay clear of the source.
  const double widest = scan.geometry.parallel() ? INFINITY : 0.65 * orbit.source_axis;
  const double radius = std::min((truncated_ ? 2 : 1) * orbit.field_radius, widest);

  const double per_turn = double(scan.geometry.view_count()) / std::max(orbit.turns, 1.0);
  const Scan thinned = every_nth_view(prepared.changed ? *prepared.changed : scan,
                                      std::max<Index>(Index(per_turn / enough_views_per_turn), 1));
  const auto full_width = Index(std::ceil(2 * radius / orbit.resolution));
  std::optional<Scan> coarse;
  for (Index bin = divide_up(full_width, most_across);; ++bin) {
    coarse = in_square_bins(thinned, bin);
    geometry_ = coarse->geometry;
    choose_grid(orbit, radius);
    const Index rays = geometry_->view_count() * geometry_->detector().pixels();
    options_.sink_bytes = 3 * host_bytes_of(scan) + bytes_per_voxel * grid_.voxels() +
                          2 * rays * Index{sizeof(float)};
    // The reconstructions need a share of each budget too.
    const auto within = [](Index budget, Index bytes) {
      return budget == 0 || bytes <= budget / 3 * 2;
    };
    const bool fits = within(options.memory, options_.sink_bytes) &&
                      within(options.device_memory, 2 * grid_.voxels() * Index{sizeof(float)});
    const bool small = grid_.voxels() <= most_voxels;
    const Index next_width = full_width / (bin + 1);
    if (next_width < fewest_across || (fits && (small || next_width < enough_across))) break;
  }
  static_cast<void>(Budgets{.host = options.memory, .processes = options.processes}.host_limit(
      options_.sink_bytes * 3 / 2));
  validate(grid_);
  if (grid_.voxels() > std::numeric_limits<int>::max()) {
    throw InputError("the scan is too long to be searched at once: reconstruct it in parts");
  }
  read(*coarse, options.corrections, views_);
}

void TrialScan::choose_grid(const Orbit& orbit, double radius) {
  grid_ = conebeam::choose_grid(*geometry_, {.center = orbit.field_center});
  grid_.size[0] = grid_.size[1] = Index(std::ceil(2 * radius / grid_.voxel.x));
  radius_ = radius - grid_.voxel.x;
  if (geometry_->parallel() || orbit.path != OrbitPath::circle) return;

  // A cone's outer rays reach further from the source's plane behind the axis than on it.
  const double spread = radius / orbit.source_axis;
  const double on_axis =
      std::abs(dot(orbit.field_center - orbit.center, orbit.axis)) + 0.5 * orbit.field_height;
  grid_.size[2] += 2 * std::lround(on_axis * spread / grid_.voxel.z);
  const Index rows = geometry_->detector().rows;
  const double beyond = on_axis * (1 + spread) / (1 - spread) - on_axis;
  added_rows_ = 1 + std::min(Index(std::ceil(beyond / orbit.field_height * double(rows))), rows);
}

void TrialScan::read(const Scan& scan, const Corrections& corrections,
                     std::vector<float>& out) const {
  const DeviceGroup device(options_.device, {"corrections"});
  const Queues queues = device.queues();
  const Detector detector = scan.geometry.detector();
  LineIntegralReader reader(
      {scan, corrections, nullptr}, {0, detector.rows}, queues,
      {options_.memory, options_.device_memory, options_.threads, options_.processes},
      {.host = options_.sink_bytes});
  out.resize(scan.geometry.view_count() * detector.pixels());
  reader.read(out.data(), options_.progress);
}

std::span<const float> TrialScan::bridged(const MetalEstimate& estimate) {
  read({*geometry_, array_source(views_, geometry_->detector())},
       {.metal = true, .estimates = {.metal = std::make_shared<MetalEstimate>(estimate)}},
       bridged_);
  return bridged_;
}

Volume TrialScan::reconstruct(std::span<const float> views) const {
  const auto source = std::make_shared<RepeatedEndRows>(views, geometry_->detector(), added_rows_);
  std::vector<View> poses = geometry_->views();
  for (View& view : poses) view.first_pixel = view.pixel(0, -double(added_rows_));
  FdkOptions method = options_;
  method.corrections.truncation = truncated_;
  Volume volume = fdk({{source->layout().detector, std::move(poses)}, source}, grid_, method);

  const Index width = grid_.size[0];
  const double middle = 0.5 * double(width - 1);
  const double radius = radius_ / grid_.voxel.x;
  tbb::parallel_for(Index{0}, width * grid_.size[2], [&](Index line) {
    const double y = double(line % width) - middle;
    const double half = std::sqrt(std::max(radius * radius - y * y, 0.0));
    const auto outside = Index(std::ceil(middle - half));
    const auto row = std::span(volume.voxels).subspan(line * width, width);
    std::ranges::fill(row.first(outside), 0.0F);
    std::ranges::fill(row.last(outside), 0.0F);
  });
  return volume;
}

}  // namespace conebeam::metal
