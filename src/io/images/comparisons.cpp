// Draws maximum intensity projections of a volume, and colour overlays of two volumes.

#include <mutex>

#include "io/images/picture.hpp"
#include "io/images/slice_writer.hpp"

namespace conebeam {
namespace images::picture {
namespace {

Panel panel_of(const Grid& grid, const Plane& plane, const float* first, Index right, Index up) {
  PanelSum sum(grid, plane, pixel_size(grid));
  for (Index row = 0; row < grid.size[plane.up]; ++row)
    sum.add_voxels(row, first + row * up, right);
  return sum.mean();
}

Panel middle_of(const Volume& volume, const Plane& plane) {
  const Grid& grid = volume.grid;
  const Size3 strides{1, grid.size[0], grid.slice_voxels()};
  return panel_of(grid, plane, &volume.voxels[grid.size[plane.normal] / 2 * strides[plane.normal]],
                  strides[plane.right], strides[plane.up]);
}

class MaximumProjections final : public SliceWriter {
 public:
  explicit MaximumProjections(const Destination& to)
      : SliceWriter(to), staged_(to.path, to.ticket) {
    for (std::size_t k = 0; k < planes.size(); ++k) {
      peaks_[k].assign(grid().size[planes[k].right] * grid().size[planes[k].up], -INFINITY);
    }
  }

  [[nodiscard]] Index disk_bytes() const override { return 4 * panel_side * panel_side; }

 private:
  void store(Index z, std::span<const float> slice) override {
    const auto [nx, ny, nz] = grid().size;
    const std::scoped_lock lock(mutex_);
    for (Index y = 0; y < ny; ++y) {
      for (Index x = 0; x < nx; ++x) {
        for (float* peak :
             {&peaks_[0][y * nx + x], &peaks_[1][z * nx + x], &peaks_[2][z * ny + y]}) {
          *peak = std::max(*peak, slice[y * nx + x]);
        }
      }
    }
  }

  void complete() override {
    std::vector<Panel> panels;
    for (const Plane& plane : planes_of(grid())) {
      panels.push_back(
          panel_of(grid(), plane, peaks_[2 - plane.normal].data(), 1, grid().size[plane.right]));
      panels.back().label[0] = fmt::format("{}, greatest values", plane.name);
    }
    staged_.file().write(0,
                         draw(panels, std::ssize(panels), pixel_size(grid()), Unit::none).encode());
    staged_.close();
  }

  void publish() override { staged_.commit(); }

  std::array<std::vector<float>, 3> peaks_;
  std::mutex mutex_;
  StagedFile staged_;
};

}  // namespace
}  // namespace images::picture

std::unique_ptr<VolumeFile> create_projection_preview(const std::filesystem::path& path,
                                                      const Grid& grid) {
  validate(grid);
  images::picture::require_png(path);
  return std::make_unique<images::picture::MaximumProjections>(
      images::Destination{.path = path, .grid = grid, .ticket = images::Ticket::from({})});
}

std::vector<std::byte> overlay_png(const Volume& fixed, const Volume& before, const Volume& after) {
  using namespace images::picture;
  std::vector<Panel> panels;
  for (const Volume* moving : {&before, &after}) {
    if (moving->grid.size != fixed.grid.size)
      throw InputError("an overlay's volumes share one grid");
    for (const Plane& plane : planes_of(fixed.grid)) {
      Panel& panel = panels.emplace_back(middle_of(fixed, plane));
      panel.green = middle_of(*moving, plane).values;
      panel.label = {moving == &before ? "before" : "after", panel.label[0]};
    }
  }
  return draw(panels, std::ssize(panels) / 2, pixel_size(fixed.grid), Unit::none).encode();
}

}  // namespace conebeam
