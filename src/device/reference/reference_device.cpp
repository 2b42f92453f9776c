// The reference device, which the other devices are tested against. It uses plain loops in double,
// which are short enough to check by eye.

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>

#include "device/device.hpp"
#include "device/reference/filtered_view.hpp"
#include "device/reference/reference_queue.hpp"

namespace conebeam {
namespace reference {
namespace {

struct PlainFiltered : Filtered {
  std::vector<FilteredView> images;
};

class PlainRowFilter final : public RowFilter {
 public:
  explicit PlainRowFilter(FdkContext context) : context_(std::move(context)) {}

  void set_band(Band band) override {
    band_ = std::move(band);
    bad_pixels_.assign(band_.rows.size(), 0);
  }

  const Filtered& apply(const Batch& batch) override {
    filtered_ = {{batch.views, band_.rows}};
    for (Index view = batch.views.begin; view < batch.views.end; ++view) {
      context_.timeline.time(Step::filter, band_.rows.size() * context_.job.row_bytes(), [&] {
        filtered_.images.emplace_back(context_.job, batch, view, band_, bad_pixels_);
      });
    }
    return filtered_;
  }

  [[nodiscard]] std::vector<Index> bad_pixels() const override { return bad_pixels_; }

 private:
  FdkContext context_;
  Band band_;
  PlainFiltered filtered_;
  std::vector<Index> bad_pixels_;
};

struct PlainSums final : Sums {
  explicit PlainSums(Index voxels_of_slice) : slice_voxels(voxels_of_slice) {}

  void reset(Range wanted) override {
    slices = wanted;
    voxels.assign(slice_voxels * slices.size(), 0);
  }

  std::string wait() override { return "double"; }

  void read(Index slice, std::span<float> out) override {
    std::copy_n(&voxels[slice * slice_voxels], slice_voxels, out.begin());
  }

  Index slice_voxels;
  Range slices;
  std::vector<double> voxels;
};

class PlainBackprojector final : public Backprojector {
 public:
  explicit PlainBackprojector(FdkContext context) : context_(std::move(context)) {}

  [[nodiscard]] std::unique_ptr<Sums> make_sums() override {
    return std::make_unique<PlainSums>(context_.job.slice_voxels());
  }

  void add(const Filtered& views, Sums& sums) override {
    for (const FilteredView& view : static_cast<const PlainFiltered&>(views).images) {
      context_.timeline.time(Step::backproject, 0,
                             [&] { add_view(view, static_cast<PlainSums&>(sums)); });
    }
  }

 private:
  void add_view(const FilteredView& view, PlainSums& sums) const {
    const Index width = context_.job.size[0];
    const Index height = context_.job.size[1];
    tbb::parallel_for(Index{0}, height * sums.slices.size(), [&](Index line) {
      const Index y = line % height;
      const Index z = sums.slices.begin + line / height;
      for (Index x = 0; x < width; ++x) {
        sums.voxels[line * width + x] += view.contribution({double(x), double(y), double(z)});
      }
    });
  }

  FdkContext context_;
};

class PlainImageFilter final : public ImageFilter {
 public:
  PlainImageFilter(Size3 box, std::span<const float> response)
      : box_(box), response_(response.begin(), response.end()), image_(response.size()) {}

  void apply(float* images) override {
    const auto [width, height, count] = box_;
    auto* pixels = reinterpret_cast<std::complex<float>*>(images);
    for (Index k = 0; k < count; ++k, pixels += width * height) {
      std::copy_n(pixels, image_.size(), image_.begin());
      transform(false);
      for (Index at = 0; at < width * height; ++at) {
        image_[at] *= response_[at % width * height + at / width];
      }
      transform(true);
      std::ranges::copy(image_, pixels);
    }
  }

 private:
  void transform(bool inverse) {
    const auto along = [&](Index length, Index step, Index lines, Index line_step) {
      const kissfft<double> fft(length, inverse);
      std::vector<std::complex<double>> result(length);
      for (Index line = 0; line < lines; ++line) {
        fft.transform(&image_[line * line_step], result.data(), 0, 1, step);
        for (Index k = 0; k < length; ++k) image_[line * line_step + k * step] = result[k];
      }
    };
    along(box_[0], 1, box_[1], box_[0]);
    along(box_[1], box_[0], box_[0], 1);
  }

  Size3 box_;
  std::vector<float> response_;
  std::vector<std::complex<double>> image_;
};

class ReferenceDevice final : public Device {
 public:
  [[nodiscard]] DeviceInfo info() const override {
    return {.name = "reference", .description = "plain loops in double", .kernels = {"double"}};
  }

  [[nodiscard]] std::unique_ptr<Queue> queue(void* /*stream*/) const override {
    return std::make_unique<ReferenceQueue>();
  }
};

}  // namespace

std::unique_ptr<ImageFilter> ReferenceQueue::image_filter(Size3 box,
                                                          std::span<const float> response) {
  return std::make_unique<PlainImageFilter>(box, response);
}

FdkNeeds ReferenceQueue::fdk_needs(const FdkJob& job) const {
  constexpr Index bytes = sizeof(double);
  return {.updates_per_s = 5e7 * tbb::this_task_arena::max_concurrency(),
          .fixed_bytes = 10 * bytes * std::ssize(job.response),
          .bytes_per_batch_row = bytes * job.filtered_columns,
          .bytes_per_slice = bytes * job.slice_voxels()};
}

std::unique_ptr<RowFilter> ReferenceQueue::row_filter(const FdkContext& context) {
  return std::make_unique<PlainRowFilter>(context);
}

std::unique_ptr<Backprojector> ReferenceQueue::backprojector(const FdkContext& context) {
  return std::make_unique<PlainBackprojector>(context);
}

}  // namespace reference

std::shared_ptr<const Device> make_reference_device() {
  return std::make_shared<reference::ReferenceDevice>();
}

}  // namespace conebeam
