#include "viewer/live_scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "conebeam/error.hpp"
#include "geometry/slab.hpp"
#include "job/finishing.hpp"
#include "job/input.hpp"
#include "job/metal.hpp"
#include "job/options/merge.hpp"
#include "job/options/table.hpp"
#include "job/parts.hpp"
#include "job/scan/in_memory.hpp"
#include "job/settings.hpp"
#include "support/cancel.hpp"
#include "viewer/page_options.hpp"

namespace conebeam::viewer {
namespace {

using job::override_options, job::select_options;

std::string key_of(const ScanOptions& options, const job::OptionFilter& matters) {
  return fdk_command({}, select_options(options, matters));
}

bool shapes_pixels(const OptionInfo& o) { return o.group == "Images" || o.group == "Exposure"; }

/// Whether an option can change what choose_corrections() finds.
bool shapes_searches(const OptionInfo& o) {
  return job::acts_on_opening(o) || o.group == "Corrections" || o.name == "hu";
}

/// Whether the options leave any correction for choose_corrections() to decide. If they do not,
/// calling it would only measure the scan for its notes.
bool leaves_choices(const ScanOptions& options) {
  const bool all_stated = options.spots && options.rings && options.beam_hardening;
  return (options.automatic.value_or(false) && !all_stated) || is_auto(options.scatter) ||
         is_auto(options.beam_hardening) || job::asks_for_metal(options);
}

std::filesystem::file_time_type time_of(const std::filesystem::path& file) {
  std::error_code ignored;
  return std::filesystem::last_write_time(file, ignored);
}

/// Keeps one of the slices that it is given.
class OneSlice final : public VolumeSink {
 public:
  explicit OneSlice(Index z) : z_(z) {}

  void write(Index z, std::span<const float> slice) override {
    if (z == z_) voxels.assign(slice.begin(), slice.end());
  }

  std::vector<float> voxels;

 private:
  Index z_;
};

template <class Message>
void add_new(std::vector<Message>& list, const std::vector<Message>& more) {
  for (const Message& message : more) {
    if (std::ranges::count(list, message) == 0) list.push_back(message);
  }
}

}  // namespace

LiveScan::LiveScan(std::filesystem::path path, ScanOptions given, Index memory)
    : path_(std::move(path)), shown_(path_), given_(std::move(given)), row_bytes_(memory / 8) {
  if (const auto parts = job::parts_of(path_); !parts.empty()) shown_ = parts.front().file;
  describe(shown_, job::opening_options(given_));
  const job::Location location = job::locate(shown_, given_);
  stated_ = location.vendor ? location.user : location.options;
  states_poses_ = location.options.geometry || (location.vendor && location.vendor->scan.geometry);
}

std::unique_lock<std::timed_mutex> LiveScan::lock_and_refresh() {
  using namespace std::chrono_literals;
  std::unique_lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(20ms)) check_cancelled();
  // Checking thousands of files would slow a slider down, so they are checked only after a pause.
  const auto now = std::chrono::steady_clock::now();
  const auto has_changed = [](const auto& file) { return time_of(file.first) != file.second; };
  if (now - std::exchange(checked_, now) > 1s && std::ranges::any_of(changed_, has_changed))
    forget();
  return lock;
}

void LiveScan::forget() {
  changed_.clear();
  pixel_caches_.clear();
  scans_.clear();
  searches_.clear();
  slices_.clear();
}

ScanOptions LiveScan::options_with(const ScanOptions& edits) const {
  job::check_options(edits);
  return override_options(given_, edits);
}

std::shared_ptr<const OpenedScan> LiveScan::open(const ScanOptions& options) {
  return scans_.get(key_of(options, job::acts_on_opening), [&] {
    const auto cache = pixel_caches_.get(key_of(options, shapes_pixels),
                                         [&] { return job::PixelCache{row_bytes_}; });
    const bool is_new = !cache->beam;
    OpenedScan scan = job::open_again(shown_, job::opening_options(options), *cache);
    if (is_new) {
      for (const auto& file : scan.info.files) changed_.emplace(file, time_of(file));
    }
    return scan;
  });
}

std::shared_ptr<const OpenedScan> LiveScan::opened(const ScanOptions& edits) {
  const auto lock = lock_and_refresh();
  return open(options_with(edits));
}

LiveScan::Prepared LiveScan::prepare(const ScanOptions& options) {
  Prepared job{open(options)};
  const ScanOptions in_force =
      job::options_in_force(job.scan->info.options, options, Algorithm::fdk, true);
  job.chosen.options = in_force;
  if (leaves_choices(in_force)) {
    job.chosen = *searches_.get(key_of(in_force, shapes_searches),
                                [&] { return choose_corrections(*job.scan, in_force); });
    // The search may have been made under other options that do not affect it.
    ScanOptions& chosen = job.chosen.options;
    const Estimates estimates = chosen.estimates;
    chosen = override_options(select_options(in_force, std::not_fn(shapes_searches)),
                              select_options(chosen, shapes_searches));
    chosen.estimates = estimates;
  }
  job.grid = choose_grid(job.scan->geometry, in_force.grid_options());
  return job;
}

LiveSlice LiveScan::reconstruct_slice(const Prepared& job, Index z, job::Stopwatch& watch,
                                      const std::function<bool()>& cancelled) const {
  const ScanOptions& options = job.chosen.options;
  const ScanInfo& info = job.scan->info;
  FdkOptions method = options.fdk_options();
  job::Finishing::prepare(method, options, job.grid, {z, z + 1});
  method.force = true;
  method.progress = [&](double /*done*/) { return !cancelled(); };
  if (method.memory > 2 * row_bytes_) method.memory -= 2 * row_bytes_;
  const Fdk fdk(*job.scan, job.grid, method);
  watch.lap("planning");
  OneSlice sink(z);
  job::Finishing finishing(sink, options, job.scan->geometry, job.grid, {z, z + 1});
  const Report report = fdk.run(finishing);
  watch.lap("reconstructing");

  LiveSlice slice{
      job.grid,
      images_in_memory(slab_of(job.grid, {z, z + 1}), std::move(sink.voxels)),
      override_options(options, select_options(info.settings.options, job::acts_on_opening)),
      *info.detector,
      job.scan->assumed_lengths == AssumedLengths::none ||
          job.scan->assumed_lengths == AssumedLengths::detector_distance,
      fmt::format("{}", fmt::join(fdk.plan().devices, ", ")),
      watch.laps()};
  for (const auto* notes : {&info.doubts, &info.notes, &job.chosen.notes, &fdk.plan().notes}) {
    add_new(slice.notes, *notes);
  }
  for (const auto* found :
       {&info.warnings, &job.chosen.warnings, &fdk.plan().warnings, &report.warnings}) {
    add_new(slice.diagnostics, *found);
  }
  if (shown_ != path_) slice.notes.emplace_back("this is the first of the scan's parts");
  if (options.phases) slice.notes.emplace_back("the slice is of all phases, with their motion");
  return slice;
}

std::shared_ptr<const LiveSlice> LiveScan::slice(const ScanOptions& edits, double height,
                                                 const std::function<bool()>& cancelled) {
  const auto lock = lock_and_refresh();
  if (cancelled()) throw Cancelled();
  const ScanOptions options = options_with(edits);
  return slices_.get(fmt::format("{} {}", height, fdk_command({}, options)), [&] {
    job::Stopwatch watch(std::chrono::steady_clock::now());
    const Prepared job = prepare(options);
    watch.lap("opening");
    return reconstruct_slice(job, choose_plane(job.grid, {.at = height}).index, watch, cancelled);
  });
}

ScanSummary LiveScan::summary(const ScanOptions& edits) {
  const auto lock = lock_and_refresh();
  return info(path_, options_with(edits));
}

std::string LiveScan::command(const ScanOptions& edits, const std::string& output) const {
  ScanOptions options = options_with(edits);
  options.output = output;
  options.quiet.reset();
  return fdk_command(path_, options);
}

ScanOptions LiveScan::find_settings(ScanOptions edits, const JobHooks& hooks) {
  const auto is_sought = [](const OptionInfo& option) {
    constexpr std::array names{"axis-column", "axis-tilt", "direction",      "align",
                               "spots",       "rings",     "beam-hardening", "dynamic-flats"};
    return std::ranges::find(names, option.name) != names.end();
  };
  edits.axis_column.reset();
  edits.axis_tilt.reset();
  if (number_of(stated_.axis_column)) {
    hooks.on_note("the axis was stated, so it is not sought; to seek it, type auto for it");
  }
  edits.automatic = true;
  const auto lock = lock_and_refresh();
  const Prepared job = prepare(options_with(edits));
  const ScanInfo& info = job.scan->info;
  for (const auto* notes : {&info.notes, &job.chosen.notes}) {
    for (const std::string& note : *notes) hooks.on_note(note);
  }

  const Settings& settings = info.settings;
  const ScanOptions settled = override_options(job.chosen.options, settings.options);
  edits = override_options(edits, select_options(settled, is_sought));
  edits.spots = job.chosen.options.spots;
  edits.rings = job.chosen.options.rings;
  edits.beam_hardening = job.chosen.options.beam_hardening;
  if (!settings.shifts.empty() && !info.options.shifts) edits.align = true;
  if (settings.i0_factors.empty() || info.options.i0_factors || is_auto(info.options.i0)) {
    edits.automatic.reset();
    if (stated_.automatic) edits.automatic = false;
    if (job.scan->exposure && info.pixel_type >= PixelType::float32) {
      edits.input = PixelMeaning::intensities;
    }
    return edits;
  }
  // No other option follows a drifting source in the same way, so --auto stays on for that. All
  // else is stated, so that it is not sought again whenever a control moves.
  edits.align = edits.align.value_or(false);
  edits.spots = edits.spots.value_or(false);
  edits.rings = edits.rings.value_or(false);
  if (!edits.beam_hardening && !is_auto(settled.scatter)) edits.beam_hardening = {0.0, 1.0};
  if (!settled.geometry && edits.axis_column && !edits.axis_tilt) edits.axis_tilt = 0;
  return edits;
}

void LiveScan::save_settings(const ScanOptions& edits, const NewFiles& files,
                             const std::string& name) {
  if (shown_ != path_) throw InputError("the settings of a scan in several parts cannot be saved");
  const auto lock = lock_and_refresh();
  const Prepared job = prepare(options_with(edits));
  JobReport report{.scan = job.scan->info, .options = job.chosen.options, .grid = job.grid};
  if (report.options.phases) throw InputError("save the settings of --phases with conebeam fdk");
  report.options.output.reset();
  report.options.save_settings = files.staged(name);
  report.settings = job::settings_of(report, Algorithm::fdk);
  job::OutputGuard guard;
  job::claim_settings_files(guard, report);
  const JobHooks silent;
  job::Monitor monitor(silent);
  job::Outputs outputs(monitor);
  job::add_settings_files(outputs, report);
  outputs.commit();
}

void LiveScan::reconstruct(const ScanOptions& edits, const NewFiles& files, const std::string& name,
                           const JobHooks& hooks) {
  const auto lock = lock_and_refresh();
  ScanOptions options = options_with(edits);
  options.output = files.staged(name);
  // A scan.toml may name further outputs, which must not replace anything either.
  const ScanOptions stored = describe(shown_, job::opening_options(options)).options;
  for (const auto member : {&ScanOptions::preview, &ScanOptions::report, &ScanOptions::trace,
                            &ScanOptions::save_settings}) {
    if (stored.*member) options.*member = files.staged((stored.*member)->filename());
  }
  forget();  // The job gets the whole budget.
  run(Job{path_, options, Algorithm::fdk}, hooks);
}

}  // namespace conebeam::viewer
