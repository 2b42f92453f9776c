// Joseph's projector in 2D, on cells. Both directions visit the same rays with the same taps.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

static_assert(planar_run_planes == CellTaps::most);

/// Takes a group's rays through a run of planes. It cuts the run into narrow strips, and takes the
/// rays of every pass through one strip before the next, while its voxels are in the first cache.
template <int N, bool forward>
class RunOfRays {
 public:
  static void run(std::span<const PlanarRays> group, const PlaneRun& run) {
    RunOfRays(run).take(group);
  }

 private:
  static constexpr int width = N * lanes;
  static constexpr float strip = 4.0F * most_vectors / N;  ///< In voxels.
  static constexpr int most_waiting = 16;

  struct Ray {
    CellTaps taps;
    Range planes;  ///< Within the run.
    float* cell;
  };

  explicit RunOfRays(const PlaneRun& run)
      : run_(run), reach_(0.5F * float(run.voxels.length + run.planes.size()) + 1) {
    for (int k = 0; k < CellTaps::most; ++k)
      starts_[k] = std::int32_t(k * run.voxels.line_floats());
  }

  void take(std::span<const PlanarRays> group) {
    Index next[planar_group_passes]{};
    // A slope is at most about 1, so a ray that is out of reach in the middle plane meets no voxel.
    for (float edge = -reach_; edge < reach_;) {
      float nearest = reach_;
      for (std::size_t pass = 0; pass < group.size(); ++pass) {
        const PlanarRays& rays = group[pass];
        const Range ahead = overlap(rays.planes, run_.planes);
        if (ahead.empty()) continue;
        const float middle =
            run_.first + float(ahead.begin - run_.planes.begin) + 0.5F * float(ahead.size() - 1);
        for (Index& k = next[pass]; k < rays.count; ++k) {
          const float place = rays.places[k] + middle * rays.slopes[k];
          if (place > edge + strip) {
            nearest = std::min(nearest, place);
            break;
          }
          if (std::abs(place) < reach_) add(rays, k, ahead);
        }
      }
      edge = nearest;
    }
    finish();
  }

  /// A ray waits for a few others, so that its taps and its cell are ready when its turn comes.
  HWY_INLINE void add(const PlanarRays& rays, Index k, Range ahead) {
    Ray& ray = waiting_[count_];
    ray.cell = rays.cells + k * width;
    ray.planes = {ahead.begin - run_.planes.begin, ahead.end - run_.planes.begin};
    prefetch(ray.cell, width);
    const Index length = run_.voxels.length;
    const Index half = (length - 1) / 2;
    const Floats place = all(rays.places[k] + (length % 2 == 0 ? 0.5F : 0));
    for (int first = 0; first < CellTaps::most; first += lanes) {
      const Floats planes = hn::Iota(df, 0) + all(run_.first + float(first));
      ray.taps.set(first, all(float(half)), hn::MulAdd(planes, all(rays.slopes[k]), place),
                   all(float(length)), hn::Load(di, starts_ + first), width);
    }
    if (++count_ == most_waiting) finish();
  }

  void finish() {
    float* voxels = run_.voxels.line(0);
    for (const Ray& ray : std::span(waiting_, count_)) {
      if constexpr (forward) {
        gather<N>(voxels, ray.taps, ray.planes, ray.cell);
      } else {
        scatter<N>(ray.cell, ray.taps, ray.planes, voxels);
      }
    }
    count_ = 0;
  }

  const PlaneRun& run_;
  float reach_;
  int count_ = 0;
  HWY_ALIGN std::int32_t starts_[CellTaps::most];
  Ray waiting_[most_waiting];
};

template <int N>
using ForwardRun = RunOfRays<N, true>;
template <int N>
using AdjointRun = RunOfRays<N, false>;

void project_planar(std::span<const PlanarRays> group, const PlaneRun& run) {
  run_for_width<ForwardRun>(run.voxels.width, group, run);
}

void project_back_planar(std::span<const PlanarRays> group, const PlaneRun& run) {
  run_for_width<AdjointRun>(run.voxels.width, group, run);
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
