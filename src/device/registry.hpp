#pragma once

#include <future>
#include <string>

#include "conebeam/array.hpp"
#include "device/device.hpp"

namespace conebeam {

/// Opens the devices that FdkOptions::device names. The notes say what "auto" picked and passed
/// over. Throws InputError if a device is unknown or unusable, or lacks the kernel.
Discovery choose_devices(const std::string& request, const std::string& kernel);

/// Opening a CUDA card is slow, so this function starts another thread that opens the cards that
/// choose_devices() would choose. The future's destructor waits for that thread. Any error is left
/// for choose_devices() to report.
[[nodiscard]] std::future<void> open_cards_ahead(const std::string& request);

/// Returns the request, except that "auto" becomes the card that either array is on.
std::string device_for(const std::string& request, const Place& first, const Place& second = {});

/// Like device_for(), for work that takes less time than copying its array to a card. For an array
/// on the host, "auto" becomes "cpu".
std::string device_holding(const std::string& request, const Place& place);

}  // namespace conebeam
