// The ramp filter, with two rows in each vector lane. It writes straight into the column-major
// layout of a FilteredBatch.

HWY_BEFORE_NAMESPACE();
namespace conebeam::cpu::HWY_NAMESPACE {

void filter(const FilterWork& work, Range lines, float* scratch) {
  constexpr Index rows = Fft::rows;
  const FdkJob& job = work.job;
  const Index columns = job.extended_columns();
  const Index pitch = work.filtered.pitch();
  const Index signal_floats = rows * std::ssize(job.response);
  const float* response = work.tables.response.data();
  float* signal = scratch;
  float* weighted = scratch + signal_floats;

  for (Index first = lines.begin; first < lines.end; first += rows) {
    std::fill_n(signal, signal_floats, 0.0F);
    float* out[rows]{};
    for (Index k = 0; k < std::min(rows, lines.end - first); ++k) {
      const Index view = (first + k) / work.lines_per_view();
      const Index row = (first + k) % work.lines_per_view();
      if (row == work.band.rows.size()) continue;
      const int bad =
          weighted_row(job, work.batch, work.batch.views.begin + view, work.band, row, weighted);
      if (bad > 0) std::atomic_ref(work.bad_pixels[row]) += bad;
      float* in = signal + job.extended_margin() * rows + Fft::slot(k);
      for (Index c = 0; c < columns; ++c) in[c * rows] = weighted[c];
      out[k] = work.filtered.view(view) + row;
    }

    Fft(work.tables.roots).convolve(signal, [response](Index frequency) HWY_ATTR {
      return hn::Set(Fft::d, response[frequency]);
    });

    if (out[rows - 1] == out[0] + rows - 1) {  // Usually all rows are from one view.
      for (Index c = 0; c < job.filtered_columns; ++c) {
        Fft::copy_rows(signal + c * rows, out[0] + c * pitch);
      }
      continue;
    }
    for (Index k = 0; k < rows; ++k) {
      if (!out[k]) continue;
      const float* result = signal + Fft::slot(k);
      for (Index c = 0; c < job.filtered_columns; ++c) out[k][c * pitch] = result[c * rows];
    }
  }
}

}  // namespace conebeam::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
