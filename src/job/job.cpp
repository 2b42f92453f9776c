// Runs a reconstruction job: it opens the scan, chooses the corrections and the grid, runs FDK or a
// solver, and commits the outputs.

#include "conebeam/job.hpp"

#include <fmt/format.h>

#include <ranges>

#include "conebeam/automatic.hpp"
#include "conebeam/cancel.hpp"
#include "conebeam/error.hpp"
#include "device/registry.hpp"
#include "job/destination.hpp"
#include "job/finishing.hpp"
#include "job/input.hpp"
#include "job/options/merge.hpp"
#include "job/options/table.hpp"
#include "job/output_guard.hpp"
#include "job/parts.hpp"
#include "job/phases.hpp"
#include "job/protocol.hpp"
#include "job/rank_result.hpp"
#include "job/read_ahead.hpp"
#include "job/settings.hpp"
#include "job/timing.hpp"
#include "job/trace.hpp"
#include "job/water.hpp"
#include "run/cluster/division.hpp"
#include "solve/solved_volume.hpp"

namespace conebeam {
namespace job {
namespace {

std::vector<DeviceReport> devices_of(const SolverReport& solver) {
  std::vector<DeviceReport> devices;
  for (const auto name : std::views::split(solver.device, ',')) {
    devices.push_back({.name = {name.begin(), name.end()}});
  }
  return devices;
}

/// One process's part of a job. run() calls its steps in the order in which they stand here.
class Reconstruction {
 public:
  Reconstruction(const Job& job, const JobHooks& hooks, Cluster& cluster)
      : job_(job),
        algorithm_(
            job.algorithm.value_or(job.options.method ? Algorithm::iterative : Algorithm::fdk)),
        cluster_(cluster),
        writers_(algorithm_ == Algorithm::fdk ? cluster : alone_),
        monitor_(hooks),
        watch_(cluster.started()) {}

  Outcome run() {
    if (cluster_.size() > 1) watch_.lap("launching");
    open();
    choose_grid();
    if (cluster_.is_root()) claim_outputs();
    watch_.lap("opening");
    if (algorithm_ == Algorithm::fdk && !options_.phases) plan_fdk();
    warn_of_frame();
    check_water();
    // A signal must not end a rank while it waits for the root.
    if (!cluster_.is_root()) monitor_.before_writing();
    if (writes()) start_outputs();
    watch_.lap("planning");
    if (options_.phases) {
      run_phases();
    } else {
      algorithm_ == Algorithm::fdk ? run_fdk() : run_solver();
    }
    if (!cluster_.is_root()) {
      hand_over();
      return {};
    }
    gather();
    commit();
    return destination_->conclude(std::move(report_));
  }

 private:
  void open() {
    const bool to_file = job_.needs_output || job_.options.output;
    if (cluster_.size() > 1 && !to_file) {
      throw InputError("several ranks can only share a job that has an output");
    }
    check_options(job_.options);
    const CancelScope scope([this] { return monitor_.cancelled(); });
    const auto open_cards = [this](const ScanOptions& stored) {
      // Ranks that share a host cannot open their GPUs until they have divided them up.
      if (cluster_.size() > 1) return;
      opening_cards_ =
          open_cards_ahead(job_.options.device.value_or(stored.device.value_or("auto")));
    };
    OpenedScan opened = open_input(job_.scan, job_.options, open_cards, &cluster_);
    report_.scan = std::move(opened.info);
    scan_ = std::move(opened);
    const ScanInfo& info = report_.scan;
    report_.options = options_in_force(info.options, job_.options, algorithm_, to_file);
    if (to_file && !options_.output) {
      throw InputError("-o is missing: name the volume, such as -o volume.mha");
    }
    monitor_.on_options(options_);
    // These messages come before planning, because they may explain why planning fails.
    monitor_.add(info.doubts, {});
    monitor_.add(info.notes, opening_diagnostics());
    if (const auto note = note_on_implied_sirt(info.options, job_.options);
        note && algorithm_ == Algorithm::iterative) {
      monitor_.note(*note);
    }
    note_unused_options();
    choose_corrections();
  }

  void choose_corrections() {
    ScanOptions options = options_;
    // Each rank chooses the corrections for itself. They all use the CPU, because different GPUs
    // might not agree in the last digit.
    if (cluster_.size() > 1) options.device = "cpu";
    ChosenCorrections chosen = conebeam::choose_corrections(*scan_, options);
    chosen.options.device = options_.device;
    report_.options = std::move(chosen.options);
    monitor_.add(chosen.notes, chosen.warnings);
  }

  /// Returns the diagnostics from opening the scan. If one of them is a doubt, the doubts about the
  /// orbit are added, so that a single refusal lists everything that is wrong.
  [[nodiscard]] std::vector<Diagnostic> opening_diagnostics() const {
    std::vector<Diagnostic> found = report_.scan.warnings;
    std::ranges::copy(scan_->doubts, std::back_inserter(found));
    if (algorithm_ == Algorithm::fdk && !doubts_among(found).empty()) {
      std::ranges::copy(doubts_among(analyse_orbit(scan_->geometry).warnings),
                        std::back_inserter(found));
    }
    return found;
  }

  void note_unused_options() {
    const auto shapes_volume = [](const OptionInfo& option) { return option.group != "Output"; };
    const auto used = names_in_force(options_, shapes_volume);
    auto unused =
        names_in_force(override_options(report_.scan.options, job_.options), shapes_volume);
    std::erase_if(unused, [&](const auto& name) { return std::ranges::count(used, name) > 0; });
    if (unused.empty()) return;
    monitor_.note(fmt::format("these stored options are for another method, and are not used: {}",
                              fmt::join(unused, ", ")));
  }

  void choose_grid() {
    report_.grid = conebeam::choose_grid(scan_->geometry, options_.grid_options());
    report_.settings = settings_of(report_, algorithm_);
    own_.host = cluster_.host(cluster_.rank());
    if (writes()) own_.slices = cluster::slices_of(writers_.rank(), writers_.size(), grid_.size[2]);
  }

  void claim_outputs() {
    OutputGuard guard;
    guard.protect(report_.scan.files);
    if (const auto signal = signal_file(options_)) guard.protect(*signal);
    guard.protect_references(options_);
    for (const auto& [option, path] : {std::pair{"--output", options_.output},
                                       {"--preview", options_.preview},
                                       {"--report", options_.report},
                                       {"--trace", options_.trace}}) {
      if (path) guard.claim(option, *path);
    }
    claim_settings_files(guard, report_);
  }

  void plan_fdk() {
    if (own_.slices.empty()) return;  // There are more ranks than slices.
    if (needs_most_pixels()) reading_ahead_ = read_ahead(report_.scan.files);
    FdkOptions method = this->method();
    Finishing::prepare(method, options_, grid_, own_.slices);
    announce(fdk_.emplace(*scan_, grid_, method).plan());
  }

  void announce(const FdkPlan& plan) {
    report_.plan = plan;
    own_.lanes = plan.devices;
    monitor_.add(plan.notes, plan.warnings);
    monitor_.on_plan(scan_->geometry, grid_, plan);
  }

  void warn_of_frame() {
    const auto& like = options_.like;
    const bool on_patient =
        like && !open_images(*like, {.phases = true})->info().frame.position.empty();
    if ((options_.patient_from || on_patient) && !options_.patient_position) {
      monitor_.diagnose(
          {"the series is in the scanner's frame, not the patient's: a viewer's labels for left, "
           "right, head and feet may be wrong",
           "see --patient-position"});
    }
  }

  void check_water() {
    if (!options_.hu) return;
    const CancelScope scope([this] { return monitor_.cancelled(); });
    if (const auto doubt = doubt_about_water(*scan_, options_)) monitor_.diagnose(*doubt);
  }

  void start_outputs() {
    Outputs& outputs = outputs_.emplace(monitor_, options_.fdk_options().threads);
    if (cluster_.is_root()) {
      if (options_.report) outputs.add_text(*options_.report, [this] { return to_json(report_); });
      if (options_.trace) {
        outputs.add_text(*options_.trace, [this] { return trace_json(report_.ranks); });
      }
      add_settings_files(outputs, report_);
    }
    destination_.emplace(outputs, options_, grid_, writers_);
    if (options_.phases) return;
    finishing_.emplace(*destination_, options_, scan_->geometry, grid_, own_.slices);
  }

  void run_fdk() {
    if (fdk_) own_.report = fdk_->run(*finishing_);
    end_reconstruction();
  }

  /// Reconstructs the breathing phases. Their plan depends on the motion, which takes long to find,
  /// so it is made here, after the outputs have proved to be writable.
  void run_phases() {
    if (own_.slices.empty()) return end_reconstruction();
    reading_ahead_ = read_ahead(report_.scan.files);
    FdkOptions method = this->method();
    Finishing::prepare(method, options_, grid_, own_.slices);
    const BreathingFdk fdk = [&] {
      const CancelScope scope([this] { return monitor_.cancelled(); });
      return BreathingFdk(*scan_, grid_,
                          breathing_options(options_, report_.scan, scan_->geometry.view_count()),
                          method);
    }();
    report_.scan.settings.signal = fdk.signal();
    announce(fdk.plan());
    watch_.lap("breathing");
    const PhaseFinishing phases(*destination_, options_, scan_->geometry, grid_, own_.slices);
    own_.report = fdk.run(phases.sinks());
    end_reconstruction();
  }

  void end_reconstruction() {
    if (!options_.trace) own_.report.activities.clear();
    watch_.lap(reconstruction_lap, own_.report.wall_s);
  }

  void run_solver() {
    require_one_job(options_, grid_, cluster_);
    SolverOptions solver = options_.solver_options();
    solver.cluster = &cluster_;
    solver.on_iteration = [this](Index iteration, double residual) {
      watch_.lap("iteration");
      monitor_.on_iteration(iteration, residual);
    };
    FdkOptions method = this->method();
    Finishing::prepare(method, options_, grid_, {0, grid_.size[2]});
    method.slices.reset();
    ScratchHooks hooks{.on_note = [this](const std::string& note) { monitor_.note(note); }};
    if (options_.output) {
      hooks.nearby = std::filesystem::absolute(*options_.output / "..").lexically_normal();
      // The outputs have proved to be writable. They are removed now and created again once there
      // is a volume, so that a solver that is killed leaves no files behind.
      finishing_.reset();
      destination_.reset();
      outputs_.reset();
    }
    const SolvedVolume solved = solve_scan(*scan_, grid_, solver, method, hooks);
    report_.solver = solved.report;
    monitor_.add(solved.report.notes, solved.report.warnings);
    own_.report.devices = devices_of(solved.report);
    if (!writes()) return;
    if (!outputs_) start_outputs();
    const CancelScope scope([this] { return monitor_.cancelled(); });
    solved.write(*finishing_);
  }

  /// The last step of every rank but the root.
  void hand_over() {
    own_.steps = watch_.laps();
    RankResult result{own_};
    if (writes()) result.receipts = destination_->hand_over();
    cluster_.gather(cluster::pack(result));
  }

  void gather() {
    report_.ranks.push_back(std::move(own_));
    for (const std::string& bytes : cluster_.gather({})) {
      auto result = cluster::unpack<RankResult>(bytes);
      if (writers_.size() > 1) destination_->accept(result.receipts);
      report_.ranks.push_back(std::move(result.rank));
    }
    if (cluster_.size() > 1) watch_.lap("waiting");
    update_report();
    if (report_.fdk) monitor_.add({}, report_.fdk->warnings);
  }

  void commit() {
    outputs_->prepare();
    report_.quantisation = destination_->quantisation();
    if (const auto& scale = report_.quantisation) {
      monitor_.note(scale_note(*scale, options_.volume_options().unit));
    }
    report_.settings = settings_of(report_, algorithm_);
    update_report();
    outputs_->commit([this] {
      watch_.lap("committing");
      update_report();
    });
  }

  void update_report() {
    report_.wall_s = watch_.seconds();
    report_.ranks.front().steps = watch_.laps();
    report_.notes = monitor_.notes();
    report_.diagnostics = monitor_.diagnostics();
    if (report_.plan) report_.fdk = combine(report_.ranks);
  }

  [[nodiscard]] bool writes() const { return cluster_.is_root() || writers_.size() > 1; }

  /// Whether this rank's slices need most of every view, so that reading whole files ahead pays.
  [[nodiscard]] bool needs_most_pixels() const {
    const double height = double(own_.slices.size()) * grid_.voxel.z;
    if (options_.every.value_or(1) != 1) return false;
    const Orbit orbit = analyse_orbit(scan_->geometry);
    return orbit.path == OrbitPath::laminography || height > 0.7 * orbit.field_height;
  }

  FdkOptions method() {
    FdkOptions method = options_.fdk_options();
    if (cluster_.size() > 1) {
      // A solver gets one GPU for each rank, since a second would move its arrays to the host.
      const auto cards = algorithm_ == Algorithm::fdk ? cluster::Cards::all : cluster::Cards::one;
      cluster::share_host(method, cluster_.local_rank(), list_devices, cards);
    }
    method.progress = [this](double fraction) {
      if (monitor_.progress(fraction) && !cluster_.must_stop()) return true;
      // Remove the files now, without waiting for the devices to stop, because mpirun follows a
      // signal with SIGKILL within a second.
      if (outputs_) outputs_->discard();
      return false;
    };
    return method;
  }

  const Job& job_;
  Algorithm algorithm_;
  Cluster& cluster_;
  Cluster alone_;
  /// The ranks that write the outputs together. After a solver, the root has the whole volume and
  /// writes it alone.
  Cluster& writers_;
  Monitor monitor_;
  Stopwatch watch_;
  JobReport report_;
  const ScanOptions& options_ = report_.options;
  const Grid& grid_ = report_.grid;
  RankReport own_;
  std::future<void> opening_cards_;
  std::optional<Scan> scan_;
  std::jthread reading_ahead_;
  std::optional<Fdk> fdk_;
  std::optional<Outputs> outputs_;
  std::optional<Destination> destination_;
  std::optional<Finishing> finishing_;
};

}  // namespace
}  // namespace job

Outcome run(const Job& job, const JobHooks& hooks) {
  if (job.settings) return run(job::with_protocol(job, hooks), hooks);
  if (const auto parts = job::parts_of(job.scan); !parts.empty()) {
    return job::run_parts(job, parts, hooks);
  }
  Cluster alone;
  return job::Reconstruction(job, hooks, job.cluster != nullptr ? *job.cluster : alone).run();
}

Outcome run(const ScanInput& scan, const ScanOptions& options, const JobHooks& hooks) {
  return run(Job{scan, options}, hooks);
}

}  // namespace conebeam
