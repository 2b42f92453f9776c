// A SIMD vector that serves as the `Real` of helical_weight(), so that the CPU runs the same source
// code as the other devices.
//
// That function branches and loops. Here all lanes take a branch if any lane needs it: a comparison
// is true if it holds in any lane, `ceil` gives the minimum over the lanes, and `floor` the
// maximum. The extra terms that a lane then computes lie outside its window, and so add zero.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

/// helical_weight() has no SIMD target until it is inlined. So this class holds a plain array,
/// which all instruction sets pass in the same way, and its operators are not forced inline.
class SimdReal {
 public:
  // NOLINTBEGIN(google-explicit-constructor): the formula mixes it with plain numbers.
  SimdReal(Floats values) { hn::StoreU(values, df, values_); }
  SimdReal(float value) : SimdReal(broadcast(value)) {}
  SimdReal(int value) : SimdReal(float(value)) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] HWY_INLINE Floats operator*() const { return hn::LoadU(df, values_); }

 private:
  float values_[lanes];
};

inline SimdReal operator-(const SimdReal& x) { return hn::Neg(*x); }
inline SimdReal operator+(const SimdReal& x, const SimdReal& y) { return *x + *y; }
inline SimdReal operator-(const SimdReal& x, const SimdReal& y) { return *x - *y; }
inline SimdReal operator*(const SimdReal& x, const SimdReal& y) { return *x * *y; }
inline SimdReal operator/(const SimdReal& x, const SimdReal& y) { return *x / *y; }
inline SimdReal operator/(const SimdReal& x, float y) { return *x * broadcast(1 / y); }
inline void operator+=(SimdReal& x, const SimdReal& y) { x = x + y; }

inline SimdReal fabs(const SimdReal& x) { return hn::Abs(*x); }
inline SimdReal fmin(const SimdReal& x, const SimdReal& y) { return hn::Min(*x, *y); }
inline SimdReal fmax(const SimdReal& x, const SimdReal& y) { return hn::Max(*x, *y); }
inline SimdReal sqrt(const SimdReal& x) { return hn::Sqrt(*x); }
/// Valid only for positive x.
inline SimdReal atan2(const SimdReal& y, const SimdReal& x) { return hn::Atan(df, *y / *x); }

inline bool operator>(const SimdReal& x, const SimdReal& y) { return !hn::AllFalse(df, *x > *y); }
inline float ceil(const SimdReal& x) { return hn::GetLane(hn::Ceil(hn::MinOfLanes(df, *x))); }
inline float floor(const SimdReal& x) { return hn::GetLane(hn::Floor(hn::MaxOfLanes(df, *x))); }

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
