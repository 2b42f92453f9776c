#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "conebeam/array.hpp"
#include "conebeam/diagnostic.hpp"
#include "conebeam/geometry.hpp"
#include "conebeam/types.hpp"

namespace conebeam {

/// How a source delivers pixels. Counts stay 16-bit until they reach the device.
enum class SampleType { uint16, float32 };

constexpr Index sample_bytes(SampleType type) { return type == SampleType::uint16 ? 2 : 4; }

struct SourceLayout {
  Detector detector;
  Index views = 0;
  SampleType sample = SampleType::float32;
  bool reads_bands = true;  ///< Reading some rows costs less than reading the whole view.
  Index working_bytes = 0;  ///< The temporary memory that one call of read() needs.
  bool live = false;        ///< Views arrive in order over time, and read() waits for them.
  Index held_bytes = 0;     ///< The memory that the source keeps between reads, as for flats.
  /// The memory that opening the scan needed, if a job's budget applied to it.
  Index opening_bytes = 0;
};

/// Where views come from: files, an array, a simulation.
class ProjectionSource {
 public:
  virtual ~ProjectionSource() = default;

  [[nodiscard]] virtual SourceLayout layout() const = 0;

  /// Writes some rows of one view to `out`, which has exactly their size and is aligned for the
  /// sample type. This function is called from many threads at once, in any order, and may be
  /// called more than once for the same view.
  virtual void read(Index view, Range rows, std::span<std::byte> out) const = 0;
};

/// A source over a [view][row][column] array, which must outlive it.
std::shared_ptr<const ProjectionSource> array_source(std::span<const float> pixels,
                                                     Detector detector);
std::shared_ptr<const ProjectionSource> array_source(std::span<const std::uint16_t> pixels,
                                                     Detector detector);

/// Like array_source(), but the array may be on a GPU. In that case the function waits for the
/// array's stream. The device "auto" then chooses that GPU, where FDK uses the array in place.
std::shared_ptr<const ProjectionSource> source_over(const ArrayRef<const float>& pixels,
                                                    Detector detector);

/// A source whose images are turned counter-clockwise by a number of quarter turns.
std::shared_ptr<const ProjectionSource> turned_source(
    std::shared_ptr<const ProjectionSource> source, int quarter_turns);

/// Returns one image, turned as by turned_source(). A single value, which Exposure allows in place
/// of an image, is returned unchanged.
std::vector<float> turned_image(std::span<const float> image, Detector size, int quarter_turns);

/// Turns an intensity I into the line integral −ln((I − dark) / (flat − dark)).
/// Each image holds one value for every pixel, or a single value for all.
struct Exposure {
  std::vector<float> flat;
  std::vector<float> dark{0.0F};
  /// A positive factor on flat − dark for each view, for a source that drifts or a chamber's
  /// readings. Empty if the beam is steady.
  std::vector<float> view_scale{};
};

/// Which lengths of a geometry were not stated anywhere, and were assumed so that its rays can be
/// traced. Reconstruction does not need their true values, but phase retrieval does.
enum class AssumedLengths {
  none,
  pitch,              ///< A parallel beam's lengths are in pixels.
  detector_distance,  ///< Cone-beam matrices give the rays, but not where the detector cuts them.
  all,                ///< The scanner's file has placeholders for both of its distances.
};

/// A scan: its geometry, its views, and what turns their values into line integrals.
struct Scan {
  Geometry geometry;
  std::shared_ptr<const ProjectionSource> projections;
  std::optional<Exposure> exposure;  ///< Absent if the projections are line integrals already.
  AssumedLengths assumed_lengths = AssumedLengths::none;
  /// What open() had to guess. A reconstruction refuses such a scan unless it is forced.
  std::vector<Diagnostic> doubts{};
};

}  // namespace conebeam
