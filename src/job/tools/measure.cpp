#include <fmt/format.h>

#include "conebeam/error.hpp"
#include "conebeam/tools.hpp"
#include "io/images/whole_volume.hpp"
#include "io/text.hpp"
#include "job/options/table.hpp"
#include "job/tools/mesh_file.hpp"
#include "job/tools/volume_context.hpp"

namespace conebeam {
namespace {

std::string pore_table(const std::vector<Pore>& pores) {
  std::string text = "pore,x_mm,y_mm,z_mm,volume_mm3,surface_mm2,diameter_mm,sphericity,voxels\n";
  for (Index number = 0; const Pore& pore : pores) {
    text += fmt::format("{},{:.7g},{:.7g},{:.7g},{:.6g},{:.6g},{:.6g},{:.4f},{}\n", ++number,
                        pore.center.x, pore.center.y, pore.center.z, pore.volume, pore.surface,
                        pore.diameter(), pore.sphericity(), pore.voxels);
  }
  return text;
}

}  // namespace

MeasureOutcome run(const MeasureJob& job, const JobHooks& hooks) {
  job::check_options(job.options);
  job::VolumeContext context(job.options, hooks);
  auto images = context.open(job.input, job.options.voxel);
  if (const auto* path = std::get_if<std::string>(&job.input)) {
    images::require_spacing(*images, *path, "give it with --voxel");
  }
  if (const auto box = job.options.grid_options().box) {
    images = images::cropped_stack(images, cropped(images->info().grid(), *box));
  }
  const VolumeSource volume = images;

  Morphometry found;
  MorphometryOptions options{.threshold = job.threshold};
  options.smallest = job.smallest.value_or(options.smallest);
  for (const auto& output : {job.pores, job.mesh, job.thickness}) {
    if (output) options.scratch = job::folder_beside(*output);
  }
  if (job.pores) context.add_text("--pores", *job.pores, [&] { return pore_table(found.pores); });
  if (job.thickness)
    options.thickness = context.add_volume("--thickness", *job.thickness, volume.grid());
  std::optional<job::MeshFile> mesh;
  if (job.mesh) {
    const job::MeshFormat format = job::mesh_format_of(*job.mesh);
    mesh.emplace(context.add_file("--mesh", *job.mesh), format, *options.scratch);
    options.mesh = [&](const MeshPiece& piece) { mesh->add(piece); };
  }

  found = measure(volume, options, context.processor());
  context.monitor().add(found.notes, {});
  if (mesh) mesh->finish();
  Written files = context.commit();
  return {std::move(found), std::move(files)};
}

}  // namespace conebeam
