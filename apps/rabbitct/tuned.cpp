// The library as a RabbitCT algorithm. It is fastest with all views at once, so it lets the runner
// read them into one array, and does all the work in the call for the last view.

#include <fmt/core.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "algorithm.hpp"
#include "conebeam/error.hpp"
#include "conebeam/fdk.hpp"
#include "definition.hpp"

namespace conebeam::rabbitct {
namespace {

/// Allocates zeros and touches every page, as a runner does for its own volume.
std::unique_ptr<float[]> make_zeros(Index pieces, Index piece_size) {
  auto array = std::make_unique_for_overwrite<float[]>(pieces * piece_size);
  tbb::parallel_for(Index{0}, pieces,
                    [&](Index k) { std::fill_n(&array[k * piece_size], piece_size, 0.0F); });
  return array;
}

class Tuned final : public Algorithm {
 public:
  explicit Tuned(std::string device) : device_(std::move(device)) {}

  void load(GlobalData& shared) override {
    const Index size = shared.size;
    const double middle = shared.origin + 0.5 * double(size - 1) * shared.voxel;
    grid_ = {
        {size, size, size}, {shared.voxel, shared.voxel, shared.voxel}, {middle, middle, middle}};
    validate(grid_);
    if (shared.views == 0 || shared.views > max_views || shared.matrices == nullptr) {
      throw InputError("the runner must give the number of views and all their matrices");
    }
    detector_ = {shared.columns, shared.rows};
    for (Index view = 0; view < shared.views; ++view) {
      matrices_.push_back(unpacked(shared.matrices[view]));
    }

    images_ = make_zeros(shared.views, detector_.pixels());
    buffers_.resize(shared.views);
    aim_buffers(0);
    if (shared.buffers == nullptr) {
      shared.buffers = buffers_.data();
      shared.buffer_count = shared.views;
    }
    if (shared.volume == nullptr) {
      volume_ = make_zeros(size, grid_.slice_voxels());
      shared.volume = volume_.get();
    }
    // One slice of the blank images opens the device and loads its kernels.
    run(shared, Range{size / 2, size / 2 + 1});
  }

  void backproject(GlobalData& shared) override {
    const Index view = received_++;
    if (shared.view != view || view >= views()) {
      throw InputError(fmt::format("the runner gave view {} out of turn", shared.view));
    }
    matrices_[view] = unpacked(shared.matrix);
    if (shared.image != image(view)) {
      if (!std::less{}(shared.image, image(0)) && std::less{}(shared.image, image(views()))) {
        throw InputError("the runner must look up the image buffers anew for each batch");
      }
      std::copy_n(shared.image, detector_.pixels(), image(view));
    }
    if (shared.starts_batch != 0) batch_end_ = view + shared.batch_views;
    if (received_ == batch_end_) aim_buffers(batch_end_);
    if (received_ == views()) run(shared, std::nullopt);
  }

  void finish(GlobalData&) override {
    if (received_ == views()) return;
    throw InputError(fmt::format("the runner gave {} of {} views", received_, views()));
  }

  void unload(GlobalData& shared) override {
    if (shared.volume == volume_.get()) shared.volume = nullptr;
    if (shared.buffers == buffers_.data()) shared.buffers = nullptr;
  }

 private:
  [[nodiscard]] Index views() const { return std::ssize(matrices_); }
  [[nodiscard]] float* image(Index view) const { return images_.get() + view * detector_.pixels(); }

  /// Points the buffers at the places of the next batch's views in the array of all views. Spare
  /// buffers point at the last view.
  void aim_buffers(Index first_view) {
    for (Index k = 0; k < views(); ++k) buffers_[k] = image(std::min(first_view + k, views() - 1));
  }

  /// Returns when the voxels are in host memory.
  void run(const GlobalData& shared, std::optional<Range> slices) const {
    const Scan scan{Geometry::from_matrices(detector_, matrices_),
                    array_source(std::span<const float>(image(0), image(views())), detector_)};
    ArraySink sink(std::span(shared.volume, grid_.voxels()));
    Fdk(scan, grid_, {.device = device_, .slices = slices, .prefiltered = true}).run(sink);
  }

  std::string device_;
  Grid grid_;
  Detector detector_;
  std::vector<ProjectionMatrix> matrices_;
  std::unique_ptr<float[]> images_;
  std::unique_ptr<float[]> volume_;
  std::vector<float*> buffers_;
  Index received_ = 0;
  Index batch_end_ = 0;
};

}  // namespace

std::unique_ptr<Algorithm> make_tuned(std::string device) {
  return std::make_unique<Tuned>(std::move(device));
}

}  // namespace conebeam::rabbitct
