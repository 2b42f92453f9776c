#include "measure.hpp"

#include "device/cuda/runtime.hpp"
#include "geometry/footprint.hpp"

namespace conebeam::ladder {
namespace {

using cuda::check;

std::vector<UprightView> upright_views(const Workload& workload) {
  const auto flat = [](const LinearForm& form) {
    return float3{float(form.gradient.x), float(form.gradient.y), float(form.offset)};
  };
  std::vector<UprightView> views;
  for (const View& view : workload.scan.geometry.views()) {
    const auto [column, row, depth] = in_voxels(view.matrix(), workload.grid);
    views.push_back({flat(column), flat(depth), flat(row), float(row.gradient.z)});
  }
  return views;
}

template <class T>
cuda::DeviceArray<T> upload(const T* values, Index count) {
  auto array = cuda::make_array<T>(count);
  cuda::copy(values, count, array.get(), nullptr);
  return array;
}

/// A job's images as a layered texture that interpolates, with zeros around each.
class Layers {
 public:
  explicit Layers(const Job& job) {
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    const cudaExtent extent = make_cudaExtent(job.detector.x, job.detector.y, job.views.size());
    cudaArray_t array = nullptr;
    check(cudaMalloc3DArray(&array, &format, extent, cudaArrayLayered), "allocating a texture");
    array_.reset(array);

    cudaMemcpy3DParms copy{};
    copy.srcPtr = make_cudaPitchedPtr(const_cast<float*>(job.images), extent.width * sizeof(float),
                                      extent.width, extent.height);
    copy.dstArray = array;
    copy.extent = extent;
    copy.kind = cudaMemcpyDeviceToDevice;
    check(cudaMemcpy3D(&copy), "filling a texture");

    cudaResourceDesc resource{.resType = cudaResourceTypeArray};
    resource.res.array.array = array;
    const cudaTextureDesc sampling{.addressMode = {cudaAddressModeBorder, cudaAddressModeBorder},
                                   .filterMode = cudaFilterModeLinear};
    check(cudaCreateTextureObject(&texture_, &resource, &sampling, nullptr), "creating a texture");
  }

  Layers(const Layers&) = delete;
  Layers& operator=(const Layers&) = delete;
  ~Layers() { cudaDestroyTextureObject(texture_); }

  [[nodiscard]] cudaTextureObject_t texture() const { return texture_; }

 private:
  cuda::Owner<cudaArray_t, cudaFreeArray> array_;
  cudaTextureObject_t texture_ = 0;
};

/// Keeps only the probes' values, from slices that hold only some of the grid's lines.
class ProbeSink final : public VolumeSink {
 public:
  ProbeSink(const Workload& workload, Range lines)
      : values(workload.probes.size(), std::nanf("")), workload_(workload), lines_(lines) {}

  void write(Index z, std::span<const float> slice) override {
    const std::vector<Index>& probes = workload_.probes;
    const Index first = z * workload_.grid.slice_voxels() + lines_.begin * workload_.grid.size[0];
    for (auto k = std::ranges::lower_bound(probes, first) - probes.begin();
         k < std::ssize(probes) && probes[k] < first + std::ssize(slice); ++k) {
      values[k] = slice[probes[k] - first];
    }
  }

  std::vector<float> values;

 private:
  const Workload& workload_;
  Range lines_;
};

}  // namespace

Measurement measure(const Rung& rung, const Workload& workload) {
  const Grid& grid = workload.grid;
  const Detector detector = workload.scan.geometry.detector();
  const std::vector<UprightView> views = upright_views(workload);
  const auto images = upload(workload.images.get(), workload.pixels());
  const auto terms = cuda::make_array<BarTerms>(grid.slice_voxels());
  const auto volume = cuda::make_array<float>(grid.voxels());
  Job job{.views = views,
          .detector = {int(detector.columns), int(detector.rows)},
          .size = {int(grid.size[0]), int(grid.size[1]), int(grid.size[2])},
          .images = images.get(),
          .terms = terms.get(),
          .volume = volume.get()};
  std::optional<Layers> layers;
  if (rung.textured) job.layers = layers.emplace(job).texture();

  const double gups = median_rate([&] {
    cuda::clear(job.volume, grid.voxels(), nullptr);
    const cuda::Event begin = cuda::record_event(nullptr);
    rung.launch(job);
    const cuda::Event end = cuda::record_event(nullptr);
    check(cudaEventSynchronize(end.get()), "running a kernel");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, begin.get(), end.get()), "timing a kernel");
    return 1e-6 * double(grid.voxels()) * double(views.size()) / milliseconds;
  });

  const Index count = std::ssize(workload.probes);
  const auto probes = upload(workload.probes.data(), count);
  const auto gathered = cuda::make_array<float>(count);
  gather(job.volume, probes.get(), int(count), gathered.get());
  std::vector<float> values(count);
  cuda::copy(gathered.get(), count, values.data(), nullptr);
  cuda::finish(nullptr);
  return {gups, workload.error_hu(values, {0, grid.size[1]})};
}

Measurement measure(FdkOptions options, const Workload& workload, Range lines) {
  Grid part = workload.grid;
  part.center.y += 0.5 * double(lines.begin + lines.end - part.size[1]) * part.voxel.y;
  part.size[1] = lines.size();
  options.prefiltered = true;
  const Fdk job(workload.scan, part, options);
  ProbeSink sink(workload, lines);
  const double gups = median_rate([&] { return job.run(sink).gups; });
  return {gups, workload.error_hu(sink.values, lines)};
}

}  // namespace conebeam::ladder
