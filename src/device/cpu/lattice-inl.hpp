// The helical weights of a layer's voxels in one view. The weights taper within a few slices, but
// vary smoothly across the axis. So they are evaluated in every slice, but only on a coarse lattice
// in x and y, and are interpolated bilinearly: along y here, and along x by the kernels.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// Evaluates a line of nodes along x into [node][pitch], in whole vectors of slices.
HWY_NOINLINE HWY_FLATTEN void weigh_nodes(const HelicalTile& tile, const HelicalView& view,
                                          const Box& layer, float y, float* nodes, Index pitch) {
  const HelicalWindow window = tile.window();
  const Vec3 origin{double(layer[0].begin), double(layer[1].begin), double(layer[2].begin)};
  const LocalForm depth(view.depth, origin);
  const LocalForm across(view.across, origin);
  const LocalForm height(view.height, origin);
  const float spacing = float(layer[0].size() - 1) / float(tile.cells(0));
  for (int node = 0; node <= tile.cells(0); ++node, nodes += pitch) {
    for (Index slice = 0; slice < layer[2].size(); slice += lanes) {
      const auto of = [&](const LocalForm& form) HWY_ATTR {
        const Floats z = hn::Iota(df, float(slice));
        return hn::MulAdd(z, broadcast(form.z), broadcast(form.at(float(node) * spacing, y)));
      };
      const Floats weight =
          *helical_weight<SimdReal>(&window, float(view.turn), of(depth), of(across), of(height));
      // A voxel that no view sees has computed 0 / 0, and gets the weight 0.
      hn::Store(hn::IfThenElseZero(weight > broadcast(0), weight), df, nodes + slice);
    }
  }
}

/// The weights of a layer of up to `Slices` slices.
template <int Slices>
class WeightLattice {
 public:
  /// One pillar's weights, which are interpolated between two nodes along x.
  struct Pillar {
    const float* left;
    float fraction;

    [[nodiscard]] HWY_INLINE Floats run(Index slice) const {
      return lerp(hn::LoadU(df, left + slice), hn::LoadU(df, left + pitch + slice),
                  broadcast(fraction));
    }
    [[nodiscard]] HWY_INLINE float at(Index slice) const {
      return left[slice] + fraction * (left[pitch + slice] - left[slice]);
    }
  };

  WeightLattice(const HelicalTile* tile, const Box& layer)
      : tile_(*tile), layer_(layer), line_floats_((tile->cells(0) + 1) * pitch) {
    std::fill_n(lines_, tile_size[1] * line_floats_, 0.0F);
    for (int x = 0; x < tile_size[0]; ++x) {
      const Place along_x = place(0, x);
      for (int y = 0; y < tile_size[1]; ++y) {
        left_[y * tile_size[0] + x] = y * line_floats_ + along_x.cell * pitch;
        fraction_[y * tile_size[0] + x] = along_x.fraction;
      }
    }
    for (int y = 0; y < tile_size[1]; ++y) along_y_[y] = place(1, y);
  }

  /// Computes the weights for one view of the batch.
  HWY_NOINLINE void evaluate(Index view) {
    HWY_ALIGN float nodes[2][tile_size[0] * pitch];
    const float spacing = float(layer_[1].size() - 1) / float(tile_.cells(1));
    const Index slices = layer_[2].size();
    const int line_floats = line_floats_;
    int y = 0;
    for (int node = 0; node <= tile_.cells(1); ++node) {
      const float* before = nodes[(node + 1) % 2];
      float* after = nodes[node % 2];
      weigh_nodes(tile_, tile_.view(view), layer_, float(node) * spacing, after, pitch);
      for (; y < tile_size[1] && along_y_[y].cell < node; ++y) {
        const Floats fraction = broadcast(along_y_[y].fraction);
        float* line = lines_ + Index{y} * line_floats;
        for (Index first = 0; first < line_floats; first += pitch) {
          for (Index k = first; k < first + slices; k += lanes) {
            const Floats weight = lerp(hn::Load(df, before + k), hn::Load(df, after + k), fraction);
            hn::Store(weight, df, line + k);
          }
        }
      }
    }
  }

  [[nodiscard]] HWY_INLINE Pillar pillar(Index p) const {
    return {pointer_in_register(lines_ + left_[p]), fraction_[p]};
  }

 private:
  static constexpr int pitch = std::max(Slices, lanes);

  struct Place {
    int cell;
    float fraction;
  };

  /// A pillar's position in the lattice along one axis. Pillars beyond the grid repeat the last
  /// one.
  [[nodiscard]] Place place(int axis, int index) const {
    const auto last = int(layer_[axis].size() - 1);
    const int cells = tile_.cells(axis);
    const float at = float(std::min(index, last) * cells) / float(std::max(last, 1));
    const int cell = std::min(int(at), cells - 1);
    return {cell, at - float(cell)};
  }

  const HelicalTile& tile_;
  Box layer_;
  int line_floats_;
  Place along_y_[tile_size[1]];
  PerPillar<int> left_;  ///< Where each pillar's left node starts in `lines_`.
  PerPillar<float> fraction_;
  alignas(64) float lines_[pillars * pitch];  ///< [y][node along x][slice].
};

/// Replaces WeightLattice for scans that are not helical, whose voxels need no weights.
struct NoLattice {
  struct Pillar {};
  NoLattice(const HelicalTile* /*tile*/, const Box& /*layer*/) {}
  void evaluate(Index /*view*/) {}
  [[nodiscard]] Pillar pillar(Index /*p*/) const { return {}; }
};

template <bool Helical, int Slices>
using LatticeIf = std::conditional_t<Helical, WeightLattice<Slices>, NoLattice>;

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
