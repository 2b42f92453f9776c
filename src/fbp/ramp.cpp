#include "fbp/ramp.hpp"

#include <algorithm>
#include <complex>
#include <kissfft/kissfft.hh>

#include "device/fourier.hpp"

namespace conebeam {
namespace {

using std::numbers::pi;

/// The apodisation window. `x` is the frequency divided by the cutoff.
double window(Filter filter, double x) {
  if (x > 1) return 0;
  switch (filter) {
    case Filter::ramp:
      return 1;
    case Filter::shepp_logan:
      return x > 0 ? std::sin(pi * x / 2) / (pi * x / 2) : 1;
    case Filter::cosine:
      return std::cos(pi * x / 2);
    case Filter::hamming:
      return 0.54 + 0.46 * std::cos(pi * x);
    case Filter::hann:
      return 0.5 + 0.5 * std::cos(pi * x);
  }
  return 1;
}

}  // namespace

std::vector<double> ramp_response(Index columns, Filter filter, double cutoff) {
  // The band-limited ramp is sampled in space, as h(0) = 1/4, h(n) = −1 / (π n)² for odd n, and 0
  // for other n. Sampling |f| itself would drop the response at zero frequency, which a finite row
  // needs, and would lower every value by some 4%.
  const std::size_t length = transform_length(2 * columns);  // The padding prevents wrap-around.
  std::vector<std::complex<double>> kernel(length);
  kernel[0] = 0.25;
  for (std::size_t n = 1; n < length / 2; n += 2) {
    kernel[n] = kernel[length - n] = -1 / (pi * pi * double(n * n));
  }
  std::vector<std::complex<double>> spectrum(length);
  kissfft<double>(length, false).transform(kernel.data(), spectrum.data());

  std::vector<double> response(length);
  for (std::size_t k = 0; k < length; ++k) {
    const std::size_t bin = std::min(k, length - k);
    const double frequency = 2 * double(bin) / double(length);
    response[k] = spectrum[bin].real() * window(filter, frequency / cutoff) / double(length);
  }
  return response;
}

std::vector<double> identity_response(Index columns) {
  const std::size_t length = transform_length(columns);
  return std::vector(length, 1 / double(length));
}

}  // namespace conebeam
