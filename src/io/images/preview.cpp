// Labelled pictures: of the three middle planes of a volume, or of slices side by side.

#include <mutex>

#include "io/images/phase_files.hpp"
#include "io/images/picture.hpp"
#include "io/images/slice_writer.hpp"

namespace conebeam {
namespace images::picture {
namespace {

class Preview final : public SliceWriter {
 public:
  explicit Preview(const Destination& to) : SliceWriter(to) {
    for (Index phase = 0; phase < to.phases.value_or(1); ++phase) {
      for (const Plane& plane : planes_of(grid())) sums_.emplace_back(grid(), plane, pixel_mm_);
    }
    if (!to.ticket.guest) staged_.emplace(to.path, to.ticket);
  }

  [[nodiscard]] Index disk_bytes() const override {
    return 4 * panel_side * panel_side * to().phases.value_or(1);
  }

 private:
  void store(Index number, std::span<const float> slice) override {
    const auto [nx, ny, nz] = grid().size;
    const Index z = number % nz;
    PanelSum* sum = &sums_[number / nz * across_];
    const std::scoped_lock lock(mutex_);
    for (const Plane& plane : planes_of(grid())) {
      if (plane.normal == 0) sum->add_voxels(z, &slice[nx / 2], nx);
      if (plane.normal == 1) sum->add_voxels(z, &slice[ny / 2 * nx], 1);
      if (plane.normal == 2 && z == nz / 2) {
        for (Index y = 0; y < ny; ++y) sum->add_voxels(y, &slice[y * nx], 1);
      }
      ++sum;
    }
  }

  std::vector<double> finish_as_guest() override {
    std::vector<double> summary;
    for (const PanelSum& sum : sums_) sum.save(summary);
    return summary;
  }

  void merge(std::span<const double> summary) override {
    for (PanelSum& sum : sums_) summary = sum.add_saved(summary);
  }

  void complete() override {
    std::vector<Panel> panels(sums_.size());
    std::ranges::transform(sums_, panels.begin(), &PanelSum::mean);
    for (Index k = 0; to().has_several_phases() && k < *to().phases; ++k) {
      std::string& title = panels[k * across_].label[0];
      title = fmt::format("phase {}, {}", k, title);
    }
    staged_->file().write(
        0, draw(panels, across_, pixel_mm_, to().options.unit, to().options.range).encode());
    staged_->close();
  }

  void publish() override { staged_->commit(); }

  double pixel_mm_ = pixel_size(grid());
  Index across_ = std::ssize(planes_of(grid()));
  std::vector<PanelSum> sums_;  ///< The panels, with one row for each phase.
  std::mutex mutex_;
  std::optional<StagedFile> staged_;  ///< Only the process that owns the output has this file.
};

}  // namespace
}  // namespace images::picture

void write_slice_sheet(const std::filesystem::path& path, std::span<const std::string> labels,
                       const std::function<Volume(Index)>& slice, std::optional<Interval> window) {
  using namespace images;
  using namespace picture;
  require_png(path);
  if (labels.empty()) refuse(path, "there are no slices to draw");
  std::vector<Panel> panels;
  double pixel_mm = 0;
  for (const std::string& text : labels) {
    const auto [grid, voxels] = slice(std::ssize(panels));
    const auto [nx, ny, nz] = grid.size;
    pixel_mm = std::max(double(nx) * grid.voxel.x, double(ny) * grid.voxel.y) / panel_side;
    PanelSum sum(grid, planes[0], pixel_mm);
    for (Index y = 0; y < ny; ++y) sum.add_voxels(y, &voxels[(nz / 2 * ny + y) * nx], 1);
    auto& label = panels.emplace_back(sum.mean()).label;
    label = {text, label[0]};
  }
  const auto across = Index(std::ceil(std::sqrt(double(panels.size()))));
  StagedFile staged(path);
  staged.file().write(0, draw(panels, across, pixel_mm, Unit::per_mm, window).encode());
  staged.close();
  staged.commit();
}

std::unique_ptr<VolumeFile> create_preview(const std::filesystem::path& path, const Grid& grid,
                                           const std::string& ticket, Unit unit,
                                           std::optional<Interval> window) {
  return images::create_phase_preview(path, grid, 1, ticket, unit, window);
}

std::unique_ptr<VolumeFile> images::create_phase_preview(const std::filesystem::path& path,
                                                         const Grid& grid, Index phases,
                                                         const std::string& ticket, Unit unit,
                                                         std::optional<Interval> window) {
  validate(grid);
  picture::require_png(path);
  return std::make_unique<picture::Preview>(Destination{.path = path,
                                                        .grid = grid,
                                                        .options = {.range = window, .unit = unit},
                                                        .ticket = Ticket::from(ticket),
                                                        .phases = phases});
}

}  // namespace conebeam
