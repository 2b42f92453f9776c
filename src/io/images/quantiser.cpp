// Writes uint16 volumes. With a given range, slices pass straight to the format's writer. Otherwise
// the range is known only after the last slice, so the slices wait as floats in a scratch file.

#include "io/images/quantiser.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <mutex>

namespace conebeam::images {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

/// The least and the greatest finite value. If there is none, `low` is above `high`.
Interval extremes_of(std::span<const float> values) {
  // Independent lanes let the compiler use vectors without reordering comparisons.
  constexpr std::size_t lanes = 64;
  std::array<float, lanes> low;
  std::array<float, lanes> high;
  low.fill(infinity);
  high.fill(-infinity);
  for (std::size_t start = 0; start < values.size(); start += lanes) {
    for (std::size_t i = 0; i < std::min(lanes, values.size() - start); ++i) {
      // This turns infinity into NaN, which std::min and std::max ignore as their second argument.
      const float value = values[start + i] + 0 * values[start + i];
      low[i] = std::min(low[i], value);
      high[i] = std::max(high[i], value);
    }
  }
  return {std::ranges::min(low), std::ranges::max(high)};
}

Encoding encoding_for(Interval range) {
  return {
      .type = PixelType::uint16, .slope = (range.high - range.low) / 65535, .intercept = range.low};
}

}  // namespace

class Quantiser final : public SliceWriter {
 public:
  Quantiser(const Destination& to, Creator* create) : SliceWriter(to), create_(create) {
    if (to.options.range) {
      start_format(*to.options.range, to.ticket);
      disk_bytes_ = format_->disk_bytes();
      return;
    }
    if (!to.ticket.guest) {
      // This writer is discarded. It only detects a bad name or a lack of space before the job
      // starts.
      start_format({0, 1}, Ticket());
      disk_bytes_ = std::exchange(format_, {})->disk_bytes() + to.slices() * to.slice_bytes();
    }
    scratch_name_.emplace(to.path, to.ticket);
    scratch_.emplace(scratch_name_->path(), to.path, /*create=*/!to.ticket.guest);
  }

  [[nodiscard]] Index disk_bytes() const override { return disk_bytes_; }

  [[nodiscard]] std::optional<Quantisation> quantisation() const override { return result_; }

 private:
  void start_format(Interval range, const Ticket& ticket) {
    range_ = range;
    format_ =
        create_({to().path, grid(), to().options, encoding_for(range), ticket, 1, to().phases});
  }

  void widen(Interval more) {
    const std::scoped_lock lock(mutex_);
    extremes_ = {std::min(extremes_.low, more.low), std::max(extremes_.high, more.high)};
  }

  void store(Index z, std::span<const float> slice) override {
    widen(extremes_of(slice));
    if (!scratch_) return format_->store(z, slice);
    scratch_->write(z * to().slice_bytes(), std::as_bytes(slice));
  }

  std::vector<double> finish_as_guest() override {
    if (scratch_) {
      scratch_->close();
    } else {
      format_->finish_as_guest();
    }
    return {extremes_.low, extremes_.high};
  }

  void merge(std::span<const double> summary) override {
    if (summary.size() != 2) refuse(to().path, "was given the receipt of another volume");
    widen({summary[0], summary[1]});
  }

  void convert_scratch() {
    // A slope of zero would mean "not scaled" in NIfTI.
    const auto [low, high] = extremes_;
    start_format({low, high > low ? high : low + std::max(1.0, std::abs(low))}, Ticket());
    to().for_each_in_parallel(
        to().slices(), grid().slice_voxels(), [&](Index z, std::span<float> slice) {
          scratch_->read(z * to().slice_bytes(), std::as_writable_bytes(slice));
          format_->store(z, slice);
        });
    scratch_.reset();
    scratch_name_.reset();
  }

  void complete() override {
    if (extremes_.low > extremes_.high) extremes_ = {};
    if (scratch_) convert_scratch();
    format_->complete();
    const Encoding encoding = encoding_for(range_);
    result_ = {range_, extremes_, encoding.slope, encoding.intercept};
  }

  void publish() override { format_->publish(); }

  Creator* create_;
  Index disk_bytes_ = 0;
  Interval range_;
  std::unique_ptr<SliceWriter> format_;
  std::optional<Temporary> scratch_name_;
  std::optional<File> scratch_;
  std::mutex mutex_;
  Interval extremes_{infinity, -infinity};
  std::optional<Quantisation> result_;
};

std::unique_ptr<SliceWriter> create_quantised(const Destination& to, Creator* create) {
  return std::make_unique<Quantiser>(to, create);
}

}  // namespace conebeam::images
