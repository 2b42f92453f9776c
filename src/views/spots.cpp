// Spots: zingers, and the gamma spots of neutron cameras. kernels::RemoveSpots has the rule.

#include "views/spots.hpp"

#include <algorithm>
#include <cmath>

#include "support/order_statistics.hpp"
#include "views/chain.hpp"
#include "views/spots_kernels.hpp"

namespace conebeam {
namespace {

using kernels::RemoveSpots;

/// The columns by which a point at the edge of the field moves from one stored view to the next, or
/// 0 if that is too far to follow.
int travel_in(const Geometry& geometry, Index columns) {
  constexpr double most = 20;
  const std::vector<View>& views = geometry.views();
  std::vector<double> steps{0};
  for (std::size_t k = 1; k < views.size(); ++k) {
    steps.push_back(norm(views[k].normal() - views[k - 1].normal()));
  }
  const double usual = value_at_rank(steps, std::ssize(steps) * 3 / 4);
  // A cone beam magnifies the near side, and a stage may wobble by a pixel.
  const double travel = std::ceil(0.65 * double(columns) * usual) + 1;
  return travel <= most ? int(travel) : 0;
}

class SpotStage final : public ViewStage {
 public:
  SpotStage(Detector detector, RemoveSpots settings) : detector_(detector), settings_(settings) {}

  [[nodiscard]] Range needs(Range rows) const override {
    return overlap({rows.begin - RemoveSpots::margin, rows.end + RemoveSpots::margin},
                   {0, detector_.rows});
  }

  [[nodiscard]] Scratch scratch(Index rows, Index views) const override {
    return {(sigma_floats(rows, views) + history_floats(rows)) * Index{sizeof(float)}};
  }

  [[nodiscard]] Runner start(Queue& queue, Index rows, Index views) const override {
    // A run is a series of calls with the same rows, each starting at the view where the last
    // ended.
    struct Run {
      Memory sigmas;
      Memory history;
      Range rows{};
      const int* next = nullptr;
      int views = 0;
    };
    const auto run = std::make_shared<Run>(
        Run{queue.allocate(sigma_floats(rows, views)), queue.allocate(history_floats(rows))});
    return [&queue, run, settings = settings_](const Stack& in, Range wanted, float* out) {
      if (run->rows != in.rows || run->next != in.views) run->views = 0;
      queue.for_each({kernels::noise_runs(in.columns), in.rows.size(), in.count},
                     kernels::MeasureRunNoise{in, run->sigmas.get()});
      RemoveSpots kernel = settings;
      kernel.in = in;
      kernel.sigmas = run->sigmas.get();
      kernel.history = run->history.get();
      kernel.known = run->views;
      kernel.skipped = int(wanted.begin - in.rows.begin);
      kernel.out = out;
      queue.for_each({in.columns, wanted.size(), in.count}, kernel);

      for (int z = std::max(in.count - 2, 0); z < in.count; ++z) {
        queue.for_each({in.columns, in.rows.size(), 1},
                       kernels::KeepView{kernel.view(z).pixels,
                                         run->history.get() + in.at(0, 0, (run->views + z) % 2)});
      }
      run->rows = in.rows;
      run->next = in.views + in.count;
      run->views += in.count;
    };
  }

 private:
  [[nodiscard]] Index rows_read(Index rows) const {
    return std::min(rows + Index{2} * RemoveSpots::margin, detector_.rows);
  }

  [[nodiscard]] Index sigma_floats(Index rows, Index views) const {
    return views * rows_read(rows) * kernels::noise_runs(int(detector_.columns));
  }

  [[nodiscard]] Index history_floats(Index rows) const {
    return 2 * rows_read(rows) * detector_.columns;
  }

  Detector detector_;
  RemoveSpots settings_;
};

}  // namespace

std::shared_ptr<const ViewStage> spot_stage(const Geometry& geometry, Detector detector,
                                            double threshold, bool as_transmission) {
  return std::make_shared<SpotStage>(detector,
                                     RemoveSpots{.travel = travel_in(geometry, detector.columns),
                                                 .threshold = float(threshold),
                                                 .as_transmission = as_transmission});
}

namespace stages {
namespace {

void add_spots(const StageRequest& request, StageChain& chain) {
  if (!request.corrections.spots) return;
  // The threshold is in σ. Gaussian noise exceeds it in about one pixel of 100,000.
  constexpr double threshold = 4;
  // The binning stage comes next, and must average intensities before the logarithm is taken.
  const bool as_transmission = request.bin && request.exposure;
  const Detector detector = chain.program().detector;
  // Specks that lie close together hide parts of each other, which a second pass then finds.
  for (const bool last : {false, true}) {
    chain.append(spot_stage(chain.geometry, detector, threshold, last && as_transmission),
                 chain.geometry);
    chain.program().detector = detector;
  }
  if (as_transmission) chain.program().exposure = std::make_shared<Exposure>(Exposure{{1.0F}});
}

constexpr Option spots_options[]{
    {{"Corrections", "spots", "",
      "Replace bright and dark specks in single views, clusters included"},
     &ScanOptions::spots}};

}  // namespace

extern const StageKind spots{spots_options, add_spots};

}  // namespace stages
}  // namespace conebeam
