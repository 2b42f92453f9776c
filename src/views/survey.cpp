#include "views/survey.hpp"

#include <algorithm>
#include <numeric>

#include "conebeam/error.hpp"
#include "device/arithmetic_kernels.hpp"
#include "geometry/angles.hpp"
#include "views/chain_runner.hpp"
#include "views/rows_kernels.hpp"

namespace conebeam {
namespace {

/// A survey is a task whose output has a layer of sums for each detector row.
class SurveyTask final : public Task {
 public:
  SurveyTask(const StageChain& chain, const Surveys::Reading& reading, std::span<const int> order)
      : segments_(std::span(chain.segments).first(reading.segment + 1)),
        columns_(segments_.back().program.detector.columns),
        sample_{order, reading.views},
        finds_errors_(reading.finds_errors) {
    for (Index k = 0; k < sample_.count; ++k) views_.push_back(order[sample_.place_of(k)]);
    for (const auto& make : segments_.back().surveys) {
      starts_.push_back(starts_.back() +
                        surveys_.emplace_back(make())->sums_per_row(columns_, sample_.count));
    }
    layers = reading.rows;
    layer_name = "row";
    sums = true;
    inputs = {views_as_input(chain.source, views_)};
    outputs = {{.layer_floats = starts_.back(),
                .write = [this](Index row, std::span<const float> all) { conclude_row(row, all); },
                .working_bytes = 6 * columns_ * Index{sizeof(float)} + reading.working_bytes}};
  }

  SurveyTask(const SurveyTask&) = delete;
  SurveyTask& operator=(const SurveyTask&) = delete;

  [[nodiscard]] Region region_of(Range slab) const override {
    return {{0, sample_.count}, rows_through(segments_, slab).front()};
  }

  [[nodiscard]] TileShape shape_for(Index slab) const override {
    return {slab, sample_.count, most_rows_through(segments_, slab).front()};
  }

  [[nodiscard]] Needs needs(const Queue& queue) const override {
    // With two slabs, the host analyses one while the device sums the other.
    const Index slabs = inputs.front().reads_bands ? 2 : 1;
    return {.slab = divide_up(layers.size(), slabs),
            .batch = 16,
            .layers_per_s = queue.traits().voxels_per_piece,
            .memory = [this, &queue](const TileShape& shape) {
              return ChainRunner::memory(queue, segments_, {shape.slab, shape.batch, true}) +
                     queue.use_of(shape.batch * shape.slab * columns_ * Index{sizeof(float)});
            }};
  }

  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& context) const override {
    return std::make_unique<Adder>(*this, context);
  }

  /// Runs the task, and amends the segment's row program.
  std::vector<LaneResult> run(Segment& segment, const Queues& queues, const Plan& plan,
                              const Progress& progress) {
    if (finds_errors_) errors_.resize(layers.size() * columns_);
    for (const auto& survey : surveys_) survey->begin(layers);
    std::vector<LaneResult> results = execute(*this, queues, plan, progress);
    if (finds_errors_) {
      segment.program.surveyed_rows = layers;
      segment.program.errors = std::move(errors_);
    }
    for (const auto& survey : surveys_) survey->conclude(sample_, segment);
    return results;
  }

 private:
  class Adder final : public Worker {
   public:
    Adder(const SurveyTask& task, const WorkerContext& context)
        : Worker(context),
          task_(task),
          runner_(context.queue, task.segments_, {context.shape.slab, context.shape.batch, true},
                  task.views_),
          values_(
              context.queue.allocate(context.shape.batch * context.shape.slab * task.columns_)) {}

    void begin(const Tile& whole, const Operands& arrays) override {
      context_.queue.for_each({task_.starts_.back(), whole.slab.size(), 1},
                              kernels::Fill{arrays.outputs[0], 0});
    }

    void add(const Tile& tile, const Operands& arrays) override {
      Queue& queue = context_.queue;
      context_.timeline.time(Step::filter, 0, [&] {
        const Stack stack = runner_.stack(arrays.inputs[0], tile.region.layers, tile.slab);
        queue.for_each(stack.box(), kernels::MeasureRows{stack, values_.get()});
        for (std::size_t k = 0; k < task_.surveys_.size(); ++k) {
          task_.surveys_[k]->add(
              queue, {stack, values_.get(), tile.region.layers.begin, task_.sample_.count,
                      arrays.outputs[0] + task_.starts_[k], task_.starts_.back()});
        }
        queue.finish();
      });
    }

   private:
    const SurveyTask& task_;
    ChainRunner runner_;
    Memory values_;
  };

  void conclude_row(Index row, std::span<const float> all) {
    RowFindings findings{.row = row, .views = sample_.count, .stuck = std::vector<bool>(columns_)};
    if (finds_errors_) {
      findings.errors = std::span(errors_).subspan((row - layers.begin) * columns_, columns_);
    }
    for (std::size_t k = 0; k < surveys_.size(); ++k) {
      surveys_[k]->conclude_row(all.subspan(starts_[k], starts_[k + 1] - starts_[k]), findings);
    }
  }

  Segments segments_;
  Index columns_;
  ViewSample sample_;
  bool finds_errors_;
  std::vector<int> views_;
  std::vector<std::unique_ptr<Survey>> surveys_;
  std::vector<Index> starts_{0};  ///< Each survey's offset in a row of sums, and then the total.
  std::vector<float> errors_;
};

}  // namespace

std::vector<int> views_along(const Orbit& orbit) {
  std::vector<int> views(orbit.angles.size());
  std::iota(views.begin(), views.end(), 0);
  // Views at one angle differ if they are turns apart on a helix, or displaced to opposite sides.
  if (orbit.path == OrbitPath::helix || orbit.alternates) return views;
  std::ranges::stable_sort(views, {},
                           [&](int view) { return wrap(orbit.angles[view] - orbit.start); });
  return views;
}

std::vector<int> views_by_angle(const Geometry& geometry) try {
  return views_along(analyse_orbit(geometry));
} catch (const InputError&) {
  std::vector<int> order(geometry.view_count());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Surveys::Surveys(const StageChain& chain, Range rows, std::vector<int> order)
    : order_(std::move(order)) {
  // The loop runs backwards, since a survey that reads more rows needs more from earlier segments.
  for (std::size_t k = chain.segments.size(); k-- > 0;) {
    const Segment& segment = chain.segments[k];
    if (segment.stage) rows = segment.stage->needs(rows);
    if (segment.surveys.empty()) continue;
    Survey::Wants all;
    for (const auto& make : segment.surveys) {
      const Survey::Wants own = make()->wants();
      all = {std::max(all.views, own.views), all.all_rows || own.all_rows,
             all.finds_errors || own.finds_errors, all.kept_row_bytes + own.kept_row_bytes,
             std::max(all.working_bytes, own.working_bytes)};
    }
    const Detector detector = segment.program.detector;
    if (all.all_rows) rows = {0, detector.rows};
    if (all.finds_errors) table_bytes_ += rows.size() * detector.columns * Index{sizeof(float)};
    table_bytes_ += rows.size() * all.kept_row_bytes;
    readings_.insert(readings_.begin(), {k, rows, std::min(all.views, std::ssize(order_)),
                                         all.finds_errors, all.working_bytes});
  }
}

MemoryUse Surveys::least(const StageChain& chain, const Queue& queue) const {
  MemoryUse most;
  for (const Reading& reading : readings_) {
    const SurveyTask task(chain, reading, order_);
    const MemoryUse own = Tiler(task, queue, true).smallest().memory;
    most = larger(most, own);
  }
  return most;
}

void Surveys::plan(const StageChain& chain, const Queues& queues, const Budgets& budgets,
                   MemoryUse resident) {
  for (Reading& reading : readings_) {
    SurveyTask task(chain, reading, order_);
    task.resident = resident;
    reading.plan = plan_task(task, queues, budgets);
  }
}

std::vector<Timeline::Span> Surveys::run(StageChain& chain, const Queues& queues,
                                         const Progress& progress) const {
  std::vector<Timeline::Span> spans;
  for (std::size_t k = 0; k < readings_.size(); ++k) {
    const Reading& reading = readings_[k];
    const auto report = [&](double done) {
      return !progress || progress((double(k) + done) / double(readings_.size()));
    };
    Segment& segment = chain.segments[reading.segment];
    for (const LaneResult& lane :
         SurveyTask(chain, reading, order_).run(segment, queues, reading.plan, report)) {
      for (Timeline::Span span : lane.spans) {
        // A survey writes no output. Its write step analyses the sums, so it is timed as filtering.
        if (span.step == Step::write) span = {Step::filter, span.begin, span.end, 0};
        spans.push_back(span);
      }
    }
  }
  return spans;
}

}  // namespace conebeam
