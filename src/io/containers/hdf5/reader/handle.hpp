#pragma once

#include <hdf5.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace conebeam::scanners::hdf5 {

/// Refuses a request. The user sees the message after the file's name.
class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] inline void refuse_damaged(const std::string& object) {
  throw Refusal(object + " is damaged; restore the file from a copy");
}

/// Owns an HDF5 identifier of any kind. It is negative if the call that made it failed.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (valid()) H5Idec_ref(id_);
  }

  [[nodiscard]] bool valid() const { return id_ >= 0; }
  [[nodiscard]] hid_t operator*() const { return id_; }

 private:
  hid_t id_;
};

/// The result of one of HDF5's functions that take a buffer and its size, and return a length.
template <class Get>
std::string get_string(const Get& get) {
  const ssize_t length = get(nullptr, 0);
  if (length <= 0) return {};
  std::string text(length, '\0');
  get(text.data(), text.size() + 1);
  return text;
}

}  // namespace conebeam::scanners::hdf5
