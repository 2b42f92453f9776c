// Cuts a tile into layers of a few slices, and gives each view of each layer its fastest kernel.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// Some views of a batch, and the part of a tile to add them to.
struct LayerWork {
  const FilteredViews& views;
  const Pillars& places;
  std::uint64_t wanted;  ///< A bit for each view.
  Box box;
  float* sums;  ///< [z][pillar].
  const HelicalTile* helix = nullptr;

  template <class Work>
  void for_each_layer(Index height, const Work& work) const {
    for (Index index = 0; index < divide_up(box[2].size(), height); ++index) {
      const Box layer{box[0], box[1], piece_of(box[2], height, index)};
      const std::uint64_t seeing = helix ? wanted & helix->views_of(layer[2]) : wanted;
      if (seeing == 0) continue;
      work(LayerWork{views, places, seeing, layer, sums + index * height * pillars, helix});
    }
  }
};

/// Sums one layer in the cache, so that the volume is touched once for all the views. Returns a bit
/// for each view that this kind of Layer refused.
template <class Layer, class... Shape>
HWY_NOINLINE std::uint64_t sum_layer(const LayerWork& work, Shape... shape) {
  using Lattice = Layer::Lattice;
  static_assert(sizeof(Layer) + sizeof(Lattice) + (Index{16} << 10) < kernel_stack_bytes);
  const auto first_view_of = [&](std::uint64_t views) {
    return localise(work.views, std::countr_zero(views != 0 ? views : work.wanted), work.box);
  };
  const FilteredBatch& batch = work.views.batch;
  Layer layer{shape...};
  Lattice lattice(work.helix, work.box);
  std::uint64_t refused = 0;
  LocalView next = first_view_of(work.wanted);
  for (std::uint64_t rest = work.wanted; rest != 0;) {
    const std::uint64_t bit = rest & -rest;
    rest -= bit;
    const LocalView view = std::exchange(next, first_view_of(rest));
    if (!layer.add(batch, work.places, work.box, view, Footprint(batch, next, work.box), lattice)) {
      refused |= bit;
    }
  }
  if (refused != work.wanted) layer.add_to(work.sums, work.box[2].size());
  return refused;
}

template <bool Helical>
void sum_general(const LayerWork& work) {
  work.for_each_layer(GeneralLayer<Helical>::height, sum_layer<GeneralLayer<Helical>>);
}

#if CONEBEAM_HAS_RUNS

void sum_patches(const LayerWork& work) {
  work.for_each_layer(PatchLayer::height, [](LayerWork layer) {
    layer.wanted = sum_layer<PatchLayer>(layer);
    if (layer.wanted != 0) sum_general<false>(layer);
  });
}

template <class Window, bool Helical>
void sum_windows(const LayerWork& work, int length) {
  using Layer = WindowLayer<Window, Helical>;
  work.for_each_layer(Layer::most * length,
                      [&](const LayerWork& layer) { sum_layer<Layer>(layer, length); });
}

/// Uses wide windows if they lengthen the runs by a larger factor than they raise the cost.
template <bool Helical>
void sum_windows(const LayerWork& work) {
  constexpr double wide_cost = permutes_pairs ? 1.35 : 1.6;
  const double step = largest_row_step(work.views.matrices, work.box);
  const int narrow = run_length(step, NarrowWindow::rows, lanes);
  const int wide = run_length(step, WideWindow::rows, lanes);
  if (wide > wide_cost * narrow) return sum_windows<WideWindow, Helical>(work, wide);
  sum_windows<NarrowWindow, Helical>(work, narrow);
}

/// Intel's processors permute AVX2 vectors in parallel with multiplications, whereas on AMD's the
/// two compete. So on Intel's, windows are faster than tables as long as their runs fill nearly
/// every lane.
[[maybe_unused]] bool prefers_windows([[maybe_unused]] const LayerWork& work) {
#if HWY_TARGET == HWY_AVX2
  if (!__builtin_cpu_is("intel")) return false;
  const double step = largest_row_step(work.views.matrices, work.box);
  return run_length(step, NarrowWindow::rows, lanes) >= lanes - 1;
#else
  return false;
#endif
}

/// Adds the views that suit layers of this height, and passes the rest to a thinner layer or
/// another kernel. An upright view gains nothing from a thinner layer, so it gets one only where
/// few slices are left.
template <bool Upright, bool Helical, int Height = most_layer_slices>
void sum_runs(const LayerWork& work) {
  work.for_each_layer(Height, [](LayerWork layer) {
    constexpr bool thinnest = Height == fewest_layer_slices;
    const bool fills = thinnest || layer.box[2].size() > Height / 2;
    if (fills)
      layer.wanted = sum_layer<RunLayer<std::max(1, Height / lanes), Upright, Helical>>(layer);
    if (layer.wanted == 0) return;
    if (Upright && fills) return sum_windows<Helical>(layer);
    if constexpr (thinnest) {
      sum_general<Helical>(layer);
    } else {
      sum_runs<Upright, Helical, Height / 2>(layer);
    }
  });
}

#endif

template <bool Helical>
void sum_tile([[maybe_unused]] Path path, const FilteredViews& views, const HelicalTile* helix,
              const Box& tile, float* sums) {
  const Pillars places(tile);
  static_assert(most_batch_views == 64);
  const std::uint64_t every_view = ~std::uint64_t{0} >> (64 - views.matrices.size());
  const LayerWork work{views, places, every_view, tile, sums, helix};
#if CONEBEAM_HAS_RUNS
  if (tile[2].size() < fewest_slices) return sum_general<Helical>(work);
  if constexpr (!Helical) {
    if (path == Path::tilted) return sum_runs<false, false>(work);
    if (path == Path::slanted) return sum_patches(work);
  }
  if constexpr (permutes_pairs) {
    if (path == Path::upright) return sum_windows<Helical>(work);
  } else {
    if (path == Path::upright)
      return prefers_windows(work) ? sum_windows<Helical>(work) : sum_runs<true, Helical>(work);
  }
#endif
  sum_general<Helical>(work);
}

void backproject(Path path, const FilteredViews& views, const Box& tile, float* sums) {
  sum_tile<false>(path, views, nullptr, tile, sums);
}

/// The layers start at the first slice that the batch sees, so that few of their voxels have no
/// weight.
void backproject_helix(Path path, const FilteredViews& views, const HelicalTile& helix,
                       const Box& tile, float* sums) {
  const Range seen = helix.slices();
  if (seen.empty()) return;
  sum_tile<true>(path, views, &helix, {tile[0], tile[1], seen},
                 sums + (seen.begin - tile[2].begin) * pillars);
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
