#include "job/tools/volume_context.hpp"

#include <fmt/format.h>

#include <utility>

#include "conebeam/error.hpp"
#include "conebeam/statistics.hpp"
#include "io/images/dicom_modules.hpp"
#include "io/images/whole_volume.hpp"
#include "io/scanners/stored_images.hpp"
#include "io/text.hpp"

namespace conebeam::job {
namespace {

/// Most formats state no unit, so HU are recognised by the negative values of air or fat.
void require_hounsfield(const VolumeSource& volume, const Statistics& values,
                        const std::string& output) {
  constexpr double fat = -50;
  if (values.min > fat) {
    throw InputError(
        fmt::format("{} takes Hounsfield units, as from fdk --hu, but {} spans {:.4g} to {:.4g}",
                    output, volume.name, values.min, values.max));
  }
}

}  // namespace

Interval limits_of(PixelType type) {
  const double count = type <= PixelType::int8 ? 256 : 65536;
  const double least = type == PixelType::int8 || type == PixelType::int16 ? -count / 2 : 0;
  return {least, least + count - 1};
}

bool type_holds(PixelType type, Interval values) {
  const auto [least, most] = limits_of(type);
  return values.low > least - 0.5 && values.high < most + 0.5;
}

float outside_value(const VolumeContext& context, const VolumeSource& volume, bool labels,
                    std::optional<float> given, const VolumeOptions& output) {
  if (!given) {
    const Statistics values = labels ? Statistics() : context.input_statistics(volume);
    return values.count > 0 ? float(values.min) : 0;
  }
  const float value = *given;
  if (!std::isfinite(value)) throw InputError("--outside must be a finite number");
  if (output.whole_numbers &&
      (value != std::trunc(value) || !type_holds(output.type, {value, value}))) {
    throw InputError(fmt::format("--outside {} is no {}, as the output's voxels are", value,
                                 to_string(output.type)));
  }
  return value;
}

std::filesystem::path folder_beside(const std::filesystem::path& output) {
  return (std::filesystem::absolute(output) / "..").lexically_normal();
}

VolumeContext::VolumeContext(const ScanOptions& options, const JobHooks& hooks)
    : options_(options),
      monitor_(hooks, options.force.value_or(false)),
      outputs_(monitor_, options.processor_options().threads) {
  require_memory(0);
}

Statistics VolumeContext::input_statistics(const VolumeSource& volume) const {
  // The budget is raised here if need be, so that any refusal comes from the job's own work, which
  // can name a budget that is enough for both.
  const Index least = volume.grid().slice_voxels() * Index{sizeof(float)} + volume.working_bytes;
  const ProcessorOptions given = options_.processor_options();
  const Index memory = given.memory > 0 ? std::max(given.memory, least) : 0;
  return statistics(volume, {}, Processor({.threads = given.threads, .memory = memory}));
}

void VolumeContext::require_memory(Index host_bytes) {
  ProcessorOptions how = options_.processor_options();
  how.least_memory = host_bytes;
  how.progress = [this](double done) { return monitor_.progress(done); };
  how.warn = [this](const Diagnostic& diagnostic) { monitor_.diagnose(diagnostic); };
  processor_ = Processor(std::move(how));
}

std::shared_ptr<const ImageStack> VolumeContext::open_header(const std::string& path) {
  auto images =
      scanners::open_stored_entry(path, {.raw = options_.raw_layout()}, std::exchange(entry_, {}));
  const auto& files = images->files();
  if (const ImageInfo& info = images->info(); info.origin && info.format != "tiff" &&
                                              info.format != "dicom" && files.size() > 1 &&
                                              info.size[2] > std::ssize(files)) {
    throw InputError(
        fmt::format("{} holds {} separate volumes; name one of them", path, files.size()));
  }
  monitor_.add(images->notes(), {});
  guard_.protect(images->all_files());
  return images;
}

void VolumeContext::check_spacing(const ImageStack& images, const std::string& path) {
  images::require_slice_spacing(images, path);
  if (!images.info().spacing) {
    monitor_.note(path + " states no voxel size, so it is taken as 1 mm");
  }
}

std::shared_ptr<const ImageStack> VolumeContext::open(const std::string& path) {
  auto images = open_header(path);
  images::prepare_to_read(*images);
  return images;
}

std::shared_ptr<const ImageStack> VolumeContext::open_placed(const std::string& path) {
  auto images = open(path);
  check_spacing(*images, path);
  return images;
}

ImageInfo VolumeContext::info_of(const std::string& path) {
  const auto images = open_header(path);
  check_spacing(*images, path);
  return images->info();
}

std::shared_ptr<const ImageStack> VolumeContext::open(const VolumeInput& input,
                                                      std::optional<Vec3> voxel) {
  std::shared_ptr<const ImageStack> images;
  if (const auto* volume = std::get_if<VolumeSource>(&input)) {
    if (volume->array() && !volume->array()->place.on_host()) {
      throw InputError(volume->name + " is on a card, and this works on the host");
    }
    images = images::computed_stack(
        volume->grid(), PixelType::float32,
        [volume](Index z, std::span<float> slice) { volume->read(z, slice); });
  } else {
    images = open(std::get<std::string>(input));
  }
  if (!voxel) return images;
  ImageInfo info = images->info();
  info.spacing = voxel;
  return images::with_info(images, info);
}

StructureSet VolumeContext::open_structures(const std::string& path,
                                            const std::optional<std::string>& roi,
                                            const PatientFrame& frame) {
  guard_.protect(path);
  StructureSet set = read_structure_set(path);
  if (roi) set = concerning(path, [&] { return set.only(*roi); });
  const auto is_elsewhere = [&](const Structure& structure) {
    return !frame.uid.empty() && !structure.frame_uid.empty() && structure.frame_uid != frame.uid;
  };
  if (std::ranges::any_of(set.structures, is_elsewhere)) {
    monitor_.diagnose(
        {"the contours of " + path + " were drawn in another frame of reference",
         "check --inverse, or register the volume with their own series and warp them",
         Severity::doubt});
  }
  return set;
}

VolumeOptions VolumeContext::like(const std::shared_ptr<const ImageStack>& images,
                                  const std::string& output,
                                  const std::optional<PatientFrame>& frame) {
  const ImageInfo& info = images->info();
  VolumeOptions options{.unit = info.unit,
                        .patient_from = options_.patient_from,
                        .series = options_.series_options()};
  options.series.frame = frame.value_or(info.frame);
  options.series.tube = info.tube;
  guard_.protect_references(options_);
  if (images::lacks_slice_spacing(*images)) {
    monitor_.note(
        "the input states no distance between its slices, so the output has the pixels' width for "
        "it");
  }
  if (!names_dicom_series(output)) {
    options.whole_numbers = info.type <= PixelType::int16;
    if (options.whole_numbers) options.type = info.type;
    return options;
  }
  if (info.unit != Unit::hounsfield) require_hounsfield(images, input_statistics(images), output);
  if (info.format == "dicom" && options_.patient_from) {
    const std::string own = images::dicom::patient_id(images->files().front());
    if (const std::string named = images::dicom::patient_id(*options_.patient_from);
        !own.empty() && !named.empty() && own != named) {
      monitor_.diagnose({"the input has another patient ID than " +
                             options_.patient_from->string() + ", under which it would be filed",
                         "check --patient-from", Severity::doubt});
    }
  }
  if (frame && !frame->uid.empty()) {
    monitor_.note("the series takes the frame of reference of the volume on whose grid it lies");
  }
  if ((info.format == "dicom" || !options.series.frame.uid.empty()) && !options_.patient_from) {
    monitor_.note("the patient and study are not copied unless --patient-from names a file");
  }
  options.unit = Unit::hounsfield;
  return options;
}

Tee VolumeContext::add_with_preview(const std::string& output, const Grid& grid,
                                    const VolumeOptions& options) {
  Tee sinks;
  sinks.sinks = {&add_volume("--output", output, grid, options)};
  if (const auto& path = options_.preview) {
    sinks.sinks.push_back(&add("--preview", *path, [&] {
      return create_preview(*path, grid, {}, options.unit, options_.window());
    }));
  } else if (options_.range && !options_.dtype) {
    throw InputError("--range needs a picture, or a --dtype of whole numbers");
  }
  return sinks;
}

VolumeFile& VolumeContext::add(const std::string& option, const std::string& path,
                               const Outputs::VolumeFactory& create) {
  guard_.claim(option, path);
  return outputs_.add(create);
}

VolumeFile& VolumeContext::add_volume(const std::string& option, const std::string& path,
                                      const Grid& grid, VolumeOptions options) {
  guard_.claim(option, path);
  options.memory = options_.processor_options().memory;
  return outputs_.add_volume(path, grid, std::move(options));
}

OutputFile& VolumeContext::add_file(const std::string& option, const std::string& path) {
  guard_.claim(option, path);
  return outputs_.add_file(path);
}

void VolumeContext::add_text(const std::string& option, const std::string& path,
                             std::function<std::string()> text) {
  guard_.claim(option, path);
  outputs_.add_text(path, std::move(text));
}

Written VolumeContext::commit() {
  outputs_.commit();
  return guard_.claimed();
}

}  // namespace conebeam::job
