#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "benchmark_run.hpp"
#include "conebeam/output_file.hpp"
#include "data_file.hpp"

namespace conebeam::rabbitct {

/// How a volume's levels differ from the reference's.
struct Score {
  double mse = 0;
  double max_error = 0;
  std::array<std::uint32_t, 11> histogram{};  ///< Voxels that are off by 0 to 9, and by more.

  [[nodiscard]] double psnr() const;
};

struct Assessment {
  std::optional<Score> score;  ///< Absent if there is no reference.
  /// The number of voxels that are not finite, which the conversion to levels would hide.
  Index non_finite = 0;
  std::vector<float> middle_slice;
};

/// Turns a cube into levels, writes them to `levels_file` and compares them with the reference.
Assessment assess(std::span<const float> volume, Index size, Scale scale,
                  const std::optional<Reference>& reference, OutputFile& levels_file);

/// Writes the result file, in the layout of the given version of the original runner.
void write_result(OutputFile& file, std::uint32_t version, Index size, const Times& times,
                  const Assessment& assessment);

}  // namespace conebeam::rabbitct
