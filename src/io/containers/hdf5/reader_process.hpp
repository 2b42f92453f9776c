#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "io/containers/hdf5/protocol.hpp"
#include "io/images/file.hpp"
#include "io/images/stamp.hpp"

namespace conebeam::scanners::hdf5 {

/// One file, open in a run of hdf5-reader. Any number of threads may ask about it, and so may a
/// forked child, which gets a run of its own.
class ReaderProcess {
 public:
  /// Gives the place for an answer, which must be of exactly the size that the reply states.
  using Room = std::function<std::span<std::byte>(const Reply&)>;

  explicit ReaderProcess(images::Path path);
  ReaderProcess(const ReaderProcess&) = delete;
  ReaderProcess& operator=(const ReaderProcess&) = delete;
  ~ReaderProcess();

  [[nodiscard]] const images::Path& path() const { return path_; }

  /// Throws InputError, naming the file, if the reader refuses, crashes or makes no headway.
  void ask(const Request& request, const std::string& object, const std::string& attribute,
           const Room& room) const;

  /// The same, for a short answer.
  [[nodiscard]] std::string ask(Question question, const std::string& object,
                                const std::string& attribute = {}) const;

 private:
  struct Session;
  [[nodiscard]] Session& own_session() const;

  images::Path path_;
  images::Path absolute_;
  images::Stamp stamp_;
  mutable std::atomic<Session*> session_;
};

}  // namespace conebeam::scanners::hdf5
