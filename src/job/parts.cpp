#include "job/parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "conebeam/cancel.hpp"
#include "conebeam/error.hpp"
#include "conebeam/stitch.hpp"
#include "io/images/staged.hpp"
#include "io/images/whole_volume.hpp"
#include "io/scanners/vendor.hpp"
#include "job/destination.hpp"
#include "job/input.hpp"
#include "job/options/merge.hpp"
#include "job/options/table.hpp"
#include "job/output_guard.hpp"

namespace conebeam::job {
namespace {

/// Whether an option applies to the reconstruction of each part, as opposed to the files of the
/// joined volume.
bool shapes_each_part(const OptionInfo& option) {
  return !names_output(option) && !shapes_file(option);
}

/// A part's volume, at the height at which the part was scanned.
std::shared_ptr<const ImageStack> raised_stack(const std::filesystem::path& file, double height) {
  const auto stack = open_images(file);
  ImageInfo info = stack->info();
  info.origin = info.grid().origin() + Vec3{0, 0, height};
  return images::with_info(stack, info);
}

/// Checks the order of the parts, since no document says whether the scanner's positions count
/// upwards or downwards. A part whose overlap does not reveal its height keeps the stated height,
/// so some other overlap must confirm the stated heights.
std::vector<Diagnostic> doubts_about_order(const std::vector<scanners::ScanPart>& parts,
                                           const std::vector<Placement>& placements) {
  const auto others = std::span(placements).subspan(1);
  const auto measured = std::ranges::count(others, true, &Placement::z_measured);
  const bool moved_far = std::ranges::any_of(others, [&](const Placement& placement) {
    return std::abs(placement.shift.z) > std::abs(parts[1].height);
  });
  if (measured == std::ssize(others) || (measured > 0 && !moved_far)) return {};
  return {
      {"the overlaps do not show in which order the parts lie along the axis, and it is not "
       "certain that their Scanning position grows upwards",
       "reconstruct each part by naming its log, and check their order", Severity::doubt}};
}

/// Reconstructs all parts, and joins them. Until then, their volumes are kept in a hidden folder
/// beside the output or, if there is no output, in memory.
class JoinedReconstruction {
 public:
  JoinedReconstruction(const Job& job, const JobHooks& hooks)
      : job_(job), hooks_(hooks), monitor_(hooks) {}

  Outcome run(const std::vector<scanners::ScanPart>& parts) {
    if (job_.cluster != nullptr && job_.cluster->size() > 1) refuse("several ranks");
    check_options(job_.options);
    in_memory_.reserve(parts.size());
    share_ = reconstructing / double(parts.size());
    for (const scanners::ScanPart& part : parts) reconstruct(part);
    return join(parts);
  }

 private:
  /// The fraction of the progress that reconstruction takes. Stitching takes the rest.
  static constexpr double reconstructing = 0.8;

  [[noreturn]] static void refuse(const std::string& what) {
    throw InputError(what +
                     " cannot be used on a scan in several parts; reconstruct each part by "
                     "naming its log, and join the volumes with conebeam stitch");
  }

  [[nodiscard]] bool to_file() const { return job_.needs_output || job_.options.output; }

  void check_outputs(const ScanInfo& part) const {
    OutputGuard guard;
    guard.protect(part.files);
    guard.protect_references(options_);
    for (const auto& [option, path] : {std::pair{"--output", options_.output},
                                       {"--preview", options_.preview},
                                       {"--report", options_.report}}) {
      if (path) guard.claim(option, *path);
    }
  }

  /// Decides the job's options from the first part, and refuses now whatever would fail at the end.
  void start(const OpenedScan& first) {
    const Algorithm algorithm =
        job_.algorithm.value_or(job_.options.method ? Algorithm::iterative : Algorithm::fdk);
    options_ = options_in_force(first.info.options, job_.options, algorithm, to_file());
    if (to_file() && !options_.output) {
      throw InputError("-o is missing: name the volume, such as -o volume.mha");
    }
    if (options_.save_settings) refuse("--save-settings");
    if (options_.phases) refuse("--phases");
    if (options_.trace) refuse("--trace");
    // Each part has a frame of its own until the parts are joined.
    if (options_.box) refuse("--box");
    if (options_.like) refuse("--like");
    monitor_.on_options(options_);
    check_outputs(first.info);
    if (!options_.output) return;
    Outputs trial(monitor_);
    const Destination writable(trial, options_,
                               choose_grid(first.geometry, options_.grid_options()), alone_);
    folder_.emplace(std::filesystem::absolute(*options_.output / "../parts").lexically_normal());
    std::filesystem::create_directory(folder_->path());
  }

  /// Returns hooks that put a part's name in front of its messages.
  JobHooks hooks_for(const std::string& name) {
    JobHooks hooks = hooks_;
    hooks.on_options = nullptr;
    hooks.on_note = [this, name](const std::string& note) { monitor_.note(name + ": " + note); };
    hooks.on_diagnostic = [this, name](Diagnostic diagnostic) {
      diagnostic.cause = name + ": " + diagnostic.cause;
      monitor_.diagnose(diagnostic);
    };
    hooks.progress = [this](double done) {
      return monitor_.progress(share_ * (double(volumes_.size()) + done));
    };
    return hooks;
  }

  void reconstruct(const scanners::ScanPart& part) {
    const CancelScope scope([this] { return monitor_.cancelled(); });
    OpenedScan scan = open_input(part.file, job_.options);
    volumes_.empty() ? start(scan) : check_outputs(scan.info);
    // Drop the reader's advice to join the parts, since this job is doing so.
    std::erase_if(scan.info.notes,
                  [](const std::string& note) { return note.ends_with(scanners::one_part_note); });
    scan.info.options = select_options(scan.info.options, shapes_each_part);
    ScanOptions options = select_options(job_.options, [](const OptionInfo& option) {
      return shapes_each_part(option) && !acts_on_opening(option);
    });
    if (folder_) options.output = folder_->path() / fmt::format("{}.mha", volumes_.size());

    const std::string name = part.file.stem().string();
    Outcome outcome = conebeam::run(Job{std::move(scan), options, job_.algorithm}, hooks_for(name));
    if (outcome.volume) {
      outcome.volume->grid.center.z += part.height;
      volumes_.emplace_back(in_memory_.emplace_back(std::move(*outcome.volume)));
    } else {
      volumes_.emplace_back(raised_stack(*options.output, part.height));
    }
    volumes_.back().name = name;
    if (volumes_.size() == 1) report_ = std::move(outcome.report);
  }

  Outcome join(const std::vector<scanners::ScanPart>& parts) {
    const CancelScope scope([this] { return monitor_.cancelled(); });
    ProcessorOptions how = options_.processor_options();
    how.device = "cpu";
    how.progress = [this](double done) {
      return monitor_.progress(std::lerp(reconstructing, 1, done));
    };
    how.warn = [this](const Diagnostic& diagnostic) { monitor_.diagnose(diagnostic); };
    const Stitcher stitcher(volumes_, Processor(how));
    monitor_.add(stitcher.notes(), doubts_about_order(parts, stitcher.placements()));

    Outputs outputs(monitor_, how.threads);
    if (options_.report) outputs.add_text(*options_.report, [this] { return to_json(report_); });
    Destination destination(outputs, options_, stitcher.grid(), alone_);
    stitcher.write(destination);
    outputs.prepare();
    report_.quantisation = destination.quantisation();
    if (const auto& scale = report_.quantisation) {
      monitor_.note(scale_note(*scale, options_.volume_options().unit));
    }
    complete_report(stitcher.grid());
    outputs.commit();
    return destination.conclude(std::move(report_));
  }

  /// The report keeps the first part's scan and plan, but not its times or what was found for it.
  void complete_report(const Grid& grid) {
    report_.options = options_;
    report_.settings = {.scan = std::get<std::filesystem::path>(job_.scan),
                        .options = select_options(job_.options, shapes_each_part)};
    report_.grid = grid;
    report_.fdk.reset();
    report_.notes = monitor_.notes();
    report_.diagnostics = monitor_.diagnostics();
    report_.wall_s = std::chrono::duration<double>(Clock::now() - started_).count();
  }

  using Clock = std::chrono::steady_clock;

  const Job& job_;
  const JobHooks& hooks_;
  Monitor monitor_;
  Cluster alone_;
  Clock::time_point started_ = Clock::now();
  double share_ = 0;  ///< The fraction of the progress that each part takes.
  ScanOptions options_;
  JobReport report_;
  std::optional<images::Temporary> folder_;
  std::vector<Volume> in_memory_;
  std::vector<VolumeSource> volumes_;
};

}  // namespace

std::vector<scanners::ScanPart> parts_of(const ScanInput& scan) {
  const auto* path = std::get_if<std::filesystem::path>(&scan);
  return path != nullptr && !path->empty() ? scanners::skyscan_parts(*path)
                                           : std::vector<scanners::ScanPart>();
}

Outcome run_parts(const Job& job, const std::vector<scanners::ScanPart>& parts,
                  const JobHooks& hooks) {
  return JoinedReconstruction(job, hooks).run(parts);
}

}  // namespace conebeam::job
