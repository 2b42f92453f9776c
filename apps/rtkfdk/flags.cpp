#include "rtkfdk/flags.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace conebeam::cli::rtkfdk {

std::vector<Flag> list_flags(Flags& f) {
  const char* const general = "Options";
  const char* const input = "Projections";
  const char* const method = "Method";
  const char* const volume = "Volume";
  const char* const idle = "Accepted, with no effect on the volume";
  const char* const refused = "Refused";
  return {
      {general, "-g,--geometry", &f.geometry, "RTK's geometry XML", true},
      {general, "-o,--output", &f.output, "The volume; its extension picks the format", true},
      {general, "--hardware", &f.hardware, "cpu or cuda (default: the GPUs, or else the CPU)"},
      {general, "-v,--verbose", &f.verbose, "Say what is done"},
      {input, "-p,--path", &f.path, "The folder of projections", true},
      {input, "-r,--regexp", &f.regexp, "A regular expression that their names contain", true},
      {input, "--nsort", &f.nsort, "Sort the matches as numbers, not as text"},
      {input, "--submatch", &f.submatch, "The group to sort by (default 0, the whole match)"},
      {input, "--newdirection", &f.newdirection, "Replaces the files' direction; row by row"},
      {input, "--neworigin", &f.neworigin, "Replaces the files' origin"},
      {input, "--newspacing", &f.newspacing, "Replaces the files' spacing"},
      {input, "--lowercrop", &f.lowercrop, "Columns and rows to drop at the start"},
      {input, "--uppercrop", &f.uppercrop, "Columns and rows to drop at the end"},
      {input, "--binning", &f.binning, "Columns and rows to average; a missing value is 1"},
      {input, "--nolineint", &f.nolineint, "Take no logarithm"},
      {input, "--i0", &f.i0, "The open beam's value"},
      {input, "--idark", &f.idark, "The value with no beam"},
      {input, "--wpc", &f.wpc, "c0,c1,...: a line integral p becomes c0 + c1 p + ..."},
      {method, "--hann", &f.hann, "Where a Hann window ends, as a fraction of Nyquist; 0 is none"},
      {method, "--pad", &f.pad, "The fraction of a row by which it is continued, up to 1"},
      {method, "--nodisplaced", &f.nodisplaced, "Refuse a displaced detector"},
      {method, "--short", &f.short_gap, "The gap in degrees from which a scan must be short"},
      {method, "--force", &f.force, "Go ahead even if the result is in doubt"},
      {volume, "--size,--dimension", &f.size, "Voxels along x, y and z (default 256)"},
      {volume, "--spacing", &f.spacing, "Of the voxels (default 1)"},
      {volume, "--origin", &f.origin, "The centre of the first voxel (default: centred)"},
      {volume, "--direction", &f.direction, "The direction matrix, row by row"},
      {volume, "--like", &f.like, "An image whose grid overrides the four above"},
      {idle, "-l,--lowmem", &f.lowmem, "Projections are always streamed"},
      {idle, "-d,--divisions", &f.divisions, "Slabs are planned from the free memory"},
      {idle, "--subsetsize", &f.subsetsize, "So are batches"},
      {idle, "--multiplier", &f.multiplier, "Belongs to --radius"},
      {idle, "--airthres", &f.airthres, "Belongs to --spr"},
      {refused, "--signal", &f.signal, "Motion compensation"},
      {refused, "--dvf", &f.dvf, "Motion compensation"},
      {refused, "--hannY", &f.hann_y, "A window along the axis, unless 0"},
      {refused, "--radius", &f.radius, "The conditional median, unless 0"},
      {refused, "--spr", &f.spr, "RTK's scatter correction, unless 0"},
      {refused, "--nonneg", &f.nonneg, "RTK's scatter correction"},
      {refused, "--component", &f.component, "A channel of vector images, unless 0"},
      {refused, "--config", &f.config, "A file of flags"},
  };
}

void check(const Flags& f) {
  const auto refuse_if = [](bool asked, const char* flag, const char* why) {
    if (asked) throw InputError(fmt::format("{} cannot be honoured: {}", flag, why));
  };
  const char* const motion = "'conebeam fdk --phases' compensates for motion";
  const char* const scatter = "RTK's scatter correction is absent; see conebeam fdk --scatter";
  refuse_if(!f.signal.empty(), "--signal", motion);
  refuse_if(!f.dvf.empty(), "--dvf", motion);
  refuse_if(f.hann_y != 0, "--hannY", "there is no window along the axis");
  refuse_if(std::ranges::any_of(f.radius, [](Index r) { return r != 0; }), "--radius",
            "there is no conditional median; see conebeam fdk --outliers");
  refuse_if(f.spr != 0, "--spr", scatter);
  refuse_if(f.nonneg.has_value(), "--nonneg", scatter);
  refuse_if(f.component != 0, "--component", "only images of one channel are read");
  refuse_if(!f.config.empty(), "--config", "give its flags on the command line");
  refuse_if(f.i0 == 0, "--i0 0", "RTK's estimate is absent; see conebeam fdk --i0 auto");
  refuse_if(!(f.hann >= 0), "--hann", "it must be 0 or more");
  refuse_if(!(f.pad >= 0 && f.pad <= 1), "--pad", "it must be from 0 to 1");
  refuse_if(f.wpc.size() > 8, "--wpc", "it takes at most 8 coefficients");
  refuse_if(!f.hardware.empty() && f.hardware != "cpu" && f.hardware != "cuda", "--hardware",
            "it must be cpu or cuda");
}

std::array<Vec3, 3> axes_of(const char* flag, const std::vector<double>& m) {
  if (m.size() != 9) throw InputError(fmt::format("{} takes 9 values, not {}", flag, m.size()));
  return {{{m[0], m[3], m[6]}, {m[1], m[4], m[7]}, {m[2], m[5], m[8]}}};
}

}  // namespace conebeam::cli::rtkfdk
