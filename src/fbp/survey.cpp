#include "fbp/survey.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <numeric>

#include "conebeam/error.hpp"
#include "fbp/exposure.hpp"
#include "fbp/rings.hpp"
#include "geometry/angles.hpp"
#include "geometry/footprint.hpp"

namespace conebeam {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// The noise in a sample's mean would itself draw rings, so they need far more views.
constexpr Index most_views_for_rings = 720;
constexpr Index most_views = 90;

/// A pixel is behind the object if it gets less than 80% of the open beam.
constexpr float least_shadow = 0.2231F;

/// A steady error of this size is a fault, not a gain.
constexpr float least_fault = 0.2F;

struct PixelHistory {
  float sum = 0;  ///< Of its good line integrals.
  float first_sample = 0;
  std::uint16_t count = 0;
  bool varied = false;
};

struct Shadow {
  double transmission = 0;  ///< A sum.
  Index pixels = 0;
};

bool needs_histories(const Corrections& wanted) { return wanted.rings || wanted.outliers; }

Range rows_to_read(const FdkProblem& problem) {
  return problem.corrections.scatter > 0 ? Range{0, problem.job.detector.rows}
                                         : band_of(problem.slice_rows, problem.slices);
}

Index view_bytes(const FdkProblem& problem) {
  return rows_to_read(problem).size() * problem.job.detector.columns *
         sample_bytes(problem.job.sample);
}

Index reader_bytes(const FdkProblem& problem) {
  return view_bytes(problem) + rows_to_read(problem).size() * Index{sizeof(Shadow)} +
         problem.scan.projections->layout().working_bytes;
}

std::vector<Index> views_along_orbit(const Orbit& orbit) {
  std::vector<Index> views(orbit.angles.size());
  std::iota(views.begin(), views.end(), 0);
  std::ranges::stable_sort(views, {},
                           [&](Index view) { return wrap(orbit.angles[view] - orbit.start); });
  return views;
}

/// Takes in views, and keeps only their sums.
class Tally {
 public:
  explicit Tally(const FdkProblem& problem)
      : problem_(problem),
        rows_(rows_to_read(problem)),
        columns_(problem.job.detector.columns),
        histories_(needs_histories(problem.corrections) ? rows_.size() * columns_ : 0) {}

  template <class Sample>
  void add(std::span<const Index> views, std::span<std::byte> memory) {
    const Index bytes = view_bytes(problem_);
    tbb::parallel_for(Index{0}, std::ssize(views), [&](Index k) {
      problem_.scan.projections->read(views[k], rows_, memory.subspan(k * bytes, bytes));
    });
    std::vector<Shadow> shadows(views.size() * rows_.size());
    tbb::parallel_for(Index{0}, rows_.size(), [&](Index row) {
      const BandExposure tables = band_exposure(problem_.scan.exposure, columns_,
                                                {rows_.begin + row, rows_.begin + row + 1});
      for (Index k = 0; k < std::ssize(views); ++k) {
        const MeasuredRow<Sample, float, true> measured{
            reinterpret_cast<const Sample*>(&memory[k * bytes]) + row * columns_,
            tables.dark.empty() ? nullptr : tables.dark.data(),
            tables.gain.data(),
            int(columns_),
            problem_.job.weights[views[k]].light,
            problem_.corrections.outliers};
        shadows[k * rows_.size() + row] = add_row(measured, row, k == 0 && transmissions_.empty());
      }
    });
    for (Index k = 0; k < std::ssize(views); ++k) {
      Shadow all;
      for (const Shadow& part : std::span(shadows).subspan(k * rows_.size(), rows_.size())) {
        all = {all.transmission + part.transmission, all.pixels + part.pixels};
      }
      transmissions_.push_back(all.transmission / double(std::max<Index>(all.pixels, 1)));
    }
  }

  /// The mean behind the object, for each view in turn.
  [[nodiscard]] const std::vector<double>& transmissions() const { return transmissions_; }

  /// As in Survey.
  [[nodiscard]] std::vector<float> errors() const {
    std::vector<float> all(histories_.size());
    tbb::parallel_for(Index{0}, std::ssize(all) / columns_, [&](Index row) {
      std::ranges::copy(errors_of(std::span(histories_).subspan(row * columns_, columns_)),
                        &all[row * columns_]);
    });
    return all;
  }

 private:
  template <class Sample>
  Shadow add_row(const MeasuredRow<Sample, float, true>& measured, Index row, bool first_view) {
    const bool scatter = problem_.corrections.scatter > 0;
    Shadow shadow;
    for (int column = 0; column < measured.columns; ++column) {
      const float value = measured[column];
      const bool good = measured.is_good(value);
      if (scatter && good && value > least_shadow) {
        shadow = {shadow.transmission + std::exp(-value), shadow.pixels + 1};
      }
      if (histories_.empty()) continue;
      PixelHistory& pixel = histories_[row * columns_ + column];
      if (first_view) pixel.first_sample = measured.samples[column];
      pixel.varied |= pixel.first_sample != measured.samples[column];
      pixel.sum += good ? value : 0;
      pixel.count += good;
    }
    return shadow;
  }

  [[nodiscard]] std::vector<float> errors_of(std::span<const PixelHistory> row) const {
    const Corrections& wanted = problem_.corrections;
    const auto varies = [&](Index c) { return c >= 0 && c < columns_ && row[c].varied; };
    const auto is_stuck = [&](Index c) {
      return wanted.outliers && !varies(c) && (varies(c - 1) || varies(c - 2)) &&
             (varies(c + 1) || varies(c + 2));
    };
    std::vector<float> measured(columns_);
    for (Index c = 0; c < columns_; ++c) {
      measured[c] =
          row[c].count == 0 || is_stuck(c) ? not_a_number : row[c].sum / float(row[c].count);
    }
    std::vector<float> mean(columns_);
    MeasuredRow<float, float>{measured.data(), nullptr, nullptr, int(columns_), {}}.convert(
        mean.data());
    std::vector<float> errors = steady_errors(mean);
    for (Index c = 0; c < columns_; ++c) {
      const bool faulty = is_stuck(c) || (wanted.outliers && std::abs(errors[c]) > least_fault);
      errors[c] = faulty ? not_a_number : wanted.rings ? errors[c] : 0;
    }
    return errors;
  }

  const FdkProblem& problem_;
  Range rows_;
  Index columns_;
  std::vector<PixelHistory> histories_;
  std::vector<double> transmissions_;
};

}  // namespace

void Survey::amend(BandExposure& exposure, Range band) const {
  if (errors.empty()) return;
  const Index columns = job.detector.columns;
  const auto part =
      std::span(errors).subspan((band.begin - rows.begin) * columns, band.size() * columns);
  if (exposure.gain.empty()) return exposure.dark.assign(part.begin(), part.end());
  for (std::size_t k = 0; k < part.size(); ++k) exposure.gain[k] *= std::exp(part[k]);
}

Index survey_bytes(const FdkProblem& problem) {
  const bool histories = needs_histories(problem.corrections);
  if (!histories && problem.corrections.scatter == 0) return 0;
  constexpr Index per_view = sizeof(RayWeights) + sizeof(ProjectionMatrix) + sizeof(Index);
  const Index per_pixel = histories ? sizeof(PixelHistory) + sizeof(float) : 0;
  return per_view * problem.scan.geometry.view_count() + reader_bytes(problem) +
         per_pixel * rows_to_read(problem).size() * problem.job.detector.columns;
}

Survey survey(const FdkProblem& problem, Index spare_bytes, const Progress& progress) {
  const std::vector<Index> order = views_along_orbit(problem.orbit);
  const Index last = std::ssize(order) - 1;
  const Index count =
      std::min(last + 1, problem.corrections.rings ? most_views_for_rings : most_views);
  const auto place_of = [&](Index k) { return k * last / std::max<Index>(count - 1, 1); };
  std::vector<Index> sample(count);
  for (Index k = 0; k < count; ++k) sample[k] = order[place_of(k)];

  const Index readers = std::min<Index>(1 + spare_bytes / std::max<Index>(reader_bytes(problem), 1),
                                        tbb::this_task_arena::max_concurrency());
  std::vector<std::byte> memory(readers * view_bytes(problem));
  Tally tally(problem);
  std::chrono::steady_clock::time_point next_report;
  for (Index first = 0; first < count; first += readers) {
    if (const auto now = std::chrono::steady_clock::now(); now >= next_report) {
      if (!progress(double(first) / double(count))) throw Cancelled();
      next_report = now + std::chrono::milliseconds(100);
    }
    const auto views = std::span(sample).subspan(first, std::min(readers, count - first));
    if (problem.job.sample == SampleType::uint16) {
      tally.add<std::uint16_t>(views, memory);
    } else {
      tally.add<float>(views, memory);
    }
  }

  Survey result{problem.job, rows_to_read(problem), tally.errors(), count * view_bytes(problem)};
  const std::vector<double>& levels = tally.transmissions();
  for (Index k = 0; k + 1 < count; ++k) {
    const Index steps = place_of(k + 1) - place_of(k);
    for (Index step = 0; step <= steps; ++step) {
      const double level = std::lerp(levels[k], levels[k + 1], double(step) / double(steps));
      result.job.weights[order[place_of(k) + step]].light.scatter =
          float(problem.corrections.scatter * level);
    }
  }
  return result;
}

}  // namespace conebeam
