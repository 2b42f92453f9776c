#pragma once

#include <fitsio.h>

#include <array>
#include <mutex>
#include <string>

#include "io/images/fits.hpp"

extern "C" int fits_init_randoms();  // Only CFITSIO's internal header declares it.

namespace conebeam::images::fits {

/// An open file, for the use of one thread.
class Handle {
 public:
  /// Opens `bytes` as an in-memory file or, if they are empty, the file at `path`.
  explicit Handle(const Path& path, std::span<std::byte> bytes = {})
      : path_(path), memory_(bytes.data()), memory_size_(bytes.size()) {
    // CFITSIO fills its table for dithering on first use, while other threads may be reading it.
    [[maybe_unused]] static const int filled = fits_init_randoms();
    static std::mutex one_at_a_time;
    if (fits_is_reentrant() == 0) library_lock_ = std::unique_lock(one_at_a_time);
    if (bytes.empty()) {
      // CFITSIO's other opening functions interpret brackets and prefixes in a name. This one still
      // drops leading spaces and expands a leading ~, which an absolute path cannot have.
      call(ffdkopn, &file_, absolute(path).c_str(), READONLY);
    } else {
      call(ffomem, &file_, "memory", READONLY, &memory_, &memory_size_, 0, nullptr);
    }
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    int ignored = 0;
    fits_close_file(file_, &ignored);
  }

  /// Calls a function of CFITSIO on the file, and refuses the file if that fails.
  template <class Function, class... Arguments>
  void operator()(Function* function, Arguments... arguments) const {
    call(function, file_, arguments...);
  }

  /// Moves to an HDU, and returns false if there is no such HDU.
  [[nodiscard]] bool move_to(int hdu) const {
    int status = 0;
    if (fits_movabs_hdu(file_, hdu, nullptr, &status) == END_OF_FILE) return false;
    check(status);
    return true;
  }

  [[nodiscard]] bool is_compressed() const {
    int status = 0;
    return fits_is_compressed_image(file_, &status) != 0;
  }

  [[nodiscard]] const Path& path() const { return path_; }

  /// The number of the current table's column that has this title.
  [[nodiscard]] std::optional<int> column(std::string title) const {
    int number = 0;
    int status = 0;
    fits_get_colnum(file_, CASEINSEN, title.data(), &number, &status);
    return status == 0 ? std::optional(number) : std::nullopt;
  }

  /// A keyword's value. `type` is CFITSIO's code for T.
  template <class T>
  [[nodiscard]] std::optional<T> keyword(int type, const std::string& name) const {
    T value{};
    int status = 0;
    fits_read_key(file_, type, name.c_str(), &value, nullptr, &status);
    if (status == KEY_NO_EXIST || status == VALUE_UNDEFINED) return {};
    if (status != 0) refuse(path_, "its keyword {} is not a number of the right kind", name);
    return value;
  }

 private:
  template <class Function, class... Arguments>
  void call(Function* function, Arguments... arguments) const {
    int status = 0;
    function(arguments..., &status);
    check(status);
  }

  void check(int status) const {
    if (status == 0) return;
    if (status == END_OF_FILE || status == READ_ERROR) refuse(path_, "is cut off");
    std::array<char, FLEN_STATUS> text{};
    fits_get_errstatus(status, text.data());
    refuse(path_, "is not a sound FITS image: {}", text.data());
  }

  const Path& path_;
  std::unique_lock<std::mutex> library_lock_;
  void* memory_;  ///< CFITSIO keeps the addresses of this member and the next.
  std::size_t memory_size_;
  fitsfile* file_ = nullptr;
};

}  // namespace conebeam::images::fits
