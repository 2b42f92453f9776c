#include "job/options/merge.hpp"

#include <algorithm>
#include <array>

#include "conebeam/error.hpp"
#include "io/text.hpp"
#include "job/options/table.hpp"

namespace conebeam {
namespace job {
namespace {

bool is_for_solvers(const OptionInfo& option) { return option.group == "Solver"; }

bool is_for_breathing(const OptionInfo& option) { return option.group == "Breathing"; }

/// Whether the options name MBIR, or name no method and have one of MBIR's own options.
bool meant_for_mbir(const ScanOptions& options) {
  return options.method ? options.method == Method::mbir : options.strength || options.photons;
}

/// Whether the stored options imply SIRT. They do if they set up a solver without naming one,
/// because files from releases before MBIR must keep their meaning.
bool implies_sirt(const ScanOptions& stored, const ScanOptions& given) {
  if (stored.method || given.method || meant_for_mbir(stored) || meant_for_mbir(given))
    return false;
  return stored.iterations || stored.relaxation || stored.nonnegative.has_value() || stored.start;
}

/// Decides which solver runs, and drops the stored options that this solver would refuse.
void suit_to_solver(ScanOptions& stored, const ScanOptions& given) {
  if (implies_sirt(stored, given)) stored.method = Method::sirt;
  SolverOptions solver = override_options(stored, given).solver_options();
  solver.relaxation = given.relaxation;  // implies_sirt() has dealt with a stored relaxation.
  const Method method = chosen_method(solver);

  if (solver.start != Start::fdk) {
    stored.filter.reset();
    stored.cutoff.reset();
    stored.kernel.reset();
    stored.cone_correction.reset();
    if (stored.truncation == true) stored.truncation.reset();
  }
  // Stored subsets are SART's, unless they were stored for MBIR.
  if (method != Method::sart && !(method == Method::mbir && meant_for_mbir(stored))) {
    stored.subsets.reset();
  }
  if (method != Method::sart && method != Method::sirt) stored.relaxation.reset();
  if (method != Method::tv) stored.tv_weight.reset();
  if (method != Method::mbir) stored.strength.reset();
  if (method != Method::mbir && method != Method::tv) stored.photons.reset();
}

}  // namespace

bool names_output(const OptionInfo& option) {
  constexpr std::array names{"output", "preview", "report", "trace", "save-settings"};
  return std::ranges::find(names, option.name) != names.end();
}

bool labels_series(const OptionInfo& option) {
  return option.name == "patient-from" || option.name.starts_with("series-");
}

bool shapes_file(const OptionInfo& option) {
  constexpr std::array names{"dtype", "range", "compress"};
  return labels_series(option) || std::ranges::find(names, option.name) != names.end();
}

void suit_to_output(ScanOptions& stored, const ScanOptions& given) {
  if (given.dtype && given.dtype != PixelType::uint16 && !stored.preview) stored.range.reset();
  if (!given.output) return;
  if (!names_compressed_format(*given.output)) stored.compress.reset();
  if (!names_dicom_series(*given.output))
    stored = select_options(stored, std::not_fn(labels_series));
}

ScanOptions options_in_force(ScanOptions stored, const ScanOptions& given, Algorithm algorithm,
                             bool to_file) {
  if (algorithm == Algorithm::fdk) refuse_any(given, is_for_solvers, "needs a solver's --method");
  if (algorithm == Algorithm::iterative) {
    refuse_any(given, is_for_breathing,
               "is for 'conebeam fdk', since the solvers take the object to be still");
  } else if (!given.phases && !stored.phases) {
    refuse_any(given, is_for_breathing, "needs --phases");
  }
  if (to_file) {
    suit_to_output(stored, given);
  } else {
    const auto needs_file = [&](const OptionInfo& option) {
      return shapes_file(option) && !(option.name == "range" && given.preview);
    };
    refuse_any(given, needs_file, "needs an output: a volume in memory is plain float32");
    stored = select_options(std::move(stored), [](const OptionInfo& option) {
      return !names_output(option) && !shapes_file(option);
    });
  }
  return merge_options(std::move(stored), given, algorithm);
}

}  // namespace job

ScanOptions merge_options(ScanOptions stored, const ScanOptions& given, Algorithm algorithm) {
  using namespace job;
  check_options(given);
  if (algorithm == Algorithm::fdk) {
    stored = select_options(std::move(stored), std::not_fn(is_for_solvers));
  } else {
    stored = select_options(std::move(stored), std::not_fn(is_for_breathing));
    suit_to_solver(stored, given);
  }
  return override_options(std::move(stored), given);
}

std::optional<std::string> note_on_implied_sirt(const ScanOptions& stored,
                                                const ScanOptions& given) {
  if (!job::implies_sirt(stored, given)) return {};
  return "the stored settings set up a solver but name no method, which means sirt; "
         "--method mbir chooses the solver that tunes itself";
}

}  // namespace conebeam
