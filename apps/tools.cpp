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
  if (const auto motion = rigid_motion(registration.transform);
      motion && job.method.model == Model::rigid) {
    const auto& [center, pose] = *motion;
    fmt::print("from FIXED to MOVING, about ({:.2f}, {:.2f}, {:.2f}) mm, turning about x first:\n",
               center.x, center.y, center.z);
    std::vector<std::vector<std::string>> table{{"axis", "shift (mm)", "rotation (degrees)"}};
    for (int a = 0;
         const char* axis : {"x, to the patient's left", "y, to the back", "z, to the head"}) {
      table.push_back(
          {axis, fmt::format("{:+.2f}", pose.shift[a]), fmt::format("{:+.2f}", pose.turn[a])});
      ++a;
    }
    print_table(table);
  }
}

void run_convert(const ConvertJob& job) {
  Console console(job.options);
  const auto [grid, files] = run(job, console.hooks());
  console.say(fmt::format("wrote {}: {}", list_of(files), summary(grid)));
}

void run_measure(const MeasureArguments& arguments) {
  Console console(arguments.options);
  const auto [found, files] = run(static_cast<const MeasureJob&>(arguments), console.hooks());
  if (!files.empty()) console.say("wrote " + list_of(files));
  if (arguments.json) return fmt::print("{}", to_json(found));
  print_table(
      {{"threshold", fmt::format("{:.6g}", found.threshold)},
       {"volume", fmt::format("{:.6g} mm3", found.volume)},
       {"surface", fmt::format("{:.6g} mm2", found.surface)},
       {"porosity",
        fmt::format("{:.4g}% in {} closed pore(s)", 100 * found.porosity, found.pores.size())},
       {"thickness",
        fmt::format("{:.4g} mm on average, with a deviation of {:.3g} and at most {:.4g}",
                    found.thickness, found.thickness_deviation, found.greatest_thickness)},
       {"outer diameter", fmt::format("{:.5g} mm, in the median slice", found.outer_diameter)},
       {"box", summary(found.bounds) + " mm"}});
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
