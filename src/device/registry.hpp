#pragma once

#include <future>
#include <string>

#include "conebeam/array.hpp"
#include "device/device.hpp"

namespace conebeam {

/// The devices that FdkOptions::device names, opened, with notes on what "auto" picked and passed
/// over. Throws InputError if one is unknown or unusable, or lacks the kernel.
Discovery choose_devices(const std::string& request, const std::string& kernel);

/// Begins to open the CUDA cards that choose_devices() would, which is slow, on another thread. The
/// result waits for that thread when it goes. Any fault is left for choose_devices() to report.
[[nodiscard]] std::future<void> open_cards_ahead(const std::string& request);

/// The request or, if that is "auto", the card that either array is on.
std::string device_for(const std::string& request, const Place& first, const Place& second = {});

/// The same for work that takes less time than a copy: "auto" leaves host arrays to the host.
std::string device_beside(const std::string& request, const Place& place);

}  // namespace conebeam
