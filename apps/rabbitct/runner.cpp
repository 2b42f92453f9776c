// conebeam rabbitct

#include <fmt/format.h>

#include <numeric>

#include "conebeam/error.hpp"
#include "console.hpp"
#include "interrupt.hpp"
#include "rabbitct.hpp"
#include "results.hpp"

namespace conebeam::rabbitct {
namespace {

namespace fs = std::filesystem;

/// Refuses an output that would fail after the run. The check leaves no file, so nothing is left
/// behind if a module crashes.
void check_output(const fs::path& output, const std::vector<fs::path>& inputs) {
  for (const fs::path& input : inputs) {
    if (std::error_code absent; fs::equivalent(output, input, absent)) {
      throw InputError(
          fmt::format("{} would replace the input {}", output.string(), input.string()));
    }
  }
  const OutputFile probe(output);
}

void print_score(const std::optional<Score>& score, const RunnerArguments& arguments) {
  if (!score) {
    fmt::print("{} has no reference of size {}, so there is no score\n", arguments.data,
               arguments.size);
    return;
  }
  fmt::print("RMSE:              {:.6f} HU\n", std::sqrt(score->mse));
  fmt::print("MSE:               {:.6f} HU^2\n", score->mse);
  fmt::print("Maximum error:     {:.0f} HU\n", score->max_error);
  fmt::print("PSNR:              {:.3f} dB\n", score->psnr());
}

void print_times(const Times& times, Index size) {
  const auto views = double(times.views.size());
  const double total = std::reduce(times.views.begin(), times.views.end()).count();
  fmt::print("Total time:        {:.6f} s\n", total);
  fmt::print("Mean time:         {:.6f} ms a view\n", 1e3 * total / views);
  fmt::print("GUPS:              {:.4f}\n", 1e-9 * views * double(size * size * size) / total);
  fmt::print("Total with finish: {:.6f} s\n", total + times.finish.count());
  fmt::print("Not counted:       {:.6f} s to prepare, {:.6f} s to load\n", times.prepare.count(),
             times.load.count());
}

}  // namespace

void run(const RunnerArguments& arguments) {
  const Index size = arguments.size;
  if (std::ranges::count(sizes, size) == 0) {
    throw InputError(fmt::format("SIZE must be one of {}, not {}", fmt::join(sizes, ", "), size));
  }
  const DataFile data(arguments.data);
  const std::optional<Reference> reference = data.find_reference(size);
  const bool is_path = arguments.module.find_first_of("./") != std::string::npos;
  std::vector<fs::path> inputs{arguments.data};
  if (reference) inputs.push_back(reference->path);
  if (is_path) inputs.emplace_back(arguments.module);
  const fs::path levels_path = arguments.result + ".vol";
  check_output(arguments.result, inputs);
  check_output(levels_path, inputs);

  const auto algorithm = is_path ? open_module(arguments.module) : make_tuned(arguments.module);
  BenchmarkRun benchmark_run(*algorithm, data, size);
  const Times times = benchmark_run.run(arguments.prefetch);

  cli::defer_interrupts();
  OutputFile levels_file(levels_path);
  OutputFile result_file(arguments.result);
  const Assessment assessment =
      assess(benchmark_run.volume(), size, data.header().scale, reference, levels_file);
  benchmark_run.unload();
  write_result(result_file, data.version(), size, times, assessment);
  levels_file.commit();
  result_file.commit();

  if (assessment.non_finite > 0) {
    cli::print_line(fmt::format("warning: {} voxels are not finite", assessment.non_finite));
  }
  if (reference && data.version() == 1) {
    cli::print_line(
        "note: references of version 1 extrapolate past the first row and column, so a module that "
        "follows version 2 differs where voxels project there");
  }
  print_score(assessment.score, arguments);
  print_times(times, size);
}

}  // namespace conebeam::rabbitct
