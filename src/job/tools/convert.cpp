#include <fmt/format.h>

#include <algorithm>

#include "conebeam/error.hpp"
#include "conebeam/resample.hpp"
#include "conebeam/tools.hpp"
#include "io/images/whole_volume.hpp"
#include "io/text.hpp"
#include "job/options/table.hpp"
#include "job/tools/volume_context.hpp"

namespace conebeam {
namespace {

/// Maps a range of values linearly onto another, on their way to a sink.
class RescalingSink final : public VolumeSink {
 public:
  RescalingSink(VolumeSink& next, Interval from, Interval to)
      : next_(next),
        gain_((to.high - to.low) / (from.high - from.low)),
        offset_(to.low - gain_ * from.low) {}

  void write(Index z, std::span<const float> slice) override {
    std::vector<float> scaled(slice.size());
    std::ranges::transform(slice, scaled.begin(),
                           [&](float value) { return float(gain_ * value + offset_); });
    next_.write(z, scaled);
  }

 private:
  VolumeSink& next_;
  double gain_;
  double offset_;
};

/// The slice of a grid that a text such as "z" or "z=12.5" asks for.
Grid slice_of(const Grid& grid, const std::string& text) {
  const std::string word = lower(text);
  const auto parts = split(word, "= ");
  const auto axis =
      parts.empty() || parts[0].size() != 1 ? word.npos : std::string_view("xyz").find(parts[0]);
  if (axis == word.npos || parts.size() > 2) {
    throw InputError(excerpt(text) + " is not x, y or z, or a place such as z=12.5");
  }
  const Vec3 normal{double(axis == 0), double(axis == 1), double(axis == 2)};
  if (std::ranges::none_of(grid.axes,
                           [&](Vec3 way) { return std::abs(dot(way, normal)) > 0.9999; })) {
    throw InputError("the volume has no slices across that axis; resample it with --like first");
  }
  const double place = parts.size() == 2 ? finite_number(parts[1]) : dot(grid.center, normal);
  const auto flattened = [&](Vec3 corner) {
    return corner + (place - dot(corner, normal)) * normal;
  };
  const auto [low, high] = bounds_of(grid);
  return cropped(grid, {flattened(low), flattened(high)});
}

bool has_whole_values(const VolumeSource& volume, job::Monitor& monitor) {
  std::vector<float> slice(volume.grid().slice_voxels());
  for (Index z = 0; z < volume.grid().size[2]; ++z) {
    monitor.check_cancelled();
    volume.read(z, slice);
    if (!std::ranges::all_of(slice, [](float value) { return value == std::trunc(value); }))
      return false;
  }
  return true;
}

class Conversion {
 public:
  Conversion(const ConvertJob& job, const JobHooks& hooks)
      : job_(job), context_(job.options, hooks) {}

  ConvertOutcome run() {
    job::check_options(options_);
    open();
    const VolumeSource volume = images_;
    check_precision(volume);
    const bool is_figure = lower(job_.output).ends_with(".png");
    const VolumeOptions storage = is_figure ? VolumeOptions() : choose_storage(volume);
    ResampleOptions how{job_.labels};
    if (job_.outside || !is_crop_) {
      how.outside = job::outside_value(context_, volume, job_.labels, job_.outside, storage);
    }
    job::Tee outputs =
        is_figure ? add_figure() : context_.add_with_preview(job_.output, grid_, storage);
    std::optional<RescalingSink> rescaling;
    if (scaled_from_) {
      outputs.sinks[0] =
          &rescaling.emplace(*outputs.sinks[0], *scaled_from_, job::limits_of(storage.type));
    }
    resample(volume, grid_, outputs, how, context_.processor());
    return {grid_, context_.commit()};
  }

 private:
  /// Opens the input, and chooses the output's grid.
  void open() {
    images_ = context_.open(job_.input, {});
    GridOptions wanted = options_.grid_options();
    const auto* path = std::get_if<std::string>(&job_.input);
    if (path != nullptr && !images::states_spacing(*images_)) {
      if (wanted.voxel) {
        context_.monitor().note(*path + " states no voxel size, so --voxel is taken as its own");
        ImageInfo info = images_->info();
        info.spacing = std::exchange(wanted.voxel, {});
        images_ = images::with_info(images_, info);
      } else if (wanted.box || wanted.like || wanted.center) {
        images::require_spacing(*images_, *path, "convert it with --voxel first, which states one");
      } else if (!images_->info().spacing) {
        context_.monitor().note(
            *path + " states no voxel size, so it is taken as 1 mm; --voxel states one");
      }
    }
    grid_ = regridded(images_->info().grid(), wanted);
    if (job_.slice) grid_ = concerning("--slice", [&] { return slice_of(grid_, *job_.slice); });
    is_crop_ = !wanted.like && !wanted.center && !wanted.size && !wanted.voxel;
    if (options_.like) frame_ = context_.info_of(*options_.like).frame;
    const std::string& own = images_->info().frame.uid;
    if (frame_ && !own.empty() && !frame_->uid.empty() && own != frame_->uid) {
      context_.monitor().diagnose(
          {"the volume of --like is in another frame of reference, and positions are taken as they "
           "stand",
           "'conebeam register' aligns two frames"});
    }
    if (frame_ && frame_->uid.empty()) frame_.reset();
  }

  /// All voxels pass through float32, which holds integers only up to 2²⁴.
  void check_precision(const VolumeSource& volume) {
    const PixelType type = images_->info().type;
    if (type == PixelType::float64) {
      context_.monitor().diagnose({"the input's float64 values are rounded to float32",
                                   "keep the input if you need more than seven digits"});
    }
    if (type != PixelType::int32 && type != PixelType::uint32) return;
    if (!options_.dtype) context_.monitor().note("integers of 32 bits are written as float32");
    if (const Statistics values = context_.input_statistics(volume);
        std::max(-values.min, values.max) >= 0x1p24) {
      context_.monitor().diagnose(
          {"the input has integers past 16777215, which float32 would round", "renumber them",
           Severity::doubt});
    }
  }

  VolumeOptions choose_storage(const VolumeSource& volume) {
    VolumeOptions storage = context_.like(images_, job_.output, frame_);
    storage.compress = options_.compress.value_or(false);
    if (!options_.dtype) return storage;
    storage.type = *options_.dtype;
    storage.whole_numbers = false;
    if (storage.type == PixelType::float32) return storage;
    if (storage.type > PixelType::int16) {
      throw InputError("--dtype: must be float32, uint8, int8, uint16 or int16, not " +
                       to_string(storage.type));
    }
    storage.range = options_.window();
    if (names_dicom_series(job_.output)) return storage;

    const Statistics values = context_.input_statistics(volume);
    if (values.non_finite > 0) {
      context_.monitor().diagnose(
          {fmt::format("{} voxels are NaN or infinite, which {} cannot hold", values.non_finite,
                       to_string(storage.type)),
           "keep float32", Severity::doubt});
    }
    // Hounsfield units are rounded, but attenuations in 1/mm would all be rounded to 0.
    const bool counts_units = storage.type == PixelType::int16 && values.max - values.min >= 256;
    storage.whole_numbers = !options_.range &&
                            job::type_holds(storage.type, {values.min, values.max}) &&
                            (counts_units || has_whole_values(volume, context_.monitor()));
    if (storage.whole_numbers) return storage;
    if (job_.labels)
      throw InputError("--labels cannot be scaled, and these are no " + to_string(storage.type));

    const Interval range = storage.range.value_or(
        Interval{values.min, values.max > values.min ? values.max : values.min + 1});
    const auto [least, most] = job::limits_of(storage.type);
    context_.monitor().note(
        fmt::format("{} to {} stand for {:.9g} to {:.9g}", least, most, range.low, range.high));
    // Only uint16 files store their scale.
    storage.whole_numbers = storage.type != PixelType::uint16;
    storage.range = storage.whole_numbers ? std::nullopt : std::optional(range);
    if (storage.whole_numbers) scaled_from_ = range;
    return storage;
  }

  job::Tee add_figure() {
    job::refuse_any(
        options_,
        [](const OptionInfo& option) {
          return option.group == "Output" && option.name != "range" && option.name != "quiet";
        },
        "is for a volume, and " + job_.output + " is a figure");
    job::Tee figure;
    figure.sinks = {&context_.add("--output", job_.output, [&] {
      return create_preview(job_.output, grid_, {}, images_->info().unit, options_.window());
    })};
    return figure;
  }

  const ConvertJob& job_;
  const ScanOptions& options_ = job_.options;
  job::VolumeContext context_;
  std::shared_ptr<const ImageStack> images_;
  Grid grid_;
  bool is_crop_ = false;
  std::optional<PatientFrame> frame_;    ///< That of --like, if it has one.
  std::optional<Interval> scaled_from_;  ///< The values that are spread over the output's type.
};

}  // namespace

ConvertOutcome run(const ConvertJob& job, const JobHooks& hooks) {
  return Conversion(job, hooks).run();
}

}  // namespace conebeam
