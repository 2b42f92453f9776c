// Fourier transforms with one signal in each vector lane, so that every butterfly is whole vectors
// with no shuffles.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// The forward transform decimates in frequency and leaves the spectrum in digit-reversed order.
/// The inverse decimates in time and takes the spectrum in that order. Between the two, a callback
/// gets each value with its frequency, so nothing is ever reordered. A `signal` is
/// [position][slot].
class Fft {
 public:
  static constexpr hn::CappedTag<float, filter_rows / 2> d{};
  using Vector = hn::Vec<decltype(d)>;

  struct Complex {
    Vector re;
    Vector im;
  };

  /// The response is real, so each lane carries two rows, as its real and imaginary parts. The two
  /// are neighbouring rows, because each picks up the other's rounding errors, which a hot pixel
  /// makes large.
  static constexpr Index rows = 2 * hn::MaxLanes(d);

  /// The index of a row among the floats of one position.
  static constexpr Index slot(Index row) { return row % 2 * (rows / 2) + row / 2; }

  /// Copies the values of one position, in the order of their rows.
  static HWY_INLINE void copy_rows(const float* from, float* to) {
    const Complex value = load(from);
    hn::StoreInterleaved2(value.re, value.im, d, to);
  }

  explicit Fft(std::span<const std::complex<float>> roots)
      : roots_(roots.data()), length_(std::ssize(roots)) {}

  /// Circular convolution in place: multiplies the spectrum by the vector gain(frequency).
  template <class Gain>
  void convolve(float* signal, const Gain& gain) const {
    run<true, true>(signal, [&](Index frequency, Complex& value) HWY_ATTR {
      const Vector factor = gain(frequency);
      value = {factor * value.re, factor * value.im};
    });
  }

  /// Transforms the signal, and calls take(frequency, value) for each frequency. The signal is
  /// overwritten.
  template <class Take>
  void forward(float* signal, const Take& take) const {
    run<true, false>(signal, take);
  }

  /// Calls give(frequency, value) to fill in a spectrum, and transforms that back into `signal`.
  /// The result is not divided by the length.
  template <class Give>
  void inverse(float* signal, const Give& give) const {
    run<false, true>(signal, give);
  }

  static HWY_INLINE Complex load(const float* at) {
    return {hn::Load(d, at), hn::Load(d, at + rows / 2)};
  }
  static HWY_INLINE void store(Complex value, float* at) {
    hn::Store(value.re, d, at);
    hn::Store(value.im, d, at + rows / 2);
  }

 private:
  static HWY_INLINE Complex plus(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  static HWY_INLINE Complex minus(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }

  /// Swapping the real and imaginary parts before and after a forward transform gives the inverse
  /// one.
  static HWY_INLINE Complex swapped(Complex a) { return {a.im, a.re}; }

  [[nodiscard]] HWY_INLINE Complex twiddled(Complex a, Index root) const {
    const Vector re = hn::Set(d, roots_[root].real());
    const Vector im = hn::Set(d, roots_[root].imag());
    return {hn::NegMulAdd(a.im, im, a.re * re), hn::MulAdd(a.re, im, a.im * re)};
  }

  /// The discrete Fourier transform of a few values.
  template <std::size_t Radix>
  [[nodiscard]] HWY_INLINE std::array<Complex, Radix> butterfly(
      const std::array<Complex, Radix>& x) const {
    if constexpr (Radix == 2) {
      return {plus(x[0], x[1]), minus(x[0], x[1])};
    } else if constexpr (Radix == 4) {
      const auto [even_sum, even] = butterfly<2>({x[0], x[2]});
      const auto [odd_sum, odd] = butterfly<2>({x[1], x[3]});
      return {plus(even_sum, odd_sum), Complex{even.re + odd.im, even.im - odd.re},
              minus(even_sum, odd_sum), Complex{even.re - odd.im, even.im + odd.re}};
    } else {
      std::array<Complex, Radix> y;
      for (std::size_t k = 0; k < Radix; ++k) {
        y[k] = x[0];
        for (std::size_t n = 1; n < Radix; ++n) {
          y[k] = plus(y[k], twiddled(x[n], n * k % Radix * (length_ / Radix)));
        }
      }
      return y;
    }
  }

  template <bool forth, bool back, class Visit>
  void run(float* signal, const Visit& visit) const {
    if (length_ % 5 == 0) return split<5, forth, back>(signal, length_, 0, 1, visit);
    if (length_ % 3 == 0) return split<3, forth, back>(signal, length_, 0, 1, visit);
    power_of_two<forth, back>(signal, length_, 0, 1, visit);
  }

  /// One radix step, and the recursion below it, on `length` positions. They hold the frequencies
  /// first, first + step, and so on.
  template <int Radix, bool forth, bool back, class Visit>
  void split(float* signal, Index length, Index first, Index step, const Visit& visit) const {
    const Index part = length / Radix;
    std::array<Complex, Radix> x;
    for (Index n = 0; forth && n < part; ++n) {
      for (int r = 0; r < Radix; ++r) x[r] = load(signal + (n + r * part) * rows);
      x = butterfly(x);
      for (int r = 1; r < Radix; ++r) x[r] = twiddled(x[r], n * r * step);
      for (int r = 0; r < Radix; ++r) store(x[r], signal + (n + r * part) * rows);
    }
    for (int r = 0; r < Radix; ++r) {
      power_of_two<forth, back>(signal + r * part * rows, part, first + r * step, step * Radix,
                                visit);
    }
    for (Index n = 0; back && n < part; ++n) {
      for (int r = 0; r < Radix; ++r) x[r] = swapped(load(signal + (n + r * part) * rows));
      for (int r = 1; r < Radix; ++r) x[r] = twiddled(x[r], n * r * step);
      x = butterfly(x);
      for (int r = 0; r < Radix; ++r) store(swapped(x[r]), signal + (n + r * part) * rows);
    }
  }

  template <bool forth, bool back, class Visit>
  HWY_INLINE void power_of_two(float* signal, Index length, Index first, Index step,
                               const Visit& visit) const {
    if (length != 4) {
      if (std::countr_zero(std::size_t(length)) % 2 == 1) {
        return split<2, forth, back>(signal, length, first, step, visit);
      }
      return split<4, forth, back>(signal, length, first, step, visit);
    }
    std::array<Complex, 4> x;
    if constexpr (forth) {
      for (int r = 0; r < 4; ++r) x[r] = load(signal + r * rows);
      x = butterfly(x);
    }
    for (int r = 0; r < 4; ++r) visit(first + r * step, x[r]);
    if constexpr (back) {
      for (int r = 0; r < 4; ++r) x[r] = swapped(x[r]);
      x = butterfly(x);
      for (int r = 0; r < 4; ++r) store(swapped(x[r]), signal + r * rows);
    }
  }

  const std::complex<float>* roots_;
  Index length_;
};

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
