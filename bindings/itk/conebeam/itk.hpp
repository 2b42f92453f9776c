#pragma once

// conebeam within an ITK pipeline. This header is optional, and the library does not depend on ITK.

#include <itkImage.h>
#include <itkImageToImageFilter.h>

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "conebeam/error.hpp"
#include "conebeam/fdk.hpp"

namespace conebeam {

using ItkImage = itk::Image<float, 3>;

/// The grid of the voxels that an image holds, with its spacing, origin and direction.
inline Grid grid_of(const itk::ImageBase<3>& image) {
  const auto& region = image.GetBufferedRegion();
  const auto& spacing = image.GetSpacing();
  const auto& direction = image.GetDirection();
  Grid grid{.voxel = {spacing[0], spacing[1], spacing[2]}};
  for (unsigned a = 0; a < 3; ++a) {
    grid.size[a] = Index(region.GetSize(a));
    grid.axes[a] = {direction(0, a), direction(1, a), direction(2, a)};
  }
  const auto first = image.TransformIndexToPhysicalPoint<double>(region.GetIndex());
  grid.center = Vec3{first[0], first[1], first[2]} - grid.origin();
  return grid;
}

/// Returns an image's own voxels, to read or to write. Together with grid_of(), they can be passed
/// to any operation of the library.
inline std::span<float> voxels_of(ItkImage& image) {
  return {image.GetBufferPointer(), image.GetBufferedRegion().GetNumberOfPixels()};
}
inline std::span<const float> voxels_of(const ItkImage& image) {
  return {image.GetBufferPointer(), image.GetBufferedRegion().GetNumberOfPixels()};
}

/// Gives an image a grid's extent, spacing, origin and direction.
inline void set_grid(itk::ImageBase<3>& image, const Grid& grid) {
  ItkImage::SizeType size;
  ItkImage::SpacingType spacing;
  ItkImage::PointType origin;
  ItkImage::DirectionType direction;
  for (int a = 0; a < 3; ++a) {
    size[a] = itk::SizeValueType(grid.size[a]);
    spacing[a] = grid.voxel[a];
    origin[a] = grid.origin()[a];
    for (int world = 0; world < 3; ++world) direction(world, a) = grid.axes[a][world];
  }
  image.SetLargestPossibleRegion(ItkImage::RegionType(size));
  image.SetSpacing(spacing);
  image.SetOrigin(origin);
  image.SetDirection(direction);
}

/// An image that takes over a volume's voxels. Move the volume in, and nothing is copied.
inline ItkImage::Pointer to_itk(Volume volume) {
  struct Owner final : ItkImage::PixelContainer {
    std::vector<float> voxels;
  };
  if (std::ssize(volume.voxels) != volume.grid.voxels()) {
    throw InputError("the volume's voxels do not fill its grid");
  }
  const itk::SmartPointer<Owner> owner = new Owner;
  owner->UnRegister();  // ITK's objects start with one reference of their own.
  owner->voxels = std::move(volume.voxels);
  owner->SetImportPointer(owner->voxels.data(), owner->voxels.size());

  auto image = ItkImage::New();
  set_grid(*image, volume.grid);
  image->SetRegions(image->GetLargestPossibleRegion());
  image->SetPixelContainer(owner);
  return image;
}

/// Reconstructs a stack of line integrals. The geometry alone places the pixels: the stack's own
/// spacing and origin are not used. It streams by slices, reports progress, and can be aborted.
class FdkImageFilter : public itk::ImageToImageFilter<ItkImage, ItkImage> {
 public:
  ITK_DISALLOW_COPY_AND_MOVE(FdkImageFilter);
  using Self = FdkImageFilter;
  using Superclass = itk::ImageToImageFilter<ItkImage, ItkImage>;
  using Pointer = itk::SmartPointer<Self>;
  using ConstPointer = itk::SmartPointer<const Self>;
  itkNewMacro(Self);
  itkTypeMacro(FdkImageFilter, ImageToImageFilter);

  void SetGeometry(Geometry geometry) {
    geometry_ = std::move(geometry);
    Modified();
  }

  /// Sets the output grid. By default, choose_grid() chooses it.
  void SetGrid(const Grid& grid) {
    grid_ = grid;
    Modified();
  }

  /// Sets the options of FDK. The pipeline replaces their `slices` and `progress`.
  void SetOptions(FdkOptions options) {
    options_ = std::move(options);
    Modified();
  }

  /// Returns the warnings of the last update.
  [[nodiscard]] const std::vector<std::string>& GetWarnings() const { return warnings_; }

 protected:
  FdkImageFilter() = default;
  ~FdkImageFilter() override = default;

  void GenerateOutputInformation() override {
    translating([&] { set_grid(*GetOutput(), grid()); });
  }

  void EnlargeOutputRequestedRegion(itk::DataObject*) override {
    ItkImage::RegionType slices = GetOutput()->GetLargestPossibleRegion();
    slices.SetIndex(2, GetOutput()->GetRequestedRegion().GetIndex(2));
    slices.SetSize(2, GetOutput()->GetRequestedRegion().GetSize(2));
    GetOutput()->SetRequestedRegion(slices);
  }

  void GenerateInputRequestedRegion() override {
    const_cast<ItkImage*>(GetInput())->SetRequestedRegionToLargestPossibleRegion();
  }

  void GenerateData() override {
    AllocateOutputs();
    const ItkImage::RegionType region = GetOutput()->GetBufferedRegion();
    FdkOptions options = options_;
    options.slices = {region.GetIndex(2), region.GetUpperIndex()[2] + 1};
    options.progress = [this](double done) {
      UpdateProgress(float(done));
      return !GetAbortGenerateData();
    };
    translating([&] {
      const Size3 stack = grid_of(*GetInput()).size;
      const Scan scan{*geometry_, array_source(voxels_of(*GetInput()), {stack[0], stack[1]})};
      Slices sink(voxels_of(*GetOutput()), options.slices->begin);
      warnings_ = texts_of(Fdk(scan, grid(), options).run(sink).warnings);
    });
  }

 private:
  /// A sink over an array that holds only the slices from `first` on.
  class Slices final : public VolumeSink {
   public:
    Slices(std::span<float> voxels, Index first) : array_(voxels), first_(first) {}
    void write(Index z, std::span<const float> slice) override { array_.write(z - first_, slice); }

   private:
    ArraySink array_;
    Index first_;
  };

  [[nodiscard]] Grid grid() const {
    if (!geometry_) throw InputError("SetGeometry() was not called");
    return grid_ ? *grid_ : choose_grid(*geometry_);
  }

  /// Runs `work`, and turns the library's exceptions into ITK's, because a pipeline resets itself
  /// only after those.
  template <class Work>
  static void translating(const Work& work) {
    try {
      work();
    } catch (const Cancelled&) {
      throw itk::ProcessAborted(__FILE__, __LINE__);
    } catch (const Error& error) {
      throw itk::ExceptionObject(__FILE__, __LINE__, error.what(), "FdkImageFilter");
    }
  }

  std::optional<Geometry> geometry_;
  std::optional<Grid> grid_;
  FdkOptions options_;
  std::vector<std::string> warnings_;
};

}  // namespace conebeam
