#include "job/input.hpp"

#include "conebeam/error.hpp"
#include "job/options/table.hpp"
#include "job/scan/in_memory.hpp"

namespace conebeam::job {

OpenedScan open_input(const ScanInput& input, const ScanOptions& options,
                      const OptionsHook& on_options) {
  // The searches for the axis and for I0 keep to the job's threads and memory.
  const ScanOptions opening = select_options(options, [](const OptionInfo& option) {
    return acts_on_opening(option) || option.name == "threads" || option.name == "memory";
  });
  if (const auto* path = std::get_if<std::filesystem::path>(&input)) {
    return open_path(*path, opening, on_options);
  }
  if (const auto* scan = std::get_if<Scan>(&input)) return open_in_memory(*scan, opening);
  if (const auto names = names_in_force(options, acts_on_opening); !names.empty()) {
    throw InputError(names.front() + " comes too late for a scan that is open; give it to open()");
  }
  return std::get<OpenedScan>(input);
}

}  // namespace conebeam::job
