// The arguments of the commands that work on volumes.

#include <algorithm>

#include "commands.hpp"
#include "parsing.hpp"

namespace conebeam::cli {
namespace {

constexpr const char* volume_help = "A file, a folder or a pattern in quotes";

bool is_for_volumes(const OptionInfo& option) {
  constexpr std::array names{"device", "threads", "memory", "device-memory", "force", "quiet"};
  return option.name.starts_with("raw-") || std::ranges::find(names, option.name) != names.end();
}

bool is_for_copies(const OptionInfo& option) {
  return option.name == "patient-from" || option.name.starts_with("series-") ||
         is_for_volumes(option);
}

bool is_for_previews(const OptionInfo& option) {
  return option.name == "preview" || option.name == "range";
}

/// Adds the argument IN, for a job that could also take a volume in memory.
void add_input(CLI::App& app, VolumeInput& input) {
  app.add_option_function<std::string>(
         "IN", [&input](const std::string& path) { input = path; }, volume_help)
      ->type_name("")
      ->required();
}

template <class Value>
CLI::Option* offer(CLI::App& app, const char* name, Value& value, const char* kind,
                   const char* help) {
  CLI::Option* option = app.add_option(name, value, help)->type_name(kind);
  return option->get_allow_extra_args() ? option->delimiter(',')->allow_extra_args(false) : option;
}

CLI::Validator ending(const std::vector<std::string>& extensions) {
  return {[=](const std::string& name) -> std::string {
            const auto fits = [&](const std::string& end) {
              return CLI::detail::to_lower(name).ends_with(end);
            };
            return std::ranges::any_of(extensions, fits)
                       ? ""
                       : name + " must end in " + extensions.front();
          },
          ""};
}

void add_stats(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "stats", "Measure the values of a volume or of images", run_stats);
  command
      .add_option("IN", arguments.inputs,
                  "Files, folders or patterns in quotes; each volume gets a row")
      ->type_name("")
      ->required();
  offer(command, "--box", arguments.box, "X,Y,Z,NX,NY,NZ",
        "Only these voxels: the first, and how many. It is not in mm, as other commands' boxes are")
      ->expected(6);
  offer(command, "--mask", arguments.mask, "FILE",
        "Only where this volume is not 0, or within the contours of an RTSTRUCT");
  offer(command, "--roi", arguments.roi, "NAME",
        "The RTSTRUCT's structure (default: a row for each)");
  offer(command, "--against", arguments.against, "OTHER",
        "Add the RMSE, the largest error and the PSNR");
  offer(command, "--percentiles", arguments.percentiles, "P,P,...", "Each from 0 to 100");
  offer(command, "--histogram", arguments.bins, "BINS", "Count the values in so many equal bins");
  offer(command, "--range", arguments.range, "LO,HI", "Of the histogram (default: all values)")
      ->expected(2);
  command.add_flag("--json", arguments.json, "Print JSON");
  add_options(command, arguments.options, [](const OptionInfo& option) {
    return option.name == "entry" || is_for_volumes(option);
  });
  command.footer(R"(Examples:
  conebeam stats volume.mha --percentiles 1,50,99
  conebeam stats volume.mha --mask water.mha --against truth.mha --json
  conebeam stats volumes/*.nii
  conebeam stats plan/ --mask structures.dcm --roi Bladder
  conebeam stats views.raw --raw-size 1024,768 --raw-type uint16)");
}

void add_convert(CLI::App& app) {
  auto [command, arguments] = add_command(
      app, "convert", "Change a volume's format, type or grid, or draw it", run_convert);
  add_input(command, arguments.input);
  offer(command, "-o,--output", arguments.output, "OUT",
        "A volume in any format of fdk, or FIGURE.png")
      ->required();
  offer(command, "--slice", arguments.slice, "x|y|z[=MM]",
        "Only the slice across this axis (default place: the middle)");
  command.add_flag("--labels", arguments.labels, "Take the nearest voxel, as a label map needs");
  offer(command, "--outside", arguments.outside, "VALUE",
        "Beyond IN (default: its least value, or 0 for labels)");
  add_options(command, arguments.options, [](const OptionInfo& o) {
    constexpr std::array names{"size", "voxel", "center", "box", "like", "dtype", "compress"};
    return std::ranges::find(names, o.name) != names.end() || is_for_previews(o) ||
           is_for_copies(o);
  });
  command.get_option("--size")->description("The number of voxels (default: as many as cover IN)");
  command.get_option("--voxel")->description("The new voxel size or, if IN states none, its own");
  command.get_option("--dtype")
      ->description("float32, uint8, int8, uint16 or int16 (default: that of IN)")
      ->type_name("TYPE");
  command.footer(R"(With no change of grid or type, every voxel keeps its value.

Examples:
  conebeam convert volume.mha -o volume.nii.gz
  conebeam convert volume.nii -o detail.nii --box -5,5,0,10,-2,2
  conebeam convert volume.nii -o slices/ --voxel 0.5 --dtype uint8 --range 0,0.05
  conebeam convert volume.nii -o figure.png --slice z=12.5 --range 0,0.05)");
}

void add_measure(CLI::App& app) {
  auto [command, arguments] = add_command(
      app, "measure", "Measure a material's volume, surface, pores and walls", run_measure);
  add_input(command, arguments.input);
  offer(command, "--threshold", arguments.threshold, "VALUE",
        "The material's least value (default: halfway between the histogram's peaks)");
  offer(command, "--smallest", arguments.smallest, "VOXELS",
        "Smaller pores and specks are noise (default 8)");
  offer(command, "--pores", arguments.pores, "FILE.csv", "A table of the closed pores");
  offer(command, "--thickness", arguments.thickness, "FILE",
        "A volume of the local thickness in mm");
  offer(command, "--mesh", arguments.mesh, "FILE", "The closed surface, as .stl or .ply");
  command.add_flag("--json", arguments.json, "Print JSON");
  add_options(command, arguments.options, [](const OptionInfo& o) {
    return o.name == "box" || o.name == "voxel" || is_for_volumes(o);
  });
  command.get_option("--voxel")->description("The voxel size, in place of any that IN states");
  command.footer(R"(Examples:
  conebeam measure part.nii
  conebeam measure part.nii --threshold 0.03 --pores pores.csv --thickness walls.nii --mesh part.stl)");
}

void add_smooth(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "smooth", "Take a volume's mean, median or Gaussian", run_smooth);
  offer(command, "IN", arguments.input, "", volume_help)->required();
  offer(command, "-o,--output", arguments.output, "OUT",
        "The volume; 8 and 16 bits keep their type")
      ->required();
  add_options(command, arguments.options, [](const OptionInfo& o) {
    return o.group == "Smoothing" || is_for_previews(o) || is_for_copies(o);
  });
  command.footer(R"(Examples:
  conebeam smooth volume.mha -o smooth.mha --gaussian 0.8
  conebeam smooth slices/ -o smooth/ --median 3 --memory 2G)");
}

void add_vessels(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "vessels", "Find tubes, by Frangi's vesselness", run_vessels);
  VesselOptions& vessels = arguments.vessels;
  offer(command, "IN", arguments.input, "", volume_help)->required();
  offer(command, "-o,--output", arguments.output, "OUT", "The vesselness, from 0 to 1")->required();
  offer(command, "--scales", vessels.scales, "MM,MM,...",
        "Each sigma suits a radius of 1.4 times that")
      ->required();
  command.add_flag("--dark", vessels.dark, "The vessels are darker than what is around them");
  offer(command, "--alpha", vessels.alpha, "F", "Smaller lets more plates through (default 0.5)");
  offer(command, "--beta", vessels.beta, "F", "Greater lets more balls through (default 0.5)");
  offer(command, "--gamma", vessels.gamma, "VALUE",
        "Fainter curvatures count less (default: the volume's deviation)");
  offer(command, "--best-scale", arguments.best_scale, "FILE",
        "Also write the sigma that gave each voxel");
  offer(command, "--mask", arguments.mask, "FILE", "Also write a segmentation of 0 and 1");
  offer(command, "--thresholds", arguments.thresholds, "LOW,HIGH",
        "The mask is all above LOW that touches HIGH (default 0.1,0.4)")
      ->expected(2);
  offer(command, "--smallest", arguments.smallest, "VOXELS",
        "Drop the mask's components that are smaller");
  offer(command, "--preview", arguments.preview, "FILE.png",
        "The greatest vesselness along each axis");
  add_options(command, arguments.options, is_for_volumes);
  command.footer(R"(Example:
  conebeam vessels cta.mha -o vesselness.mha --scales 1,2,4,8 --mask vessels.mha --preview v.png)");
}

void add_register(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "register", "Align one volume with another", run_register);
  RegistrationOptions& method = arguments.method;
  offer(command, "FIXED", arguments.fixed, "", volume_help)->required();
  offer(command, "MOVING", arguments.moving, "", "Likewise")->required();
  offer(command, "-o,--output", arguments.output, "OUT", "MOVING, warped onto the grid of FIXED")
      ->required();
  offer(command, "--field", arguments.field, "FILE",
        "The vector in mm from each fixed voxel to its moving point");
  offer(command, "--jacobian", arguments.jacobian, "FILE",
        "The Jacobian determinant: above 1 where MOVING is the larger");
  offer(command, "--transform", arguments.transform, "FILE.tfm",
        "The transform, for ITK and for 'conebeam warp'")
      ->check(ending({".tfm", ".txt"}));
  offer(command, "--spatial-registration", arguments.spatial_registration, "FILE.dcm",
        "A rigid transform between two DICOM series, for a planning system");
  offer(command, "--preview", arguments.preview, "FILE.png", "Overlays before and after")
      ->check(ending({".png"}));
  offer(command, "--report", arguments.report, "FILE.json", "What each level did");
  const std::map<std::string, Model> models{
      {"rigid", Model::rigid}, {"affine", Model::affine}, {"bspline", Model::bspline}};
  command
      .add_option_function<std::string>(
          "--model", [&method, models](const std::string& name) { method.model = models.at(name); },
          "The last stage (default bspline)")
      ->transform(CLI::IsMember(models, CLI::ignore_case).description(""))
      ->type_name("rigid|affine|bspline");
  offer(command, "--spacing", method.spacing, "MM",
        "Of the control points (default: a 48th of the longest side, or 3 voxels)");
  offer(command, "--bending", method.bending, "F",
        "A factor on the penalties for deforming (default 1)");
  offer(command, "--fixed-mask", arguments.fixed_mask, "FILE",
        "Only points where this is not 0 count");
  offer(command, "--moving-mask", arguments.moving_mask, "FILE", "Likewise");
  command.add_flag("--align-centers", method.align_centers,
                   "Start with the volumes' middles together");
  offer(command, "--start", arguments.start, "FILE.tfm", "Start from this transform");
  add_options(command, arguments.options, is_for_copies);
  command.footer(R"(Example:
  conebeam register cbct.mha plan.dicom --align-centers -o plan.mha --transform plan.tfm --preview p.png)");
}

void add_warp(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "warp", "Apply a saved transform to a volume or to points", run_warp);
  offer(command, "IN", arguments.input, "",
        "A volume or an RTSTRUCT that lies as MOVING did, or points of FIXED")
      ->required();
  offer(command, "--transform", arguments.transform, "FILE.tfm",
        "From 'conebeam register', ITK or ANTs")
      ->required();
  offer(command, "-o,--output", arguments.output, "OUT", "The volume, or the points in MOVING")
      ->required();
  CLI::Option* points =
      command.add_flag("--points", arguments.points, "IN is a table of x, y and z in mm");
  command.add_flag("--inverse", arguments.inverse,
                   "Go the other way: a volume of FIXED, or points of MOVING");
  command.add_flag("--labels", arguments.labels, "Take the nearest voxel, as a label map needs")
      ->excludes(points);
  offer(command, "--roi", arguments.roi, "NAME",
        "The RTSTRUCT's structure (default: all, labelled by their numbers)")
      ->excludes(points);
  offer(command, "--like", arguments.like, "FILE",
        "The grid of the output (default: that of FIXED or, with --inverse, of MOVING)")
      ->excludes(points);
  offer(command, "--outside", arguments.outside, "VALUE",
        "Beyond IN (default: its least value, or 0 for labels)")
      ->excludes(points);
  add_options(command, arguments.options, is_for_copies);
  command.footer(R"(Examples:
  conebeam warp organs.nii --transform plan.tfm --labels -o aligned.nii
  conebeam warp landmarks.txt --transform plan.tfm --points -o moved.txt
  conebeam warp cbct.mha --transform plan.tfm --inverse -o on_plan.mha)");
}

void add_stitch(CLI::App& app) {
  auto [command, arguments] =
      add_command(app, "stitch", "Join volumes that overlap along z", run_stitch);
  command.add_option("IN", arguments.inputs, "Two or more volumes, in any order")
      ->type_name("")
      ->required();
  offer(command, "-o,--output", arguments.output, "OUT",
        "The volume, with the first one's voxels and gain")
      ->required();
  command.add_flag("--json", arguments.json, "Print each volume's shift and gain as JSON");
  add_options(command, arguments.options,
              [](const OptionInfo& o) { return is_for_previews(o) || is_for_copies(o); });
  command.footer(R"(Example:
  conebeam stitch bottom.mha middle.mha top.mha -o whole.mha --preview whole.png)");
}

}  // namespace

std::vector<Declaration> volume_commands() {
  return {{"stats", add_stats},   {"convert", add_convert}, {"measure", add_measure},
          {"smooth", add_smooth}, {"vessels", add_vessels}, {"register", add_register},
          {"warp", add_warp},     {"stitch", add_stitch}};
}

}  // namespace conebeam::cli
