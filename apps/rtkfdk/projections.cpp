#include "rtkfdk/projections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "conebeam/calibration.hpp"
#include "conebeam/geometry_files.hpp"
#include "conebeam/images.hpp"

namespace conebeam::cli::rtkfdk {
namespace {

using Source = std::shared_ptr<const ProjectionSource>;

/// RTK picks a route from raw values to line integrals by the first file's format and type.
enum class Route { line_integrals, counts, elekta, varian };

Route route_of(const ImageInfo& info) {
  if (info.format == "his") return Route::elekta;
  if (info.format == "hnd" || info.format == "xim") return Route::varian;
  return info.type == PixelType::uint16 ? Route::counts : Route::line_integrals;
}

std::span<float> as_floats(std::span<std::byte> bytes) {
  return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

/// Delivers floats whatever the files hold, since RTK's rules give values beyond 16 bits.
class FloatSource final : public ProjectionSource {
 public:
  explicit FloatSource(std::shared_ptr<const ImageStack> stack) : stack_(std::move(stack)) {}

  [[nodiscard]] SourceLayout layout() const override {
    const ImageInfo& info = stack_->info();
    return {{info.size[0], info.size[1]}, info.size[2], SampleType::float32, info.reads_bands};
  }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    stack_->read(view, rows, as_floats(out));
  }

 private:
  std::shared_ptr<const ImageStack> stack_;
};

/// A function of each pixel of a source of floats.
template <class Function>
class MappedSource final : public ProjectionSource {
 public:
  MappedSource(Source source, Function map) : source_(std::move(source)), map_(map) {}

  [[nodiscard]] SourceLayout layout() const override { return source_->layout(); }

  void read(Index view, Range rows, std::span<std::byte> out) const override {
    source_->read(view, rows, out);
    std::ranges::transform(as_floats(out), as_floats(out).begin(), map_);
  }

 private:
  Source source_;
  Function map_;
};

template <class Function>
void map_pixels(Scan& scan, Function map) {
  scan.projections = std::make_shared<MappedSource<Function>>(scan.projections, map);
}

/// The header as ITK reads it, with what the flags replace.
ImageInfo header_of(const Flags& flags, const ImageStack& stack, Route route) {
  ImageInfo info = stack.info();
  const auto centre = [&](Vec3 spacing) {
    info.spacing = spacing;
    info.origin = {-0.5 * double(info.size[0] - 1) * spacing.x,
                   -0.5 * double(info.size[1] - 1) * spacing.y, 0};
  };
  constexpr double elekta_panel = 409.6;  // A .his file has no pitch, and RTK assumes this width.
  if (route == Route::elekta) {
    centre({elekta_panel / double(info.size[0]), elekta_panel / double(info.size[1]), 1});
  }
  if (route == Route::varian && info.spacing) centre(*info.spacing);

  if (!flags.newspacing.empty()) info.spacing = to_vec3(per_axis("--newspacing", flags.newspacing));
  if (!flags.neworigin.empty()) info.origin = to_vec3(per_axis("--neworigin", flags.neworigin));
  if (!flags.newdirection.empty()) info.axes = axes_of("--newdirection", flags.newdirection);
  if (!info.spacing) {
    throw InputError(stack.files().front().string() + " states no pitch: give --newspacing");
  }
  if (!(info.spacing->x > 0 && info.spacing->y > 0)) {
    throw InputError("--newspacing must be positive");
  }
  return info;
}

Scan crop_and_bin(const Flags& flags, Route route, Scan scan) {
  Size3 lower = per_axis("--lowercrop", flags.lowercrop, Size3{});
  Size3 upper = per_axis("--uppercrop", flags.uppercrop, Size3{});
  const Size3 bin = per_axis("--binning", flags.binning, Size3{1, 1, 1});
  if (lower[2] != 0 || upper[2] != 0 || bin[2] != 1) {
    throw InputError("--lowercrop, --uppercrop and --binning cannot be honoured across views");
  }
  if (route == Route::elekta && lower == Size3{} && upper == Size3{}) lower = upper = {4, 4, 0};

  const auto kept = [&](int a, Index size) {
    const auto within = [size](Index count) { return count >= 0 && count <= size; };
    if (within(lower[a]) && within(upper[a]) && within(bin[a]) && bin[a] > 0) {
      // ITK counts bins from the first pixel of the whole image, not of the cropped one.
      const Range range{(lower[a] + bin[a] - 1) / bin[a] * bin[a], size - upper[a]};
      if (range.size() >= bin[a]) return range;
    }
    throw InputError(fmt::format("--lowercrop {}, --uppercrop {} and --binning {} do not fit {} {}",
                                 lower[a], upper[a], bin[a], size, a == 0 ? "columns" : "rows"));
  };
  const Detector whole = scan.geometry.detector();
  const Range columns = kept(0, whole.columns);
  const Range rows = kept(1, whole.rows);
  if (Detector{columns.size(), rows.size()} != whole) scan = cropped(scan, columns, rows);
  if (bin == Size3{1, 1, 1}) return scan;
  scan = binned(scan, bin[0], bin[1]);
  if (route != Route::line_integrals) {  // RTK keeps the integer type.
    map_pixels(scan, [](float mean) { return std::round(mean); });
  }
  return scan;
}

/// Sets the scan's exposure. The devices take the logarithm, so the pixels are changed to values
/// for which that gives the same line integrals as RTK.
void expose(const Flags& flags, Route route, Scan& scan) {
  if (route == Route::line_integrals || flags.nolineint) {
    if (!flags.i0 && flags.idark == 0) return;
    throw InputError(fmt::format(
        "{} cannot be honoured: {}", flags.i0 ? "--i0" : "--idark",
        flags.nolineint ? "--nolineint takes no logarithm"
                        : "RTK takes all but uint16 and Varian images for line integrals"));
  }
  if (flags.idark != 0 && !flags.i0 && route != Route::elekta) {
    throw InputError("--idark needs --i0, without which RTK ignores it");
  }
  const double usual = route == Route::varian ? 139000 : route == Route::elekta ? 65536 : 65535;
  const auto dark = float(flags.idark);
  const auto open = float(flags.i0.value_or(usual) - flags.idark);
  if (!(open >= 1 && std::isfinite(open))) throw InputError("--i0 must be greater than --idark");
  scan.exposure = Exposure{.flat = {open}};
  if (route == Route::varian) {
    map_pixels(scan, [=](float raw) { return raw == 0 ? open : raw - dark; });
  } else {
    map_pixels(scan, [=](float raw) { return std::max(raw - dark, 1.0F); });
  }
}

}  // namespace

Scan open_scan(const Flags& flags, const std::shared_ptr<const ImageStack>& stack) {
  const Route route = route_of(stack->info());
  Scan scan{read_rtk_geometry(flags.geometry, header_of(flags, *stack, route)),
            std::make_shared<FloatSource>(stack),
            {}};
  if (const Index views = stack->info().size[2]; views != scan.geometry.view_count()) {
    throw InputError(fmt::format("{} has {} views, but --regexp '{}' finds {} in {}",
                                 flags.geometry, scan.geometry.view_count(), flags.regexp, views,
                                 flags.path));
  }
  if (route == Route::elekta) {
    map_pixels(scan, [](float raw) { return raw == 0 || raw == 65535 ? 65535 : 65536 - raw; });
  }
  scan = crop_and_bin(flags, route, std::move(scan));
  expose(flags, route, scan);
  return scan;
}

}  // namespace conebeam::cli::rtkfdk
