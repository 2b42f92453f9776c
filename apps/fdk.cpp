#include <fmt/format.h>

#include "account.hpp"
#include "cluster/contribution.hpp"
#include "cluster/division.hpp"
#include "commands.hpp"
#include "conebeam/error.hpp"
#include "conebeam/open.hpp"
#include "console.hpp"
#include "interrupt.hpp"
#include "json.hpp"
#include "outputs.hpp"
#include "read_ahead.hpp"
#include "trace.hpp"
#include "volume_files.hpp"

namespace conebeam::cli {
namespace {

void print_plan(const Scan& scan, const FdkPlan& plan, const Grid& grid) {
  const Detector detector = scan.geometry.detector();
  print_line(fmt::format("from {} views of {} x {} pixels: {} over {:.4g} degrees",
                         scan.geometry.view_count(), detector.columns, detector.rows,
                         to_string(plan.orbit.coverage), plan.orbit.arc));
  print_line(fmt::format("into {}; slabs: {}", summary(grid), plan.slabs));
  for (const DevicePlan& lane : plan.lanes) print_line(summary(lane));
}

void print_times(const Report& report, const std::vector<RankReport>& ranks) {
  print_line("stage              busy         moved         rate");
  for (const auto& [name, busy_s, bytes] : report.stages) {
    if (busy_s == 0) continue;
    const double megabytes = 1e-6 * double(bytes);
    print_line(
        fmt::format("{:<12}{:9.3f} s", name, busy_s) +
        (bytes > 0 ? fmt::format("{:11.1f} MB{:8.0f} MB/s", megabytes, megabytes / busy_s) : ""));
  }
  print_line(fmt::format("{:<12}{:9.3f} s, of which", "wall clock", report.wall_s));
  for (const auto& [name, seconds] : report.parts) {
    if (seconds == 0) continue;
    print_line(
        fmt::format("  {:<12}{:7.3f} s{:6.1f}%", name, seconds, 100 * seconds / report.wall_s));
  }
  for (std::size_t k = 0; k < ranks.size(); ++k) {
    const auto rank = ranks.size() > 1 ? fmt::format("rank {} on {}, ", k, ranks[k].host) : "";
    for (const DeviceReport& device : ranks[k].report.devices) {
      print_line(
          fmt::format("{}{}: {} slices by {}", rank, device.name, device.slices, device.kernel));
    }
  }
  print_line(fmt::format("Back-projection ran at {:.4g} GUPS. {}", report.gups, report.bottleneck));
}

/// One process's part of the command, in the order of its steps.
class FdkCommand {
 public:
  FdkCommand(const FdkArguments& arguments, Cluster& cluster, Stopwatch& watch)
      : cluster_(cluster),
        watch_(watch),
        scan_(open(arguments.scan, arguments.options)),
        quiet_(options_.quiet.value_or(false) || !cluster.leads()),
        verbose_(options_.verbose.value_or(false) && cluster.leads()),
        bar_(!quiet_) {
    if (!options_.output) throw InputError("-o is missing: name the volume, such as -o volume.mha");
    if (cluster.leads()) check_outputs(options_, scan_.info.files);
    // Before planning, because they may explain why it fails.
    tell(scan_.info.doubts, {});
    tell(scan_.info.notes, scan_.info.warnings);
    watch_.lap("opening");
  }

  void plan() {
    grid_ = choose_grid(scan_.geometry, options_.grid_options());
    own_.host = cluster_.host(cluster_.rank());
    own_.slices = slices_of(cluster_.rank(), cluster_.size(), grid_.size[2]);
    if (own_.slices.empty()) return;
    if (needs_most_pixels()) reading_ahead_ = read_ahead(scan_.info.files);

    FdkOptions method = options_.fdk_options();
    Finishing::prepare(method, options_, grid_, own_.slices);
    method.progress = [this](double fraction) { return carry_on(fraction); };
    if (cluster_.size() > 1) take_seat(method, cluster_.seat());
    const FdkPlan& plan = fdk_.emplace(scan_, grid_, method).plan();
    own_.lanes = plan.devices;
    tell(plan.notes, plan.warnings);
    if (verbose_) print_plan(scan_, plan, grid_);
  }

  void start_outputs() {
    defer_interrupts();
    if (cluster_.leads() && options_.report) report_file_.emplace(*options_.report);
    if (cluster_.leads() && options_.trace) trace_file_.emplace(*options_.trace);
    files_.emplace(options_, grid_, cluster_);
    watch_.lap("planning");
  }

  void reconstruct() {
    Finishing sink(*files_, options_, scan_.geometry, grid_, own_.slices);
    if (fdk_) own_.report = fdk_->run(sink);
    if (!options_.trace) own_.report.activities.clear();
    watch_.lap(reconstruction_lap, own_.report.wall_s);
  }

  /// The last step of every rank but the leader.
  void hand_over() {
    own_.laps = watch_.laps();
    cluster_.gather(pack(Contribution{own_, files_->hand_over()}));
  }

  void commit() {
    ranks_.push_back(std::move(own_));
    for (const std::string& bytes : cluster_.gather({})) {
      auto contribution = unpack<Contribution>(bytes);
      files_->accept(contribution.receipts);
      ranks_.push_back(std::move(contribution.rank));
    }
    if (cluster_.size() > 1) watch_.lap("waiting");
    ranks_.front().laps = watch_.laps();
    // Their times are not final yet. But if the disk has no room for them, no file is replaced.
    if (report_file_) report_file_->draft(report_text(combined()));
    if (trace_file_) trace_file_->draft(trace_json(ranks_));
    quantisation_ = files_->commit();
    bar_.erase();
    watch_.lap("committing");
    ranks_.front().laps = watch_.laps();
  }

  void report() {
    Report all = combined();
    tell({}, all.warnings);
    remark_on(quantisation_, options_, remarks_);
    all.warnings = remarks_.warnings();
    scan_.info.notes = remarks_.notes();
    if (report_file_) report_file_->commit(report_text(all));
    if (trace_file_) trace_file_->commit(trace_json(ranks_));
    if (verbose_) print_times(all, ranks_);
    if (quiet_) return;
    const auto workers = cluster_.size() > 1
                             ? fmt::format("{} ranks", cluster_.size())
                             : fmt::to_string(fmt::join(fdk_->plan().devices, ", "));
    print_line(fmt::format("wrote {}: {}, on {} in {:.2f} s", options_.output->string(),
                           summary(grid_), workers, all.wall_s));
  }

 private:
  [[nodiscard]] Report combined() const {
    return combine(ranks_, double(grid_.voxels()) * double(scan_.geometry.view_count()));
  }

  [[nodiscard]] std::string report_text(const Report& all) const {
    return report_json({all, ranks_, scan_.info, fdk_->plan(), grid_, quantisation_});
  }

  [[nodiscard]] bool needs_most_pixels() const {
    const double height = double(own_.slices.size()) * grid_.voxel.z;
    return options_.every.value_or(1) == 1 &&
           height > 0.7 * analyse_orbit(scan_.geometry).field_height;
  }

  bool carry_on(double fraction) {
    bar_.draw(fraction);
    if (!cluster_.must_stop()) return true;
    // Now, not when the devices have come to rest: mpirun follows a signal with SIGKILL in a
    // second.
    files_->discard();
    report_file_.reset();
    trace_file_.reset();
    return false;
  }

  void tell(const std::vector<std::string>& notes, const std::vector<Diagnostic>& warnings) {
    if (cluster_.leads()) remarks_.add(notes, warnings);
  }

  Cluster& cluster_;
  Stopwatch& watch_;
  OpenedScan scan_;
  const ScanOptions& options_ = scan_.info.options;
  bool quiet_;
  bool verbose_;
  ProgressBar bar_;
  Remarks remarks_{quiet_};
  Grid grid_;
  std::jthread reading_ahead_;
  std::optional<Fdk> fdk_;  ///< Absent if there are more ranks than slices, and none is left.
  std::optional<OutputFile> report_file_;
  std::optional<OutputFile> trace_file_;
  std::optional<VolumeFiles> files_;
  RankReport own_;
  std::vector<RankReport> ranks_;
  std::optional<Quantisation> quantisation_;
};

}  // namespace

void run_fdk(const FdkArguments& arguments) {
  Cluster& cluster = *arguments.cluster;
  Stopwatch watch(cluster.started());
  if (cluster.size() > 1) watch.lap("launching");
  FdkCommand command(arguments, cluster, watch);
  command.plan();
  command.start_outputs();
  command.reconstruct();
  if (!cluster.leads()) return command.hand_over();
  command.commit();
  command.report();
}

}  // namespace conebeam::cli
