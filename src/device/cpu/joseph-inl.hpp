// Joseph's projector and its transpose. A vector holds neighbouring rays of one detector row. In
// PairedPlanes the four voxels around a ray are adjacent, so one load takes them all, and a 4 × 4
// transpose distributes them to the lanes. That is several times as fast as gather instructions.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// A value for each of the four voxels around each ray, in the order in which they are stored.
using Corners = std::array<Floats, 4>;

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE Corners load_corners(const float* plane, const std::int32_t* offsets) {
  const float* cell = plane + offsets[0];
  return {broadcast(cell[0]), broadcast(cell[1]), broadcast(cell[2]), broadcast(cell[3])};
}

HWY_INLINE Corners transposed(const Corners& corners) { return corners; }

HWY_INLINE void add_cell(const float* shares, float* cell) {
  for (int k = 0; k < 4; ++k) cell[k] += shares[k];
}

#else

/// Transposes each 128-bit block of four vectors.
HWY_INLINE Corners transposed(const Corners& in) {
  constexpr hn::Repartition<std::uint64_t, decltype(df)> dp;
  Corners out;
  for (int half = 0; half < 2; ++half) {
    const auto mix = [&](Floats a, Floats b) HWY_ATTR {
      return hn::BitCast(dp,
                         half == 0 ? hn::InterleaveLower(df, a, b) : hn::InterleaveUpper(df, a, b));
    };
    out[2 * half] = hn::BitCast(df, hn::InterleaveLower(dp, mix(in[0], in[1]), mix(in[2], in[3])));
    out[2 * half + 1] =
        hn::BitCast(df, hn::InterleaveUpper(dp, mix(in[0], in[1]), mix(in[2], in[3])));
  }
  return out;
}

/// Loads the four voxels of every fourth ray, one ray to each 128-bit block.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_cells(Tag tag, const float* plane, const std::int32_t* offsets) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, plane + offsets[0]);
  } else {
    constexpr hn::Half<Tag> half;
    return hn::Combine(tag, load_cells(half, plane, offsets + hn::MaxLanes(half)),
                       load_cells(half, plane, offsets));
  }
}

HWY_INLINE Corners load_corners(const float* plane, const std::int32_t* offsets) {
  return transposed({load_cells(df, plane, offsets), load_cells(df, plane, offsets + 1),
                     load_cells(df, plane, offsets + 2), load_cells(df, plane, offsets + 3)});
}

HWY_INLINE void add_cell(const float* shares, float* cell) {
  constexpr hn::Full128<float> d4;
  hn::StoreU(hn::LoadU(d4, cell) + hn::Load(d4, shares), d4, cell);
}

#endif

/// A vector of rays that are traced together through some planes.
struct RayPacket {
  Floats starts[2];  ///< The rays' positions along b and c in plane 0, counted from the border.
  Floats slopes[2];
  Floats length;  ///< The length from plane to plane, or 0 for a ray outside the pass or the tile.
  /// The planes to visit. The range is empty if none of the rays meets the grid there.
  Range planes;
};

/// Where a packet's rays cross each of its planes.
struct Crossings {
  HWY_ALIGN std::int32_t offsets[PairedPlanes::most][lanes];
  Floats fractions[PairedPlanes::most][2];

  HWY_INLINE Crossings(const RayPacket& rays, const PairedPlanes& planes) {
    const Floats ends[]{broadcast(float(planes.size(1) + 1)), broadcast(float(planes.size(2) + 1))};
    const Ints pitch = hn::Set(di, int(planes.pitch()));
    Floats plane = broadcast(float(rays.planes.begin));
    for (Index k = 0; k < rays.planes.size(); ++k, plane += broadcast(1)) {
      Ints whole[2];
      for (int a = 0; a < 2; ++a) {
        const Floats place =
            hn::Clamp(hn::MulAdd(plane, rays.slopes[a], rays.starts[a]), broadcast(0), ends[a]);
        whole[a] = truncate(place);
        fractions[k][a] = place - hn::ConvertTo(df, whole[a]);
      }
      hn::Store(hn::Mul(whole[1], pitch) + whole[0] + whole[0], di, offsets[k]);
    }
  }
};

HWY_INLINE RayPacket packet_at(const RayTile& tile, const PairedPlanes& planes, Index column,
                               Index row, int count) {
  const RayPass& pass = *tile.pass;
  const Floats u = hn::Iota(df, first_coordinate(tile.detector.columns) + float(column));
  const Floats v = broadcast(first_coordinate(tile.detector.rows) + float(row));
  const auto value = [&](const RayForm& form) HWY_ATTR {
    return hn::MulAdd(broadcast(form.per_column), u,
                      hn::MulAdd(broadcast(form.per_row), v, broadcast(form.constant)));
  };
  const Floats along = value(pass.along);
  const Floats own = broadcast(axis_bias(pass.axis)) * along;
  auto owned = hn::FirstN(df, count);
  for (int k = 0; k < 2; ++k) {  // This is RayPass::owns(), vectorised.
    const int other = k == 0 ? first_across(pass.axis) : second_across(pass.axis);
    const Floats rival = broadcast(axis_bias(other)) * hn::Abs(value(pass.slopes[k]));
    owned = hn::And(owned, other < pass.axis ? own > rival : own >= rival);
  }

  const Floats inverse = hn::IfThenElseZero(owned, broadcast(1) / along);
  Floats square = broadcast(0);
  for (const RayForm& form : pass.in_mm) square = hn::MulAdd(value(form), value(form), square);
  RayPacket rays{.length = hn::Sqrt(square) * inverse};
  const Range ahead = overlap(planes.held(), pass.planes);
  auto meets = owned;
  for (int k = 0; k < 2; ++k) {
    const Floats end = broadcast(float(planes.size(k + 1) + 1));
    rays.slopes[k] = value(pass.slopes[k]) * inverse;
    rays.starts[k] = hn::MulAdd(broadcast(first_coordinate(planes.size(0))), rays.slopes[k],
                                hn::MulAdd(value(pass.offsets[k]), inverse, broadcast(0.5F) * end));
    const Floats first = hn::MulAdd(broadcast(float(ahead.begin)), rays.slopes[k], rays.starts[k]);
    const Floats last = hn::MulAdd(broadcast(float(ahead.end - 1)), rays.slopes[k], rays.starts[k]);
    meets =
        hn::And(meets, hn::And(hn::Max(first, last) > broadcast(0), hn::Min(first, last) < end));
  }
  if (!hn::AllFalse(df, meets)) rays.planes = ahead;
  return rays;
}

/// Calls visit(first pixel, number of pixels, packet, crossings) for each packet of the tile's rays
/// that meets the planes.
template <class Visit>
HWY_INLINE void for_each_packet(const RayTile& tile, const PairedPlanes& planes,
                                const Visit& visit) {
  for (Index row = tile.rows.begin; row < tile.rows.end; ++row) {
    for (Index column = tile.columns.begin; column < tile.columns.end; column += lanes) {
      const auto count = int(std::min<Index>(lanes, tile.columns.end - column));
      const RayPacket rays = packet_at(tile, planes, column, row, count);
      if (rays.planes.empty()) continue;
      visit(row * tile.detector.columns + column, count, rays, Crossings(rays, planes));
    }
  }
}

void project(const RayTile& tile, const PairedPlanes& planes, float* view) {
  for_each_packet(tile, planes,
                  [&](Index pixel, int count, const RayPacket& rays, const Crossings& at) HWY_ATTR {
                    Floats sum = broadcast(0);
                    const float* plane = planes.plane(rays.planes.begin);
                    for (Index k = 0; k < rays.planes.size(); ++k, plane += planes.stride()) {
                      const Corners v = load_corners(plane, at.offsets[k]);
                      const auto& [b, c] = at.fractions[k];
                      sum += lerp(lerp(v[0], v[1], c), lerp(v[2], v[3], c), b);
                    }
                    HWY_ALIGN float integrals[lanes];
                    hn::Store(hn::IfThenElseZero(rays.length > broadcast(0), sum * rays.length), df,
                              integrals);
                    for (int lane = 0; lane < count; ++lane) view[pixel + lane] += integrals[lane];
                  });
}

void project_back(const RayTile& tile, const float* view, PairedPlanes& planes) {
  for_each_packet(tile, planes,
                  [&](Index pixel, int count, const RayPacket& rays, const Crossings& at) HWY_ATTR {
                    HWY_ALIGN float pixels[lanes]{};
                    for (int lane = 0; lane < count; ++lane) pixels[lane] = view[pixel + lane];
                    const Floats value = hn::IfThenElseZero(rays.length > broadcast(0),
                                                            hn::Load(df, pixels) * rays.length);
                    const Index depth = rays.planes.size();
                    HWY_ALIGN float shares[PairedPlanes::most][4 * lanes];
                    for (Index k = 0; k < depth; ++k) {
                      const auto& [b, c] = at.fractions[k];
                      const Floats right = value * b;
                      const Floats left = value - right;
                      const Corners cells =
                          transposed({left - left * c, left * c, right - right * c, right * c});
                      for (int j = 0; j < 4; ++j) hn::Store(cells[j], df, shares[k] + j * lanes);
                    }
                    // Neighbouring rays share voxels. Taking one ray at a time through all the
                    // planes keeps a load from waiting for a recent store to the same voxels.
                    float* const first = planes.plane(rays.planes.begin);
                    const Index stride = planes.stride();
                    for (int lane = 0; lane < count; ++lane) {
                      const int share = lane % 4 * lanes + lane / 4 * 4;
                      for (Index k = 0; k < depth; ++k)
                        add_cell(shares[k] + share, first + k * stride + at.offsets[k][lane]);
                    }
                  });
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
