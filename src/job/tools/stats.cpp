#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/statistics.hpp"
#include "conebeam/tools.hpp"
#include "io/images/whole_volume.hpp"
#include "io/text.hpp"
#include "job/tools/volume_context.hpp"

namespace conebeam {
namespace {

/// Whether two files that both state their place differ in it.
bool lie_apart(const ImageInfo& a, const ImageInfo& b) {
  if (!a.origin || !b.origin || a.size != b.size) return false;
  const Grid one = a.grid();
  const auto [x, y, z] = a.size;
  const std::array corners{Vec3{}, Vec3{double(x), 0, 0}, Vec3{0, double(y), 0},
                           Vec3{0, 0, double(z)}};
  return std::ranges::any_of(corners, [&](Vec3 corner) {
    return norm(one.position(corner) - b.grid().position(corner)) > 0.1 * norm(one.voxel);
  });
}

/// Opens a mask or a truth, whose voxels are paired with those of the images.
VolumeSource open_beside(job::VolumeContext& context, const std::string& path,
                         const ImageStack& images) {
  auto other = context.open(path);
  if (lie_apart(images.info(), other->info())) {
    context.monitor().diagnose(
        {path + " lies elsewhere in the world, and voxels are paired by their indices",
         "'conebeam warp' puts it on the same grid", Severity::doubt});
  }
  return other;
}

Statistics measure_values(job::VolumeContext& context, const StatsJob& job,
                          const VolumeSource& volume, StatisticsOptions options) {
  options.bins = job.bins;
  options.percentiles = job.percentiles;
  if (const auto& b = job.box; !b.empty())
    options.box = {{{b[0], b[0] + b[3]}, {b[1], b[1] + b[4]}, {b[2], b[2] + b[5]}}};
  if (const auto& range = job.range; !range.empty()) options.range = {range[0], range[1]};

  const Statistics result = statistics(volume, options, context.processor());
  if (result.count == 0)
    context.monitor().diagnose(
        {"no voxel counts, so there is nothing to measure", "check --box and --mask"});
  if (const auto& against = result.comparison; against && against->non_finite > 0) {
    context.monitor().diagnose(
        {fmt::format("{} non-finite values of {} are left out of the comparison",
                     against->non_finite, *job.against),
         "check how it was made"});
  }
  if (result.non_finite > 0) {
    context.monitor().diagnose({fmt::format("{} non-finite values are left out", result.non_finite),
                                "check how the images were made"});
  }
  return result;
}

void add_rows(const StatsJob& job, const std::string& file, const JobHooks& hooks,
              std::vector<StatsRow>& rows) {
  job::VolumeContext context(job.options, hooks);
  const auto images = context.open(file);
  const bool contours = job.mask && is_structure_set(*job.mask);
  if (job.roi && !contours) throw InputError("--roi needs a --mask that is a DICOM RTSTRUCT");
  StatisticsOptions options;
  if (job.mask && !contours) options.mask = open_beside(context, *job.mask, *images);
  if (job.against) options.against = open_beside(context, *job.against, *images);
  if (!contours) return rows.push_back({file, {}, measure_values(context, job, images, options)});

  if (!images->info().origin)
    throw InputError(file + " states no place in the world, which contours need");
  const StructureSet set = context.open_structures(*job.mask, job.roi, images->info().frame);
  for (const Structure& structure : set.structures) {
    options.mask = concerning(*job.mask, [&] {
      return label_map({{structure}, set.normal, set.spacing}, images->info().grid());
    });
    rows.push_back({file, structure.name, measure_values(context, job, images, options)});
  }
}

}  // namespace

std::vector<StatsRow> run_rows(const StatsJob& job, const JobHooks& hooks) {
  const auto is_count = [](Index number) { return number >= 0 && number <= max_views; };
  if (!job.box.empty() && (job.box.size() != 6 || !std::ranges::all_of(job.box, is_count))) {
    throw InputError(
        "--box: must be X,Y,Z,NX,NY,NZ in voxels; 'conebeam convert --box' crops in mm");
  }
  if (!job.range.empty() && job.range.size() != 2) throw InputError("--range: must be LO,HI");
  std::vector<StatsRow> rows;
  const bool is_one = job.options.entry || job.options.raw_size;
  for (const auto& file : is_one ? Written{job.images} : images::separate_volumes(job.images)) {
    add_rows(job, file, hooks, rows);
  }
  return rows;
}

Statistics run(const StatsJob& job, const JobHooks& hooks) {
  std::vector<StatsRow> rows = run_rows(job, hooks);
  if (rows.size() == 1) return std::move(rows.front().statistics);
  throw InputError(fmt::format("{} gives {} rows of statistics, which run_rows() returns",
                               job.images, rows.size()));
}

}  // namespace conebeam
