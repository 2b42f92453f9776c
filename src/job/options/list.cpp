#include "job/options/list.hpp"

#include <algorithm>

#include "conebeam/breathing.hpp"
#include "views/stages.hpp"

namespace conebeam::job {
namespace {

using S = ScanOptions;

using limits::any, limits::fraction, limits::not_negative, limits::positive;
constexpr Limit not_zero{[](double x) { return x != 0; }, "other than 0"};
constexpr Limit intensity{[](double x) { return x >= 1e-30 && x <= 1e30; }, "from 1e-30 to 1e30"};
constexpr Limit side{[](double x) { return x >= 1 && x <= max_image_side; }, "from 1 to 65536"};
constexpr Limit view_count{[](double x) { return x >= 1 && x <= max_views; }, "from 1 to 1048576"};
constexpr Limit thread_count{[](double x) { return x >= 0 && x <= 4096; }, "from 0 to 4096"};
constexpr Limit phase_count{[](double x) { return x >= 1 && x <= max_phases; }, "from 1 to 100"};
constexpr Limit series_number{[](double x) { return x >= 0 && x < 0x1p31; },
                              "from 0 to 2147483647"};
constexpr Limit tube_setting{[](double x) { return x > 0 && x <= 1e9; }, "above 0 and at most 1e9"};
constexpr Limit slant{[](double x) { return x > -90 && x < 90; }, "between -90 and 90"};
constexpr Limit quarter_turn{[](double x) { return x == 0 || x == 90 || x == 180 || x == 270; },
                             "0, 90, 180 or 270"};

// The one definition of each option, for the command line and scan.toml alike. Stored files use
// these names, so none may change its meaning or go away.
// clang-format off
constexpr auto own_options = std::to_array<Option>({
  {{"Images", "auto", "", "Find the axis, its tilt and the direction, and apply each correction that the scan needs"}, &S::automatic},
  {{"Images", "images", "PATTERN", "The views, if SCAN is a folder or a parameter file"}, &S::images},
  {{"Images", "entry", "NAME", "Which entry to read, of an NXtomo file that has several"}, &S::entry},
  {{"Images", "rotate", "90|180|270", "Turn each image counter-clockwise; other options refer to the turned image"}, &S::rotate, quarter_turn},
  {{"Images", "sinogram", "", "Each image holds one detector row, with one line for each view"}, &S::sinogram},
  {{"Images", "raw-size", "COLUMNS,ROWS", "The size of each image in files with no header"}, &S::raw_size, side},
  {{"Images", "raw-type", "TYPE", "Their pixels: uint8, int8, uint16, int16, uint32, int32, float32 or float64"}, &S::raw_type},
  {{"Images", "raw-offset", "BYTES", "What to skip at the start of each raw file"}, &S::raw_offset, not_negative},
  {{"Images", "raw-big-endian", "", "Raw files have the most significant byte first"}, &S::raw_big_endian},
  {{"Images", "crop", "LEFT,TOP,COLUMNS,ROWS", "Use only this part of each view"}, &S::crop, not_negative},
  {{"Images", "bin", "N[,M]", "Average N columns and M rows, after any crop"}, &S::bin, side},
  {{"Images", "every", "N", "Use only every Nth view"}, &S::every, view_count},

  {{"Geometry", "geometry", "FILE", "RTK XML, 3 x 4 matrices from mm to pixels, or ASTRA vectors"}, &S::geometry, any,
   "source-axis source-detector parallel arc step angles first-angle axis-column axis-tilt central-row feed laminography"},
  {{"Geometry", "geometry-format", "FORMAT", "rtk, matrices, astra, astra-cone or astra-parallel, where the file leaves doubt"}, &S::geometry_format},
  {{"Geometry", "source-axis", "MM", "From the source to the rotation axis"}, &S::source_axis, positive, "parallel geometry"},
  {{"Geometry", "source-detector", "MM", "From the source to the detector"}, &S::source_detector, positive, "parallel geometry"},
  {{"Geometry", "parallel", "", "A parallel beam, in place of the two distances"}, &S::parallel, any, "source-axis source-detector geometry"},
  {{"Geometry", "pixel", "MM[,MM]", "The detector's pitch, of columns and of rows"}, &S::pixel, positive},
  {{"Geometry", "detector-radius", "MM", "A cylindrical detector; --source-detector's value centres it on the source"}, &S::detector_radius, not_negative, "parallel"},
  {{"Geometry", "arc", "DEG", "View k is at first + k * arc / views; signed"}, &S::arc, not_zero, "step angles geometry"},
  {{"Geometry", "step", "DEG", "View k is at first + k * step; signed"}, &S::step, not_zero, "arc angles geometry"},
  {{"Geometry", "angles", "FILE", "The angle of each view, in degrees"}, &S::angles, any, "arc step first-angle geometry"},
  {{"Geometry", "first-angle", "DEG", "The angle of view 0 (default 0)"}, &S::first_angle},
  {{"Geometry", "feed", "MM", "A helix: how far source and detector travel along +z in a turn; signed"}, &S::feed, any, "geometry"},
  {{"Geometry", "laminography", "DEG", "A tilted axis: the angle of the beam above the plane across it; signed"}, &S::laminography, slant, "geometry"},
  {{"Geometry", "direction", "given|reversed|auto", "Whether the scan turns as its angles say (default); auto asks the views"}, &S::direction},
  {{"Geometry", "axis-column", "PX|auto", "Where the axis crosses the middle row (default: the middle)"}, &S::axis_column},
  {{"Geometry", "axis-tilt", "DEG|auto", "Positive if the axis moves to higher columns as rows grow"}, &S::axis_tilt},
  {{"Geometry", "central-row", "PX", "The row that is level with the source (default: the middle)"}, &S::central_row},
  {{"Geometry", "shifts", "FILE", "How far the content of each view has moved, in columns and rows"}, &S::shifts, any, "align"},
  {{"Geometry", "align", "", "Find those shifts from the views"}, &S::align, any, "shifts"},
  {{"Geometry", "motion", "none|rigid", "Find how the object moved during the scan, and undo that"}, &S::motion, any, "poses"},
  {{"Geometry", "poses", "FILE", "The object's shift in mm and turn in degrees in each view, as --motion saves them"}, &S::poses, any, "motion"},
  {{"Geometry", "views", "N", "The number of views; images must agree"}, &S::views, view_count},
  {{"Geometry", "detector", "COLUMNS,ROWS", "The size of a view; images must agree"}, &S::detector, side},

  {{"Exposure", "input", "KIND", "intensities or line-integrals (default: integers are the first, and floats the second)"}, &S::input},
  {{"Exposure", "flat", "PATTERN", "Images of the open beam, which are averaged"}, &S::flat, any, "i0"},
  {{"Exposure", "dark", "PATTERN", "Images with no beam, which are averaged"}, &S::dark},
  {{"Exposure", "i0", "VALUE|auto", "The open beam's intensity, in place of --flat; auto follows it view by view"}, &S::i0, intensity, "flat"},
  {{"Exposure", "i0-factors", "FILE", "The open beam's strength in each view, as a factor on --flat or --i0"}, &S::i0_factors},
  {{"Exposure", "dynamic-flats", "", "Fit each view's own flat, for a beam that changes its shape during the scan"}, &S::dynamic_flats},

  {{"Grid", "size", "X,Y,Z", "Voxels, with Z along the axis (default: the field of view)"}, &S::size, side, "like"},
  {{"Grid", "voxel", "MM[,MM,MM]", "Their spacing (default: the detector's resolution, or what fits the size)"}, &S::voxel, positive, "like"},
  {{"Grid", "center", "X,Y,Z", "The middle of the volume, in world mm"}, &S::center, any, "box like"},
  {{"Grid", "box", "X0,X1,Y0,Y1,Z0,Z1", "Only this region, in the world mm that a preview's ticks show"}, &S::box, any, "center like"},
  {{"Grid", "like", "FILE", "Use the grid of this volume"}, &S::like, any, "size voxel center box"},
  {{"Grid", "patient-position", "hfs|hfp|ffs|ffp", "Turn a linac's scan, an RTK geometry or a DICOM-CT-PD scan into the patient's frame"}, &S::patient_position},

  {{"Method", "filter", "NAME", "ramp (default), shepp-logan, cosine, hamming or hann"}, &S::filter},
  {{"Method", "cutoff", "F", "Where the filter ends, as a fraction of the Nyquist frequency (default 1)"}, &S::cutoff, fraction},
  {{"Method", "cone-correction", "", "Restore a circular scan's values far from its mid-plane"}, &S::cone_correction},
  {{"Method", "device", "LIST", "auto (default), cpu, reference, cuda[:N] or opencl[:N]; several share the work"}, &S::device},
  {{"Method", "precision", "fast|exact", "fast (default) may use half floats; exact is float32 throughout"}, &S::precision},
  {{"Method", "kernel", "NAME", "Force a back-projector that 'conebeam devices' lists"}, &S::kernel},
  {{"Method", "threads", "N", "Use at most N CPU threads (default: every core)"}, &S::threads, thread_count},
  {{"Method", "memory", "SIZE", "The host's budget, such as 512M or 8G (default: half of what is free)"}, &S::memory, positive},
  {{"Method", "device-memory", "SIZE", "Each GPU's budget (default: 90% of what is free)"}, &S::device_memory, positive},
  {{"Method", "keep-outside", "", "Do not set the voxels outside the field of view to air"}, &S::keep_outside},
  {{"Method", "force", "", "Go ahead even if the result is in doubt"}, &S::force},

  {{"Breathing", "phases", "N", "A volume for each of N phases of the breathing cycle, each from all views"}, &S::phases, phase_count},
  {{"Breathing", "signal", "FILE|auto", "Each view's phase, from 0 to 1 (default: found from the views, with 0 at the end of exhalation)"}, &S::signal},
  {{"Breathing", "frame-rate", "HZ", "Views a second, to give the breaths that are found in seconds"}, &S::frame_rate, positive},

  {{"Solver", "method", "NAME", "mbir (default), sirt, sart, cgls or tv"}, &S::method},
  {{"Solver", "strength", "F", "How strongly mbir smooths (default 1, which is what the noise calls for)"}, &S::strength, positive},
  {{"Solver", "photons", "N", "A pixel's count in the open beam, for mbir and tv (default: measured from the noise)"}, &S::photons, intensity},
  {{"Solver", "iterations", "N", "Default: until mbir converges; 100 for sirt and tv, 10 for sart, 20 for cgls"}, &S::iterations, positive},
  {{"Solver", "subsets", "N", "Of the views, for mbir and sart (sart's default: a quarter of the views, and 32 at most)"}, &S::subsets, view_count},
  {{"Solver", "relaxation", "F", "The step of sirt and sart, between 0 and 2 (default 1); with no method, it chooses sirt"}, &S::relaxation, positive},
  {{"Solver", "tv-weight", "F", "How strongly tv smooths (default: what the noise calls for)"}, &S::tv_weight, not_negative},
  {{"Solver", "nonnegative", "", "Keep every voxel at 0 or above (mbir decides from the data)"}, &S::nonnegative},
  {{"Solver", "start", "zero|fdk", "The first estimate (default zero; mbir decides from the data)"}, &S::start},
  {{"Solver", "confine", "", "The object lies within the grid, so solve for no voxels around it"}, &S::confine},

  {{"Smoothing", "mean", "N[,N,N]", "The mean over an odd window of voxels"}, &S::mean, side, "median gaussian"},
  {{"Smoothing", "median", "3|5", "The median over a cube of voxels"}, &S::median, side, "mean gaussian"},
  {{"Smoothing", "gaussian", "MM[,MM,MM]", "A Gaussian of this sigma"}, &S::gaussian, not_negative, "mean median"},

  {{"Output", "output", "OUT", "The volume: .mha, .mhd, .nrrd, .nii[.gz], .tif, .npy, .zarr, .dicom, or FOLDER/ for TIFF slices"}, &S::output},
  {{"Output", "dtype", "float32|uint16", "The type of its voxels (default float32)"}, &S::dtype},
  {{"Output", "range", "LO,HI|auto", "The values that are black and white in a picture, and that uint16's 0 and 65535 stand for"}, &S::range},
  {{"Output", "compress", "", "Compress the chunks of an OME-Zarr"}, &S::compress},
  {{"Output", "hu", "WATER", "Write Hounsfield units, given water's attenuation in 1/mm, such as 0.02"}, &S::hu, positive},
  {{"Output", "mask", "", "Set voxels to air unless every view sees them"}, &S::mask},
  {{"Output", "patient-from", "FILE", "Copy the patient and study of this DICOM file or series into a DICOM output"}, &S::patient_from},
  {{"Output", "series-description", "TEXT", "A DICOM output's description, to which 'not for diagnosis' is added"}, &S::series_description},
  {{"Output", "series-number", "N", "A DICOM output's series number (default 1)"}, &S::series_number, series_number},
  {{"Output", "tube-current", "MA", "The tube's current, for a DICOM output to state"}, &S::tube_current, tube_setting},
  {{"Output", "exposure-time", "MS", "The time of exposure, for a DICOM output to state"}, &S::exposure_time, tube_setting},
  {{"Output", "preview", "FILE.png", "A picture of the three middle planes"}, &S::preview},
  {{"Output", "report", "FILE.json", "What was done and how long it took"}, &S::report},
  {{"Output", "trace", "FILE.json", "A timeline that Perfetto opens"}, &S::trace},
  {{"Output", "save-settings", "FILE.toml", "Every option in force, with the values that were found; give it as SCAN to repeat the job"}, &S::save_settings},
  {{"Output", "quiet", "", "Print only warnings and errors"}, &S::quiet, any, "verbose"},
  {{"Output", "verbose", "", "Also print the plan and the time of each stage"}, &S::verbose, any, "quiet"},
});
// clang-format on

}  // namespace

const std::vector<Option>& all_options() {
  static const std::vector<Option> all = [] {
    std::vector<Option> options(own_options.begin(), own_options.end());
    const std::vector<Option> of_stages = stage_options();
    options.insert(std::ranges::find(options, "Grid", [](const Option& o) { return o.info.group; }),
                   of_stages.begin(), of_stages.end());
    return options;
  }();
  return all;
}

}  // namespace conebeam::job
