#include "views/device_array.hpp"

#include <fmt/format.h>

#include "conebeam/error.hpp"
#include "device/registry.hpp"
#include "scan/sources.hpp"

namespace conebeam {

CardAccess::CardAccess(const Place& place)
    : device_(choose_devices(place.device, {}).devices.front()),
      queue_(device_->queue(place.stream)) {
  if (queue_->traits().in_host_memory)
    throw InputError("arrays on " + place.device + " cannot be used");
  queue_->finish();
}

void wait(const Place& place) {
  if (!place.on_host()) const CardAccess waited(place);
}

std::optional<ArrayRef<const float>> array_under(const ProjectionSource& source) {
  if (const auto* on_card = dynamic_cast<const DeviceSource*>(&source)) return on_card->array;
  return host_array_under(source);
}

void DeviceSource::read(Index view, Range rows, std::span<std::byte> out) const {
  access_.copy(row(view, rows.begin), rows.size() * layout_.detector.columns,
               reinterpret_cast<float*>(out.data()));
}

std::shared_ptr<const ProjectionSource> source_over(const ArrayRef<const float>& pixels,
                                                    Detector detector) {
  auto on_host = array_source(pixels.values, detector);
  if (pixels.place.on_host()) return on_host;
  return std::make_shared<DeviceSource>(pixels, on_host->layout());
}

}  // namespace conebeam
