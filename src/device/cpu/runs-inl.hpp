// The back-projector for Path::upright and Path::tilted. A vector is a run of voxels along z. For
// each view, the pillars are sorted into groups that project to nearly the same rows, and each
// group reads a KnotTable. So the loops over voxels have only aligned loads and arithmetic.
// layer_view.hpp defines the symbols.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// The sums of a layer that is up to `Runs` vectors thick. They stay in the cache while a batch of
/// views is added. `Upright` says that a voxel's column and depth do not depend on z.
template <int Runs, bool Upright, bool Helical>
class RunLayer {
 public:
  static_assert(Upright || !Helical);
  using Lattice = LatticeIf<Helical, Runs * lanes>;

  /// Returns false, and adds nothing, if the view does not suit runs as long as these.
  bool add(const FilteredBatch& batch, const Pillars& tile, const Box& layer,
           const LocalView& local, const Footprint& next, Lattice& lattice) {
    const LayerView view(batch, local, layer);
    if (view.misses) return true;
    if (!view.suits_runs(Upright)) return false;
    locate(tile, view);
    lattice.evaluate(local.index);

    Floats tau[Runs];
    Floats depth[Runs];
    Floats g[Runs];
    for (int run = 0; run < Runs; ++run) {
      const Floats z =
          hn::Min(hn::Iota(df, float(run * lanes)) - broadcast(view.half), broadcast(view.half));
      depth[run] = hn::MulAdd(z, broadcast(view.lean), broadcast(1));
      g[run] = broadcast(1) / depth[run];
      tau[run] = z * g[run];
      hn::Store(tau[run], df, tau_[run]);
    }

    for (int group = 0; group < int(view.groups.count); ++group) {
      // With coarse voxels, prefetch_line() does not cover the whole footprint.
      if (next.is_tall()) next.prefetch(group, int(view.groups.count));
      const Range columns = groups_.columns(group);
      if (columns.end < columns.begin) continue;
      for (int run = 0; run < Runs; ++run) {
        const Floats row =
            hn::MulAdd(broadcast(view.row_step), tau[run], broadcast(view.central_row));
        const Floats line =
            hn::MulAdd(broadcast(view.groups.b(group)), tau[run], broadcast(view.groups.a(group)));
        const Floats knot = hn::Round(hn::MulAdd(g[run], line, row));
        hn::Store((row - knot) * depth[run] * broadcast(0.5F), df, phase_[run]);
        table_.template fill<!Upright>(batch, local.pixels, Index(view.first_column), columns, run,
                                       knot + broadcast(local.first_row), g[run]);
      }
      if constexpr (Upright) {
        add_few_columns<2, false>(groups_.select(group, 0, 0), next, lattice);
      } else if (view.bent) {
        add_group<true>(group, next, lattice);
      } else {
        add_group<false>(group, next, lattice);
      }
    }
    return true;
  }

  /// Adds the layer's sums to those of a tile, which are [z][pillar].
  void add_to(float* sums, Index slices) const {
    constexpr Index most = 8;
    for (Index z = 0; z < slices; z += most) {
      HWY_ALIGN float by_slice[most * pillars];
      const Index count = std::min(most, slices - z);
      transpose(sums_[0] + z, Runs * lanes, pillars, count, by_slice, pillars);
      for (Index k = 0; k < count * pillars; ++k) sums[z * pillars + k] += by_slice[k];
    }
  }

 private:
  /// Computes each pillar's constants. Here a vector holds neighbouring pillars.
  HWY_NOINLINE void locate(const Pillars& tile, const LayerView& shared) {
    const LayerView view = shared;  // No store can alias a local copy, so it stays in registers.
    const Floats per_spacing = broadcast(1 / view.groups.spacing);
    const Ints last_group = hn::Set(di, int(view.groups.count) - 1);
    for (int p = 0; p < pillars; p += lanes) {
      const Floats w = broadcast(1) / tile.evaluate(view.depth, p);
      const Floats a = tile.evaluate(view.row, p) * w;
      const Floats u = tile.evaluate(view.column, p) * w;
      const Floats n = hn::MulSub(w, broadcast(view.central_depth), broadcast(1));
      const Floats b = n * broadcast(view.row_step);
      const Floats m = hn::NegMulAdd(u, broadcast(view.depth.z), broadcast(view.column.z)) * w;

      const Floats key = hn::MulAdd(b, broadcast(view.groups.pivot), a);
      const Ints group = truncate((key - broadcast(view.groups.least_key)) * per_spacing);
      const Floats drift = hn::Abs(m) * broadcast(view.reach);
      const Ints left = truncate(Upright ? u : u - drift);
      const Ints crossings = Upright ? hn::Zero(di) : truncate(u + drift) - left;
      groups_.set(p, hn::Min(group, last_group), left, crossings);

      const Floats weight = w * w;
      hn::Store(a * broadcast(0.5F), df, a_ + p);
      hn::Store(b * broadcast(0.5F), df, b_ + p);
      hn::Store(weight, df, weight_ + p);
      hn::Store(weight * (u - hn::ConvertTo(df, left) - broadcast(1)), df, u_ + p);
      if constexpr (!Upright) {
        hn::Store(weight * m, df, m_ + p);
        if (view.bent) hn::Store(n * broadcast(view.lean), df, bend_ + p);
      }
    }
  }

  /// A pillar's constants in every lane, as `locate` stored them.
  struct Pillar {
    Floats a, b, weight, u, m, bend;
  };

  /// Where a run of voxels projects.
  struct ProjectedRun {
    Floats t;       ///< The row, as the t of a KnotTable.
    Floats weight;  ///< (w ρ)².
    Floats x;       ///< The column, counted from the second that the pillar reads, times `weight`.
  };

  template <bool Bent>
  [[nodiscard]] HWY_INLINE Pillar pillar(Index p) const {
    return {broadcast(a_[p]),
            broadcast(b_[p]),
            broadcast(weight_[p]),
            broadcast(u_[p]),
            broadcast(Upright ? 0 : m_[p]),
            broadcast(Bent ? bend_[p] : 0)};
  }

  template <bool Bent>
  static HWY_INLINE ProjectedRun project_run(const Pillar& p, Floats tau, Floats phase) {
    if constexpr (Bent) {
      const Floats rho = broadcast(1) / hn::MulAdd(p.bend, tau, broadcast(1));
      return {hn::MulAdd(hn::MulAdd(p.b, tau, p.a), rho, phase), p.weight * (rho * rho),
              hn::MulAdd(p.m * tau, rho, p.u) * (rho * rho)};
    } else {
      return {hn::MulAdd(p.b, tau, p.a + phase), p.weight,
              Upright ? p.u : hn::MulAdd(p.m, tau, p.u)};
    }
  }

  /// The pillars are sorted by how many columns they read, so the loops have no branch to
  /// mispredict.
  template <bool Bent>
  HWY_INLINE void add_group(int group, const Footprint& next, const Lattice& lattice) {
    add_few_columns<2, Bent>(groups_.select(group, 0, 0), next, lattice);
    add_few_columns<3, Bent>(groups_.select(group, 1, 1), next, lattice);
    add_many_columns<Bent>(groups_.select(group, 2, most_layer_columns), next);
  }

  /// Adds pillars that read two or three columns, as nearly all do. A column's weight in a voxel is
  /// max(0, 1 − distance).
  template <int Columns, bool Bent>
  HWY_NOINLINE HWY_FLATTEN void add_few_columns(const PillarSet& set, const Footprint& footprint,
                                                const Lattice& lattice) {
    // No store can alias these local copies, so they stay in registers.
    const Footprint next = footprint;
    Floats tau[Runs];
    Floats phase[Runs];
#pragma GCC unroll 8
    for (int run = 0; run < Runs; ++run) {
      tau[run] = hn::Load(df, tau_[run]);
      phase[run] = hn::Load(df, phase_[run]);
    }
    set.for_each([&](Index p) HWY_ATTR {
      next.prefetch_line(groups_.left(p), p);
      const auto* columns = pointer_in_register(table_.column(groups_.left(p)));
      const Pillar constants = pillar<Bent>(p);
      [[maybe_unused]] const auto helical = lattice.pillar(p);
      float* sums = pointer_in_register(sums_[p]);
#pragma GCC unroll 8
      for (int run = 0; run < Runs; ++run, sums += lanes) {
        const auto [t, weight, x] = project_run<Bent>(constants, tau[run], phase[run]);
        Floats sum = hn::Load(df, sums);
        if constexpr (Helical) {
          const Floats value =
              hn::MulSub(weight + x, columns[1][run].at(t), x * columns[0][run].at(t));
          sum = hn::MulAdd(helical.run(run * lanes), value, sum);
        } else if constexpr (Columns == 2) {
          sum = hn::NegMulAdd(x, columns[0][run].at(t), sum);
          sum = hn::MulAdd(weight + x, columns[1][run].at(t), sum);
        } else {
          const Floats right = positive_part(x);
          sum = hn::MulAdd(right - x, columns[0][run].at(t), sum);
          sum = hn::MulAdd(weight - hn::Abs(x), columns[1][run].at(t), sum);
          sum = hn::MulAdd(right, columns[2][run].at(t), sum);
        }
        hn::Store(sum, df, sums);
      }
    });
  }

  /// The same for any number of columns.
  template <bool Bent>
  HWY_NOINLINE HWY_FLATTEN void add_many_columns(const PillarSet& set, const Footprint& next) {
    set.for_each([&](Index p) HWY_ATTR {
      next.prefetch_line(groups_.left(p), p);
      const auto* columns = table_.column(groups_.left(p));
      const Pillar constants = pillar<Bent>(p);
      const Index count = groups_.crossings(p) + 2;
      float* sums = sums_[p];
      for (int run = 0; run < Runs; ++run, sums += lanes) {
        auto [t, weight, x] =
            project_run<Bent>(constants, hn::Load(df, tau_[run]), hn::Load(df, phase_[run]));
        Floats sum = hn::Load(df, sums);
        sum = hn::MulAdd(positive_part(hn::Neg(x)), columns[0][run].at(t), sum);
        for (Index c = 1; c < count; ++c, x = x - weight) {
          sum = hn::MulAdd(positive_part(weight - hn::Abs(x)), columns[c][run].at(t), sum);
        }
        hn::Store(sum, df, sums);
      }
    });
  }

  HWY_ALIGN float tau_[Runs][lanes];
  /// (v + s τ − knot) / 2g, for the present group. A pillar's t is this plus ρ (a + b τ) / 2.
  HWY_ALIGN float phase_[Runs][lanes];

  PillarGroups groups_;
  HWY_ALIGN PerPillar<float> a_;       ///< a / 2.
  HWY_ALIGN PerPillar<float> b_;       ///< b / 2.
  HWY_ALIGN PerPillar<float> weight_;  ///< w².
  HWY_ALIGN PerPillar<float> u_;       ///< w² u, where u counts from the pillar's second column.
  HWY_ALIGN PerPillar<float> m_;       ///< w² m.
  HWY_ALIGN PerPillar<float> bend_;    ///< ε n.
  KnotTable<Runs> table_;
  alignas(64) PerPillar<float[Runs * lanes]> sums_{};
};

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
