#pragma once

#include <string>
#include <vector>

#include "conebeam/job.hpp"
#include "conebeam/stitch.hpp"
#include "conebeam/tools.hpp"
#include "conebeam/viewer.hpp"
#include "rabbitct/rabbitct.hpp"

// The subcommands. main.cpp fills in their arguments, and turns exceptions into exit codes. Each
// calls a job of the library, and prints.

namespace conebeam::cli {

struct ReconstructionArguments {
  std::vector<std::string> scans;
  ScanOptions options;
  std::optional<std::string> settings, summary;
  bool redo = false;
  Algorithm algorithm = Algorithm::fdk;
  Cluster* cluster = nullptr;
};
void run_reconstruction(const ReconstructionArguments& arguments);
void run_batch(const ReconstructionArguments& arguments);

struct InfoArguments {
  std::string scan;
  ScanOptions options;
  bool json = false;
};
void run_info(const InfoArguments& arguments);

struct SimulateArguments : SimulateJob {
  rabbitct::ReferenceOptions references;
  bool quiet = false;
};
void run_simulate(const SimulateArguments& arguments);

struct StatsArguments : StatsJob {
  std::vector<std::string> inputs;
  bool json = false;
};
void run_stats(const StatsArguments& arguments);

struct StitchArguments : StitchJob {
  bool json = false;
};
void run_stitch(const StitchArguments& arguments);

struct MeasureArguments : MeasureJob {
  bool json = false;
};
void run_measure(const MeasureArguments& arguments);

void run_convert(const ConvertJob& job);
void run_project(const ProjectJob& job);
void run_sweep(const SweepJob& job);
void run_geometry(const GeometryJob& job);
void run_smooth(const SmoothJob& job);
void run_vessels(const VesselsJob& job);
void run_register(const RegisterJob& job);
void run_warp(const WarpJob& job);
void run_devices();

struct ViewArguments : ViewJob {
  std::string file;
  std::string second;
  bool no_browser = false;
};
void run_view(const ViewArguments& arguments);

struct BenchArguments {
  std::vector<std::string> workloads;
  std::vector<std::string> devices{"auto"};
  std::vector<std::string> precisions{"fast"};
  std::vector<std::string> kernels;
  ScanOptions options;
  int repeats = 3;
  bool json = false;
};
void run_bench(const BenchArguments& arguments);

}  // namespace conebeam::cli
