#include "job/protocol.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "conebeam/tools.hpp"
#include "io/text.hpp"
#include "job/options/merge.hpp"
#include "job/options/scan_toml.hpp"
#include "job/options/table.hpp"
#include "job/scan/in_memory.hpp"
#include "job/scan/locate.hpp"

namespace conebeam::job {
namespace {

/// Puts a search in the place of each value that a job can have found.
void search_again(ScanOptions& options, bool finds_own_axis) {
  // The switch `auto` is saved as false once its findings are stated. A tilt of 0 is not stated.
  if (options.automatic && options.axis_column) options.axis_tilt = 0.0;
  for (auto* number : {&options.axis_column, &options.axis_tilt}) {
    if (*number) *number = finds_own_axis ? std::nullopt : std::optional(NumberChoice());
  }
  options.i0.reset();  // Each scan's open beam is measured in its own views.
  if (std::exchange(options.i0_factors, {}) && !options.flat) options.i0 = NumberChoice();
  if (std::exchange(options.shifts, {})) options.align = true;
  if (std::exchange(options.poses, {})) options.motion = Motion::rigid;
  options.signal.reset();
}

/// What the settings that were saved from one scan say for others. All that this scan's own files
/// state is left to each scan's, and all that can have been found in it is sought again.
ScanOptions for_any_scan(const ScanToml& saved) {
  const auto absolute = [](const std::filesystem::path& path) {
    return std::filesystem::weakly_canonical(path);
  };
  const Location location = locate(*saved.scan, {});
  const ScanOptions own = map_paths(location.options, absolute);
  ScanOptions options = map_paths(saved.options, absolute);
  const auto changed = differing_options(options, own);
  const auto stated = option_values(own);
  options = select_options(options, [&](const OptionInfo& option) {
    const bool is_own =
        std::ranges::count(stated, option.name, [](const auto& pair) { return pair.first; }) > 0 &&
        std::ranges::count(changed, option.name) == 0;
    return !(is_own && (acts_on_opening(option) || option.group == "Corrections"));
  });
  search_again(options, location.vendor && !location.vendor->scan.states_axis);
  options.patient_from.reset();

  const std::filesystem::path scan = absolute(*saved.scan);
  const std::string folder = (is_directory(scan) ? scan : scan.parent_path()) / "";
  return map_paths(options, [&](const std::filesystem::path& file) {
    if (!file.string().starts_with(folder)) return file;
    throw InputError(fmt::format(
        "names {}, which belongs to the scan that it was saved from; remove its line 'scan', and "
        "write {{name}} for each scan's name in such paths",
        file.string()));
  });
}

}  // namespace

Job with_protocol(Job job, const JobHooks& hooks) {
  const std::filesystem::path file = *std::exchange(job.settings, {});
  ScanToml protocol = concerning("--settings", [&] { return read_scan_toml(file); });
  if (protocol.scan) {
    protocol.options =
        concerning("--settings " + file.string(), [&] { return for_any_scan(protocol); });
    if (hooks.on_note) {
      hooks.on_note(file.string() +
                    " was saved from one scan, so each scan keeps its own geometry and patient, "
                    "and finds its own axis, open beam, shifts and poses");
    }
  }
  const bool names_method = job.options.method || protocol.options.method;
  job.algorithm = job.algorithm.value_or(names_method ? Algorithm::iterative : Algorithm::fdk);
  const bool to_file = job.needs_output || job.options.output || protocol.options.output;
  if (to_file)
    suit_to_output(protocol.options, job.options);
  else
    protocol.options = select_options(protocol.options, std::not_fn(shapes_file));
  job.options = merge_options(std::move(protocol.options), job.options, *job.algorithm);
  map_paths(select_options(job.options, names_output), [&](const std::filesystem::path& output) {
    check_output(output, {&file, 1});
    return output;
  });
  return job;
}

}  // namespace conebeam::job
