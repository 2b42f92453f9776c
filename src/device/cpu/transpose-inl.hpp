// A cache-blocked matrix transpose.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
/// Transposes four columns of as many rows as the tag has lanes.
template <bool add, class Tag>
HWY_INLINE void transpose_block(Tag d, const float* from, Index from_pitch, float* to,
                                Index to_pitch) {
  // Each 128-bit block of a vector holds four columns of a row, and becomes four rows of a column.
  const auto rows = [&](int k) HWY_ATTR {
    const float* row = from + k * from_pitch;
    if constexpr (hn::MaxLanes(Tag{}) == 4) {
      return hn::LoadU(d, row);
    } else {
      const hn::Half<Tag> half;
      return hn::Combine(d, hn::LoadU(half, row + 4 * from_pitch), hn::LoadU(half, row));
    }
  };
  const auto put = [&](int k, hn::Vec<Tag> column) HWY_ATTR {
    float* line = to + k * to_pitch;
    hn::StoreU(add ? column + hn::LoadU(d, line) : column, d, line);
  };
  const auto even_low = hn::InterleaveLower(d, rows(0), rows(2));
  const auto even_high = hn::InterleaveUpper(d, rows(0), rows(2));
  const auto odd_low = hn::InterleaveLower(d, rows(1), rows(3));
  const auto odd_high = hn::InterleaveUpper(d, rows(1), rows(3));
  put(0, hn::InterleaveLower(d, even_low, odd_low));
  put(1, hn::InterleaveUpper(d, even_low, odd_low));
  put(2, hn::InterleaveLower(d, even_high, odd_high));
  put(3, hn::InterleaveUpper(d, even_high, odd_high));
}
#endif

/// Copies the transpose of a matrix of rows × columns, or adds it to `to`.
template <bool add = false>
void transpose(const float* from, Index from_pitch, Index rows, Index columns, float* to,
               Index to_pitch) {
  const auto one_by_one = [&](Range some_rows, Range some_columns) HWY_ATTR {
    for (Index column = some_columns.begin; column < some_columns.end; ++column) {
      for (Index row = some_rows.begin; row < some_rows.end; ++row) {
        float& out = to[column * to_pitch + row];
        out = add ? out + from[row * from_pitch + column] : from[row * from_pitch + column];
      }
    }
  };
  Range done;
#if HWY_TARGET != HWY_SCALAR
  constexpr hn::CappedTag<float, 8> d;
  constexpr Index step = hn::MaxLanes(d);
  done.end = rows - rows % step;
  const Index whole = columns - columns % 4;
  // Blocks that are one cache line square use up each cache line of both matrices before it can be
  // evicted.
  constexpr Index side = 16;
  for (Index top = 0; top < done.end; top += side) {
    for (Index left = 0; left < whole; left += side) {
      for (Index row = top; row < std::min(top + side, done.end); row += step) {
        for (Index column = left; column < std::min(left + side, whole); column += 4) {
          transpose_block<add>(d, from + row * from_pitch + column, from_pitch,
                               to + column * to_pitch + row, to_pitch);
        }
      }
    }
  }
  one_by_one(done, {whole, columns});
#endif
  one_by_one({done.end, rows}, {0, columns});
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
