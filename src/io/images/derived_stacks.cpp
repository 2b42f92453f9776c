// Stacks that have no reader of their own.

#include <algorithm>

#include "geometry/voxel_frame.hpp"
#include "io/images/whole_volume.hpp"

namespace conebeam::images {
namespace {

class ComputedStack final : public ImageStack {
 public:
  using Compute = std::function<void(Index, std::span<float>)>;

  ComputedStack(const Grid& grid, PixelType type, Compute compute)
      : info_{"memory", grid.size, type, grid.voxel, grid.origin(), grid.axes, false},
        compute_(std::move(compute)) {}

  [[nodiscard]] const ImageInfo& info() const override { return info_; }
  [[nodiscard]] const std::vector<std::filesystem::path>& files() const override { return files_; }
  [[nodiscard]] const std::vector<std::string>& notes() const override { return notes_; }

  void read(Index image, Range rows, std::span<float> out) const override {
    rows.size() == info_.size[1] ? compute_(image, out) : copy_rows(image, rows, out);
  }
  void read(Index image, Range rows, std::span<std::uint16_t> out) const override {
    copy_rows(image, rows, out);
  }

 private:
  template <class Value>
  void copy_rows(Index image, Range rows, std::span<Value> out) const {
    std::vector<float> slice(info_.size[0] * info_.size[1]);
    compute_(image, slice);
    std::copy_n(slice.begin() + rows.begin * info_.size[0], out.size(), out.begin());
  }

  ImageInfo info_;
  Compute compute_;
  std::vector<std::filesystem::path> files_;
  std::vector<std::string> notes_;
};

/// A box of another stack's pixels, under a description of its own.
class StackView final : public ImageStack {
 public:
  StackView(std::shared_ptr<const ImageStack> stack, ImageInfo info, Size3 first)
      : stack_(std::move(stack)), info_(std::move(info)), first_(first) {}

  [[nodiscard]] const ImageInfo& info() const override { return info_; }
  [[nodiscard]] const std::vector<std::filesystem::path>& files() const override {
    return stack_->files();
  }
  [[nodiscard]] const std::vector<std::string>& notes() const override { return stack_->notes(); }

  void read(Index image, Range rows, std::span<float> out) const override {
    read_box(image, rows, out);
  }
  void read(Index image, Range rows, std::span<std::uint16_t> out) const override {
    read_box(image, rows, out);
  }

 private:
  template <class Value>
  void read_box(Index image, Range rows, std::span<Value> out) const {
    const Range stored{first_[1] + rows.begin, first_[1] + rows.end};
    const Index width = stack_->info().size[0];
    if (width == info_.size[0]) return stack_->read(first_[2] + image, stored, out);
    std::vector<Value> whole_rows(rows.size() * width);
    stack_->read(first_[2] + image, stored, whole_rows);
    for (Index y = 0; y < rows.size(); ++y) {
      std::copy_n(&whole_rows[y * width + first_[0]], info_.size[0], &out[y * info_.size[0]]);
    }
  }

  std::shared_ptr<const ImageStack> stack_;
  ImageInfo info_;
  Size3 first_;
};

}  // namespace

std::shared_ptr<const ImageStack> with_info(std::shared_ptr<const ImageStack> stack,
                                            ImageInfo info) {
  return std::make_shared<StackView>(std::move(stack), std::move(info), Size3{});
}

std::shared_ptr<const ImageStack> cropped_stack(std::shared_ptr<const ImageStack> stack,
                                                const Grid& part) {
  ImageInfo info = stack->info();
  const Grid whole = info.grid();
  const auto [x, y, z] = VoxelFrame(whole).step(part.origin() - whole.origin());
  info.size = part.size;
  info.origin = part.origin();
  info.working_bytes += whole.size[0] * part.size[1] * Index{sizeof(float)};
  return std::make_shared<StackView>(std::move(stack), std::move(info),
                                     Size3{std::lround(x), std::lround(y), std::lround(z)});
}

std::shared_ptr<const ImageStack> computed_stack(const Grid& grid, PixelType type,
                                                 ComputedStack::Compute compute) {
  return std::make_shared<ComputedStack>(grid, type, std::move(compute));
}

}  // namespace conebeam::images
