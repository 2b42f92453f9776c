#include "results.hpp"

#include <tbb/parallel_for.h>

#include <limits>

#include "conebeam/error.hpp"
#include "interrupt.hpp"

namespace conebeam::rabbitct {
namespace {

/// Slices that are held at once. It divides every size.
constexpr Index slab_slices = 32;

/// Compares one slice. `share` is 1 divided by the number of voxels in the whole volume.
Score compare(std::span<const float> levels, std::span<const std::uint16_t> expected,
              double share) {
  Score score;
  for (std::size_t k = 0; k < levels.size(); ++k) {
    const double error = std::abs(double(levels[k]) - expected[k]);
    score.mse += share * error * error;
    score.max_error = std::max(score.max_error, error);
    ++score.histogram[std::size_t(std::min(error, 10.0))];
  }
  return score;
}

Score total_of(const std::vector<Score>& parts) {
  Score total;
  for (const Score& part : parts) {
    total.mse += part.mse;
    total.max_error = std::max(total.max_error, part.max_error);
    std::ranges::transform(total.histogram, part.histogram, total.histogram.begin(), std::plus{});
  }
  return total;
}

}  // namespace

double Score::psnr() const {
  return mse > 1e-8 ? 10 * std::log10(Scale::top * Scale::top / mse)
                    : std::numeric_limits<double>::infinity();
}

Assessment assess(std::span<const float> volume, Index size, Scale scale,
                  const std::optional<Reference>& reference, OutputFile& levels_file) {
  const Index area = size * size;
  Assessment assessment;
  std::vector<Score> scores(size);
  std::vector<Index> non_finite(size);
  std::vector<float> slab(slab_slices * area);
  for (Index first = 0; first < size; first += slab_slices) {
    if (cli::interrupted()) throw Cancelled();
    tbb::parallel_for(first, first + slab_slices, [&](Index z) {
      const auto voxels = volume.subspan(z * area, area);
      const auto levels = std::span(slab).subspan((z - first) * area, area);
      std::ranges::transform(voxels, levels.begin(), [&](float v) { return scale.level(v); });
      non_finite[z] = std::ranges::count_if(voxels, [](float v) { return !std::isfinite(v); });
      if (z == size / 2 - 1) assessment.middle_slice.assign(levels.begin(), levels.end());
      if (!reference) return;
      std::vector<std::uint16_t> expected(area);
      reference->read(z * area, expected);
      scores[z] = compare(levels, expected, 1 / double(volume.size()));
    });
    levels_file.append(std::as_bytes(std::span(slab)));
  }
  for (const Index count : non_finite) assessment.non_finite += count;
  if (reference) assessment.score = total_of(scores);
  return assessment;
}

void write_result(OutputFile& file, std::uint32_t version, Index size, const Times& times,
                  const Assessment& assessment) {
  const auto put = [&](const auto& value) { file.append(std::as_bytes(std::span(&value, 1))); };
  put(std::int32_t{version == 1 ? 591984 : 531982});
  if (version != 1) put(version);
  put(std::uint32_t(size));
  put(std::uint32_t(times.views.size()));
  for (const Seconds time : times.views) put(std::uint64_t(std::llround(1e6 * time.count())));
  file.append(std::as_bytes(std::span(assessment.middle_slice)));
  // Zeros would read as a perfect score.
  const Score score = assessment.score.value_or(Score{std::nan(""), std::nan("")});
  put(score.mse);
  put(score.max_error);
  put(score.histogram);
  put(std::int32_t{version == 1 ? 489195 : 289135});
}

}  // namespace conebeam::rabbitct
