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

/// An hdf5-reader process that has one file open. Any number of threads may send requests. A forked
/// child may too, and starts a reader process of its own.
class ReaderProcess {
 public:
  /// Returns the buffer for an answer, which must have exactly the size that the reply states.
  using AnswerBuffer = std::function<std::span<std::byte>(const Reply&)>;

  explicit ReaderProcess(images::Path path);
  ReaderProcess(const ReaderProcess&) = delete;
  ReaderProcess& operator=(const ReaderProcess&) = delete;
  ~ReaderProcess();

  [[nodiscard]] const images::Path& path() const { return path_; }

  /// Sends a request. Throws InputError, naming the file, if the reader refuses, crashes or hangs.
  void ask(const Request& request, const std::string& object, const std::string& attribute,
           const AnswerBuffer& answer_buffer) const;

  /// Sends a request whose answer is short, and returns the answer.
  [[nodiscard]] std::string ask(RequestKind kind, const std::string& object,
                                const std::string& attribute = {}) const;

 private:
  struct Session;
  [[nodiscard]] Session& own_session() const;

  images::Path path_;
  images::Path absolute_;
  images::FileStamp stamp_;
  mutable std::atomic<Session*> session_;
};

}  // namespace conebeam::scanners::hdf5
