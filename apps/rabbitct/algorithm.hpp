#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "interface.hpp"

namespace conebeam::rabbitct {

/// The five functions of a RabbitCT module. They throw where a module would return false.
class Algorithm {
 public:
  virtual ~Algorithm() = default;

  virtual void prepare(GlobalData&) {}
  virtual void load(GlobalData& shared) = 0;
  virtual void backproject(GlobalData& shared) = 0;
  virtual void finish(GlobalData& shared) = 0;
  virtual void unload(GlobalData& shared) = 0;
};

/// Returns conebeam's own back-projection as an algorithm. `device` is as in FdkOptions.
std::unique_ptr<Algorithm> make_tuned(std::string device);

/// Loads any RabbitCT module. Throws InputError if it cannot be loaded or lacks a function.
std::unique_ptr<Algorithm> open_module(const std::filesystem::path& path);

}  // namespace conebeam::rabbitct
