#include "io/images/picture.hpp"

#include <numeric>

#include "io/text.hpp"

namespace conebeam::images::picture {
namespace {

/// The values shown as black and white. Percentiles keep a metal pin from darkening the rest.
std::pair<double, double> grey_window(const std::vector<Panel>& panels,
                                      std::vector<float> Panel::* layer = &Panel::values) {
  std::vector<float> values;
  for (const Panel& panel : panels) {
    std::ranges::copy_if(panel.*layer, std::back_inserter(values),
                         [](float value) { return std::isfinite(value); });
  }
  if (values.empty()) return {0, 1};
  // In an overlay, only one volume may have padding, which would skew its window and tint the
  // picture.
  if (const auto [least, most] = std::ranges::minmax(values);
      !panels.front().green.empty() && least < most) {
    std::erase(values, least);
  }
  const auto quantile = [&](double fraction) -> double {
    const auto at = values.begin() + std::lround(fraction * double(values.size() - 1));
    std::ranges::nth_element(values, at);
    return *at;
  };
  // A small object in empty space lies wholly outside the percentiles.
  for (const double tail : {0.005, 0.0}) {
    const double low = quantile(tail);
    const double high = quantile(1 - tail);
    if (high > low) return {low, high};
  }
  const double value = values[0];
  return value == 0 ? std::pair(0.0, 1.0) : std::pair(std::min(value, 0.0), std::max(value, 0.0));
}

/// The largest of 1, 2, 5, 10, 20 and so on that is no more than `limit`.
double round_length(double limit) {
  const double decade = std::pow(10, std::floor(std::log10(limit)));
  return decade * (limit >= 5 * decade ? 5 : limit >= 2 * decade ? 2 : 1);
}

constexpr Index tick_length = 6;

struct Tick {
  Index pixel;  ///< The distance from the left or the bottom of the panel.
  std::string label;
};

/// The ticks of one side of a panel, at round coordinates that are far enough apart to be labelled.
std::vector<Tick> ticks_of(const Panel& panel, int side, double pixel_mm) {
  const std::optional<Ruler>& ruler = panel.rulers[side];
  if (!ruler) return {};
  const Index pixels = side == 0 ? panel.width : panel.height;
  const auto [low, high] = std::minmax(ruler->start, ruler->end);
  const double step = round_length(std::min(pixel_mm * panel_side / 4, (high - low) / 2.2));
  const int decimals = std::max(0, -int(std::floor(std::log10(step) + 1e-9)));
  std::vector<Tick> ticks;
  const double first = std::ceil(low / step - 1e-9);
  for (int k = 0; k < 16 && first + k <= high / step + 1e-9; ++k) {
    const double place = (first + k) * step;
    const auto pixel = Index(double(pixels) * (place - ruler->start) / (ruler->end - ruler->start));
    const Tick tick{std::clamp<Index>(pixel, 0, pixels - 1),
                    fmt::format("{:.{}f}", place, decimals)};
    const Index room = side == 0 ? Canvas::width_of(tick.label) + margin : line_height;
    if (ticks.empty() || std::abs(tick.pixel - ticks.back().pixel) >= room) ticks.push_back(tick);
  }
  return ticks;
}

/// Draws the ticks of a panel whose bottom left corner is at (left, bottom).
void draw_ticks(Canvas& canvas, const Panel& panel, Index left, Index bottom, double pixel_mm) {
  for (const auto& [pixel, label] : ticks_of(panel, 0, pixel_mm)) {
    const Index x = left + pixel;
    canvas.fill({x, x + 1}, {bottom + 1, bottom + tick_length}, ink);
    canvas.print(x - Canvas::width_of(label) / 2, bottom + tick_length + 2, label);
  }
  for (const auto& [pixel, label] : ticks_of(panel, 1, pixel_mm)) {
    const Index y = bottom - 1 - pixel;
    canvas.fill({left - tick_length, left - 1}, {y, y + 1}, ink);
    canvas.print(left - tick_length - 2 - Canvas::width_of(label), y - line_height / 3, label);
  }
}

/// The pixels beside each panel that the widest of the ticks' labels needs.
Index gutter_of(const std::vector<Panel>& panels, double pixel_mm) {
  Index widest = 0;
  for (const Panel& panel : panels) {
    for (const int side : {0, 1}) {
      for (const Tick& tick : ticks_of(panel, side, pixel_mm)) {
        widest = std::max(widest, Canvas::width_of(tick.label));
      }
    }
  }
  return widest + tick_length;
}

}  // namespace

Canvas draw(const std::vector<Panel>& panels, Index across, double pixel_mm, Unit unit,
            std::optional<Interval> window) {
  const auto [black, white] = window ? std::pair(window->low, window->high) : grey_window(panels);
  const bool overlay = !panels.front().green.empty();
  const std::string legend = overlay ? "magenta: fixed, green: moving"
                             : unit == Unit::hounsfield
                                 ? fmt::format("black {:.0f}, white {:.0f} HU", black, white)
                                 : fmt::format("black {:.3g}, white {:.3g}{}", black, white,
                                               unit == Unit::per_mm ? " /mm" : "");
  const auto greens = overlay ? grey_window(panels, &Panel::green) : std::pair(black, white);
  const auto shade = [](double value, std::pair<double, double> ends) {
    const double level = (value - ends.first) / (ends.second - ends.first);
    return std::uint8_t(level > 0 ? std::lround(255 * std::min(level, 1.0)) : 0);
  };
  const double bar_mm = round_length(pixel_mm * panel_side / 3);
  const Index bar = std::lround(bar_mm / pixel_mm);
  const std::string scale = fmt::format("{:g} mm", bar_mm);

  const Index gutter = gutter_of(panels, pixel_mm);
  std::vector<Index> rooms(across);
  Index tallest = 0;
  for (Index i = 0; i < std::ssize(panels); ++i) {
    const auto& [title, subtitle] = panels[i].label;
    const Index widest =
        std::max({panels[i].width, Canvas::width_of(title), Canvas::width_of(subtitle)});
    rooms[i % across] = std::max(rooms[i % across], gutter + widest + margin);
    tallest = std::max(tallest, panels[i].height);
  }
  const Index width = std::accumulate(rooms.begin(), rooms.end(), margin + gutter / 2);
  const Index window_left = 4 * margin + bar + Canvas::width_of(scale);
  const Index row_height = 3 * line_height + tallest + margin;
  const Index footer = margin + ((std::ssize(panels) - 1) / across + 1) * row_height;
  Canvas canvas(std::max(width, window_left + Canvas::width_of(legend) + margin),
                footer + line_height + margin / 2);

  for (Index i = 0; i < std::ssize(panels); ++i) {
    const Panel& panel = panels[i];
    const Index left = std::accumulate(rooms.begin(), rooms.begin() + i % across, margin + gutter);
    const Index top = margin + i / across * row_height;
    canvas.print(left, top, panel.label[0]);
    canvas.print(left, top + line_height, panel.label[1]);
    const Index bottom = top + 2 * line_height + (tallest + panel.height) / 2;
    draw_ticks(canvas, panel, left, bottom, pixel_mm);
    for (Index y = 0; y < panel.height; ++y) {
      for (Index x = 0; x < panel.width; ++x) {
        const Index at = y * panel.width + x;
        canvas.fill({left + x, left + x + 1}, {bottom - y - 1, bottom - y},
                    shade(panel.values[at], {black, white}),
                    shade((overlay ? panel.green : panel.values)[at], greens));
      }
    }
  }
  canvas.fill({margin, margin + bar}, {footer + 5, footer + 9}, ink);
  canvas.print(margin + bar + margin / 2, footer, scale);
  canvas.print(window_left, footer, legend);
  return canvas;
}

void require_png(const Path& path) {
  if (!lower(path.native()).ends_with(".png")) refuse(path, "a picture's name must end in .png");
}

}  // namespace conebeam::images::picture
