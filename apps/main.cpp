// The conebeam command. Only this file and volume_commands.cpp see CLI11, which is slow to compile.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <new>

#include "calibrate.hpp"
#include "commands.hpp"
#include "conebeam/cluster.hpp"
#include "conebeam/error.hpp"
#include "console.hpp"
#include "interrupt.hpp"
#include "parsing.hpp"
#include "rtkfdk/flags.hpp"

namespace conebeam::cli {

void add_options(CLI::App& app, ScanOptions& options, bool (*wanted)(const OptionInfo&)) {
  for (const OptionInfo& info : list_options()) {
    if (!wanted(info)) continue;
    std::string names = "--" + std::string(info.name);
    if (info.name == "output" || info.name == "quiet" || info.name == "verbose") {
      names += std::string(",-") + info.name.front();
    }
    const std::string help(info.help);
    const auto set = [&options, name = info.name](const std::string& text) {
      options.set(name, text);
    };
    const auto set_switch = [set](std::int64_t count) { set(count > 0 ? "true" : "false"); };
    CLI::Option* option = info.value.empty()
                              ? app.add_flag_function(names, set_switch, help)
                              : app.add_option_function<std::string>(names, set, help);
    option->type_name(std::string(info.value))->group(std::string(info.group));
  }
}

namespace {

constexpr int failure = 1;
constexpr int bad_input = 2;

constexpr const char* scan_help = "A folder of images, a pattern in quotes, a stack or a scan.toml";

bool plans_fdk(const OptionInfo& option) {
  return option.group != "Output" && option.group != "Solver" && option.group != "Smoothing";
}

void add_scans(CLI::App& command, ReconstructionArguments& arguments) {
  command.add_option("SCAN", arguments.scans, std::string(scan_help) + "; several make a batch")
      ->type_name("")
      ->required();
  command
      .add_option("--settings", arguments.settings,
                  "A protocol of options, which outrank those of the scan's own files")
      ->type_name("FILE.toml");
  command
      .add_option("--summary", arguments.summary,
                  "A batch's table (default: summary.csv beside the volumes)")
      ->type_name("FILE.csv");
  command.add_flag("--redo", arguments.redo,
                   "Also reconstruct the scans that an earlier batch has finished");
}

void add_fdk(CLI::App& app, Cluster& cluster) {
  auto [command, arguments] = add_command(app, "fdk", "Reconstruct a scan", run_reconstruction);
  arguments.cluster = &cluster;
  add_scans(command, arguments);
  add_options(command, arguments.options, [](const OptionInfo& o) { return o.group != "Solver"; });
  command.footer(R"(Lengths are in mm, angles in degrees and volumes in 1/mm. Any option can also
stand in a scan.toml beside the images, as in: source-axis = 300

Examples:
  conebeam fdk scan/ -o volume.mha --preview volume.png
  conebeam fdk 'scan/view_*.tif' -o slices/ --source-axis 300 --source-detector 450 \
      --pixel 0.2 --arc 360 --flat 'scan/flat_*.tif' --dark 'scan/dark_*.tif'
  conebeam fdk projections.mha --geometry geometry.xml --size 256 --voxel 1 -o volume.nii
  conebeam fdk scan/ -o volume.ome.zarr --dtype uint16 --compress --memory 8G
  conebeam fdk scan/ -o volume.nii --axis-column auto --save-settings job.toml
  conebeam fdk scan/ -o detail.nii --box -5,5,0,10,-2,2
  conebeam fdk scans/* --settings protocol.toml -o 'volumes/{name}.nii'
  conebeam fdk scan/ -o breathing.nii --phases 10
  mpirun -n 4 conebeam fdk scan/ -o slices/ --report report.json)");
}

void add_iterate(CLI::App& app, Cluster& cluster) {
  auto [command, arguments] =
      add_command(app, "iterate", "Reconstruct few views, a short arc or any orbit with a solver",
                  run_reconstruction);
  arguments.algorithm = Algorithm::iterative;
  arguments.cluster = &cluster;
  add_scans(command, arguments);
  add_options(command, arguments.options, [](const OptionInfo&) { return true; });
  command.footer(R"(Examples:
  conebeam iterate scan/ -o volume.mha
  conebeam iterate scan/ -o volume.mha --strength 2
  conebeam iterate scan/ -o volume.mha --method cgls --iterations 30
  conebeam iterate scan/ -o volume.mha --every 8 --method tv --nonnegative --start fdk)");
}

void add_project(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "project", "Make radiographs of a volume", run_project);
  command.add_option("VOLUME", arguments.volume, "In 1/mm, in any format that is read")
      ->type_name("")
      ->required();
  command
      .add_option("-o,--output", arguments.output,
                  "A stack, such as views.mha, or a folder that fdk reads with no options")
      ->type_name("OUT")
      ->required();
  command
      .add_option("--hu", arguments.options.hu, "The volume is in HU; water's attenuation in 1/mm")
      ->type_name("WATER");
  add_options(command, arguments.geometry,
              [](const OptionInfo& o) { return o.group == "Geometry"; });
  add_options(command, arguments.options, [](const OptionInfo& o) {
    constexpr std::array names{"voxel",   "center",        "device", "precision",
                               "threads", "device-memory", "force",  "quiet"};
    return std::ranges::find(names, o.name) != names.end();
  });
  command.footer(
      R"(The geometry's defaults are those of simulate. --voxel and --center replace the volume's own.

Examples:
  conebeam project volume.mha -o scan/ --views 180 --detector 512 --pixel 0.8
  conebeam project ct.dicom --hu 0.02 --center 0 -o views.mha --geometry geometry.xml --detector 512 --pixel 0.8)");
}

void add_info(CLI::App& app) {
  auto [command, arguments] = add_command(
      app, "info", "Describe a volume, or a scan and what fdk will do with it", run_info);
  command.add_option("SCAN", arguments.scan, std::string(scan_help) + "; or a volume")
      ->type_name("")
      ->required();
  command.add_flag("--json", arguments.json, "Print JSON");
  add_options(command, arguments.options, plans_fdk);
  command.footer(R"(Examples:
  conebeam info scan/
  conebeam info volume.nii
  conebeam info geometry.xml --detector 512 --pixel 0.8 --json)");
}

void add_view(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "view", "See a scan or a volume in a browser", run_view);
  command.add_option("FILE", arguments.file, "A scan or a volume")->type_name("")->required();
  command.add_option("SECOND", arguments.second, "Another volume, to compare with the first")
      ->type_name("");
  command.add_option("--port", arguments.port, "Default: any that is free")->type_name("N");
  command.add_flag("--no-browser", arguments.no_browser, "Only print the address");
  add_options(command, arguments.options, suits_viewer);
  command.footer(R"(The first line of standard output is the page's address. Ctrl-C stops it.

Examples:
  conebeam view scan/
  conebeam view volume.nii
  conebeam view planning.dicom registered.nii
  conebeam view scan/ --port 8765 --no-browser    # For ssh -L 8765:localhost:8765)");
}

void add_sweep(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "sweep", "Draw one slice over a range of axis columns", run_sweep);
  command.add_option("SCAN", arguments.scan, scan_help)->type_name("")->required();
  command.add_option("-o,--output", arguments.output, "The picture")
      ->type_name("FILE.png")
      ->required();
  command
      .add_option("--columns", arguments.columns,
                  "Those to try (default: nine, up to 4 either side of the scan's axis)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("FROM,TO[,STEP]");
  add_options(command, arguments.options, [](const OptionInfo& o) {
    return plans_fdk(o) || o.name == "range" || o.name == "quiet";
  });
  command.footer(R"(Examples:
  conebeam sweep scan/ -o sweep.png --columns 500,520,2
  conebeam sweep scan/ -o sweep.png --axis-column auto --size 400 --voxel 0.05 --center 3,0,10)");
}

void add_calibrate(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "calibrate", "Fit a geometry to a scan of a ball phantom", run_calibrate);
  command.add_option("SCAN", arguments.scan, scan_help)->type_name("")->required();
  command.add_option("-o,--output", arguments.output, "The geometry, for fdk --geometry")
      ->type_name("FILE")
      ->required();
  command
      .add_option("--format", arguments.job.format,
                  "Default: rtk for a name that ends in .xml, or else matrices")
      ->transform(CLI::IsMember({"rtk", "matrices", "astra"}, CLI::ignore_case))
      ->type_name("NAME");
  command
      .add_option("--balls", arguments.balls,
                  "The balls' positions in mm, with which each view gets its own matrix")
      ->type_name("FILE");
  command.add_flag("--scanner-frame", arguments.job.scanner_frame,
                   "Give the geometry about the nominal axis, and not in the frame of --balls");
  command
      .add_option("--spacing", arguments.job.spacing,
                  "Without --balls: the distance between neighbouring balls, which fixes the scale")
      ->type_name("MM");
  command.add_flag("--json", arguments.json, "Print JSON");
  add_options(command, arguments.job.options, [](const OptionInfo& o) {
    constexpr std::array others{"threads", "memory", "force", "quiet"};
    return o.group == "Images" || o.group == "Geometry" || o.group == "Exposure" ||
           std::ranges::find(others, o.name) != others.end();
  });
  command.footer(
      R"(The scan's own geometry is the first guess. Without --balls, a circular orbit is fitted.

Examples:
  conebeam calibrate phantom/ -o geometry.txt --source-axis 300 --source-detector 450 \
      --pixel 0.2 --arc 360 --i0 auto
  conebeam calibrate phantom/ -o geometry.txt --balls balls.csv
  conebeam fdk scan/ -o volume.nii --geometry geometry.txt)");
}

void add_geometry(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "geometry", "Write a scan's geometry for another program", run_geometry);
  command.add_option("SCAN", arguments.scan, "A scan, a scan.toml or a geometry file")
      ->type_name("")
      ->required();
  command.add_option("-o,--output", arguments.output, "The file")->type_name("FILE")->required();
  command.add_option("--format", arguments.format, "Default: rtk, for a name that ends in .xml")
      ->transform(CLI::IsMember({"rtk", "matrices", "astra"}, CLI::ignore_case))
      ->type_name("NAME");
  add_options(command, arguments.options, [](const OptionInfo& o) {
    return o.group == "Images" || o.group == "Geometry" || o.group == "Exposure" ||
           o.name == "force";
  });
  command.footer(R"(Examples:
  conebeam geometry scan/ -o geometry.xml
  conebeam geometry geometry.xml --detector 512 --pixel 0.8 --format astra -o vectors.txt)");
}

void add_rtkfdk(CLI::App& app) {
  auto [command, flags] =
      add_command(app, "rtkfdk", "Reconstruct with the flags of RTK's rtkfdk", rtkfdk::run);
  command.set_version_flag("-V,--version", "conebeam " CONEBEAM_VERSION);
  for (const rtkfdk::Flag& flag : rtkfdk::list_flags(flags)) {
    const auto add = [&on = command, &flag]<class Value>(Value* value) {
      if constexpr (std::is_same_v<Value, bool>) {
        return on.add_flag(flag.names, *value, std::string(flag.help));
      } else {
        CLI::Option* option = on.add_option(flag.names, *value, std::string(flag.help));
        return option->get_allow_extra_args() ? option->delimiter(',') : option;
      }
    };
    std::visit(add, flag.value)->group(flag.group)->required(flag.required);
  }
  command.footer(R"(Example:
  conebeam rtkfdk -p scan -r '.*\.his' -g geometry.xml --size 256 --spacing 1 -o volume.mha)");
}

void add_simulate(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "simulate", "Write a phantom's scan, ready for fdk", run_simulate);
  command
      .add_option("-o,--output", arguments.output,
                  "A new folder, an earlier simulation, or FILE.rctd")
      ->type_name("FOLDER")
      ->required();
  command.add_option("--phantom", arguments.phantom, "The object (default shepp-logan)")
      ->transform(CLI::IsMember({"shepp-logan", "asymmetric"}, CLI::ignore_case))
      ->type_name("NAME");
  command.add_option("--photons", arguments.photons, "Add Poisson noise for N photons a pixel")
      ->type_name("N");
  command.add_option("--seed", arguments.seed, "Of the noise (default 0)")->type_name("N");
  command.add_flag("--counts", arguments.counts, "Write 16-bit counts, not float line integrals");
  command
      .add_option("--references", arguments.references.largest,
                  "The largest in a .rctd (default 512), or 0")
      ->type_name("SIZE");
  command
      .add_option("--reference-device", arguments.references.device,
                  "Makes them, in exact precision (default reference)")
      ->type_name("NAME");
  command.add_flag("-q,--quiet", arguments.quiet, "Print only warnings and errors");
  add_options(command, arguments.geometry,
              [](const OptionInfo& o) { return o.group == "Geometry"; });
  command.footer(R"(The default is a whole turn of 360 views of 256 x 256 pixels, on a detector
256 mm wide and 1000 mm from the source, with the axis halfway between them. FILE.rctd is a data
file for rabbitct: by default, a wobbling short scan of 496 views of 1248 x 960 pixels.

Examples:
  conebeam simulate -o scan
  conebeam simulate -o short --phantom asymmetric --arc 200 --photons 20000 --counts
  conebeam simulate -o elekta --geometry geometry.xml --detector 512 --pixel 0.8)");
}

void add_bench(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "bench", "Measure speed and error on standard workloads", run_bench);
  command
      .add_option(
          "WORKLOAD", arguments.workloads,
          "micro, clinical, rabbit-1024, rabbit-512 (the default on a GPU), small (on a CPU), "
          "parallel, helix, helix-clinical, laminography, laminography-parallel, pair, "
          "pair-tilted, pair-rolled or lowdose")
      ->type_name("");
  const auto add_list = [&on = command](const char* name, auto& list, const char* help) {
    on.add_option(name, list, help)->delimiter(',')->allow_extra_args(false)->type_name("LIST");
  };
  add_list("--device", arguments.devices, "auto (default), or names from 'conebeam devices'");
  add_list("--precision", arguments.precisions, "fast (default), exact or both");
  add_list("--kernel", arguments.kernels, "Back-projectors to force");
  add_options(command, arguments.options, [](const OptionInfo& o) { return o.name == "threads"; });
  command.add_option("--repeats", arguments.repeats, "Runs to take the median of (default 3)")
      ->check(CLI::Range(1, 1000).description(""))
      ->type_name("N");
  command.add_flag("--json", arguments.json, "Print JSON");
  command.footer(R"(Examples:
  conebeam bench
  conebeam bench micro clinical --device cuda --precision fast,exact --json
  conebeam bench parallel pair lowdose)");
}

void add_rabbitct(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "rabbitct", "Run the RabbitCT benchmark", rabbitct::run);
  const auto add = [&on = command](const char* name, auto& value, const char* help) {
    on.add_option(name, value, help)->type_name("")->required();
  };
  add("MODULE", arguments.module, "A device's name, or a module's path (with a / or a . in it)");
  add("DATA", arguments.data, "A .rctd file, or RabbitInput.rct");
  add("RESULT", arguments.result, "The result file to write; the volume goes to RESULT.vol");
  add("SIZE", arguments.size, "128, 256, 512 or 1024");
  command.add_flag("--prefetch-all-projections", arguments.prefetch, "Read all views as one batch");
  command.footer(R"(Examples:
  conebeam simulate -o data.rctd --references 256
  conebeam rabbitct auto data.rctd result.rctd 256
  conebeam rabbitct ./my_module.so data.rctd result.rctd 256)");
}

void add_devices(CLI::App& app) {
  app.add_subcommand("devices", "List the devices and their kernels")->callback(run_devices);
}

/// Declares the command that is `asked` for or, if there is no such command, all of them. Declaring
/// them all takes CLI11 as long as a small job takes.
void add_commands(CLI::App& app, std::string_view asked, Cluster& cluster) {
  std::vector<Declaration> all{{"fdk", [&](CLI::App& on) { add_fdk(on, cluster); }},
                               {"iterate", [&](CLI::App& on) { add_iterate(on, cluster); }},
                               {"project", add_project},
                               {"info", add_info},
                               {"view", add_view},
                               {"sweep", add_sweep},
                               {"calibrate", add_calibrate},
                               {"geometry", add_geometry},
                               {"rtkfdk", add_rtkfdk},
                               {"simulate", add_simulate}};
  std::ranges::copy(volume_commands(), std::back_inserter(all));
  all.insert(all.end(),
             {{"devices", add_devices}, {"bench", add_bench}, {"rabbitct", add_rabbitct}});
  const bool is_known = std::ranges::count(all, asked, &Declaration::name) > 0;
  for (const auto& [name, add] : all) {
    if (!is_known || name == asked) add(app);
  }
}

int parse_and_run(int argc, char** argv, Cluster& cluster) {
  // The ranks join before parsing, so that even a bad option is reported only once.
  const std::string_view command = argc > 1 ? argv[1] : "";
  if (command == "fdk" || command == "iterate") cluster.join();
  CLI::App app("Cone-beam CT reconstruction", "conebeam");
  app.set_version_flag("--version", "conebeam " CONEBEAM_VERSION);
  app.require_subcommand(0, 1);
  add_commands(app, command, cluster);
  app.footer(R"(Examples:
  conebeam simulate -o scan
  conebeam info scan
  conebeam fdk scan -o volume.mha --preview volume.png
  conebeam fdk --help)");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return cluster.is_root() ? app.exit(help_or_version) : 0;
  } catch (const CLI::ExtrasError&) {
    // A shell may have expanded a pattern into thousands of names, so only the first is quoted.
    const std::string extra = app.remaining(true).front();
    const bool is_file = CLI::ExistingFile(extra).empty();
    throw InputError("'" + extra + "' was not expected; " +
                     (is_file ? "put a pattern in quotes" : "see --help"));
  } catch (const CLI::ParseError& error) {
    throw InputError(std::string(error.what()) + "; see --help");
  }
  if (!app.get_subcommands().empty()) return 0;
  std::fputs(app.help().c_str(), stderr);
  return bad_input;
}

/// Opens /dev/null in place of each standard stream that is closed. Otherwise the next file or
/// socket to be opened would take the stream's descriptor, and receive its text. Messages to
/// standard error are then dropped, but writing results to standard output is still an error.
void fill_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) >= 0) continue;
    ::open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// By default, CUDA's driver creates eight hardware queues for a GPU, and takes a tenth of a second
/// to create and destroy them. One is enough for FDK, which runs one kernel at a time, but the
/// projectors need more. The library leaves this choice to the program that uses it.
void shorten_driver_start(std::string_view command) {
  if (!command.ends_with("fdk")) return;
  ::setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 0);  // NOLINT(concurrency-mt-unsafe)
}

ExitStatus attempt(int argc, char** argv, Cluster& cluster) {
  try {
    const int status = parse_and_run(argc, argv, cluster);
    if (std::fflush(stdout) != 0) throw Error("standard output cannot be written");
    return {status};
  } catch (const InputError& error) {
    return {bad_input, error.what()};
  } catch (const std::bad_alloc&) {
    return {failure, "out of memory"};
  } catch (const std::exception& error) {
    return {failure, error.what()};
  }
}

}  // namespace
}  // namespace conebeam::cli

int main(int argc, char** argv) {
  using namespace conebeam::cli;
  fill_closed_streams();
  std::vector<char*> words(argv, argv + argc);
  std::string alias = "rtkfdk";
  if (argc > 0 && std::string_view(argv[0]).ends_with(alias)) {
    words.insert(words.begin() + 1, alias.data());
  }
  if (words.size() > 1) shorten_driver_start(words[1]);
  conebeam::Cluster cluster(interrupted);
  conebeam::ExitStatus outcome = attempt(int(words.size()), words.data(), cluster);
  // Any failure after a signal is reported as a cancellation, since the signal caused it.
  if (outcome.code != 0 && interrupted()) outcome = {failure, "cancelled"};
  const int status = cluster.finish(outcome, print_error);
  if (status != 0) resume_interrupt();
  return status;
}
