#include "views/line_integrals.hpp"

#include "conebeam/fdk.hpp"
#include "run/scratch_routes.hpp"
#include "views/bad_pixels.hpp"

namespace conebeam {
namespace {

class LineIntegralTask final : public Task {
 public:
  LineIntegralTask(const StageChain& chain, Range rows, float* out, const Scratch* scratch)
      : bad_pixels(chain), segments_(chain.segments), rows_(rows) {
    layers = {0, chain.geometry.view_count()};
    layer_name = "view";
    inputs = {views_as_input(chain.source)};
    outputs = {{.layer_floats = rows.size() * chain.geometry.detector().columns,
                .is_array = true,
                .array = out}};
    if (scratch != nullptr) write_by_layers(outputs.front(), *scratch);
  }

  [[nodiscard]] Region region_of(Range slab) const override { return {slab, stored_rows_}; }

  [[nodiscard]] Needs needs(const Queue& queue) const override {
    return {.slab = 32,
            .layers_per_s = queue.traits().voxels_per_piece,
            .memory = [this, &queue](const TileShape& shape) {
              return ChainRunner::memory(queue, segments_, {rows_.size(), shape.slab, true});
            }};
  }

  [[nodiscard]] std::unique_ptr<Worker> start(const WorkerContext& context) const override {
    return std::make_unique<Corrector>(*this, context);
  }

  mutable BadPixelCount bad_pixels;

 private:
  class Corrector final : public Worker {
   public:
    Corrector(const LineIntegralTask& task, const WorkerContext& context)
        : Worker(context),
          task_(task),
          runner_(context.queue, task.segments_, {task.rows_.size(), context.shape.slab, true}) {}

    void add(const Tile& tile, const Operands& arrays) override {
      views_ = tile.slab;
      runner_.correct(arrays.inputs[0], views_, task_.rows_, arrays.outputs[0]);
    }

    void end() override { task_.bad_pixels.add(views_, runner_.take_bad_pixels()); }

   private:
    const LineIntegralTask& task_;
    ChainRunner runner_;
    Range views_;
  };

  Segments segments_;
  Range rows_;
  Range stored_rows_ = rows_through(segments_, rows_).front();
};

}  // namespace

LineIntegralReader::LineIntegralReader(StageChain chain, Range rows, const Queues& queues,
                                       Budgets budgets, MemoryUse resident, const Scratch* scratch)
    : chain_(std::move(chain)),
      rows_(rows),
      queues_(queues),
      scratch_(scratch),
      surveys_(chain_, rows, views_by_angle(chain_.geometry)) {
  LineIntegralTask task(chain_, rows, nullptr, scratch);
  task.resident = resident + MemoryUse{.host = surveys_.table_bytes()};
  budgets.least = larger(budgets.least, task.resident + surveys_.least(chain_, *queues.front()));
  plan_ = plan_task(task, queues, budgets);
  surveys_.plan(chain_, queues, budgets, task.resident);
}

Index LineIntegralReader::read(float* out, const Progress& progress) {
  surveys_.run(chain_, queues_, [&](double) { return !progress || progress(0); });
  const LineIntegralTask task(chain_, rows_, out, scratch_);
  execute(task, queues_, plan_, progress);
  task.bad_pixels.require_data();
  return task.bad_pixels.total();
}

std::vector<float> line_integrals(const Scan& scan, const Corrections& corrections,
                                  const Progress& progress) {
  const Detector detector = scan.geometry.detector();
  const DeviceGroup cpu("cpu", {});
  const Queues queues = cpu.queues();
  LineIntegralReader reader({scan, corrections, nullptr}, {0, detector.rows}, queues, {}, {});
  std::vector<float> pixels(scan.geometry.view_count() * detector.pixels());
  reader.read(pixels.data(), progress);
  return pixels;
}

}  // namespace conebeam
