// conebeam fdk, and conebeam iterate.

#include <fmt/format.h>

#include "commands.hpp"
#include "conebeam/batch.hpp"
#include "conebeam/devices.hpp"
#include "conebeam/job.hpp"
#include "console.hpp"

namespace conebeam::cli {
namespace {

void print_times(Console& console, const Report& report, const std::vector<RankReport>& ranks) {
  console.print("stage              busy         moved         rate");
  for (const auto& [name, busy_s, bytes] : report.stages) {
    if (busy_s == 0) continue;
    const double megabytes = 1e-6 * double(bytes);
    console.print(
        fmt::format("{:<12}{:9.3f} s", name, busy_s) +
        (bytes > 0 ? fmt::format("{:11.1f} MB{:8.0f} MB/s", megabytes, megabytes / busy_s) : ""));
  }
  console.print(fmt::format("{:<12}{:9.3f} s, of which", "wall clock", report.wall_s));
  for (const auto& [name, seconds] : report.parts) {
    if (seconds == 0) continue;
    console.print(
        fmt::format("  {:<12}{:7.3f} s{:6.1f}%", name, seconds, 100 * seconds / report.wall_s));
  }
  for (std::size_t k = 0; k < ranks.size(); ++k) {
    const auto rank = ranks.size() > 1 ? fmt::format("rank {} on {}, ", k, ranks[k].host) : "";
    for (const DeviceReport& device : ranks[k].report.devices) {
      console.print(
          fmt::format("{}{}: {} slices by {}", rank, device.name, device.slices, device.kernel));
    }
  }
  console.print(
      fmt::format("Back-projection ran at {:.4g} GUPS. {}", report.gups, report.bottleneck));
}

/// Such as "mbir: weight 812 for 9870 photons, 5 passes, residual 0.0121, converged".
std::string outcome_of(const SolverReport& solver) {
  std::string line = to_string(solver.method) + ": ";
  if (solver.weight) {
    line += fmt::format("weight {:.4g}", *solver.weight);
    line += solver.photons ? fmt::format(" for {:.4g} photons, ", *solver.photons) : ", ";
  }
  const std::size_t passes = solver.residuals.size();
  line += fmt::format("{} {}", passes, passes == 1 ? "pass" : "passes");
  if (passes > 0) line += fmt::format(", residual {:.5g}", solver.residuals.back());
  return solver.converged ? line + ", converged" : line;
}

/// Such as "on cuda:0" or "by cgls on cpu".
std::string workers_of(const JobReport& report) {
  const bool several = report.ranks.size() > 1;
  const std::string ranks = fmt::format("{} ranks", report.ranks.size());
  if (report.solver) {
    return fmt::format("by {} on {}", to_string(report.solver->method),
                       several ? ranks : report.solver->device);
  }
  return fmt::format("on {}",
                     several ? ranks : fmt::to_string(fmt::join(report.plan->devices, ", ")));
}

}  // namespace

void run_reconstruction(const ReconstructionArguments& arguments) {
  const auto& output = arguments.options.output;
  if (arguments.scans.size() > 1 || (output && has_name_field(*output)) || arguments.summary ||
      arguments.redo) {
    return run_batch(arguments);
  }
  const bool is_root = arguments.cluster->is_root();
  Console console(arguments.options, !is_root);
  const Job job{.scan = arguments.scans.front(),
                .options = arguments.options,
                .algorithm = arguments.algorithm,
                .needs_output = true,
                .cluster = arguments.cluster,
                .settings = arguments.settings};
  const JobReport report = run(job, console.hooks()).report;
  if (!is_root) return;
  if (console.verbose() && report.fdk) print_times(console, *report.fdk, report.ranks);
  if (report.solver) console.say(outcome_of(*report.solver));
  console.say(fmt::format("wrote {}: {}, {} in {:.2f} s", report.options.output->string(),
                          summary(report.grid), workers_of(report), report.wall_s));
  if (arguments.cluster->size() == 1) close_devices();  // MPI may still need the GPUs.
}

}  // namespace conebeam::cli
