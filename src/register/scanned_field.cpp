#include "register/scanned_field.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "register/round_outline.hpp"

namespace conebeam {
namespace {

using Spans = std::vector<kernels::RowSpan>;

/// No material is this far below air in HU, so such a constant can only be a fill.
constexpr float below_air = -1500;

/// The voxels at a field's edge that resampling may have blended with the fill.
constexpr int blended_voxels = 2;

Index voxels_in(const Spans& rows) {
  Index count = 0;
  for (const kernels::RowSpan span : rows) count += std::max(span.end - span.begin, 0);
  return count;
}

kernels::RowSpan common_span(kernels::RowSpan a, kernels::RowSpan b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

/// Removes the outer voxels, which may be blended with the fill. The faces of the grid do not count
/// as an edge.
Spans eroded(Spans rows, Size3 size) {
  for (int layer = 0; layer < blended_voxels; ++layer) {
    const Spans old = rows;
    for (Index k = 0; k < std::ssize(rows); ++k) {
      kernels::RowSpan& span = rows[k];
      span = {span.begin + int(span.begin > 0), span.end - int(span.end < size[0])};
      if (k % size[1] > 0) span = common_span(span, old[k - 1]);
      if ((k + 1) % size[1] > 0) span = common_span(span, old[k + 1]);
      if (k >= size[1]) span = common_span(span, old[k - size[1]]);
      if (k + size[1] < std::ssize(rows)) span = common_span(span, old[k + size[1]]);
    }
  }
  return rows;
}

/// Finds a volume's possible fill values, and the voxels that each leaves unfilled.
class FillFinder {
 public:
  FillFinder(Queue& queue, const DeviceVolume& volume)
      : queue_(queue),
        volume_(volume),
        box_{volume.grid.size[1], volume.grid.size[2], 1},
        rows_(queue, box_[0] * box_[1]) {}

  /// The distinct values of the eight corners. A grid that is under 8 voxels wide has no fill.
  [[nodiscard]] std::vector<float> candidates() const {
    const Size3 size = volume_.grid.size;
    std::vector<float> values;
    if (std::ranges::count_if(size, [](Index n) { return n < 8; }) > 1) return values;
    for (int corner = 0; corner < 8; ++corner) {
      Index at = 0;
      for (int a = 2; a >= 0; --a) at = at * size[a] + (corner >> a & 1) * (size[a] - 1);
      float value = 0;
      queue_.copy(volume_.voxels + at, 1, &value);
      const auto is_same = [&](float v) { return std::isnan(v) ? std::isnan(value) : v == value; };
      if (std::ranges::none_of(values, is_same)) values.push_back(value);
    }
    return values;
  }

  /// The span of each row without the fill at its ends. Returns nothing if the volume is all fill,
  /// or has too little fill to matter.
  [[nodiscard]] std::optional<Spans> spans_without(float fill) const {
    queue_.for_each(box_, kernels::FindSpans{rows_.get(), volume_.image(), fill});
    Spans rows = rows_.read(box_[0] * box_[1]);
    const Index within = voxels_in(rows);
    const Index outside = volume_.grid.voxels() - within;
    if (within == 0 || outside < std::max<Index>(8, within / 1000)) return {};
    return rows;
  }

  /// Whether a round outline is the surface of a simulated or segmented object, and not the edge of
  /// a field. Such an object is uniform just within its surface, or fades into its background.
  [[nodiscard]] bool is_object(const Spans& rows, const RoundOutline& outline, float fill) const {
    if (outline.fills(volume_.grid)) return false;
    const Moments all = queue_.measure({volume_.voxels, volume_.grid.voxels()});
    const float slight = 1e-3F * (all.max - all.min);
    const auto [low, high] = end_percentiles(rows);
    if (std::max(high - fill, fill - low) < slight) return true;
    if (outline.is_partial && outline.is_centred(volume_.grid)) return false;
    const auto [least, most] = end_percentiles(eroded(rows, volume_.grid.size));
    const bool is_air_within = most < -500 && most < fill;
    return most - least < slight && !is_air_within;
  }

 private:
  /// The 10th and the 90th percentile of the values at the ends of the spans.
  [[nodiscard]] std::pair<float, float> end_percentiles(const Spans& rows) const {
    rows_.write(rows);
    const QueueArray<float> there(queue_, 2 * std::ssize(rows));
    queue_.for_each(box_, kernels::ReadSpanEnds{there.get(), rows_.get(), volume_.image()});
    std::vector<float> ends = there.read(2 * std::ssize(rows));
    std::erase_if(ends, [](float value) { return std::isnan(value); });
    if (ends.empty()) return {NAN, NAN};
    std::ranges::sort(ends);
    return {ends[ends.size() / 10], ends[ends.size() * 9 / 10]};
  }

  Queue& queue_;
  const DeviceVolume& volume_;
  Size3 box_;
  QueueArray<kernels::RowSpan> rows_;
};

}  // namespace

MemoryUse ScannedField::memory(const Queue& queue, const Grid& grid) {
  const Index table = grid.size[1] * grid.size[2] * Index{sizeof(kernels::RowSpan)};
  return queue.use_of(2 * table) + MemoryUse{.host = 4 * table};
}

std::optional<ScannedField> ScannedField::find(Queue& queue, const DeviceVolume& volume) {
  const Grid& grid = volume.grid;
  const FillFinder finder(queue, volume);
  Spans field(grid.size[1] * grid.size[2], {0, int(grid.size[0])});
  std::vector<std::string> descriptions;
  // A volume that was cut twice has two fills.
  for (const float fill : finder.candidates()) {
    std::optional<Spans> rows = finder.spans_without(fill);
    if (!rows) continue;
    const std::optional<RoundOutline> outline = find_round_outline(grid, *rows);
    if (fill > below_air) {
      if (!outline || finder.is_object(*rows, *outline, fill)) continue;
      rows = outline->solid(grid, *rows);
    }
    std::ranges::transform(field, *rows, field.begin(), common_span);
    descriptions.push_back(fmt::format(
        "{} with {} outside it",
        outline ? fmt::format("a round field, {:.4g} mm across,", 2 * outline->radius) : "a field",
        std::isnan(fill) ? "NaN" : fmt::format("{}", fill)));
  }
  if (descriptions.empty()) return {};
  field = eroded(std::move(field), grid.size);
  if (voxels_in(field) == 0) return {};
  return ScannedField(queue, grid.size, field,
                      fmt::format("{}", fmt::join(descriptions, ", and ")));
}

std::optional<ScannedField> ScannedField::find_within_nan(Queue& queue,
                                                          const DeviceVolume& volume) {
  const FillFinder finder(queue, volume);
  if (std::ranges::none_of(finder.candidates(), [](float v) { return std::isnan(v); })) return {};
  const std::optional<Spans> rows = finder.spans_without(NAN);
  if (!rows) return {};
  return ScannedField(queue, volume.grid.size, *rows, "a field with NaN outside it");
}

ScannedField::ScannedField(Queue& queue, Size3 size, std::span<const kernels::RowSpan> rows,
                           std::string description)
    : queue_(&queue), size_(size), rows_(queue, rows), description_(std::move(description)) {
  const auto middle_of = [&](Index k) {
    const Index x = (rows[k].begin + rows[k].end) / 2;
    const Index z = k / size[1];
    return Vec3{double(x), double(k % size[1]), double(z)};
  };
  Vec3 sum;
  double count = 0;
  for (Index k = 0; k < std::ssize(rows); ++k) {
    const double length = std::max(rows[k].end - rows[k].begin, 0);
    sum = sum + length * middle_of(k), count += length;
  }
  share_ = count / double(Grid{size}.voxels());
  double nearest = HUGE_VAL;
  for (Index k = 0; k < std::ssize(rows); ++k) {
    const double distance = norm(middle_of(k) - (1 / count) * sum);
    if (!rows[k].empty() && distance < nearest) nearest = distance, middle_ = middle_of(k);
  }
}

kernels::RowSpans ScannedField::spans() const {
  return {rows_.get(), {int(size_[0]), int(size_[1]), int(size_[2])}};
}

void ScannedField::fill_outside(const float* in, float value, float* out) const {
  queue_->for_each(size_, kernels::ReplaceFill{out, in, spans(), value});
}

void ScannedField::extend(const float* in, float* out) const {
  if (in != out) fill_outside(in, 0, out);
  queue_->for_each(
      size_,
      kernels::ExtendField{out, spans(), {float(middle_.x), float(middle_.y), float(middle_.z)}});
}

}  // namespace conebeam
