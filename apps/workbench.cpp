#include "workbench.hpp"

#include <fmt/format.h>

#include "conebeam/error.hpp"
#include "conebeam/open.hpp"
#include "conebeam/statistics.hpp"
#include "interrupt.hpp"
#include "outputs.hpp"
#include "volume_files.hpp"

namespace conebeam::cli {
namespace {

/// Most formats state no unit, but any scan in HU has air or fat in it.
void require_hounsfield(const VolumeSource& volume, const std::string& output) {
  constexpr double fat = -50;
  if (const Statistics values = statistics(volume); values.min > fat) {
    throw InputError(
        fmt::format("{} takes Hounsfield units, as from fdk --hu, but {} spans {:.4g} to {:.4g}",
                    output, volume.name, values.min, values.max));
  }
}

}  // namespace

Workbench::Workbench(const ScanOptions& options)
    : remarks(options.quiet.value_or(false)),
      options_(options),
      bar_(!options.quiet.value_or(false)) {
  ProcessorOptions how = options.processor_options();
  how.progress = [this](double done) {
    bar_.draw(done);
    return !interrupted();
  };
  how.warn = [this](const Diagnostic& warning) { remarks.add({}, {warning}); };
  processor_ = Processor(std::move(how));
}

std::shared_ptr<const ImageStack> Workbench::open(const std::string& path) {
  auto images = open_stored_images(path, {.raw = options_.raw_layout()});
  remarks.add(images->notes(), {});
  std::ranges::copy(images->all_files(), std::back_inserter(inputs_));
  return images;
}

std::shared_ptr<const ImageStack> Workbench::open_placed(const std::string& path) {
  auto images = open(path);
  if (!images->info().spacing) {
    remarks.add({path + " states no voxel size, so it is taken as 1 mm"}, {});
  }
  return images;
}

VolumeOptions Workbench::like(const std::shared_ptr<const ImageStack>& images,
                              const std::string& output) {
  const ImageInfo& info = images->info();
  VolumeOptions options{.unit = info.unit, .patient_from = options_.patient_from};
  std::ranges::copy(patient_files(options_), std::back_inserter(inputs_));
  if (!names_dicom_series(output)) {
    options.whole_numbers = info.type <= PixelType::int16;
    if (options.whole_numbers) options.type = info.type;
    return options;
  }
  if (info.unit != Unit::hounsfield) require_hounsfield(images, output);
  if (info.format == "dicom" && !options_.patient_from) {
    remarks.add({"the patient and study are not copied unless --patient-from names a file"}, {});
  }
  options.unit = Unit::hounsfield;
  return options;
}

void Workbench::claim(const std::string& option, const std::string& path) {
  names_.emplace_back(option, path);
  check_outputs(names_, inputs_);
  defer_interrupts();
}

VolumeFile& Workbench::add(const std::string& option, const std::string& path,
                           const std::function<std::unique_ptr<VolumeFile>()>& create) {
  claim(option, path);
  return *volumes_.emplace_back(create());
}

VolumeFile& Workbench::add_volume(const std::string& option, const std::string& path,
                                  const Grid& grid, VolumeOptions options) {
  options.cancelled = interrupted;
  options.memory = options_.processor_options().memory;
  return add(option, path, [&] { return create_volume(path, grid, options); });
}

OutputFile& Workbench::add_file(const std::string& option, const std::string& path) {
  claim(option, path);
  return *files_.emplace_back(std::make_unique<OutputFile>(path));
}

void Workbench::commit() {
  for (const auto& volume : volumes_) volume->prepare();
  if (interrupted()) throw Cancelled();
  for (const auto& volume : volumes_) volume->commit();
  for (const auto& file : files_) file->commit();
  bar_.erase();
  for (const auto& volume : volumes_) {
    if (const auto scale = volume->quantisation()) {
      remarks.add({}, clipping(*scale, Unit::hounsfield, "DICOM's 16 bits", ".mha keeps it all"));
    }
  }
  if (names_.empty() || options_.quiet.value_or(false)) return;
  std::string list;
  for (const auto& [option, path] : names_) list += (list.empty() ? "" : ", ") + path.string();
  print_line("wrote " + list);
}

}  // namespace conebeam::cli
