#include "benchmark_run.hpp"

#include <fmt/core.h>

#include "conebeam/error.hpp"
#include "console.hpp"

namespace conebeam::rabbitct {
namespace {

Index usual_batch(const Header& header) { return std::max<Index>(header.views / 4, 1); }

}  // namespace

BenchmarkRun::BenchmarkRun(Algorithm& algorithm, const DataFile& data, Index size)
    : algorithm_(algorithm), data_(data), grid_(grid_of(size)), matrices_(data.read_matrices()) {
  for (PackedMatrix& matrix : matrices_) matrix_table_.push_back(matrix.data());
  const Header& header = data.header();
  shared_ = {.size = std::uint32_t(size),
             .columns = header.columns,
             .rows = header.rows,
             .voxel = float(grid_.voxel.x),
             .origin = float(grid_.origin().x),
             .buffer_count = std::uint32_t(usual_batch(header)),
             .views = header.views,
             .matrices = matrix_table_.data()};
}

BenchmarkRun::~BenchmarkRun() {
  try {
    if (started_) unload();
  } catch (const std::exception& error) {
    cli::print_error(error.what());
  }
}

Index BenchmarkRun::allocate(bool prefetch) {
  if (shared_.volume == nullptr) {
    volume_.resize(grid_.voxels());
    shared_.volume = volume_.data();
  }
  const Header& header = data_.header();
  if (shared_.buffers != nullptr) return usual_batch(header);

  const Index batch = prefetch || grid_.size[0] == 1024 ? header.views : usual_batch(header);
  const Index pixels = header.detector().pixels();
  images_.resize(batch * pixels);
  for (Index k = 0; k < batch; ++k) image_table_.push_back(&images_[k * pixels]);
  shared_.buffers = image_table_.data();
  shared_.buffer_count = std::uint32_t(batch);
  return batch;
}

Times BenchmarkRun::run(bool prefetch) {
  const auto timed = [&](void (Algorithm::*call)(GlobalData&)) -> Seconds {
    const auto begin = std::chrono::steady_clock::now();
    (algorithm_.*call)(shared_);
    return std::chrono::steady_clock::now() - begin;
  };
  started_ = true;
  Times times{.prepare = timed(&Algorithm::prepare), .load = timed(&Algorithm::load)};

  const Index views = data_.header().views;
  const Index batch = allocate(prefetch);
  for (Index first = 0; first < views; first += batch) {
    const Index count = std::min(batch, views - first);
    for (Index k = 0; k < count; ++k) {
      if (shared_.buffers == nullptr || shared_.buffers[k] == nullptr) {
        throw InputError(fmt::format("the module supplies fewer than {} image buffers", count));
      }
      data_.read_image(first + k, shared_.buffers[k]);
    }
    for (Index k = 0; k < count; ++k) {
      shared_.matrix = matrices_[first + k].data();
      shared_.image = shared_.buffers[k];
      shared_.view = std::uint32_t(first + k);
      shared_.batch_views = std::uint32_t(count);
      shared_.starts_batch = k == 0 ? 1 : 0;
      times.views.push_back(timed(&Algorithm::backproject));
    }
  }
  times.finish = timed(&Algorithm::finish);
  return times;
}

std::span<const float> BenchmarkRun::volume() const {
  if (shared_.volume == nullptr) throw InputError("the module finished with no volume in f_L");
  return {shared_.volume, std::size_t(grid_.voxels())};
}

void BenchmarkRun::unload() {
  started_ = false;
  algorithm_.unload(shared_);
}

}  // namespace conebeam::rabbitct
