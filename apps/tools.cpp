// The commands that only run a job, and then say what it wrote.

#include <fmt/format.h>

#include "commands.hpp"
#include "console.hpp"

namespace conebeam::cli {
namespace {

std::string list_of(const Written& files) {
  std::string list;
  for (const auto& file : files) list += (list.empty() ? "" : ", ") + file.string();
  return list;
}

template <class VolumeJob>
void run_and_list(const VolumeJob& job) {
  Console console(job.options);
  console.say("wrote " + list_of(run(job, console.hooks())));
}

}  // namespace

void run_smooth(const SmoothJob& job) { run_and_list(job); }
void run_vessels(const VesselsJob& job) { run_and_list(job); }
void run_warp(const WarpJob& job) { run_and_list(job); }

void run_register(const RegisterJob& job) {
  Console console(job.options);
  const auto [registration, files] = run(job, console.hooks());
  console.say("wrote " + list_of(files));
  fmt::print("smallest Jacobian determinant: {:.4g}\n", registration.least_jacobian);
}

void run_project(const ProjectJob& job) {
  Console console(job.options);
  const auto [geometry, grid, device] = run(job, console.hooks());
  console.say(fmt::format("wrote {}: {} of {}, on {}", job.output, summary(geometry), summary(grid),
                          device));
}

void run_sweep(const SweepJob& job) {
  Console console(job.options);
  const std::vector<double> columns = run(job, console.hooks());
  console.say(fmt::format("wrote {}: {} slices, with the axis at columns {:.7g} to {:.7g}",
                          job.output, columns.size(), columns.front(), columns.back()));
}

void run_geometry(const GeometryJob& job) {
  Console console(job.options);
  console.say(fmt::format("wrote {}: {}", job.output, summary(run(job, console.hooks()))));
}

}  // namespace conebeam::cli
