// Reconstructs a scan that fits in no budget, from a generated source into a sink that checks it.
//
//     out_of_core [SIDE [VIEWS [BUDGET_GIB [DEVICE]]]]      default: 2048 2880 8 auto

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "conebeam/fdk.hpp"
#include "conebeam/phantom.hpp"

namespace {

using namespace conebeam;

constexpr double water = 0.02;
constexpr float open_beam = 60000;

/// An object that is round about the axis looks the same in every view, so one image serves.
class RepeatedView final : public ProjectionSource {
 public:
  RepeatedView(const Phantom& phantom, const Geometry& geometry)
      : layout_{geometry.detector(), geometry.view_count(), SampleType::uint16},
        counts_(layout_.detector.pixels()) {
    std::vector<float> integrals(counts_.size());
    simulate(phantom, geometry)
        .projections->read(0, {0, layout_.detector.rows},
                           std::as_writable_bytes(std::span(integrals)));
    std::ranges::transform(integrals, counts_.begin(),
                           [](float p) { return std::lround(open_beam * std::exp(-p)); });
  }

  [[nodiscard]] SourceLayout layout() const override { return layout_; }

  void read(Index /*view*/, Range rows, std::span<std::byte> out) const override {
    std::memcpy(out.data(), &counts_[rows.begin * layout_.detector.columns], out.size());
  }

 private:
  SourceLayout layout_;
  std::vector<std::uint16_t> counts_;
};

/// Compares a line through each slice with the phantom, away from its surface.
class CheckingSink final : public VolumeSink {
 public:
  CheckingSink(Phantom phantom, const Grid& grid)
      : phantom_(std::move(phantom)), grid_(grid), errors_(grid.size[2], INFINITY) {}

  void write(Index z, std::span<const float> slice) override {
    const Index y = grid_.size[1] / 2 + 7;
    double squares = 0;
    double count = 0;
    for (Index x = 0; x < grid_.size[0]; ++x) {
      const Vec3 point = grid_.position({double(x), double(y), double(z)});
      const double truth = phantom_.attenuation_at(point + Vec3{2, 0, 0});
      if (truth != phantom_.attenuation_at(point - Vec3{2, 0, 0}) || std::abs(point.x) > 100)
        continue;
      squares += std::pow(slice[y * grid_.size[0] + x] - truth, 2);
      ++count;
    }
    errors_[z] = std::sqrt(squares / count);
  }

  /// The RMS error of the worst slice, over water's value. Infinite if one never came.
  [[nodiscard]] double worst_error() const {
    return std::ranges::all_of(errors_, [](double error) { return std::isfinite(error); })
               ? std::ranges::max(errors_) / water
               : INFINITY;
  }

 private:
  Phantom phantom_;
  Grid grid_;
  std::vector<double> errors_;
};

}  // namespace

int main(int argc, char** argv) {
  const auto argument = [&](int k, const char* fallback) {
    return std::string(k < argc ? argv[k] : fallback);
  };
  const Index side = std::stoi(argument(1, "2048"));
  const Index views = std::stoi(argument(2, "2880"));
  const auto budget = Index(std::stod(argument(3, "8")) * (1 << 30));
  const double pitch = 409.6 / double(side);
  const double voxel = 220 / double(side);

  // A spindle, whose width tells the slices apart.
  const Phantom phantom{{{{0, 0, 60}, {80, 80, 300}, water}}};
  const Geometry geometry =
      Geometry::circular({even_angles(views), {side, side}, {pitch, pitch}, 1000, 1500});
  const Scan scan{geometry, std::make_shared<RepeatedView>(phantom, geometry),
                  Exposure{{open_beam}}};
  const Grid grid{{side, side, side}, {voxel, voxel, voxel}};
  CheckingSink sink(phantom, grid);

  const auto begin = std::chrono::steady_clock::now();
  const Fdk fdk(
      scan, grid,
      plain_fdk({.device = argument(4, "auto"), .memory = budget, .device_memory = budget}));
  const Report report = fdk.run(sink);
  const double wall_s =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();

  const DevicePlan& plan = fdk.plan().lanes.front();
  fmt::print("{} slabs of {} slices, {} rows, batches of {}; {} MiB on {}\n", fdk.plan().slabs,
             plan.slab_slices, plan.band_rows, plan.batch_views, plan.device_bytes >> 20,
             plan.device);
  for (const StageReport& stage : report.stages) {
    fmt::print("{:<12}{:8.3f} s{:8.1f} GB\n", stage.name, stage.busy_s, 1e-9 * double(stage.bytes));
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{:.2f} s in all: {:.0f}% of the kernel's {:.0f} GUPS\n", wall_s,
             100 * report.backproject_s / wall_s, report.gups);
  fmt::print("peak resident memory {} MiB; worst slice {:.2f}% RMS from the phantom\n",
             usage.ru_maxrss >> 10, 100 * sink.worst_error());
  return sink.worst_error() < 0.02 ? 0 : 1;
}
