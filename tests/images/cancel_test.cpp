// Reading and writing whole volumes can be stopped, and then leave nothing behind.

#include "conebeam/cancel.hpp"

#include <thread>

#include "images/support.hpp"

namespace conebeam::image_test {
namespace {

using Cancel = InFolder;

/// Runs an action in a scope that is old enough to be asked at once.
void cancelled(const std::function<void()>& action) {
  const CancelScope scope([] { return true; });
  std::this_thread::sleep_for(std::chrono::milliseconds(110));
  EXPECT_THROW(action(), Cancelled);
}

TEST_F(Cancel, WritingAndReading) {
  const Volume volume{Grid{{4, 3, 1}}, Floats(12)};
  for (const std::string name : {"v.mha", "v.nii.gz", "v.zarr"}) {
    const auto before = listing();
    cancelled([&] { write_volume(folder / name, volume); });
    EXPECT_THROW(write_volume(folder / name, volume, {.cancelled = [] { return true; }}),
                 Cancelled);
    EXPECT_EQ(listing(), before);
    write_volume(folder / name, volume);
    cancelled([&] { read_volume(folder / name); });
  }
}

}  // namespace
}  // namespace conebeam::image_test
