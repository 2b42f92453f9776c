// The flat field and the logarithm, which the row program applies (see line_integral()).

#include "views/flat_field.hpp"

#include "views/chain.hpp"

namespace conebeam {

Band flat_field_tables(const Exposure* exposure, Index columns, Range rows, Range part) {
  if (exposure == nullptr) return {rows};
  Band band{rows, std::vector<float>(rows.size() * part.size()),
            std::vector<float>(rows.size() * part.size())};
  Index k = 0;
  for (Index start = rows.begin * columns; start < rows.end * columns; start += columns) {
    for (Index pixel = start + part.begin; pixel < start + part.end; ++pixel, ++k) {
      band.dark[k] = value_of_pixel(exposure->dark, pixel);
      const float beam = value_of_pixel(exposure->flat, pixel) - band.dark[k];
      band.gain[k] = beam > 0 ? 1 / beam : 0;
    }
  }
  return band;
}

namespace stages {
namespace {

void add_flat_field(const StageRequest& request, StageChain& chain) {
  if (!request.exposure) return;
  RowProgram& program = chain.program();
  program.exposure = request.exposure;
  const std::vector<float>& scales = request.exposure->view_scale;
  for (std::size_t view = 0; view < scales.size(); ++view) {
    program.lights[view].gain = 1 / scales[view];
  }
}

}  // namespace

// Its options name files, so they are read when the scan is opened.
extern const StageKind flat_field{{}, add_flat_field};

}  // namespace stages
}  // namespace conebeam
