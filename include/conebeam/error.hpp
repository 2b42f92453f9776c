#pragma once

#include <stdexcept>

namespace conebeam {

/// The base class of the library's exceptions. It is thrown itself for faults of the machine, such
/// as a full disk or a device that fails.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file, option or argument is wrong. The message names it.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A path leads to no images at all, as opposed to faulty ones.
class NoImages : public InputError {
 public:
  using InputError::InputError;
};

/// The progress callback asked to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

}  // namespace conebeam
