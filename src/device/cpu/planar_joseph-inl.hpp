// Joseph's projector in 2D, on cells. Both directions visit the same rays with the same taps.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

static_assert(planar_run_planes == CellTaps::most);

/// Traces a group's rays through a run of planes. The run is cut into narrow strips, and the rays
/// of all the passes go through one strip before the next, while that strip's voxels are in the L1
/// cache.
template <int N, bool forward>
class RunOfRays {
 public:
  static void run(std::span<const PlanarRays> group, const PlaneRun& run) {
    RunOfRays(run).take(group);
  }

 private:
  static constexpr int width = N * lanes;
  static constexpr float strip = 4.0F * most_vectors / N;  ///< A strip's width, in voxels.
  static constexpr int most_waiting = 16;

  struct Ray {
    CellTaps taps;
    Range planes;  ///< These count from the run's first plane.
    float* cell;
  };

  explicit RunOfRays(const PlaneRun& run)
      : run_(run), reach_(0.5F * float(run.voxels.length + run.planes.size()) + 1) {
    for (int k = 0; k < CellTaps::most; ++k)
      starts_[k] = std::int32_t(k * run.voxels.line_floats());
  }

  void take(std::span<const PlanarRays> group) {
    Index next[planar_group_passes]{};
    // A slope is at most about 1, so a ray that is further than `reach_` from the centre in the
    // middle plane meets no voxel.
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

  /// Queues a ray behind a few others, so that its taps are stored and its cell is prefetched
  /// before it is traced.
  HWY_INLINE void add(const PlanarRays& rays, Index k, Range ahead) {
    Ray& ray = waiting_[count_];
    ray.cell = rays.cells + k * width;
    ray.planes = {ahead.begin - run_.planes.begin, ahead.end - run_.planes.begin};
    prefetch(ray.cell, width);
    const Index length = run_.voxels.length;
    const Index half = (length - 1) / 2;
    const Floats place = broadcast(rays.places[k] + (length % 2 == 0 ? 0.5F : 0));
    for (int first = 0; first < CellTaps::most; first += lanes) {
      const Floats planes = hn::Iota(df, 0) + broadcast(run_.first + float(first));
      ray.taps.set(first, broadcast(float(half)),
                   hn::MulAdd(planes, broadcast(rays.slopes[k]), place), broadcast(float(length)),
                   hn::Load(di, starts_ + first), width);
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
