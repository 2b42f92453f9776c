// The stage of `--scatter auto`. It applies an estimate that src/physics has made beforehand.

#include <fmt/format.h>

#include "conebeam/error.hpp"
#include "views/chain.hpp"
#include "views/scatter_estimate.hpp"

namespace conebeam::stages {
namespace {

/// How far the middle of `view` lies from the middle of `known`, in units of the `outline`
/// detector's size. It is infinite if the sources differ. Two arcs can share their sources, so the
/// sources alone do not identify a view.
double mismatch(const View& view, Detector detector, const View& known, Detector outline) {
  const Vec3 middle = view.pixel(detector.middle_column(), detector.middle_row());
  if (norm(view.source - known.source) > 1e-6 * norm(middle - view.source)) return HUGE_VAL;
  const auto [column, row] = known.project(middle);
  return std::hypot((column - outline.middle_column()) / double(outline.columns),
                    (row - outline.middle_row()) / double(outline.rows));
}

/// Finds each view among those of the estimate.
std::vector<kernels::EstimatePlace> places_in(const Geometry& known, const Geometry& geometry) {
  const Detector outline = known.detector();
  std::vector<kernels::EstimatePlace> places;
  for (const View& view : geometry.views()) {
    // Views that were taken twice are told apart by their order.
    const Index start = places.empty() ? 0 : places.back().view + 1;
    Index best = 0;
    double least = HUGE_VAL;
    for (Index step = 0; step < known.view_count(); ++step) {
      const Index k = (start + step) % known.view_count();
      const double off = mismatch(view, geometry.detector(), known.views()[k], outline);
      if (off < least - 0.01) std::tie(best, least) = std::pair(k, off);
      if (least <= 0.01) break;
    }
    if (least > 1) {
      throw InputError(fmt::format(
          "--scatter auto: the estimate was made for another geometry, which lacks view {}",
          places.size()));
    }
    const auto place_of = [&](double column, double row) {
      const auto [x, y] = known.views()[best].project(view.pixel(column, row));
      return Vec3{(x + 0.5) / double(outline.columns), (y + 0.5) / double(outline.rows)};
    };
    const Vec3 first = place_of(0, 0);
    const Vec3 across = place_of(1, 0) - first;
    const Vec3 down = place_of(0, 1) - first;
    places.push_back({int(best), float(first.x), float(across.x), float(down.x), float(first.y),
                      float(across.y), float(down.y)});
  }
  return places;
}

class ScatterRemoval final : public ViewStage {
 public:
  ScatterRemoval(std::shared_ptr<const ScatterEstimate> estimate, const Geometry& geometry)
      : estimate_(std::move(estimate)), places_(places_in(estimate_->geometry, geometry)) {}

  [[nodiscard]] Range needs(Range rows) const override { return rows; }

  [[nodiscard]] Scratch scratch(Index /*rows*/, Index /*views*/) const override {
    return {estimate_->table_bytes() + std::ssize(places_) * Index{sizeof(kernels::EstimatePlace)}};
  }

  [[nodiscard]] Runner start(Queue& queue, Index /*rows*/, Index /*views*/) const override {
    struct Tables {
      QueueArray<kernels::EstimatePlace> places;
      QueueArray<float> scatter, bone, bowtie, linearisation;
    };
    const auto tables = std::make_shared<Tables>(Tables{{queue, places_},
                                                        {queue, estimate_->scatter.values},
                                                        {queue, estimate_->bone.values},
                                                        {queue, estimate_->bowtie.values},
                                                        {queue, estimate_->linearisation.values}});
    const ScatterCorrection correction{estimate_->scatter.at(tables->scatter.get()),
                                       estimate_->bone.at(tables->bone.get()),
                                       estimate_->bowtie.at(tables->bowtie.get()),
                                       estimate_->linearisation.at(tables->linearisation.get())};
    return [&queue, tables, correction](const Stack& in, Range /*rows*/, float* out) {
      queue.for_each(in.box(), kernels::RemoveScatter{in, tables->places.get(), correction, out});
    };
  }

 private:
  std::shared_ptr<const ScatterEstimate> estimate_;
  std::vector<kernels::EstimatePlace> places_;
};

void add_scatter_removal(const StageRequest& request, StageChain& chain) {
  const Corrections& asked = request.corrections;
  if (!asked.auto_scatter) return;
  if (!asked.estimates.scatter) {
    throw InputError(
        "--scatter auto needs an estimate of this scan: use run(), or take the options from "
        "choose_corrections()");
  }
  if (asked.scatter > 0 || !asked.beam_hardening.empty()) {
    throw InputError(
        "--scatter auto corrects both scatter and beam hardening, so neither can also be given");
  }
  chain.held_bytes += asked.estimates.scatter->table_bytes();
  chain.append(std::make_shared<ScatterRemoval>(asked.estimates.scatter, chain.geometry),
               chain.geometry);
}

constexpr Option scatter_removal_options[]{
    {{"Corrections", "kvp", "KV", "The tube's voltage, for --scatter auto"},
     &ScanOptions::kvp,
     limits::positive},
    {{"Corrections", "filtration", "MM",
      "The tube's whole filtration in mm of aluminium, for --scatter auto"},
     &ScanOptions::filtration,
     limits::positive},
    {{"Corrections", "scintillator", "MM",
      "The detector's mm of CsI, for --scatter auto (default: it absorbs every photon)"},
     ByName{},
     limits::positive},
    {{"Corrections", "grid-transmission", "SHARE",
      "The share of the scatter that an anti-scatter grid leaves, for --scatter auto"},
     ByName{},
     limits::fraction},
    {{"Corrections", "scatter-photons", "MILLIONS",
      "The photons that --scatter auto follows (default: 6 to 20)"},
     ByName{},
     {[](double x) { return x >= 0.1 && x <= 1e4; }, "from 0.1 to 10000"}}};

}  // namespace

extern const StageKind scatter_removal{scatter_removal_options, add_scatter_removal};

}  // namespace conebeam::stages
