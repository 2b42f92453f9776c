#include "conebeam/fdk_operator.hpp"

#include <fmt/format.h>

#include "device/array_checks.hpp"
#include "device/batch_member.hpp"
#include "fbp/fdk_task.hpp"
#include "fbp/transpose.hpp"
#include "run/executor.hpp"
#include "support/host.hpp"

namespace conebeam {
namespace {

/// A placeholder source, for posing the problem before any views exist.
class UnreadViews final : public ProjectionSource {
 public:
  explicit UnreadViews(const Geometry& geometry)
      : layout_{.detector = geometry.detector(),
                .views = geometry.view_count(),
                .sample = SampleType::float32} {}

  [[nodiscard]] SourceLayout layout() const override { return layout_; }

  void read(Index /*view*/, Range /*rows*/, std::span<std::byte> /*out*/) const override {
    throw Error("a linear FDK cannot depend on its views");
  }

 private:
  SourceLayout layout_;
};

FdkOptions linear_options(FdkOptions options) {
  const auto refuse = [](bool given, std::string_view name, std::string_view why) {
    if (given) throw InputError(fmt::format("FDK as an operator cannot take {}: {}", name, why));
  };
  constexpr std::string_view not_linear = "it is not linear, so correct the views beforehand";
  const Corrections& corrections = options.corrections;
  refuse(corrections.outliers, "outliers", not_linear);
  refuse(corrections.spots, "spots", not_linear);
  refuse(corrections.scatter != 0 || corrections.auto_scatter, "scatter", not_linear);
  refuse(corrections.metal, "metal", not_linear);
  refuse(corrections.rings, "rings", not_linear);
  refuse(!corrections.beam_hardening.empty(), "beam-hardening", not_linear);
  refuse(corrections.truncation.value_or(false), "truncation", not_linear);
  refuse(corrections.by_name.contains("paganin"), "paganin", not_linear);
  for (const auto& option : corrections.by_name) refuse(true, option.first, not_linear);
  refuse(corrections.mirror_pad != 0, "mirror_pad", "pad the views beforehand");
  refuse(options.cone_correction, "cone-correction", "it has the transpose of plain FDK only");
  refuse(options.slices.has_value(), "slices", "give it a grid of those slices");
  options.corrections.truncation = false;
  return options;
}

}  // namespace

struct FdkOperator::State {
  State(const Geometry& given_geometry, const Grid& given_grid, const FdkOptions& given)
      : geometry(given_geometry),
        grid(given_grid),
        options(linear_options(given)),
        problem({geometry, std::make_shared<UnreadViews>(geometry), std::nullopt}, grid, options),
        devices(options.device, {.name = "transposes of FDK", .divisible = true}),
        warnings(problem.forward.warnings) {
    refuse_doubts(warnings, options.force);
    warnings.insert(warnings.end(), devices.warnings.begin(), devices.warnings.end());
  }

  /// Calls apply(input, output, progress) for each member of a batch.
  void for_each_member(const ArrayRef<const float>& in, const ArrayRef<float>& out, Index batch,
                       const auto& apply) const {
    require_apart(in, out);
    for (Index k = 0; k < batch; ++k) {
      const Progress progress = [&](double done) {
        return !options.progress || options.progress((double(k) + done) / double(batch));
      };
      apply(member_of(in, k, batch), member_of(out, k, batch), progress);
    }
  }

  Geometry geometry;
  Grid grid;
  FdkOptions options;
  TransposedProblem problem;
  DeviceGroup devices;
  std::vector<Diagnostic> warnings;
};

FdkOperator::FdkOperator(const Geometry& geometry, const Grid& grid, const FdkOptions& options) {
  with_own_arena(thread_count(options.threads),
                 [&] { state_ = std::make_shared<State>(geometry, grid, options); });
}

void FdkOperator::forward(const ArrayRef<const float>& views, const ArrayRef<float>& volume,
                          Index batch) const {
  const State& state = *state_;
  require_size(views.values.size(), state.geometry, batch);
  require_size(volume.values.size(), state.grid, batch);
  state.for_each_member(
      views, volume, batch, [&](const auto& in, const auto& out, const Progress& progress) {
        FdkOptions options = state.options;
        options.progress = progress;
        FdkProblem problem = state.problem.forward;
        problem.chain.source = turned_source(source_over(in, state.geometry.detector()),
                                             problem.orbit.sideways ? 1 : 0);
        if (run_fdk_problem(std::move(problem), in, out, options).bad_pixels > 0) {
          throw InputError("the views hold values that are not finite");
        }
      });
}

void FdkOperator::adjoint(const ArrayRef<const float>& volume, const ArrayRef<float>& views,
                          Index batch) const {
  const State& state = *state_;
  require_size(volume.values.size(), state.grid, batch);
  require_size(views.values.size(), state.geometry, batch);
  const Queues queues = state.devices.queues(volume.place, views.place);
  const Budgets budgets{state.options.memory, state.options.device_memory, state.options.threads};
  state.for_each_member(volume, views, batch,
                        [&](const auto& in, const auto& out, const Progress& progress) {
                          const TransposeTask task(state.problem, in, out);
                          execute(task, queues, plan_task(task, queues, budgets), progress);
                        });
}

const std::vector<Diagnostic>& FdkOperator::warnings() const { return state_->warnings; }

}  // namespace conebeam
