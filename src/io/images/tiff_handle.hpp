#pragma once

#include <tiffio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

#include "io/images/file.hpp"

namespace conebeam::images {

/// A libtiff handle on a file, which turns libtiff's errors into exceptions.
class Tiff {
 public:
  /// Starts at the first directory, or at the one whose offset is given. libtiff's own seeking
  /// walks the whole chain of pages, so libtiff is given a patched header that points straight to
  /// the directory.
  explicit Tiff(const File& file, toff_t directory = 0) : file_(file), header_(file.head(16)) {
    if (directory != 0) {
      const std::size_t word = is_big() ? 8 : 4;
      std::string link(reinterpret_cast<const char*>(&directory), word);
      if (header_.starts_with("MM")) std::ranges::reverse(link);
      header_.replace(word, word, link);
    }
    // This mode turns off memory mapping and the splitting of large strips.
    constexpr const char* mode = "rmc";
    const auto on_close = [](thandle_t) { return 0; };
#if TIFFLIB_VERSION >= 20221213
    TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_message, &message_);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_message, nullptr);
    tiff_ = TIFFClientOpenExt("TIFF", mode, this, on_read, on_read, on_seek, on_close, on_size,
                              nullptr, nullptr, options);
    TIFFOpenOptionsFree(options);
#else
    // Before 4.5 there are only handlers for the whole process, so the detail is dropped.
    [[maybe_unused]] static const bool silenced =
        (TIFFSetErrorHandler(nullptr), TIFFSetWarningHandler(nullptr), true);
    tiff_ = TIFFClientOpen("TIFF", mode, this, on_read, on_read, on_seek, on_close, on_size,
                           nullptr, nullptr);
#endif
    if (!tiff_) fail();
  }
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;
  ~Tiff() { TIFFClose(tiff_); }

  operator TIFF*() const { return tiff_; }
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] bool is_big() const { return header_.find(char{TIFF_VERSION_BIG}) < 4; }

  /// The number of tiles or strips in the current page.
  [[nodiscard]] Index blocks() const {
    return TIFFIsTiled(tiff_) ? TIFFNumberOfTiles(tiff_) : TIFFNumberOfStrips(tiff_);
  }

  template <class T>
  [[nodiscard]] T get(ttag_t tag, T otherwise) const {
    TIFFGetField(tiff_, tag, &otherwise);
    return otherwise;
  }

  [[noreturn]] void fail() const {
    refuse(file_.path(), "is cut off, damaged or not a TIFF image{}{}", message_[0] ? ": " : "",
           message_.data());
  }

 private:
  using Message = std::array<char, 200>;

  static int on_message(TIFF* /*tiff*/, void* message, const char* /*module*/, const char* format,
                        va_list arguments) {
    if (message) {
      std::vsnprintf(static_cast<Message*>(message)->data(), sizeof(Message), format, arguments);
    }
    return 1;
  }

  static tmsize_t on_read(thandle_t handle, void* out, tmsize_t bytes) {
    Tiff& self = *static_cast<Tiff*>(handle);
    const tmsize_t count = ::pread(self.file_.descriptor(), out, bytes, off_t(self.position_));
    if (count < 0) return count;
    if (self.position_ < self.header_.size()) {
      self.header_.copy(static_cast<char*>(out), count, self.position_);
    }
    self.position_ += count;
    return count;
  }

  static toff_t on_seek(thandle_t handle, toff_t offset, int whence) {
    toff_t& position = static_cast<Tiff*>(handle)->position_;
    position = offset + (whence == SEEK_CUR ? position : whence == SEEK_END ? on_size(handle) : 0);
    return position;
  }

  static toff_t on_size(thandle_t handle) { return static_cast<Tiff*>(handle)->file_.size(); }

  const File& file_;
  std::string header_;
  toff_t position_ = 0;
  Message message_{};
  TIFF* tiff_;
};

}  // namespace conebeam::images
