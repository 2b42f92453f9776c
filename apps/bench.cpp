#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "commands.hpp"
#include "conebeam/benchmark.hpp"
#include "conebeam/devices.hpp"
#include "conebeam/error.hpp"
#include "figures.hpp"
#include "json.hpp"

namespace conebeam::cli {
namespace {

/// Every combination of the listed devices, precisions and kernels.
std::vector<FdkOptions> variants_of(const BenchArguments& arguments) {
  std::vector<FdkOptions> variants;
  ScanOptions options = arguments.options;
  for (const auto& device : arguments.devices) {
    options.set("device", device);
    for (const auto& precision : arguments.precisions) {
      options.set("precision", precision);
      if (arguments.kernels.empty()) variants.push_back(options.fdk_options());
      for (const auto& kernel : arguments.kernels) {
        options.set("kernel", kernel);
        variants.push_back(options.fdk_options());
      }
    }
  }
  return variants;
}

bool runs_on_cpu(const FdkOptions& variant) {
  return std::ranges::none_of(list_devices().devices, [&](const DeviceInfo& device) {
    return device.gpu && (variant.device == "auto" || device.name.starts_with(variant.device));
  });
}

/// Returns the workloads to run. All names are checked first, so that a mistake in the last is
/// reported before the others have run.
std::vector<std::string> workloads_of(const BenchArguments& arguments,
                                      const std::vector<FdkOptions>& variants) {
  const auto known = workload_names();
  for (const auto& name : arguments.workloads) {
    if (std::ranges::count(known, name) == 0) {
      throw InputError(
          fmt::format("no workload is called '{}'; there are {}", name, fmt::join(known, ", ")));
    }
  }
  if (!arguments.workloads.empty()) return arguments.workloads;
  if (std::ranges::any_of(variants, runs_on_cpu)) return {"small"};
  return {"micro", "clinical", "rabbit-1024", "rabbit-512"};
}

/// Prints a result's row of the table, or else the headings above it.
void print_row(const BenchmarkResult& result, int name_width, bool headings) {
  const auto label = [&](std::string_view heading, std::string_view text, int width) {
    fmt::print("{:<{}}", headings ? heading : text, width);
  };
  label("workload", result.workload + (result.reduced ? "*" : ""), name_width);
  label("device", result.device, 11);
  if (!result.kernel.empty()) label("kernel", result.kernel, 20);
  label("precision", to_string(result.precision), 9);
  for (const Figure& figure : figures) {
    if (figure.kind != result.kind) continue;
    const std::string number = fmt::format(fmt::runtime(figure.format), result.*figure.value);
    fmt::print("  {:>{}}", headings ? figure.heading : number,
               std::max<std::size_t>(figure.heading.size(), 8));
  }
  fmt::print("\n");
  std::fflush(stdout);
}

}  // namespace

void run_bench(const BenchArguments& arguments) {
  const auto variants = variants_of(arguments);
  std::vector<BenchmarkResult> results;
  const std::vector<std::string> workloads = workloads_of(arguments, variants);
  int name_width = 14;
  for (const auto& name : workloads) name_width = std::max(name_width, int(name.size()) + 3);
  for (const auto& workload : workloads) {
    for (const BenchmarkResult& result : benchmark(workload, variants, arguments.repeats)) {
      if (!arguments.json) {
        if (results.empty() || results.back().kind != result.kind)
          print_row(result, name_width, true);
        print_row(result, name_width, false);
      }
      results.push_back(result);
    }
  }
  if (arguments.json) {
    fmt::print("{}", bench_json(results));
    return;
  }
  if (std::ranges::any_of(results, &BenchmarkResult::reduced)) {
    fmt::print("* At the reduced size for CPUs.\n");
  }
  if (std::ranges::any_of(workloads, [](const auto& name) { return name.starts_with("helix"); })) {
    fmt::print("On a helix, GUPS count each voxel only in the views that see it.\n");
  }
}

}  // namespace conebeam::cli
