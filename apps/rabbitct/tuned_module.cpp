// The library as a module, for any runner. CONEBEAM_DEVICE chooses the device.

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "algorithm.hpp"

using conebeam::rabbitct::Algorithm;
using conebeam::rabbitct::GlobalData;

namespace {

/// The module's state is global, because the interface has no place for it.
std::unique_ptr<Algorithm> tuned;

/// Runs a step, and returns whether it succeeded. The interface cannot return the reason for a
/// failure, so that goes to standard error.
template <class Step>
bool attempt(const Step& step) {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "conebeam: %s\n", error.what());
    return false;
  }
}

Algorithm& loaded() {
  if (!tuned) throw std::logic_error("RCTLoadAlgorithm has not succeeded");
  return *tuned;
}

}  // namespace

bool RCTLoadAlgorithm(GlobalData* shared) {
  const bool ready = attempt([&] {
    const char* device = std::getenv("CONEBEAM_DEVICE");
    tuned = conebeam::rabbitct::make_tuned(device != nullptr && *device != 0 ? device : "auto");
    tuned->load(*shared);
  });
  if (!ready) RCTUnloadAlgorithm(shared);
  return ready;
}

bool RCTAlgorithmBackprojection(GlobalData* shared) {
  return attempt([&] { loaded().backproject(*shared); });
}

bool RCTFinishAlgorithm(GlobalData* shared) {
  return attempt([&] { loaded().finish(*shared); });
}

bool RCTUnloadAlgorithm(GlobalData* shared) {
  if (tuned) tuned->unload(*shared);
  tuned.reset();
  return true;
}
