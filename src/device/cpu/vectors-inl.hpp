// The vector types and helpers that the kernels share. Like every -inl.hpp file, this one is
// included once for each instruction set.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> df;
constexpr hn::RebindToSigned<decltype(df)> di;
constexpr int lanes = int(hn::MaxLanes(df));
using Floats = hn::Vec<decltype(df)>;
using Ints = hn::Vec<decltype(di)>;

HWY_INLINE Floats broadcast(float value) { return hn::Set(df, value); }

HWY_INLINE Floats lerp(Floats from, Floats to, Floats fraction) {
  return hn::MulAdd(fraction, to - from, from);
}

/// Rounds towards zero. A value out of range gives an arbitrary integer, because on x86 ConvertTo
/// would spend four more instructions on saturating it.
HWY_INLINE Ints truncate(Floats value) {
#if HWY_TARGET == HWY_AVX3
  return Ints{_mm512_cvttps_epi32(value.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_cvttps_epi32(value.raw)};
#else
  return hn::ConvertTo(di, value);
#endif
}

/// Converts whole numbers to integers and then clamps them, so that not even a NaN can lead outside
/// a view.
HWY_INLINE Ints clamp_index(Floats whole, Index low, Index high) {
  return hn::Clamp(truncate(whole), hn::Set(di, int(low)), hn::Set(di, int(high)));
}

/// max(value, 0). Non-negative floats are ordered as their bit patterns are, and an integer maximum
/// leaves the floating-point units free.
HWY_INLINE Floats positive_part(Floats value) {
  return hn::BitCast(df, hn::Max(hn::BitCast(di, value), hn::Zero(di)));
}

/// table[index] in each lane, with indices taken modulo `lanes`.
HWY_INLINE Floats permute(Floats table, Ints index) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::TableLookupLanes(table, {index.raw});  // The instruction does the modulo.
#else
  return hn::TableLookupLanes(table, hn::IndicesFromVec(df, index & hn::Set(di, lanes - 1)));
#endif
}

/// Whether one instruction permutes a table of two vectors.
constexpr bool permutes_pairs = HWY_TARGET == HWY_AVX3;

/// table[index] for a table of two vectors.
HWY_INLINE Floats permute(Floats first, Floats second, Ints index) {
#if HWY_TARGET == HWY_AVX3
  return Floats{_mm512_permutex2var_ps(first.raw, index.raw, second.raw)};
#else
  const Ints half_as_sign = hn::ShiftLeft<31 - std::countr_zero(unsigned{lanes})>(index);
  return hn::IfNegativeThenElse(hn::BitCast(df, half_as_sign), permute(second, index),
                                permute(first, index));
#endif
}

/// Forces a value into a register. GCC would otherwise load it again for each use, which is slow
/// when the load straddles two cache lines.
HWY_INLINE void keep_in_register([[maybe_unused]] Floats& value) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  asm("" : "+v"(value.raw));
#endif
}

/// Keeps a pointer in a register of its own, so that loads through it need no second register.
template <class T>
HWY_INLINE T* pointer_in_register(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

/// A pillar is a line of voxels along z, at one (x, y) of a tile. The word "column" is kept for the
/// detector.
constexpr int pillars = tile_size[0] * tile_size[1];

/// One value for each pillar, x fastest.
template <class T>
using PerPillar = T[pillars];

/// The pillars' x and y within their tile. Pillars beyond the grid repeat the last one, because a
/// voxel outside the grid might lie behind the source.
class Pillars {
 public:
  explicit Pillars(const Box& tile) {
    for (int p = 0; p < pillars; ++p) {
      x_[p] = float(std::min(p % tile_size[0], tile[0].size() - 1));
      y_[p] = float(std::min(p / tile_size[0], tile[1].size() - 1));
    }
  }

  /// A form's values at z = 0, for a vector of pillars.
  [[nodiscard]] HWY_INLINE Floats evaluate(const LocalForm& form, int first) const {
    const Floats rest =
        hn::MulAdd(broadcast(form.y), hn::Load(df, y_ + first), broadcast(form.constant));
    return hn::MulAdd(broadcast(form.x), hn::Load(df, x_ + first), rest);
  }

 private:
  HWY_ALIGN PerPillar<float> x_;
  HWY_ALIGN PerPillar<float> y_;
};

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
